"""Failures that answer another case. The checks are given here, so that no judge is needed."""

import pytest

from offeval.checks import neighbours
from offeval.checks.adherence import Adherence
from offeval.checks.similarity import Similarity
from offeval.core.cases import Case
from offeval.core.results import CaseResult, CheckResult
from offeval.core.settings import Settings
from offeval.models.selection import Models

HELMETS, PARKING, HOURS = "Helmets are included.", "Parking is free on Sundays.", "The shop opens at nine."


def amended(rows, notice=pytest.fail):
    """Each row is a reference, a response that fails both measures if it differs, and the kind of that failure."""
    cases, found = [], neighbours.Neighbours(Models(Settings(), notice))
    for position, (reference, response, kind) in enumerate(rows):
        expectations = (Adherence(references=(reference,)), Similarity(references=(reference,)))
        cases.append(Case(f"c{position}", "s", "s:1", expectations, response=response))
        status = "pass" if response == reference else "fail"
        checks = (
            CheckResult("adherence", status, 0, "0 of 3.", explanation="No.", details={"kind": kind}),
            CheckResult("similarity", status, 0, "Low.", details={"kind": kind, "mode": "auto"}),
        )
        found.observe(position, cases[-1], CaseResult.of(cases[-1], checks))
    return found.amendments(cases.__iter__)


def test_the_kind_changes_unless_a_firmer_one_is_known(in_process):
    found = amended(
        [
            (PARKING, PARKING, None),
            (HELMETS, "You can park for free on Sundays.", "off topic"),
            (HOURS, PARKING, "contradiction"),
            (HOURS, "Bananas are yellow.", "off topic"),
        ]
    )
    kinds = {position: [check.details["kind"] for check in result.checks] for position, result in found.items()}
    assert kinds == {1: ["another case's answer"] * 2, 2: ["contradiction"] * 2}
    assert found[2].checks[0].reason == "0 of 3. The response is closer to the reference of case c0 (1.00). Judge: No."


def test_a_bare_answer_is_no_sign_of_a_mix_up(in_process):
    bare = ["Yes.", "B", "42", "The answer is (C)."]
    rows = [(text, text, None) for text in bare] + [(HOURS, text, "off topic") for text in bare]
    assert amended([*rows, (HOURS, "42 bikes", "off topic")]) == {}


def test_adherence_needs_clearer_evidence(in_process):
    other = "Parking is free on Saturdays."
    (result,) = amended([(other, other, None), (PARKING, other, "missing fact")]).values()
    assert [check.details.get("closer_to") for check in result.checks] == [None, "c0"]


def test_text_that_the_embedder_cannot_read_is_close_to_nothing(in_process):
    assert amended([("😀😀 😀", "😀😀 😀", None), (HELMETS, "🚲🚲 🚲", "off topic")]) == {}


def test_only_so_many_references_are_embedded_for_it(in_process, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EMBEDDED", 2)
    notices = []
    assert amended([(PARKING, PARKING, None), (HELMETS, PARKING, None), (HOURS, HOURS, None)], notices.append)
    assert "2 of the run's 3 references" in notices[0]
