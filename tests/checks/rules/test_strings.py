import math

import pytest

from offeval.checks.rules.base import Match
from offeval.checks.rules.strings import Contains, Exact, Fuzzy, NotContains
from offeval.core.results import reaches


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
    match = Exact(value=value, case_sensitive=case_sensitive).match(response)
    assert (match.passed, match.score) == (passed, float(passed))


def test_exact_says_when_only_the_case_differs():
    assert (
        Exact(value="Oslo", case_sensitive=True).match("OSLO").reason
        == 'The response differs from "Oslo" only in letter case.'
    )


@pytest.mark.parametrize(
    ("check", "values", "mode", "passed", "score"),
    [
        (Contains, ["TEA", "offe"], "all", True, 1),
        (Contains, ["tea", "tea", "milk", " tea"], "all", False, 0.5),
        (Contains, ["tea", "milk"], "any", True, 0.5),
        (Contains, ["milk"], "any", False, 0),
        (Contains, [""], "all", True, 1),
        (Contains, [], "all", True, 1),
        (Contains, [], "any", False, 1),
        (NotContains, ["milk", "rum"], "all", True, 1),
        (NotContains, ["milk", "rum"], "any", True, 1),
        (NotContains, ["milk", "TEA"], "all", False, 0.5),
        (NotContains, ["milk", "TEA"], "any", False, 0.5),
        (NotContains, [""], "all", False, 0),
        (NotContains, [], "all", True, 1),
        (NotContains, [], "any", False, 1),
    ],
)
def test_substrings(check, values, mode, passed, score):
    match = check(values=tuple(values), mode=mode).match("Tea or coffee")
    assert (match.passed, match.score) == (passed, score)


def test_substring_reasons_name_the_values_at_fault():
    assert Contains(values=("tea", "milk"), mode="all").match("tea").reason == 'The response lacks "milk".'
    assert NotContains(values=("tea", "milk"), mode="any").match("tea").reason == 'The response must not contain "tea".'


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
    assert Fuzzy(value=value, threshold=0.8).match(response).score == pytest.approx(score)


def test_fuzzy_threshold():
    assert Fuzzy(value="abcde", threshold=0.2).match("axxxx").passed
    assert Fuzzy(value="abcd", threshold=0.8).match("abcx") == Match(
        False, 0.75, "The response is 1 edit from the expected text: 0.75 is below 0.8."
    )
