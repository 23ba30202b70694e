"""Probabilities as log-odds, the scale on which evidence adds up."""

import math

_LEAST = 1e-5


def log_odds(probability: float) -> float:
    bounded = min(max(probability, _LEAST), 1 - _LEAST)
    return math.log(bounded / (1 - bounded))


def chance(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)
