"""Scores one batch at a time: gets the responses, runs the checks, and redacts. A Ray worker is one of these."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from offeval.checks.batch import check_cases, prepare_checks
from offeval.core.cases import Suite
from offeval.core.errors import SetupError
from offeval.core.results import CaseResult, ModelUse
from offeval.core.settings import Settings
from offeval.models.language import LanguageModel
from offeval.models.selection import Models
from offeval.pipeline.pacing import Batch, Work, work_in
from offeval.redaction.boundary import Boundary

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
    """All that this runner has used so far."""


class BatchRunner:
    """Building one finds every fault in the set-up, before any model loads or anything is written."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> None:
        self._examples = [case for suite in suites for case in suite.examples]
        if any(case.redaction for case in self._examples):
            settings = replace(settings, cache=False)  # explanations quote the texts, and vectors betray them
        self._boundary = Boundary.of(suites, settings)
        self.models = Models(settings, notice, sum(suite.size for suite in suites))
        self._router = _router(suites, self.models) if any(case.awaits_response for case in self._examples) else None
        for case in self._examples:
            prepare_checks(case, self.models)

    def score(self, batch: Batch) -> Scored:
        cache = self.models.cache
        started, hits, writes = time.monotonic(), cache.hits, cache.writes
        cases = self._router.respond(batch.cases) if self._router else batch.cases
        checked = zip(cases, check_cases(cases, self.models), strict=True)
        results = [self._boundary.result(result, case) for case, result in checked]
        cached = cache.hits > hits and cache.writes == writes and "response" not in batch.work
        used = self._boundary.description(self.models.models_used())
        return Scored(results, time.monotonic() - started, cached, self.fewest(), used)

    def fewest(self) -> dict[Work, int]:
        settings = self.models.settings
        judges = [model for model in self.models.chosen() if model.use.role == "judge"]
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
            for helper in (self.models.verifier, self.models.default_embedder):
                with contextlib.suppress(SetupError):  # it is raised again if the model is needed
                    helper()
        return self._boundary.description([model.use for model in self.models.chosen()])


# This imports only when it is needed, so that a suite of plain rules starts in a fraction of a second.


def _router(suites: Sequence[Suite], models: Models) -> "Router":
    from offeval.targets.router import Router

    router = Router(models)
    for suite in suites:
        router.prepare(suite)
    return router
