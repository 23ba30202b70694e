"""Scores one batch at a time: gets the responses, runs the checks, and redacts. A Ray worker is one of these."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from offeval.cases import Suite
from offeval.checks.dispatch import check_cases, require_models
from offeval.errors import SetupError
from offeval.pacing import Batch, Work, work_in
from offeval.redaction import Boundary
from offeval.results import CaseResult, ModelUse
from offeval.settings import Settings
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

if TYPE_CHECKING:
    from offeval.targets.router import Router

# A server's requests overlap, and a chat model decodes the replies of several cases in one pass.
_TOGETHER = 4


@dataclass(frozen=True, slots=True)
class Scored:
    results: list[CaseResult]
    seconds: float
    cached: bool
    """Whether the cache had every answer."""
    fewest: dict[Work, int]
    """For `Pacer.fewest`."""
    models: tuple[ModelUse, ...]
    """All that this scorer has used so far."""


class Scorer:
    """Building one finds every fault in the set-up, before any model loads or anything is written."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> None:
        self._examples = [case for suite in suites for case in suite.examples]
        if any(case.redaction for case in self._examples):
            settings = replace(settings, cache=False)  # explanations quote the texts, and vectors betray them
        self._boundary = Boundary.of(suites, settings)
        self.toolkit = Toolkit(settings, notice, sum(suite.size for suite in suites))
        self._router = _router(suites, self.toolkit) if any(case.awaits_response for case in self._examples) else None
        for case in self._examples:
            require_models(case, self.toolkit)

    def score(self, batch: Batch) -> Scored:
        cache = self.toolkit.cache
        started, hits, writes = time.monotonic(), cache.hits, cache.writes
        cases = self._router.respond(batch.cases) if self._router else batch.cases
        checked = zip(cases, check_cases(cases, self.toolkit), strict=True)
        results = [self._boundary.result(result, case) for case, result in checked]
        cached = cache.hits > hits and cache.writes == writes and "response" not in batch.work
        models = self._boundary.description(self.toolkit.models_used())
        return Scored(results, time.monotonic() - started, cached, self.fewest(), models)

    def fewest(self) -> dict[Work, int]:
        settings = self.toolkit.settings
        judges = [model for model in self.toolkit.chosen() if model.use.role == "judge"]
        fewest: dict[Work, int] = {}
        if any(judge.use.sha256 is None for judge in judges):
            fewest["judge"] = settings.concurrency or _TOGETHER
        elif any(isinstance(judge, LanguageModel) and judge.was_used and judge.is_chat for judge in judges):
            fewest["judge"] = _TOGETHER
        fewest["response"] = settings.concurrency or (1 if settings.function or settings.command else _TOGETHER)
        return fewest

    def models_at_hand(self) -> list[ModelUse]:
        """Every model that this run could come to use."""
        if any({"judge", "verifier"}.intersection(work_in(case)) for case in self._examples):
            for helper in (self.toolkit.verifier, self.toolkit.aligner):
                with contextlib.suppress(SetupError):  # it is raised again if the model is needed
                    helper()
        return self._boundary.description([model.use for model in self.toolkit.chosen()])


# This imports only when it is needed, so that a suite of plain rules starts in a fraction of a second.


def _router(suites: Sequence[Suite], toolkit: Toolkit) -> "Router":
    from offeval.targets.router import Router

    router = Router(toolkit)
    for suite in suites:
        router.prepare(suite)
    return router
