"""What every row of a dataset is checked against: the run's metrics, completed with the row's own texts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.core.expectations import (
    METRICS,
    Adherence,
    Combined,
    ContextAdherence,
    Exact,
    Expectation,
    Fuzzy,
    Leaf,
    Similarity,
    leaves,
)
from offeval.core.settings import Settings
from offeval.inputs.problems import Problems
from offeval.inputs.references import Reference

_KINDS = {kind.type: kind for kind in METRICS}
_FROM_ROW = "\0the row's reference"
_TAKE_A_REFERENCE = ("adherence", "ground_truth_adherence", "similarity", "exact", "fuzzy")


def read_metrics(settings: Settings) -> list[Expectation]:
    """Each still lacks what `for_row` fills in."""
    named: list[Expectation] = [
        settings.expectation(_KINDS[name], **({"references": (_FROM_ROW,)} if name in _TAKE_A_REFERENCE else {}))
        for name in settings.metrics
    ]
    return named + [_built(number, given, settings) for number, given in enumerate(settings.expectations, 1)]


def takes_reference(metric: Expectation) -> bool:
    return any(map(_lacks_reference, leaves(metric)))


def for_row(metric: Expectation, reference: Reference, context: tuple[str, ...]) -> Expectation:
    if isinstance(metric, Combined):
        return replace(metric, expectations=tuple(for_row(child, reference, context) for child in metric.expectations))
    if isinstance(metric, ContextAdherence) and not metric.context:
        return replace(metric, context=context)
    if not _lacks_reference(metric):
        return metric
    if isinstance(metric, Adherence):
        return replace(metric, references=reference.texts, facts=reference.facts)
    if isinstance(metric, Similarity):
        return replace(metric, references=reference.texts)
    assert isinstance(metric, Exact | Fuzzy)
    rules = tuple(replace(metric, value=text) for text in reference.texts or ("",))
    return rules[0] if len(rules) == 1 else Combined(operator="or", expectations=rules)


def with_distinct_types(expectations: Sequence[Expectation]) -> tuple[Expectation, ...]:
    """A table of results names its columns by type, so two of one type are made the children of a `combined`."""
    if len({each.type for each in expectations}) < len(expectations):
        return (Combined(operator="and", expectations=tuple(expectations)),)
    return tuple(expectations)


def _lacks_reference(leaf: Leaf) -> bool:
    if isinstance(leaf, Adherence | Similarity):
        return leaf.references == (_FROM_ROW,)
    return isinstance(leaf, Exact | Fuzzy) and leaf.value == _FROM_ROW


def _built(number: int, given: Mapping[str, Any], settings: Settings) -> Expectation:
    from offeval.inputs.scenarios.expectations import EXPECTATION_KEYS, Metric  # pydantic is slow to import
    from offeval.inputs.yaml.tree import as_tree
    from offeval.inputs.yaml.validation import validate

    problems = Problems()
    tree = as_tree({"metric": _with_stand_ins(given)}, number)
    section = validate(Metric, tree, Path("metrics"), problems, keys=EXPECTATION_KEYS)
    problems.raise_errors()
    assert section is not None
    return section.metric.build(settings)


def _with_stand_ins(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    if isinstance(children := given.get("expectations"), list | tuple):
        return {**given, "expectations": list(map(_with_stand_ins, children))}
    is_open = given.get("type") in _TAKE_A_REFERENCE and given.keys().isdisjoint(("value", "references", "facts"))
    return {**given, "value": _FROM_ROW} if is_open else given
