"""Sizes batches by how long they have been taking, and says early when a run will take hours."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from offeval.checks.base import Cost, checks_of
from offeval.core.cases import Case
from offeval.core.results import ModelUse
from offeval.core.settings import Settings

BATCH_SECONDS = 3.0
"""Results are saved batch by batch, so this is about what a crash can cost."""

Work = Cost | Literal["response"]

# The cases in a first batch, which must be short on a slow processor, and the most in any batch.
_SIZES: dict[Work, tuple[int, int]] = {
    "response": (2, 256),
    "judge": (2, 64),
    "custom": (4, 1024),
    "verifier": (8, 1024),
    "cosine": (768, 4096),
    "rule": (1024, 4096),
}
_CHARACTERS_PER_CASE = 500
_MOST_GROWTH = 4
_SECONDS_BEFORE_FORECAST = 10
_LONG_RUN_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Batch:
    start: int
    """The position of its first case in the run."""
    cases: list[Case]
    work: Mapping[Work, float]
    """How much of each kind it holds, in short cases."""


class Pacer:
    def __init__(self) -> None:
        self.fewest: dict[Work, int] = {}
        """Cases that take little longer together than one does alone, as on a server."""
        self._seconds = {work: BATCH_SECONDS / first for work, (first, _) in _SIZES.items()}

    def batches(self, cases: Iterable[Case], start: int) -> Iterator[Batch]:
        batch: list[Case] = []
        amounts: defaultdict[Work, float] = defaultdict(float)
        expected, fewest = 0.0, 1
        for case in cases:
            batch.append(case)
            size = 1 + len(case.response or "") // _CHARACTERS_PER_CASE
            for work in work_in(case):
                amounts[work] += size
                expected += size * self._seconds[work]
                fewest = max(fewest, self.fewest.get(work, 1))
            if expected >= BATCH_SECONDS and len(batch) >= fewest:
                yield Batch(start, batch, amounts)
                start += len(batch)
                batch, amounts, expected, fewest = [], defaultdict(float), 0.0, 1
        if batch:
            yield Batch(start, batch, amounts)

    def learn(self, batch: Batch, seconds: float, *, cached: bool) -> None:
        """Each kind of work takes the blame, or the credit, for its share of the time that was expected."""
        expected = {work: amount * self._seconds[work] for work, amount in batch.work.items()}
        total = sum(expected.values())
        # A batch that the cache answered says nothing of how long the next may take.
        if not total or (cached and seconds < total):
            return
        ratio = max(seconds / total, 1 / _MOST_GROWTH)
        for work, share in expected.items():
            self._seconds[work] = max(self._seconds[work] * ratio ** (share / total), BATCH_SECONDS / _SIZES[work][1])


def batch_share(case: Case, concurrency: int) -> float:
    """How much of a batch a case fills, where batches must not depend on the clock: under pytest, each is a run."""
    sizes = {"response": max(32, 4 * concurrency), "judge": max(8, 4 * concurrency), "verifier": 64}
    return sum(1 / sizes.get(work, 1024) for work in work_in(case)) + len(case.response or "") / 2_000_000


def work_in(case: Case) -> list[Work]:
    work: list[Work] = [check.cost for check in checks_of(case)]
    return [*work, "response"] if case.awaits_response else work


class Forecast:
    """Measures from the end of the first batch, which also loads the models."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._first: tuple[float, int] | None = None
        self._is_given = False

    def hours_left(self, now: float, done: int) -> float | None:
        """An answer is given once, and only for a long run."""
        self._first = self._first or (now, done)
        seconds, cases = now - self._first[0], done - self._first[1]
        if self._is_given or seconds < _SECONDS_BEFORE_FORECAST:
            return None
        left = (self._total - done) * seconds / cases
        self._is_given = left >= _LONG_RUN_SECONDS
        return left / 3600 if self._is_given else None


def long_run_notice(hours: float, models: Sequence[ModelUse], settings: Settings) -> str:
    on_cpu = {model.role for model in models if model.device == "cpu"}
    ways = []
    if not settings.fast and any(model.role == "judge" for model in models):
        ways.append("--fast, which scores adherence by the verifier alone")
    if on_cpu:
        ways.append("a GPU build (`make install-gpu`) on a machine with a GPU")
    if "judge" in on_cpu:
        ways.append("a judge server (the `openai:` block in offeval.yaml)")
    if not on_cpu and not any(model.sha256 for model in models):
        ways.append("a higher --concurrency")
    if not settings.ray:
        ways.append("more machines or GPUs (--ray)")
    forecast = f"At this pace the run will take about {hours:,.{int(hours < 10)}f} hours."
    return f"{forecast} To shorten it: {'; '.join(ways)}." if ways else forecast
