"""Floors on our own held-out cases, which nothing was trained or tuned on. docs/accuracy.md has the figures."""

import json
import re
from pathlib import Path

import pytest

import offeval

HELD_OUT = Path(__file__).parents[2] / "training" / "held-out"


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """The verdicts by the verifier alone and by the judge. Votes are slow, so it gets a sample."""
    rows = [json.loads(line) for line in (HELD_OUT / "assistant.jsonl").read_text("utf-8").splitlines()][:300]
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("accuracy")
        patch.chdir(folder)
        patch.setenv("OFFEVAL_CACHE", str(folder))
        return {"fast": offeval.evaluate(rows, fast=True).results, "votes": offeval.evaluate(rows[::5]).results}


@pytest.mark.slow
@pytest.mark.parametrize(("label", "status", "floor"), [(True, "pass", 0.93), (False, "fail", 0.96)])
def test_the_verifiers_agreement(scored, label, status, floor):
    statuses = [result.status for result in scored["fast"] if result.columns["label"] == label]
    assert len(statuses) > 140
    assert statuses.count(status) / len(statuses) >= floor


@pytest.mark.slow
def test_the_judges_agreement(scored):
    agreeing = [result.status == ("pass" if result.columns["label"] else "fail") for result in scored["votes"]]
    assert {result.columns["label"] for result in scored["votes"]} == {True, False}
    assert sum(agreeing) / len(agreeing) >= 0.92


@pytest.mark.slow
def test_every_quotation_is_the_users_own(scored):
    for result in (result for result in scored["fast"] if result.status != "error"):
        check = result.checks[0]
        for fact in check.details["facts"]:
            assert fact["text"] in check.reference
            assert (fact["evidence"] or "") in result.response
        assert all(objection["text"] in result.response for objection in check.details["objections"])


def test_no_held_out_question_is_among_the_training_examples():
    def questions(folder):
        lines = (line for path in folder.glob("*.jsonl") for line in path.read_text("utf-8").split("\n") if line)
        return {re.sub(r"\W+", " ", json.dumps(json.loads(line).get("question")).lower()).strip() for line in lines}

    assert not questions(HELD_OUT) & questions(HELD_OUT.with_name("examples"))
