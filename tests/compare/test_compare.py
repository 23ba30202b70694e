import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from verdicts import cases_of, passing

from offeval.compare.pairing import pair_up
from offeval.core.results import CaseResult, CheckResult, Vote
from offeval.core.statistics import pass_rate_change, score_change, wilson_interval
from offeval.history.scorecards import ScoredCase

COSINE = ("--metric", "similarity", "--mode", "embedding")


def verdicts(*cases):
    """Each case is its suite, its id and its question."""
    return [
        ScoredCase(suite, name, "pass", 1.0, (), question, "", n) for n, (suite, name, question) in enumerate(cases)
    ]


def positions(before, after):
    pairs = pair_up(verdicts(*before), verdicts(*after))
    return [(old and old.position, new and new.position) for old, new in pairs]


def test_two_systems_answers_give_the_statistics_that_scipy_gives(offeval, outside_data):
    rows = [json.loads(line) for line in (outside_data / "data/evouna-nq.jsonl").read_text("utf-8").splitlines()]
    results = {}
    for system in ("fid", "gpt35"):
        answers = [row | {"id": row["group"]} for row in rows if row["id"].endswith(f"-{system}")][:300]
        results[system] = offeval.run(offeval.write(f"{system}.jsonl", answers), *COSINE, "--label", system).by_id
    pairs = [(old, results["gpt35"][name]) for name, old in results["fid"].items() if name in results["gpt35"]]
    passes = [[int(result["status"] == "pass") for result in side] for side in zip(*pairs, strict=True)]
    scored = [(old["score"], new["score"]) for old, new in pairs if None not in (old["score"], new["score"])]
    regressed, fixed = (sum(pair == kind for pair in zip(*passes, strict=True)) for kind in ((1, 0), (0, 1)))

    compared = offeval("compare", "fid", "gpt35", "--json")
    found = json.loads(compared.out)
    assert found["pass_rate"]["cases"] == len(pairs) > 200
    assert (len(found["regressed"]), len(found["fixed"])) == (regressed, fixed)
    assert found["pass_rate"]["p_value"] == pytest.approx(
        stats.binomtest(fixed, fixed + regressed).pvalue, rel=1e-6, abs=0
    )
    assert found["pass_rate"]["interval"] == pytest.approx(stats.ttest_rel(*passes[::-1]).confidence_interval())
    expected = stats.ttest_rel([new for _, new in scored], [old for old, _ in scored])
    assert found["score"]["p_value"] == pytest.approx(expected.pvalue, rel=1e-6, abs=0)
    assert found["score"]["interval"] == pytest.approx(expected.confidence_interval())
    assert compared.code == 1  # cosine prefers the terse system

    itself = offeval("compare", "gpt35", "out.jsonl", "--json")
    found = json.loads(itself.out)
    assert itself.code == 0 and found["verdict"] == "same"
    assert not any(found[kind] for kind in ("regressed", "fixed", "new", "removed"))
    assert [(found[name]["change"], found[name]["p_value"]) for name in ("pass_rate", "score")] == [(0, 1)] * 2


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60))
def test_the_pass_rate_statistics_are_scipys(pairs):
    before, after = zip(*pairs, strict=True)
    regressed, fixed = pairs.count((True, False)), pairs.count((False, True))
    expected = stats.binomtest(fixed, fixed + regressed).pvalue if fixed + regressed else 1
    assert pass_rate_change(before, after).p_value == pytest.approx(expected)
    wilson = stats.binomtest(sum(after), len(after)).proportion_ci(method="wilson")
    assert wilson_interval(sum(after), len(after)) == pytest.approx(tuple(wilson))


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)), min_size=2, max_size=40))
def test_the_score_statistics_are_scipys(pairs):
    assume(len({new - old for old, new in pairs}) > 1)
    before, after = ([score / 100 for score in side] for side in zip(*pairs, strict=True))
    found, expected = score_change(before, after, tolerance=0), stats.ttest_rel(after, before)
    low, high = expected.confidence_interval()
    assert (found.p_value, *found.interval) == pytest.approx((expected.pvalue, max(low, -1), min(high, 1)), abs=1e-9)


def test_a_score_must_move_far_enough_and_in_enough_cases():
    assert score_change([0.9] * 30, [0.85, 0.86] * 15, tolerance=0.005).significant
    assert not score_change([0.9] * 30, [0.899] * 30, tolerance=0.005).significant
    assert not score_change([1, 1], [0, 0], tolerance=0.005).significant
    assert score_change([1], [0], tolerance=0.005).interval is None


def test_noise_exits_0_and_a_significant_regression_exits_1(offeval):
    offeval.run_cases(cases_of(passing(20, c0="fail", gone="pass")), "--label", "old")
    offeval.run_cases(cases_of(passing(20, c1="fail", c2="error", added="fail")), "--label", "noisy")
    offeval.run_cases(cases_of(passing(20) | {f"c{number}": "fail" for number in range(9)}))
    noisy = offeval("compare", "old", "noisy", "-o", "c.md", "-o", "c.html", "-o", "c.json")
    assert noisy.code == 0
    assert "20 cases in both: 2 regressed, 1 fixed, 1 new, 1 removed." in noisy.out
    assert "c2: pass 1.00 -> error" in noisy.out and "gone: pass 1.00 -> removed" in noisy.out
    assert json.loads((offeval.folder / "c.json").read_text())["score"]["cases"] == 19
    assert "### Regressed (2)" in (offeval.folder / "c.md").read_text()
    assert "closed for winter" in (offeval.folder / "c.html").read_text()

    worse, better = offeval("compare", "old"), offeval("compare", "out.jsonl", "old")
    assert worse.code == 1 and "Significant regression" in worse.out
    assert better.code == 0 and "Significant improvement" in better.out
    assert offeval("compare", "old", "-o", "out.jsonl").code == 2


def test_compare_says_what_was_scored_differently(offeval):
    row = {"id": "a", "reference": "The hut is open.", "response": "The hut is open."}
    offeval.run(offeval.write("a.jsonl", [row]), *COSINE, "--label", "first")
    offeval.run(offeval.write("b.jsonl", [row | {"reference": "It is open."}]), *COSINE, "--threshold", 0.5)
    results = offeval.folder / "out.jsonl"
    results.write_text(results.read_text().replace("all-MiniLM-L6-v2", "another-embedder"))
    said = offeval("compare", "first", results).out
    assert "different models: all-MiniLM-L6-v2" in said and "another-embedder after" in said
    assert "similarity threshold 0.75 before, and 0.5 after" in said
    assert "against a different reference: 1" in said

    results.write_text(results.read_text().replace('"id": "a"', '"id": "b"'))
    unrelated = offeval("compare", "first", results)
    assert unrelated.code == 2 and "no case in common" in unrelated.err


def test_cases_are_paired_within_their_suite_and_across_a_renamed_one():
    assert positions(["axq", "bxq"], ["bxq", "axq"]) == [(1, 0), (0, 1)]
    assert positions(["axq", "bxq"], ["bxq"]) == [(1, 0), (0, None)]
    assert positions(["axq", "ayr"], ["byr", "bxs"]) == [(1, 0), (0, 1)]
    assert positions(["axq", "bxr"], ["cxs"]) == [(None, 0), (0, None), (1, None)]


def test_repeated_ids_and_row_numbers_are_told_apart_by_their_texts():
    assert positions(["axq", "axr"], ["axr"]) == [(1, 0), (0, None)]
    assert positions(["a1q", "a2r"], ["a1s", "a2q", "a3r"]) == [(None, 0), (0, 1), (1, 2)]
    assert positions(["a1q", "a2q", "a3q"], ["a1q", "a3q", "a9q"]) == [(0, 0), (2, 1), (None, 2), (1, None)]


CASES = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("12x"), st.sampled_from(["", "q", "r"])), max_size=8)


@given(CASES, CASES)
def test_every_case_is_in_exactly_one_pair(before, after):
    for side, cases in enumerate((before, after)):
        assert sorted(pair[side] for pair in positions(before, after) if pair[side] is not None) == [*range(len(cases))]
    assert positions(before, before) == [(n, n) for n in range(len(before))]


def test_result_files_show_that_only_one_was_fast(offeval):
    def results(name, **evidence):
        check = CheckResult("adherence", "pass", 1.0, "Yes.", model="judge", **evidence)
        return offeval.write(name, [CaseResult("a", "suite", None, "Open.", (check,)).to_dict()])

    full = results("full.jsonl", votes=(Vote(True, "Yes."),))
    fast = results("fast.jsonl", details={"settled_by": "screen"})
    assert "adherence --fast off before, and on after" in offeval("compare", full, fast).out


def test_a_run_is_not_compared_with_itself_unnoticed_nor_replaced_by_an_output(offeval):
    offeval.run_cases(cases_of(passing(2)), "--label", "main")
    itself = offeval("compare", "main")
    assert itself.code == 0 and "are the same run" in itself.err
    (record,) = offeval.folder.glob(".offeval/runs/*/run.json")
    for refused in (
        offeval("compare", "main", "-o", record),
        offeval("report", "out.jsonl", "-o", record.with_name("results.jsonl")),
    ):
        assert refused.code == 2 and "is part of a saved run" in refused.err
