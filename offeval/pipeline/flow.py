"""The one flow behind every interface: read cases, get responses, run checks in batches, record."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from offeval.checks.base import ReferenceCheck
from offeval.core.cases import Case, Suite
from offeval.core.errors import InputError
from offeval.core.results import CaseResult, ModelUse, Outcome, Summary
from offeval.core.settings import Settings
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.pipeline.batch_runner import BatchRunner, Scored
from offeval.pipeline.pacing import Batch, Forecast, Pacer, long_run_notice

if TYPE_CHECKING:
    from offeval.checks.neighbours import Neighbours


class Pipeline:
    """Building one finds every fault in the set-up, before any model loads or anything is written."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> None:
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
        self.runner = BatchRunner(suites, settings, self._notice)
        self._neighbours = self._neighbours_if_needed()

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

    def rescore(self, positions: Set[int]) -> Generator[dict[int, CaseResult], None, None]:
        """New results for these cases, a batch at a time. They count once they are recalled."""
        pacer = Pacer()
        pacer.fewest = self.runner.fewest()

        def batches() -> Iterator[Batch]:
            numbered = enumerate(islice(self._cases(), max(positions) + 1))
            for is_wanted, stretch in groupby(numbered, lambda pair: pair[0] in positions):
                if is_wanted:
                    start, first = next(stretch)
                    yield from pacer.batches(chain([first], (case for _, case in stretch)), start)

        with closing(self._score(batches())) as scored_batches:
            for batch, scored in scored_batches:
                pacer.learn(batch, scored.seconds, cached=scored.cached)
                self.count_models(scored.models)
                yield dict(enumerate(scored.results, batch.start))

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
            amendments = self._neighbours.amendments(self._cases) if self._neighbours else {}
        finally:
            self.runner.models.close()
        return Outcome(self.summary, self.models, PROMPT_VERSIONS, time.monotonic() - started, amendments)

    def _cases(self) -> Iterator[Case]:
        for suite in self._suites:
            yield from suite.read()

    def _score(self, batches: Iterator[Batch]) -> Generator[tuple[Batch, Scored], None, None]:
        if self._settings.ray and self.summary.total < self.total:
            from offeval.pipeline.ray.streaming import score_on_ray
            from offeval.pipeline.ray.worker import Assignment

            assignment = Assignment.of(self._suites, self._settings, self.runner.models_at_hand())
            return score_on_ray(batches, assignment, self._notice)
        return ((batch, self.runner.score(batch)) for batch in batches)

    def _count(self, case: Case, result: CaseResult) -> None:
        if self._neighbours:
            self._neighbours.observe(self.summary.total, case, result)
        self.summary.count(result)

    def _neighbours_if_needed(self) -> "Neighbours | None":
        expectations = (each for suite in self._suites for case in suite.examples for each in case.expectations)
        # A lone case, as in `assert_similar`, has no neighbour, and its index would crowd a useful one out.
        if self.total < 2 or not any(isinstance(expectation, ReferenceCheck) for expectation in expectations):
            return None
        from offeval.checks.neighbours import Neighbours  # a suite of plain rules does not wait for NumPy

        return Neighbours(self.runner.models)
