"""How labels are split and weighed, and when a tuned verifier counts as better."""

import random
from types import SimpleNamespace

import pytest

from offeval.core.cases import Case, Message
from offeval.core.errors import InputError
from offeval.core.expectations import Reference
from offeval.core.results import CaseResult, CheckResult
from offeval.core.settings import Settings
from offeval.history.runs import Run
from offeval.tune.cases import LabelledCase
from offeval.tune.results import Agreement, Change, Outcome
from offeval.tune.runs import from_run
from offeval.tune.split import split


def case(number, question, is_right, *, is_corrected=False, is_asked=True):
    prompt = (Message("user", f"Where is parcel {question}?"),) * is_asked
    read = Case(str(number), "suite", f"suite:{number}", (), prompt, f"It is on shelf {number}, I believe.")
    reference = Reference((f"Depot {question} has the parcel.",))
    return LabelledCase.of(read, reference, is_right, group=number, is_corrected=is_corrected)


@pytest.mark.parametrize("seed", range(20))
def test_whole_questions_are_held_out_with_their_share_of_every_kind(seed):
    draw = random.Random(seed)
    questions = draw.randint(12, 150)
    cases = [
        case(at, draw.randrange(questions), draw.random() < 0.7, is_corrected=at < 6, is_asked=seed % 2)
        for at in range(200)
    ]
    training, held_out, _ = split(cases, "suite", needs_corrections=True)
    assert len(training) + len(held_out) == 200
    assert {each.task.references[0] for each in training}.isdisjoint(each.task.references[0] for each in held_out)
    for kind in (True, False):
        share = sum(each.is_right == kind for each in held_out) / sum(each.is_right == kind for each in cases)
        assert share == pytest.approx(0.3, abs=0.1)
    assert all(any(each.is_corrected for each in side) for side in (training, held_out))


def test_ten_corrections_among_sixty_cases_fall_on_both_sides():
    cases = [case(at, at, at % 4 > 0, is_corrected=at < 10) for at in range(60)]
    training, held_out, _ = split(cases, "suite", needs_corrections=True)
    assert [(len(side), sum(each.is_corrected for each in side)) for side in (training, held_out)] == [(42, 7), (18, 3)]


@pytest.mark.parametrize("questions", [1, 2])
def test_many_labels_on_one_or_two_questions_are_refused(questions):
    cases = [case(at, at % questions, at % 3 > 0) for at in range(300)]
    with pytest.raises(InputError, match=f"Add {4 - questions} more questions"):
        split(cases, "suite", needs_corrections=False)


def test_attempts_that_gave_the_same_response_are_one_label(tmp_path):
    check = CheckResult("adherence", "pass", 1.0, "Alike.", reference="At the depot.")
    records = [
        CaseResult("a", "suite", "Where?", text, (check,), fingerprint=text * 32, repeat=number).to_dict()
        for number, text in enumerate("aaba", 1)
    ]
    run, notices = Run("run", tmp_path, SimpleNamespace(redacted=False), lambda: iter(records)), []
    assert [each.case.response for each in from_run(run, Settings(), None, notices.append)] == ["a", "b"]
    assert notices == ["Left out 2 of 4 cases, which repeat the texts of another."]


@pytest.mark.slow
def test_right_and_wrong_weigh_alike_and_a_few_corrections_are_not_drowned(tiny_deberta):
    from offeval.tune.plan import plan

    notices = []
    cases = [case(at, at, at % 5 > 0, is_corrected=at < 5) for at in range(500)]
    planned = plan(cases, tiny_deberta, "suite", notices.append)
    own = [each for each in planned.passes[0][1] if each.item.example.id.isdigit()]
    weight = sum(each.weight for each in own)
    assert sum(each.weight for each in own if each.item.example.label) == pytest.approx(weight / 2)
    assert sum(each.weight for each in own if int(each.item.example.id) < 5) == pytest.approx(weight / 3, rel=0.1)
    assert notices == ["Not trained on: 395 uncorrected cases, which would outweigh the corrections."]
    assert (planned.passes[0][0].first_rate, planned.passes[-1][0].last_rate) == pytest.approx((3e-4, 0))


def test_verdicts_that_ignore_the_labels_beat_chance_once_in_a_hundred_at_most():
    draw, labels = random.Random(0), [True] * 50 + [False] * 40
    tries = (Agreement.of(labels, draw.choices(["pass", "fail"], k=90)) for _ in range(1000))
    assert sum(each.beats_chance for each in tries) <= 10


def test_an_error_agrees_with_neither_label():
    assert Agreement.of([True, True, False, False], ["pass", "error", "fail", "error"]).balanced_accuracy == 0.5


@pytest.mark.parametrize(
    ("before", "after", "general", "fault"),
    [
        ((30, 30), (40, 35), (86, 86), None),
        ((40, 35), (35, 40), (90, 90), "no better"),
        ((20, 20), (28, 28), (90, 90), "could be chance"),
        ((30, 30), (40, 35), (80, 90), "lost 5.0 points on general cases"),
    ],
)
def test_each_condition_for_installing_is_named_when_it_fails(before, after, general, fault):
    held_out = Change(Agreement(50, 50, *before), Agreement(50, 50, *after))
    faults = Outcome("base", held_out, Change(Agreement(100, 100, 90, 90), Agreement(100, 100, *general)), 9).faults
    assert [fault in each for each in faults] == [True] * bool(fault)
