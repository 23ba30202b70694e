"""ArtemisKit's own example files and recorded verdicts, which are kept outside this repository."""

import json

import pytest
import yaml

import offeval as api


def test_every_example_is_valid(offeval, outside_data):
    done = offeval.with_only()("validate", outside_data / "scenarios")
    assert done.code == 0, done.out
    assert "Files: 17" in done.out


def test_every_example_runs_against_a_local_model(offeval, outside_data):
    under_test = ("--provider", "gguf", "--model", "smollm2-135m", "--max-tokens", "6")
    run = offeval.run(outside_data / "scenarios", *under_test, "--votes", "1")
    assert len({result["suite"] for result in run.results}) == 17
    assert set(run.statuses.values()) == {"pass", "fail", "error"}
    assert all("Raise --max-tokens" in result["reason"] for result in run.results if result["status"] == "error")


def test_every_example_is_scored_when_its_response_is_whole(offeval, outside_data):
    run = offeval.run(outside_data / "scenarios", "--command", "echo Hello, the answer is 4.", "--votes", "1")
    assert set(run.statuses.values()) == {"pass", "fail"}
    assert [model["name"] for model in offeval.last_run()["models"] if model["role"] == "judge"] == ["flan-t5-base"]


def test_the_recorded_verdicts_match(in_process, tmp_path, outside_data):
    refused = []
    for line in (outside_data / "scenarios" / "verdicts.jsonl").read_text("utf-8").splitlines():
        recorded = json.loads(line)
        expected = recorded["expected"]
        cases = [{"id": "a", "response": recorded["response"], "expected": expected}]
        (tmp_path / "one.yaml").write_text(yaml.safe_dump({"cases": cases}))
        try:
            (result,) = api.evaluate("one.yaml").results
        except api.InputError:
            assert not recorded["passed"]
            refused.append(expected["type"])
            continue
        assert result.passed == recorded["passed"], recorded
        assert result.score == pytest.approx(recorded.get("score", result.score), abs=0.01), recorded
    assert refused == ["regex", "inline"]  # a bad pattern and an unknown form are faults in the file, not fails
