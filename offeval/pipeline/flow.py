"""The one flow behind every interface: read cases, get responses, run checks in batches, record.

`execute` is the way in. `Pipeline.run` reads the cases and cuts them into batches. `BatchRunner.score` gets a batch's
responses and runs its checks. `record`, in `execute`, takes the results. `saving` and `resuming` keep a run on disk.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from offeval.checks.base import ReferenceCheck
from offeval.checks.batch import check_cases, prepare_checks
from offeval.core.cases import Case, Suite
from offeval.core.errors import InputError, SetupError
from offeval.core.results import LIVE_KEYS, CaseResult, ModelUse, Outcome, Summary
from offeval.core.settings import Settings
from offeval.corrections.applying import Lapses, with_corrections
from offeval.corrections.store import Corrections
from offeval.history.runs import Run, just_saved
from offeval.history.writer import RunWriter
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.models.language import LanguageModel
from offeval.models.selection import Models
from offeval.pipeline import resuming, saving
from offeval.pipeline.pacing import Batch, Forecast, Pacer, Work, long_run_notice, work_in
from offeval.redaction.boundary import Boundary

if TYPE_CHECKING:
    from offeval.checks.neighbours import Neighbours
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
    progress: Progress = lambda _: nullcontext(lambda _: None),
    deliver: Callable[[Run], None] | None = None,
    corrections: Corrections | None = None,
) -> tuple[Outcome, Run | None]:
    """`keep` is given every result, in input order, those of earlier attempts too. To resume implies to save.

    `deliver` writes the outputs of the saved run. If it is cut short, resuming does it again and scores nothing.
    `corrections` stand in for those beside the settings.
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
        corrections = corrections or Corrections.of(settings)
        pipeline = Pipeline(suites, settings, notice, corrections)  # before any model loads or anything is written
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


@dataclass(frozen=True, slots=True)
class ScoredBatch:
    results: list[CaseResult]
    seconds: float
    cached: bool
    """Whether the cache had every answer."""
    fewest: dict[Work, int]
    """For `Pacer.fewest`."""
    models: tuple[ModelUse, ...]
    """All that this runner has used so far."""


class Pipeline:
    """Reads the cases, and has them scored in batches. Building one finds every fault in the set-up."""

    def __init__(
        self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None], corrections: Corrections
    ) -> None:
        self.corrections, self._lapses = corrections, Lapses(corrections)
        self.total = sum(suite.size for suite in suites)
        self.summary = Summary()
        self._suites = suites
        self._settings = settings
        self._notice = cache(notice)  # each notice is given once
        self._models: dict[tuple[str, str, str | None], ModelUse] = {}
        self._unscored = self._cases()
        if settings.ray:
            from offeval.pipeline.ray.connection import check_address

            check_address(settings.ray, offline=settings.offline)
            if settings.device != "cpu":
                settings = replace(settings, device="auto")  # only the workers need the device that was asked for
        self.runner = BatchRunner(suites, settings, self._notice, corrections)
        self._neighbours = self._neighbours_if_needed()

    def run(self, record: Callable[[Sequence[CaseResult]], None]) -> Outcome:
        """Gives `record` each batch of new results, in input order."""
        started = time.monotonic()
        pacer, forecast = Pacer(), Forecast(self.total)
        pacer.fewest = self.runner.fewest()
        try:
            with closing(self._score(pacer.batches(self._unscored, self.summary.total))) as scored_batches:
                for batch, scored in scored_batches:
                    pacer.learn(batch, scored.seconds, cached=scored.cached)
                    pacer.fewest = scored.fewest
                    self.count_models(scored.models)
                    for case, result in zip(batch.cases, scored.results, strict=True):
                        self._count(case, result)
                    record(scored.results)
                    if hours := forecast.hours_left(time.monotonic(), self.summary.total):
                        self._notice(long_run_notice(hours, self.models, self._settings))
            if self.summary.total != self.total:
                raise InputError(
                    f"An input changed during the run: it had {self.total:,} cases, and {self.summary.total:,} were "
                    "read. Run it again once nothing is writing to it."
                )
            if lapsed := self._lapses.notice():
                self._notice(lapsed)
            amendments = self._neighbours.amendments(self._cases) if self._neighbours else {}
        finally:
            self.runner.models.close()
        return Outcome(self.summary, self.models, PROMPT_VERSIONS, time.monotonic() - started, amendments)

    @property
    def models(self) -> tuple[ModelUse, ...]:
        """Those that have been used so far."""
        return tuple(self._models.values())

    def count_models(self, models: Iterable[ModelUse]) -> None:
        """A model that ran in several attempts, or on several workers, is listed once, with each of its devices."""
        for model in models:
            key = (model.role, model.name, model.sha256)
            devices = {*model.device.split(", "), *self._models.get(key, model).device.split(", ")}
            self._models[key] = replace(model, device=", ".join(sorted(devices - {"cache"})) or "cache")

    def recall(self, result: CaseResult) -> bool:
        """Takes an earlier attempt's result in place of scoring the next case, if it is that case's result."""
        case = next(self._unscored, None)
        if case is None:
            return False
        if result.id != case.id and case.redaction is None:
            self._unscored = chain([case], self._unscored)
            return False
        self._count(case, result)
        return True

    def rescore(self, positions: Mapping[int, CaseResult | None]) -> Generator[dict[int, CaseResult], None, None]:
        """New results for these cases, a batch at a time. They count once they are recalled.

        Where a saved result is given, its response is scored, and the model under test is not asked for another.
        """
        pacer = Pacer()
        pacer.fewest = self.runner.fewest()

        def batches() -> Iterator[Batch]:
            numbered = enumerate(islice(self._cases(), max(positions) + 1))
            for is_wanted, stretch in groupby(numbered, lambda pair: pair[0] in positions):
                if is_wanted:
                    start, first = next(stretch)
                    cases = (_as_answered(case, positions[at]) for at, case in chain([(start, first)], stretch))
                    yield from pacer.batches(cases, start)

        with closing(self._score(batches())) as scored_batches:
            for batch, scored in scored_batches:
                pacer.learn(batch, scored.seconds, cached=scored.cached)
                self.count_models(scored.models)
                yield dict(enumerate(scored.results, batch.start))

    def _cases(self) -> Iterator[Case]:
        for suite in self._suites:
            yield from suite.read()

    def _score(self, batches: Iterator[Batch]) -> Generator[tuple[Batch, ScoredBatch], None, None]:
        if self._settings.ray and self.summary.total < self.total:
            from offeval.pipeline.ray.streaming import score_on_ray
            from offeval.pipeline.ray.worker import Assignment

            assignment = Assignment.of(self._suites, self._settings, self.runner.models_at_hand(), self.corrections)
            return score_on_ray(batches, assignment, self._notice)
        return ((batch, self.runner.score(batch)) for batch in batches)

    def _count(self, case: Case, result: CaseResult) -> None:
        if self._neighbours:
            self._neighbours.observe(self.summary.total, case, result)
        self._lapses.observe(result)
        self.summary.count(result)

    def _neighbours_if_needed(self) -> "Neighbours | None":
        expectations = (each for suite in self._suites for case in suite.examples for each in case.expectations)
        # A lone case, as in `assert_similar`, has no neighbour, and its index would crowd a useful one out.
        if self.total < 2 or not any(isinstance(expectation, ReferenceCheck) for expectation in expectations):
            return None
        from offeval.checks.neighbours import Neighbours  # a suite of plain rules does not wait for NumPy

        return Neighbours(self.runner.models)


class BatchRunner:
    """Gets a batch's responses, runs its checks, and redacts the results. Each Ray worker has one."""

    def __init__(
        self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None], corrections: Corrections
    ) -> None:
        self._corrections = corrections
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
        corrected = ((case, with_corrections(result, case, self._corrections)) for case, result in checked)
        results = [self._boundary.result(result, case) for case, result in corrected]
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
                with suppress(SetupError):  # it is raised again if the model is needed
                    helper()
        return self._boundary.description([model.use for model in self.models.chosen()])


def _as_answered(case: Case, saved: CaseResult | None) -> Case:
    """A redacted response is not the one that was scored, and redacted reasoning no longer shows what is secret."""
    if saved is None or not case.awaits_response or saved.redacted or (case.redaction and saved.reasoning):
        return case
    return replace(case, **{key: getattr(saved, key) for key in ("response", "reasoning", "origin", *LIVE_KEYS)})


def _router(suites: Sequence[Suite], models: Models) -> "Router":
    from offeval.targets.router import Router  # a suite of recorded responses does not wait for it

    router = Router(models)
    for suite in suites:
        router.prepare(suite)
    return router
