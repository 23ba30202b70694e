"""Holds some questions out of training, or says how many more labels that takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offeval.core.errors import InputError
from offeval.inputs.labels import Links, question_key
from offeval.reports.wording import plural
from offeval.tune.cases import LabelledCase

_HELD_OUT_SHARE = 0.3
_FEWEST_OF_A_KIND = 15
_FEWEST_QUESTIONS = 4
# On each side: right answers, wrong answers, questions and corrections. With fewer than five answers of each kind, even
# a verifier that got them all could not be told from chance.
_FEWEST_ON_A_SIDE = (5, 5, 2, 1)
_FEWEST_CORRECTIONS = 5
_TRIES = 300


class Split(NamedTuple):
    training: list[LabelledCase]
    held_out: list[LabelledCase]
    held_out_questions: int


def split(cases: Sequence[LabelledCase], source: str, *, needs_corrections: bool) -> Split:
    """Of many seeded draws of whole questions, the one that holds out nearest to its share of every kind of case."""
    groups = _groups(cases)
    counts = np.zeros((max(groups, default=-1) + 1, 4), int)
    for each, group in zip(cases, groups, strict=True):
        counts[group] += (each.is_right, not each.is_right, 0, each.is_corrected)
    counts[:, 2] = 1
    totals = counts.sum(0)
    _require_enough(source, *totals.tolist(), needs_corrections=needs_corrections)

    fewest = np.minimum(_FEWEST_ON_A_SIDE, totals)
    generator = np.random.default_rng(0)
    nearest, chosen = np.inf, set[int]()
    for _ in range(_TRIES):
        order = generator.permutation(len(counts))
        held = counts[order].cumsum(0)
        distances = (((held - _HELD_OUT_SHARE * totals) / totals.clip(1)) ** 2).sum(1)
        distances[((held < fewest) | (totals - held < fewest)).any(1)] = np.inf
        if distances.min() < nearest:
            nearest, chosen = distances.min(), set(order[: distances.argmin() + 1].tolist())
    if not chosen:
        right, wrong, questions, _ = _FEWEST_ON_A_SIDE
        raise InputError(
            f"{source}: has its labels on too few questions. Whole questions are held out, and they and the rest each "
            f"need {right} right answers and {wrong} wrong ones{', a correction' * needs_corrections} in at least "
            f"{questions} questions. Label right and wrong answers to more questions."
        )
    sides = [[each for each, at in zip(cases, groups, strict=True) if (at in chosen) == side] for side in (False, True)]
    return Split(sides[0], sides[1], len(chosen))


def _groups(cases: Sequence[LabelledCase]) -> list[int]:
    """Where there is no question, answers to the same one are known by their reference."""
    links = Links()
    for each in cases:
        asked = question_key(each.case) or each.task.references[0]
        links.add({"group": str(each.group), "asked": asked})
    return links.groups()


def _require_enough(
    source: str, right: int, wrong: int, questions: int, corrections: int, *, needs_corrections: bool
) -> None:
    counted = [
        ("right answer", right, _FEWEST_OF_A_KIND),
        ("wrong answer", wrong, _FEWEST_OF_A_KIND),
        ("question", questions, _FEWEST_QUESTIONS),
        *[("correction", corrections, _FEWEST_CORRECTIONS)] * needs_corrections,
    ]
    if lacking := [plural(fewest - count, f"more {noun}") for noun, count, fewest in counted if count < fewest]:
        has = ", ".join(plural(count, noun) for noun, count, _ in counted)
        needs = ", ".join(plural(fewest, noun) for noun, _, fewest in counted)
        raise InputError(
            f"{source}: has too few labels to tune on ({has}). Tuning needs at least {needs}, and does best with a few "
            f"hundred labels. Add {' and '.join(lacking)}."
        )
