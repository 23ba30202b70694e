"""What every row of a dataset is checked against: the run's metrics, completed with the row's own texts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.checks.base import Check, ReferenceCheck
from offeval.checks.registry import ALIASES, CHECKS, find_check
from offeval.core.expectations import Combined, Expectation, Reference
from offeval.core.settings import Settings
from offeval.inputs.problems import Problems

_FROM_ROW = "\0the row's reference"


def read_metrics(settings: Settings) -> list[Expectation]:
    """Each still lacks what `for_row` fills in."""
    named: list[Expectation] = [kind.build(settings, **_stand_in(kind)) for kind in map(find_check, settings.metrics)]
    return named + [_built(number, given, settings) for number, given in enumerate(settings.expectations, 1)]


def takes_reference(metric: Expectation) -> bool:
    return any(isinstance(leaf, Check) and leaf.right_answers == (_FROM_ROW,) for leaf in metric.leaves())


def for_row(metric: Expectation, reference: Reference, context: tuple[str, ...]) -> Expectation:
    if isinstance(metric, Combined):
        return replace(metric, expectations=tuple(for_row(child, reference, context) for child in metric.expectations))
    assert isinstance(metric, Check)
    check = metric.with_context(context)
    return check.with_reference(reference) if check.right_answers == (_FROM_ROW,) else check


def with_distinct_types(expectations: Sequence[Expectation]) -> tuple[Expectation, ...]:
    """A table of results names its columns by type, so two of one type are made the children of a `combined`."""
    if len({each.type for each in expectations}) < len(expectations):
        return (Combined(operator="and", expectations=tuple(expectations)),)
    return tuple(expectations)


def _stand_in(kind: type[Check]) -> dict[str, Any]:
    if issubclass(kind, ReferenceCheck):
        return {"references": (_FROM_ROW,)}
    return {"value": _FROM_ROW} if kind.takes_reference else {}


def _built(number: int, given: Mapping[str, Any], settings: Settings) -> Expectation:
    """From an expectation that Python gave as a scenario would."""
    from offeval.inputs.scenarios.expectations import Expected, expectation_keys  # pydantic is slow to import
    from offeval.inputs.yaml.tree import as_tree
    from offeval.inputs.yaml.validation import Section, validate

    class Metric(Section):
        metric: Expected

    problems = Problems()
    tree = as_tree({"metric": _with_stand_ins(given)}, number)
    section = validate(Metric, tree, Path("metrics"), problems, keys=expectation_keys)
    problems.raise_errors()
    assert section is not None
    expectation: Expectation = section.metric.build(settings)
    return expectation


def _with_stand_ins(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    if isinstance(children := given.get("expectations"), list | tuple):
        return {**given, "expectations": list(map(_with_stand_ins, children))}
    takes_one = given.get("type") in (*CHECKS, *ALIASES) and find_check(given["type"]).takes_reference
    is_open = takes_one and given.keys().isdisjoint(("value", "references", "facts"))
    return {**given, "value": _FROM_ROW} if is_open else given
