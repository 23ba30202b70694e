"""Two series of scores, counted in the same bins."""

from collections.abc import Iterable

_BINS = 20


class Histogram:
    def __init__(self, first: Iterable[float] = (), second: Iterable[float] = ()) -> None:
        self._counts = ([0] * _BINS, [0] * _BINS)
        for series, scores in enumerate((first, second)):
            for score in scores:
                self.add(series, score)

    def add(self, series: int, score: float) -> None:
        # A score that equals a threshold belongs to the right of its line, whatever the rounding.
        self._counts[series][max(0, min(_BINS - 1, int(score * _BINS + 1e-9)))] += 1

    @property
    def bins(self) -> list[tuple[float, float, int, int]]:
        """Where each starts and ends, and its count in each series."""
        first, second = self._counts
        return [(n / _BINS, (n + 1) / _BINS, first[n], second[n]) for n in range(_BINS)]
