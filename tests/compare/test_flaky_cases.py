"""Comparisons and gates where cases were asked several times."""

import json
import random
from pathlib import Path

import pytest
from examples import asks

from offeval.compare.baselines import read_baseline, write_baseline
from offeval.compare.comparison import compare
from offeval.compare.page import write_comparison_page
from offeval.core.errors import InputError
from offeval.history.scorecards import Scorecard, ScoredCase

APPLICATION = """
import json, os
answers = {name: iter(turns) for name, turns in json.loads(os.environ["ANSWERS"]).items()}
def answer(prompt):
    return {"y": "yes", "n": "no", "e": None}[next(answers[prompt])]
"""
FILE = "offeval-baselines/default.jsonl"


def card(*counts):
    cases = []
    for n, (passes, attempts) in enumerate(counts):
        verdict = "pass" if passes == attempts else "fail", passes / attempts
        cases.append(
            ScoredCase("s", f"c{n}", *verdict, (), "q", "", n, attempts=attempts, flaky_passes=passes % attempts)
        )
    return Scorecard("card", Path("card"), (), {}, cases)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ((1, 1), (0, 1), "regressed"),
        ((5, 5), (2, 5), "regressed"),
        ((3, 3), (1, 3), "regressed"),
        ((5, 5), (0, 1), "regressed"),
        ((1, 1), (1, 5), "regressed"),
        ((3, 5), (0, 5), "regressed"),
        ((20, 20), (15, 20), "regressed"),
        ((80, 100), (55, 100), "regressed"),
        ((5, 5), (4, 5), None),
        ((1, 1), (4, 5), None),
        ((3, 5), (2, 5), None),
        ((6, 10), (4, 10), None),
        ((3, 5), (0, 1), None),
        ((2, 5), (1, 1), None),
        ((0, 5), (4, 5), "fixed"),
        ((1, 5), (5, 5), "fixed"),
    ],
)
def test_one_case(before, after, change):
    groups = compare(card(before), card(after)).groups
    assert [name for name, pairs in groups.items() if pairs] == [change] * bool(change)


def test_small_falls_in_many_cases_add_up():
    comparison = compare(card(*[(5, 5)] * 20), card(*[(4, 5)] * 20))
    assert (len(comparison.regressed), comparison.verdict, comparison.pass_rate.cases) == (20, "worse", 20)


def test_many_attempts_at_one_case_are_one_case():
    comparison = compare(card((100, 100), (100, 100)), card((0, 100), (100, 100)))
    assert (comparison.verdict, comparison.pass_rate.cases, comparison.pass_rate.change) == ("same", 2, -0.5)


@pytest.mark.parametrize(("before", "after"), [(1, 10), (10, 1), (5, 5), (3, 20)])
def test_an_unchanged_application_is_seldom_called_worse(before, after):
    rng = random.Random(0)

    def run(attempts):
        return card(*[(sum(rng.random() < 0.9 for _ in range(attempts)), attempts) for _ in range(12)])

    assert sum(compare(run(before), run(after)).verdict == "worse" for _ in range(200)) <= 10


def test_a_baseline_keeps_its_counts_and_refuses_wrong_ones():
    path, written = Path("b.jsonl"), card((2, 5), (5, 5), (0, 5), (1, 1))
    write_baseline(path, written)
    assert read_baseline(path).cases == written.cases
    path.write_text(path.read_text().replace('"passes": 2', '"passes": 5'))
    with pytest.raises(InputError, match=r"b\.jsonl:2: is not a line"):
        read_baseline(path)


def test_the_gate(offeval):
    def run(*flags, **answers):
        repeat = len(answers["a"])
        arguments = ("suite.yaml", "--function", "app:answer", "--repeat", repeat, *flags)
        return offeval.run(*arguments, ANSWERS=json.dumps(answers))

    offeval.write("app.py", APPLICATION)
    offeval.write("suite.yaml", {"cases": [asks(name, name, "yes") for name in "ab"]})
    run(a="yyyyy", b="ynyny")
    assert "1 always passed, 1 flaky, 0 never passed (pass rate 80%)" in offeval("baseline", "set").out
    header, _, flaky = map(json.loads, (offeval.folder / FILE).read_text().splitlines())
    assert (header["offeval_baseline"], header["cases"], flaky["passes"], flaky["attempts"]) == (2, 2, 3, 5)

    same = run("--baseline", a="yyyyy", b="nynyn")
    assert (same.code, "by no more than chance explains: 1, such as `b`" in same.out) == (0, True)
    assert run("--baseline", a="y", b="n").code == 0
    assert run("--baseline", a="yyy", b="yye").code == 2
    worse = run("--baseline", a="ynn", b="yny")
    assert (worse.code, "a: 5 of 5 passed -> 1 of 3 passed" in worse.out) == (1, True)
    compared = json.loads(offeval("compare", "default", "--json", "-o", "page.html").out)
    assert [(each["id"], each["after"]["passes"]) for each in compared["regressed"]] == [("a", 1)]
    assert (compared["pass_rate"]["cases"], compared["after"]["pass_rate"]) == (2, 0.5)


def test_the_page_gives_the_mean_of_the_cases_rates(tmp_path):
    write_comparison_page(tmp_path / "page.html", compare(card((5, 5), (3, 5)), card((5, 5), (2, 5))))
    page = (tmp_path / "page.html").read_text()
    assert "from 80% to 70%" in page
    assert "1 always passed, 1 flaky, 0 never passed (pass rate 70%)" in page
