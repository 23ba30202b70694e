"""Finds what is wrong with a baseline before the run, which may take hours."""

import contextlib
from collections.abc import Sequence

from offeval.checks.base import checks_of
from offeval.compare.baselines import find_baseline, read_baseline
from offeval.compare.gate import require_same_models, selected
from offeval.core.cases import Suite
from offeval.core.settings import Settings
from offeval.history.scorecards import ModelId, Scorecard
from offeval.pipeline.batch_runner import BatchRunner


def load_baseline(name: str | None, suites: Sequence[Suite], settings: Settings) -> Scorecard:
    baseline = selected(read_baseline(find_baseline(name)), settings)
    checks = (check for suite in suites for case in suite.examples for check in checks_of(case))
    # They are chosen as the run will choose them, and the run itself gives the notices.
    with contextlib.closing(BatchRunner(suites, settings, lambda _: None).models) as models:
        uses = {model.use for check in checks for model in check.models_needed(models).values() if model}
    planned = sorted((ModelId(use.role, use.name, use.sha256) for use in uses), key=str)
    require_same_models(baseline, planned, whole=not settings.tags)
    return baseline
