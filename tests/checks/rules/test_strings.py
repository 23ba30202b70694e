import math

import pytest

from offeval.checks.rules.base import Match, reaches
from offeval.checks.rules.strings import contains, exact, fuzzy, not_contains


def test_reaches_forgives_rounding_and_nothing_more():
    assert reaches(1 - 4 / 5, 0.2)
    assert reaches(0, 0)
    assert not reaches(0.799999, 0.8)
    assert not reaches(math.nan, 0)


@pytest.mark.parametrize(
    ("response", "value", "case_sensitive", "passed"),
    [
        ("\ufeff Oslo\n", " Oslo", True, True),
        ("Oslo\x1c", "Oslo", True, False),
        ("Oslo\x85", "Oslo", True, False),
        ("OSLO", "Oslo", True, False),
        ("OSLO", "Oslo", False, True),
        ("New  York", "New York", False, False),
        ("STRASSE", "straße", False, False),
        ("e\u0301", "é", False, False),
        ("😀", "\ud83d\ude00", True, True),
    ],
)
def test_exact(response, value, case_sensitive, passed):
    match = exact(response, value, case_sensitive)
    assert (match.passed, match.score) == (passed, float(passed))


def test_exact_says_when_only_the_case_differs():
    assert exact("OSLO", "Oslo", True).reason == 'The response differs from "Oslo" only in letter case.'


@pytest.mark.parametrize(
    ("check", "values", "mode", "passed", "score"),
    [
        (contains, ["TEA", "offe"], "all", True, 1),
        (contains, ["tea", "tea", "milk", " tea"], "all", False, 0.5),
        (contains, ["tea", "milk"], "any", True, 0.5),
        (contains, ["milk"], "any", False, 0),
        (contains, [""], "all", True, 1),
        (contains, [], "all", True, 1),
        (contains, [], "any", False, 1),
        (not_contains, ["milk", "rum"], "all", True, 1),
        (not_contains, ["milk", "rum"], "any", True, 1),
        (not_contains, ["milk", "TEA"], "all", False, 0.5),
        (not_contains, ["milk", "TEA"], "any", False, 0.5),
        (not_contains, [""], "all", False, 0),
        (not_contains, [], "all", True, 1),
        (not_contains, [], "any", False, 1),
    ],
)
def test_substrings(check, values, mode, passed, score):
    match = check("Tea or coffee", values, mode)
    assert (match.passed, match.score) == (passed, score)


def test_substring_reasons_name_the_values_at_fault():
    assert contains("tea", ["tea", "milk"], "all").reason == 'The response lacks "milk".'
    assert not_contains("tea", ["tea", "milk"], "any").reason == 'The response must not contain "tea".'


@pytest.mark.parametrize(
    ("response", "value", "score"),
    [
        (" KITTEN ", "sitting", 4 / 7),
        ("", " ", 1),
        ("", "a", 0),
        ("ab", "ba", 0),
        ("a😀", "a", 1 / 3),
        ("😀", "😁", 0.5),
    ],
)
def test_fuzzy_score(response, value, score):
    assert fuzzy(response, value, 0.8).score == pytest.approx(score)


def test_fuzzy_threshold():
    assert fuzzy("axxxx", "abcde", 0.2).passed
    assert fuzzy("abcx", "abcd", 0.8) == Match(
        False, 0.75, "The response is 1 edit from the expected text: 0.75 is below 0.8."
    )
