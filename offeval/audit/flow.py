"""An audit from start to end."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from offeval.audit.close_cases import PairSearch, embedded
from offeval.audit.collection import CaseGroup, collect
from offeval.audit.conflicts import PairVerifier
from offeval.audit.results import Audit, AuditFinding, Breadth, FindingKind, TopicShare
from offeval.core.cases import Suite
from offeval.core.errors import InputError, SetupError
from offeval.core.settings import Settings
from offeval.models.embedder import Embedder
from offeval.models.readability import Readability
from offeval.models.selection import Models
from offeval.pipeline.flow import Progress
from offeval.redaction.boundary import Boundary
from offeval.vectors.clustering import cluster
from offeval.vectors.reference_index import Vectors

FEWEST_TEXTS = 8
MOST_TEXTS = 2000
# Rules of thumb, on the scale of the catalog's MiniLM.
_ONE_FIELD_FROM = 0.12
_NARROW_FROM = 0.4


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
    models = Models(settings, notice, collection.cases)
    try:
        embedder = models.embedder()
        if embedder is None:
            raise SetupError(models.missing("embedder"))
        search = PairSearch(collection.groups, embedder, progress)
        verifier = PairVerifier(models, embedder, may_quote=not collection.is_redacted)
        verified, coverage = verifier.verify(search.candidates, max_checks, progress)
        breadth = _breadth(collection.groups, embedder)
    finally:
        models.close()
    found = Audit(
        sources=tuple(suite.source for suite in suites),
        cases=collection.cases,
        without_reference=collection.without_reference,
        findings=_in_order([*collection.findings, *search.findings, *verified]),
        coverage=coverage,
        breadth=breadth,
        approximate=search.approximate,
        models=models.models_used(),
    )
    return Boundary.of(suites, settings).document(found, (case for suite in suites for case in suite.read()))


def _in_order(findings: Sequence[AuditFinding]) -> tuple[AuditFinding, ...]:
    """The gravest first. Cases that are close by question and by reference are reported once."""
    kept: dict[object, AuditFinding] = {}
    for finding in sorted(findings, key=lambda each: get_args(FindingKind).index(each.kind)):
        kept.setdefault(frozenset(map(id, finding.cases)), finding)
    return tuple(kept.values())


def _breadth(groups: Sequence[CaseGroup], embedder: Embedder) -> Breadth | None:
    texts = list(
        {
            each.question_key or min(each.reference_keys): each.example.question or each.example.references[0]
            for each in groups
        }.values()
    )
    if len(texts) > MOST_TEXTS:
        texts = random.Random(0).sample(texts, MOST_TEXTS)
    readability = Readability(embedder, texts)
    readable = [text for text in texts if not readability.unreadable(text)]
    # Texts that the embedder cannot read all look alike to it.
    return breadth_of(readable, embedded(readable, embedder)) if 2 * len(readable) > len(texts) else None


def breadth_of(texts: Sequence[str], vectors: Vectors) -> Breadth | None:
    count = len(texts)
    if count < FEWEST_TEXTS:
        return None
    # The square of the sum holds every pair's cosine, and each vector's with itself.
    total = vectors.sum(axis=0, dtype=np.float64)
    mean = float(total @ total - count) / (count * (count - 1))
    groups = cluster(vectors)
    topics = []
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        members = np.flatnonzero(groups == group)
        typical = members[(vectors[members] @ vectors[members].mean(axis=0)).argmax()]
        topics.append(TopicShare(len(members) / count, texts[typical]))
    return Breadth(
        "narrow" if mean >= _NARROW_FROM else "one field" if mean >= _ONE_FIELD_FROM else "broad", mean, tuple(topics)
    )
