"""An audit from start to end."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

from offeval.analysis.audit import Audit, Breadth, Finding, Kind
from offeval.analysis.breadth import MOST_TEXTS, breadth_of
from offeval.auditing.collection import Item, collect
from offeval.auditing.settling import Settling
from offeval.auditing.suspects import Search, embedded
from offeval.cases import Suite
from offeval.checks.blindness import Blindness
from offeval.errors import InputError, SetupError
from offeval.execution import Progress
from offeval.redaction import Boundary
from offeval.settings import Settings
from offeval.toolkit.encoders import Embedder
from offeval.toolkit.toolkit import Toolkit


def audit(
    suites: Sequence[Suite],
    settings: Settings,
    notice: Callable[[str], None],
    progress: Progress,
    *,
    max_words: int,
    max_checks: int,
) -> Audit:
    collection = collect((case for suite in suites for case in suite.read()), settings, max_words)
    if collection.cases == collection.without_reference:
        raise InputError("No case has a reference, so there is nothing to audit. Give cases that expect a `value`.")
    if collection.is_redacted:
        settings = replace(settings, cache=False)  # vectors betray their texts
    toolkit = Toolkit(settings, notice, collection.cases)
    try:
        embedder = toolkit.embedder()
        if embedder is None:
            raise SetupError(toolkit.missing("embedder"))
        search = Search(collection.items, embedder, progress)
        settling = Settling(toolkit, embedder, may_quote=not collection.is_redacted)
        settled, coverage = settling.settle(search.suspects, max_checks, progress)
        breadth = _breadth(collection.items, embedder)
    finally:
        toolkit.close()
    found = Audit(
        sources=tuple(suite.source for suite in suites),
        cases=collection.cases,
        without_reference=collection.without_reference,
        findings=_in_order([*collection.findings, *search.findings, *settled]),
        coverage=coverage,
        breadth=breadth,
        approximate=search.approximate,
        models=toolkit.models_used(),
    )
    return Boundary.of(suites, settings).document(found, (case for suite in suites for case in suite.read()))


def _in_order(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The gravest first. Cases that are close by question and by reference are reported once."""
    kept: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda each: get_args(Kind).index(each.kind)):
        kept.setdefault(frozenset(map(id, finding.cases)), finding)
    return tuple(kept.values())


def _breadth(items: Sequence[Item], embedder: Embedder) -> Breadth | None:
    texts = list(
        {item.asks or min(item.answers): item.first.question or item.first.references[0] for item in items}.values()
    )
    if len(texts) > MOST_TEXTS:
        texts = random.Random(0).sample(texts, MOST_TEXTS)
    blindness = Blindness(embedder, texts)
    readable = [text for text in texts if not blindness.to_any(text)]
    # Texts that the embedder cannot read all look alike to it.
    return breadth_of(readable, embedded(readable, embedder)) if 2 * len(readable) > len(texts) else None
