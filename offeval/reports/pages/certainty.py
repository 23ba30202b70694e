"""How clearly the evidence supports a verdict, which decides what a reviewer is shown first."""

from collections.abc import Sequence

from offeval.history.runs import Record

_EVEN = 0.5


def certainty(record: Record) -> float | None:
    """0 at a threshold, 1 at the end of the scale, and below 0 where the votes and the verifier disagree.

    None for an error, which has no verdict.
    """
    if record["status"] == "error":
        return None
    return 1.0 if record.get("correction") else round(_of_several(record["checks"], record["status"]), 4)


def _of_several(checks: Sequence[Record], status: str) -> float:
    """One doubtful check could undo a pass, but a failure stands on its clearest."""
    own = (_of_one(check) for check in checks if check["status"] == status)
    return (min if status == "pass" else max)(own, default=1.0)


def _of_one(check: Record) -> float:
    if check["checks"]:
        return _of_several(check["checks"], check["status"])
    score, threshold, chance = check["score"], check["threshold"], check["details"].get("chance")
    margins = [] if threshold is None else [_margin(score, threshold)]
    if chance is not None and chance != score:
        margins.append(_margin(chance, _EVEN))
    return min((margin if check["status"] == "pass" else -margin for margin in margins), default=1.0)


def _margin(value: float, threshold: float) -> float:
    """As a share of the room on its side of the threshold."""
    if value < threshold:
        return value / threshold - 1
    return (value - threshold) / (1 - threshold) if threshold < 1 else 1.0
