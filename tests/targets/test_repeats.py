"""Asking several times, and what each response took."""

import csv
import json
import statistics
from xml.etree import ElementTree

import pytest
from examples import asks
from hypothesis import given
from hypothesis import strategies as st
from mock_server import Reply, chat

from offeval.core.usage import Distribution
from offeval.history.runs import open_run

# A prompt such as `yny` gives the answer of each attempt in turn.
APPLICATION = """
import os
from pathlib import Path
def answer(prompt):
    with open("calls", "a") as file:
        print(prompt, file=file)
    calls = Path("calls").read_text().split()
    if str(len(calls)) == os.environ.get("DIE_AT"): os._exit(9)
    return {"y": "yes", "n": "no", "e": None}[prompt[(calls.count(prompt) - 1) % len(prompt)]]
"""
CASES = [asks("steady", "y", "yes"), asks("shaky", "ynn", "yes"), asks("broken", "n", "yes")]
THRICE = ("--function", "app:answer", "--repeat", "3")


@pytest.fixture
def app(offeval):
    offeval.write("app.py", APPLICATION)
    return offeval


def test_each_attempt_is_a_result_and_every_report_names_the_flaky_case(app):
    run = app.run_cases(CASES, *THRICE, "-o", "r.md", "-o", "r.xml", "-o", "r.csv", "-o", "r.parquet")
    assert run.code == 1
    assert [(each["id"], each["repeat"]) for each in run.results] == [(c["id"], n) for c in CASES for n in (1, 2, 3)]
    assert "4 passed, 5 failed, 0 errors of 9 attempts at 3 cases (pass rate 44.4%)" in run.out
    assert "3 cases asked 3 times: 1 always passed, 1 flaky, 1 never passed." in run.out
    assert "shaky 1 of 3 33.3% flaky" in " ".join(run.out.split())
    assert (run.out.count("FAIL "), "shaky (attempt 2)" in run.out, "3 more failures" in run.out) == (2, True, True)
    assert "| `shaky` | 1 of 3 | 33.3% | flaky |" in (app.folder / "r.md").read_text()
    tests = {each.get("name"): each for each in ElementTree.parse(app.folder / "r.xml").iter("testcase")}
    assert len(tests) == 9
    assert tests["shaky (attempt 2)"].find("failure").get("message").startswith("Flaky: passed 1 of 3 attempts.")
    saved = app.last_run()
    assert (saved["format"], saved["summary"]["repeats"]) == (2, {"cases": 3, "flaky": 1})
    assert saved["summary"]["seconds"]["count"] == 9
    for name in ("out.jsonl", "r.csv", "r.parquet"):
        records = list(open_run(name).records())
        assert [(r["repeat"], r["seconds"], r["columns"].keys() - {"reference"}) for r in records] == [
            (r["repeat"], r["seconds"], set()) for r in run.results
        ]


def test_junit_says_in_one_place_that_an_attempt_was_corrected(app):
    app.run_cases(CASES[2:], *THRICE)
    app("correct", "latest", "broken", "--pass")
    app.run("suite.yaml", *THRICE, "-o", "r.xml")
    test = next(ElementTree.parse(app.folder / "r.xml").iter("testcase"))
    assert [each.text for each in test] == ["Passed 3 of 3 attempts. Corrected from fail to pass."]


def test_recorded_responses_are_refused_or_scored_once_beside_others(app):
    recorded = asks("kept", "y", "yes", response="yes")
    refused = app.run_cases([recorded], "--repeat", "3")
    assert (refused.code, "no model to ask again" in refused.err) == (2, True)
    app.write("offeval.yaml", {"function": "app:answer", "repeat": 2})
    run = app.run_cases([recorded, CASES[0]])
    assert [each.get("repeat") for each in run.results] == [None, 1, 2]
    assert (run.code, "scored once: 1" in run.err, "seconds" in run.results[0]) == (0, True, False)


def test_a_killed_run_resumes_between_two_attempts(app):
    app.write("suite.yaml", {"cases": [asks(f"c{n}", "y" * (n + 1), "yes") for n in range(3)]})
    assert app.run("suite.yaml", *THRICE, DIE_AT="3").code == 9
    other = app.run("suite.yaml", "--function", "app:answer", "--repeat", "2", "--resume")
    assert (other.code, "`repeat` has changed from 3 to 2" in other.err) == (2, True)
    run = app.run("suite.yaml", *THRICE, "--resume")
    assert [each["repeat"] for each in run.results] == [1, 2, 3] * 3
    assert "3 always passed" in run.out
    assert len((app.folder / "calls").read_text().split()) == 10


def test_redaction_hides_the_ids_and_keeps_the_cases_apart(app):
    cases = [asks("ann@example.com", "yn", "yes"), asks("bob@example.com", "y", "yes")]
    run = app.run_cases(cases, *THRICE, "--redact", "-o", "r.md", "-o", "r.xml")
    assert "1 always passed, 1 flaky" in run.out
    reports = "".join((app.folder / name).read_text() for name in ("r.md", "r.xml"))
    assert "example.com" not in run.out + run.err + reports + app.everything_written()


def test_a_server_gets_a_seed_for_each_attempt_and_its_counts_are_kept(offeval, server):
    def answer(request):
        if len(server.requests) == 1:
            return Reply(status=503, headers={"Retry-After": "2"})
        usage = {"prompt_tokens": 7, "completion_tokens": request.body.get("seed", 0)}
        return Reply(chat("yes").body | ({"usage": usage} if request.prompt == "counted" else {}), delay=0.02)

    server.answer = answer
    flags = ("--base-url", server.url, "--model", "m", "--repeat", "3", "--concurrency", "1", "-o", "r.csv")
    run = offeval.run_cases([asks("a", "counted", "yes"), asks("b", "other", "yes")], *flags, seed=10)
    assert [request.body["seed"] for request in server.requests] == [10, 10, 11, 12, 10, 11, 12]
    assert [each.get("tokens") for each in run.results] == [{"input": 7, "output": n} for n in (10, 11, 12)] + [
        None
    ] * 3
    assert 0.02 <= run.results[0]["seconds"] < 2  # the wait before the retry is not part of it
    assert "median 11, p95 12, 33 in all 3 responses that gave a count" in run.out
    assert offeval.last_run()["summary"]["tokens"]["input"] == {"count": 3, "total": 21, "median": 7, "p95": 7}
    with (offeval.folder / "r.csv").open(encoding="utf-8-sig") as file:
        assert json.loads(next(csv.DictReader(file))["tokens"]) == {"input": 7, "output": 10}


def test_a_gguf_model_varies_its_answers_and_counts_its_tokens(offeval):
    flags = ("--provider", "gguf", "--model", "smollm2-135m", "--repeat", "3")
    run = offeval.run_cases([asks("a", "Write a poem.", "e")], *flags, maxTokens=8, temperature=1.5)
    assert len({each["response"] for each in run.results}) > 1
    assert all(each["tokens"]["input"] > 4 and 0 < each["tokens"]["output"] <= 8 for each in run.results)
    assert all(each["seconds"] > 0 for each in run.results)


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_users_columns_of_the_same_names_stay_theirs(app, is_asked):
    own = {"repeat": 2, "seconds": 1.5, "tokens": 57}
    app.write("rows.jsonl", [{"question": "y", "__expected": "yes", **own} | ({} if is_asked else {"response": "yes"})])
    run = app.run("rows.jsonl", *THRICE[:2] * is_asked)
    assert run.results[0]["input_tokens" if is_asked else "tokens"] == 57
    (record,) = open_run("out.jsonl").records()
    assert own.items() <= record["columns"].items()
    assert own.keys() & record.keys() == ({"seconds"} if is_asked else set())


@given(st.lists(st.floats(1e-3, 1e4), min_size=2, max_size=60))
def test_percentiles_are_right_to_four_digits(values):
    distribution = Distribution()
    for value in values:
        distribution.add(value)
    cuts = statistics.quantiles(values, n=20, method="inclusive")
    assert (distribution.median, distribution.p95) == pytest.approx((cuts[9], cuts[18]), rel=1e-3)
