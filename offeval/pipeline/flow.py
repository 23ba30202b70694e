"""The one flow behind every interface: read cases, get responses, run checks in batches, record.

`execute` is the way in. `Pipeline.run` reads the cases and cuts them into batches. `BatchRunner.score` gets a batch's
responses and runs its checks. `record`, in `execute`, takes the results. `saving` and `resuming` keep a run on disk.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from offeval.checks.batch import check_cases, prepare_checks
from offeval.core.cases import Suite
from offeval.core.errors import SetupError
from offeval.core.results import CaseResult, ModelUse, Outcome
from offeval.core.settings import Settings
from offeval.history.runs import Run, just_saved
from offeval.history.writer import RunWriter
from offeval.models.language import LanguageModel
from offeval.models.selection import Models
from offeval.pipeline import resuming, saving
from offeval.pipeline.pacing import Batch, Work, work_in
from offeval.redaction.boundary import Boundary

if TYPE_CHECKING:
    from offeval.targets.router import Router

# A server's requests overlap, and a chat model decodes the replies of several cases in one pass.
_TOGETHER = 4

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Is given the number of cases to score, and gives a function to call with each number that is done."""


def execute(
    suites: Sequence[Suite],
    settings: Settings,
    notice: Callable[[str], None],
    *,
    save: bool,
    keep: Callable[[Sequence[CaseResult]], None] | None = None,
    progress: Progress = lambda _: contextlib.nullcontext(lambda _: None),
    deliver: Callable[[Run], None] | None = None,
) -> tuple[Outcome, Run | None]:
    """`keep` is given every result, in input order, those of earlier attempts too. To resume implies to save.

    `deliver` writes the outputs of the saved run. If it is cut short, resuming does it again and scores nothing.
    """
    boundary = Boundary.of(suites, settings)
    notice = boundary.notices(notice)

    def score(pipeline: Pipeline, writer: RunWriter | None) -> Outcome:
        with progress(pipeline.total - pipeline.summary.total) as advance:

            def record(results: Sequence[CaseResult]) -> None:
                if writer:
                    writer.append(results, pipeline.models)
                if keep:
                    keep(results)
                advance(len(results))

            return pipeline.run(record)

    with boundary.errors():
        pipeline = Pipeline(suites, settings, notice)  # before any model loads or anything is written
        if not (save or settings.resume):
            return score(pipeline, None), None
        setup = boundary.description(saving.describe(suites, settings))
        resumed = resuming.resume(pipeline, suites, settings, setup, keep, notice) if settings.resume else None
        writer = resumed or saving.begin(suites, settings, setup)
        with saving.until_delivered(writer, pipeline.total, notice):
            outcome = score(pipeline, writer)
            writer.finish(outcome)
            run = just_saved(writer.folder, writer.description)
            if deliver:
                deliver(run)
        return replace(outcome, seconds=writer.description.seconds), run


class BatchRunner:
    """Gets a batch's responses, runs its checks, and redacts the results. Each Ray worker has one."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> None:
        self._examples = [case for suite in suites for case in suite.examples]
        if any(case.redaction for case in self._examples):
            settings = replace(settings, cache=False)  # explanations quote the texts, and vectors betray them
        self._boundary = Boundary.of(suites, settings)
        self.models = Models(settings, notice, sum(suite.size for suite in suites))
        self._router = _router(suites, self.models) if any(case.awaits_response for case in self._examples) else None
        for case in self._examples:
            prepare_checks(case, self.models)

    def score(self, batch: Batch) -> ScoredBatch:
        cache = self.models.cache
        started, hits, writes = time.monotonic(), cache.hits, cache.writes
        cases = self._router.respond(batch.cases) if self._router else batch.cases
        checked = zip(cases, check_cases(cases, self.models), strict=True)
        results = [self._boundary.result(result, case) for case, result in checked]
        cached = cache.hits > hits and cache.writes == writes and "response" not in batch.work
        used = self._boundary.description(self.models.models_used())
        return ScoredBatch(results, time.monotonic() - started, cached, self.fewest(), used)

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


def _router(suites: Sequence[Suite], models: Models) -> "Router":
    from offeval.targets.router import Router  # a suite of recorded responses does not wait for it

    router = Router(models)
    for suite in suites:
        router.prepare(suite)
    return router
