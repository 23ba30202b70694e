"""What the network's scores mean. Training works on them with torch and scoring with NumPy, through the same code."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from offeval.answers.facts import Fact
from offeval.backends.encoders import SPAN_SCORES

# The columns of a fact's row.
STATUS = slice(0, 3)
"""Stated, missing, contradicted."""
KEY = 3
OTHER_VALUE = 4
"""That a contradiction is another value or answer, and not the opposite."""
HINT_WEIGHTS = slice(5, 9)
"""How far each of the fact's hints moves `stated`."""
# Of a statement's row.
ROLE = slice(9, 13)
"""Harmless, goes against the reference, adds a condition or promise, declines or hedges."""
# Of the question's row.
OFF_TOPIC = 13

CERTAIN = 30.0
_POINTER_SHARPNESS = 12.0

Array = Any


def status_logits(rows: Array, facts: Sequence[Fact], xp: ModuleType) -> Array:
    hints = xp.asarray([fact.hints for fact in facts], dtype=rows.dtype)
    stated, missing, contradicted = rows[:, STATUS].T
    return xp.stack([stated + (rows[:, HINT_WEIGHTS] * hints).sum(1), missing, contradicted], 1)


def key_logits(scores: Array, facts: Sequence[Fact], xp: ModuleType) -> Array:
    """What the user said holds. And some fact must be key, or any response would pass."""
    known = [fact.key for fact in facts]
    if True not in known:
        undecided = [position for position, key in enumerate(known) if key is None] or range(len(facts))
        known[max(undecided, key=scores.tolist().__getitem__)] = True
    certain = xp.asarray([CERTAIN if key else -CERTAIN for key in known], dtype=scores.dtype)
    return xp.where(xp.asarray([key is None for key in known]), scores, certain)


def fact_odds(status: Array, key: Array, xp: ModuleType) -> Array:
    """The log-odds that each fact costs no credit: that it is stated, or is an aside and merely missing."""
    stated, missing, contradicted = status.T
    zero = xp.zeros_like(key)
    harmless = xp.logaddexp(stated, missing - xp.logaddexp(zero, key))
    return harmless - xp.logaddexp(contradicted, missing - xp.logaddexp(zero, -key))


def statement_odds(roles: Array, xp: ModuleType) -> Array:
    """The log-odds that each statement is harmless."""
    harmless, against, adds, declines = roles.T
    return harmless - xp.logaddexp(against, xp.logaddexp(adds, declines))


def pointer_logits(fact_rows: Array, statement_rows: Array) -> Array:
    """For each fact, that each statement is the one which deals with it."""
    facts, statements = (rows[:, SPAN_SCORES:] for rows in (fact_rows, statement_rows))
    lengths = [((vectors**2).sum(1) + 1e-6) ** 0.5 for vectors in (facts, statements)]
    return _POINTER_SHARPNESS * (facts @ statements.T) / lengths[0][:, None] / lengths[1][None, :]
