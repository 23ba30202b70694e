"""Finds what is wrong with a baseline before the run, which may take hours."""

import contextlib
from collections.abc import Iterator, Sequence

from offeval.checks.batch import needs_judge, needs_verifier
from offeval.compare.baselines import find_baseline, read_baseline
from offeval.compare.gate import require_same_models, selected
from offeval.core.cases import Suite
from offeval.core.expectations import Leaf, Similarity, Voted
from offeval.core.settings import Settings
from offeval.history.scorecards import ModelId, Scorecard
from offeval.models.base import CachedModel
from offeval.models.selection import Models
from offeval.pipeline import batch_runner as scoring


def load_baseline(name: str | None, suites: Sequence[Suite], settings: Settings) -> Scorecard:
    baseline = selected(read_baseline(find_baseline(name)), settings)
    models = scoring.ModelId(suites, settings, lambda _: None).models  # the run itself gives the notices
    leaves = [leaf for suite in suites for case in suite.examples for leaf in case.leaves]
    with contextlib.closing(models):
        require_same_models(baseline, _planned_scorers(leaves, models), whole=not settings.tags)
    return baseline


def _planned_scorers(leaves: Sequence[Leaf], models: Models) -> list[ModelId]:
    """Chosen as the run will choose them. None is loaded."""
    uses = {model.use for leaf in leaves for model in _models(leaf, models) if model}
    return sorted((ModelId(use.role, use.name, use.sha256) for use in uses), key=str)


def _models(leaf: Leaf, models: Models) -> Iterator[CachedModel | None]:
    if isinstance(leaf, Similarity) and leaf.mode != "llm" and (embedder := models.embedder(leaf.embedder)):
        yield embedder
        if leaf.mode == "auto":
            yield models.verifier()
    elif isinstance(leaf, Similarity | Voted):
        if needs_judge(leaf, models):
            yield models.judge(leaf.judge)
        if needs_verifier(leaf, models):
            yield models.verifier()
