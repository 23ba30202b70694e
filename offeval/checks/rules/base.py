"""What a comparison returns, and how a score meets a threshold."""

from dataclasses import dataclass

# Far above rounding error (1 - 4/5 is just under 0.2), far below any real difference between two scores.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Match:
    """A verdict. Its reason quotes no part of the response, because redaction cannot recognise half a secret."""

    passed: bool
    score: float
    reason: str


class CannotMatchError(Exception):
    """The response could not be scored, so it has neither passed nor failed."""


def reaches(score: float, threshold: float) -> bool:
    return score >= threshold - _TOLERANCE
