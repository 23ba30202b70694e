"""Choosing thresholds and estimating agreement, on scores that are drawn at random."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from offeval.calibrate.agreement import LabelledSample, ThresholdStatuses, agreement, best_position, cross_validated
from offeval.calibrate.sweep import sweep, thresholds_to_try
from offeval.core.results import CheckResult, Vote

THRESHOLDS = thresholds_to_try(None, 0.75)


def swept(scores):
    turns = np.searchsorted(THRESHOLDS, scores, side="right")
    return ThresholdStatuses(THRESHOLDS, turns, turns, np.array(scores))


def separate(labels):
    return LabelledSample(np.array(labels), np.arange(len(labels)))


def test_the_threshold_lies_in_the_middle_of_the_gap():
    assert THRESHOLDS[best_position(swept([0.9, 0.8, 0.395, 0.1]), separate([True, True, False, False]), None)] == 0.6


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=30), st.sampled_from([None, 0, 0.1, 0.5]))
def test_no_other_threshold_does_better(more, limit):
    scores, labels = zip(*[(0.9, True), (0.2, False), *more], strict=True)
    scored, sample = swept(scores), separate(labels)
    every = [agreement(scored, sample, at) for at in range(len(THRESHOLDS))]
    chosen = every[best_position(scored, sample, limit)]
    allowed = [each.balanced_accuracy.value for each in every if limit is None or each.false_pass.value <= limit]
    if max(allowed, default=0) > 0.5 + 1e-9:
        assert chosen.balanced_accuracy.value == pytest.approx(max(allowed))
        assert limit is None or chosen.false_pass.value <= limit


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=60))
def test_a_group_is_never_split_between_folds(rows):
    names, labels = zip(*rows, strict=True)
    groups = np.unique(names, return_inverse=True)[1]
    folds = LabelledSample(np.array(labels), groups).folds()
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(5, len(set(groups)))


def test_held_out_figures_do_not_flatter_noise():
    random = np.random.default_rng(1)
    fitted, held_out = [], []
    for _ in range(100):
        scored, sample = swept(random.random(40)), separate([True, False] * 20)
        fitted.append(agreement(scored, sample, best_position(scored, sample, None)).balanced_accuracy.value)
        held_out.append(cross_validated(scored, sample, None)[0].balanced_accuracy.value)
    assert np.mean(fitted) > 0.57
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.03)


def test_intervals_are_wilsons_and_repeating_rows_does_not_narrow_them():
    scores, labels = [0.9] * 23 + [0.1] * 17, [True] * 20 + [False] * 20
    once = agreement(swept(scores), separate(labels), 50).false_pass
    assert (once.low, once.high) == pytest.approx(tuple(binomtest(3, 20).proportion_ci(method="wilson")))
    repeated = agreement(
        swept(scores * 10), LabelledSample(np.array(labels * 10), np.tile(np.arange(40), 10)), 50
    ).false_pass
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_the_truth_when_answers_to_a_question_go_together():
    random = np.random.default_rng(2)

    def draw(questions):
        groups = np.repeat(np.arange(questions), 6)
        labels = np.tile([True, False], 3 * questions)
        shared = random.normal(0, 0.12, 2 * questions)[2 * groups + labels]
        return swept(0.35 + 0.3 * labels + shared + random.normal(0, 0.06, len(groups))), LabelledSample(labels, groups)

    world = draw(5000)
    truth = [agreement(*world, at).balanced_accuracy.value for at in range(len(THRESHOLDS))]
    covered = 0
    for _ in range(200):
        labelled = draw(30)
        estimate = cross_validated(*labelled, None)[0].balanced_accuracy
        covered += estimate.low <= truth[best_position(*labelled, None)] <= estimate.high
    assert covered >= 180


def test_an_error_disagrees_with_either_label():
    errors = ThresholdStatuses(THRESHOLDS, np.zeros(2, int), np.full(2, len(THRESHOLDS)), np.full(2, np.nan))
    assert agreement(errors, separate([True, False]), 50).balanced_accuracy.value == 0


@given(st.integers(1, 99), st.floats(0.01, 1))
def test_there_is_one_threshold_for_each_number_of_votes(votes, current):
    def needed(bar):
        return next(yes for yes in range(votes + 1) if yes / votes >= bar - 1e-9 and (2 * yes != votes or bar < 0.5))

    thresholds = thresholds_to_try(votes, current)
    assert current in thresholds
    assert list(map(needed, thresholds)) == list(range(1, votes + 1))


def test_a_tie_passes_only_below_a_half():
    class OneTie:
        suite = type("Suite", (), {"read": lambda: [None]})

        def check_of(self, _):
            return None

        def run(self, thresholds, take):
            take(0, None, CheckResult("adherence", "pass", 0.5, "", votes=(Vote(True, ""), Vote(False, ""))))

    found = sweep(OneTie(), (0.49, 0.5))
    assert (found.passes_before[0], found.fails_from[0]) == (1, 1)
