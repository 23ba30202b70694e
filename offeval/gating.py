"""Finds what is wrong with a baseline before the run, which may take hours."""

import contextlib
from collections.abc import Iterator, Sequence

from offeval import scoring
from offeval.analysis.gate import require_same_models, selected
from offeval.cases import Suite
from offeval.checks.dispatch import needs_judge, needs_verifier
from offeval.expectations import Leaf, Similarity, Voted
from offeval.settings import Settings
from offeval.store.baselines import find_baseline, read_baseline
from offeval.store.scorecards import Scorecard, Scorer
from offeval.toolkit.base import CachedModel
from offeval.toolkit.toolkit import Toolkit


def load_baseline(name: str | None, suites: Sequence[Suite], settings: Settings) -> Scorecard:
    baseline = selected(read_baseline(find_baseline(name)), settings)
    toolkit = scoring.Scorer(suites, settings, lambda _: None).toolkit  # the run itself gives the notices
    leaves = [leaf for suite in suites for case in suite.examples for leaf in case.leaves]
    with contextlib.closing(toolkit):
        require_same_models(baseline, _planned_scorers(leaves, toolkit), whole=not settings.tags)
    return baseline


def _planned_scorers(leaves: Sequence[Leaf], toolkit: Toolkit) -> list[Scorer]:
    """Chosen as the run will choose them. None is loaded."""
    uses = {model.use for leaf in leaves for model in _models(leaf, toolkit) if model}
    return sorted((Scorer(use.role, use.name, use.sha256) for use in uses), key=str)


def _models(leaf: Leaf, toolkit: Toolkit) -> Iterator[CachedModel | None]:
    if isinstance(leaf, Similarity) and leaf.mode != "llm" and (embedder := toolkit.embedder(leaf.embedder)):
        yield embedder
        if leaf.mode == "auto":
            yield toolkit.verifier()
    elif isinstance(leaf, Similarity | Voted):
        if needs_judge(leaf, toolkit):
            yield toolkit.judge(leaf.judge)
        if needs_verifier(leaf, toolkit):
            yield toolkit.verifier()
