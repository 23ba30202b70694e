"""What responses took: time and tokens, with percentiles in bounded memory."""

import math
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypedDict


class Tokens(TypedDict):
    input: int
    output: int


@dataclass(slots=True)
class Distribution:
    """Values are kept to four significant digits, so there are at most 9,000 different ones for each power of ten."""

    count: int = 0
    total: float = 0
    _counts: Counter[float] = field(default_factory=Counter, repr=False)

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self._counts[float(f"{value:.4g}")] += 1

    @property
    def median(self) -> float | None:
        return self.percentile(50)

    @property
    def p95(self) -> float | None:
        return self.percentile(95)

    def percentile(self, percent: float) -> float | None:
        """It interpolates between two values, as NumPy and spreadsheets do. None if there are no values."""
        if not self.count:
            return None
        values = sorted(self._counts)
        ends = list(accumulate(self._counts[value] for value in values))
        rank = (self.count - 1) * percent / 100
        below, above = (values[bisect_right(ends, each)] for each in (math.floor(rank), math.ceil(rank)))
        return round(below + (above - below) * (rank % 1), 6)

    def to_dict(self) -> dict[str, float | None]:
        return {"count": self.count, "total": round(self.total, 6), "median": self.median, "p95": self.p95}

    def __repr__(self) -> str:
        return f"Distribution({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"
