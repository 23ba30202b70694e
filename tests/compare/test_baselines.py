import json
import shutil
from pathlib import Path

import pytest
from verdicts import cases_of, passing

KNOWN = passing(4, known="fail")
COSINE = ("--metric", "similarity", "--mode", "embedding")
FILE = "offeval-baselines/default.jsonl"


@pytest.fixture(scope="module")
def baseline_text(shared_offeval):
    offeval = shared_offeval
    offeval.run_cases(cases_of(KNOWN))
    assert offeval("baseline", "set").code == 0
    return (offeval.folder / FILE).read_text()


@pytest.fixture
def gated(offeval, baseline_text):
    """A fresh clone: it has the baseline, and no saved run."""
    offeval.write(FILE, baseline_text)
    return offeval


def without(name):
    return {key: status for key, status in KNOWN.items() if key != name}


@pytest.mark.parametrize(
    ("statuses", "flags", "code", "said"),
    [
        (KNOWN, "", 0, "no regression. Against its 5 cases: 0 worse (0 allowed), 0 fixed, 1 still not passing"),
        (KNOWN | {"c0": "fail"}, "", 1, "c0: pass 1.00 -> fail"),
        (KNOWN | {"c0": "fail", "known": "pass"}, "", 1, "1 worse (0 allowed), 1 fixed"),
        (KNOWN | {"c0": "fail"}, "--max-regression 0.2", 0, "within the allowance"),
        (KNOWN | {"c0": "fail"}, "--max-regression 0.19", 1, "0 allowed"),
        (KNOWN | {"added": "fail"}, "", 1, "added: new -> fail"),
        (without("known") | {"added": "pass"}, "", 0, "no regression"),
        (without("c0"), "", 1, "c0: pass 1.00 -> removed"),
        (KNOWN | {"known": "error"}, "--max-regression 1", 2, "a baseline excuses no error"),
        (KNOWN, "--fail-under 0.9", 1, "below --fail-under 0.9"),
        (KNOWN | {"c0": "fail"}, "--fail-under 0.5", 1, "1 worse"),
        (KNOWN | {"known": "error"}, "--fail-under 0.5", 1, "known: fail 0.00 -> error"),
        (KNOWN | {"c0": "error"}, "--fail-under 0.5 --max-regression 0.2", 0, "within the allowance"),
        ({"other": "pass"}, "--max-regression 1", 2, "no case in common"),
    ],
)
def test_the_gate(gated, statuses, flags, code, said):
    run = gated.run_cases(cases_of(statuses), "--baseline", *flags.split())
    assert (run.code, run.statuses) == (code, statuses)
    assert said in run.out + run.err


def test_a_baseline_has_a_line_for_each_case_and_none_of_its_texts(baseline_text):
    header, *cases = map(json.loads, baseline_text.splitlines())
    assert header["offeval_baseline"] == 1
    assert {case["id"]: case["status"] for case in cases} == KNOWN
    assert not any(text in baseline_text for text in ("staffed", "daily", "winter"))


def test_named_baselines_are_set_listed_used_and_removed(offeval):
    assert offeval("baseline", "set").code == 2
    offeval.run_cases(cases_of(KNOWN))
    assert offeval("baseline", "set", "out.jsonl", "--name", "release").code == 0
    assert offeval("run", "--baseline", "suite.yaml").code == 0  # the only one serves
    offeval.run_cases(cases_of(passing(5)))
    assert offeval("baseline", "set", "--name", "strict").code == 0
    assert [line.split()[0] for line in offeval("baseline", "list").out.splitlines()] == ["Name", "release", "strict"]

    assert offeval("run", "suite.yaml", "--baseline", "strict").code == 0
    unnamed = offeval("run", "suite.yaml", "--baseline")
    assert unnamed.code == 2 and "release, strict" in unnamed.err
    assert offeval("baseline", "set", "--name", "../up").code == offeval("baseline", "remove", "out.jsonl").code == 2
    assert offeval("baseline", "remove", "strict").code == 0
    assert [path.name for path in (offeval.folder / "offeval-baselines").iterdir()] == ["release.jsonl"]


@pytest.mark.parametrize(
    ("damage", "flags", "message"),
    [
        (lambda text: text.replace('"offeval_baseline": 1', '"offeval_baseline": 3'), "--baseline", "newer offeval"),
        (lambda text: text + "<<<<<<< HEAD\n", "--baseline", ":7: is not JSON"),
        (lambda text: text[: text.rindex("{")], "--baseline", "holds 4 cases"),
        (lambda text: text.replace('"fail"', '"failed"'), "--baseline", ":6: is not a line of a baseline"),
        (str, "--baseline nightly", "no baseline `nightly`"),
        (str, f"--baseline {FILE} --output {FILE}", "would be replaced"),
        (str, "--baseline --max-regression 5", "from 0 to 1"),
        (str, "--max-regression 0.1", "Add --baseline"),
    ],
)
def test_a_gate_that_cannot_work_is_refused_before_the_run(offeval, baseline_text, damage, flags, message):
    offeval.write(FILE, damage(baseline_text))
    run = offeval.run_cases(cases_of(KNOWN), *flags.split())
    assert run.code == 2 and message in run.err
    assert not (offeval.folder / ".offeval").exists()


def test_cases_that_tags_leave_out_are_not_removed(offeval):
    cases = cases_of({"quick": "pass"}, tags=["smoke"]) + cases_of({"slow": "pass"})
    offeval.run_cases(cases)
    offeval("baseline", "set")
    assert offeval.run_cases(cases, "--baseline", "--tags", "smoke").code == 0
    assert offeval.run_cases([cases[1] | {"tags": ["smoke"]}], "--baseline", "--tags", "smoke").code == 2


def test_a_failure_in_one_suite_excuses_none_in_another(offeval):
    def run(first, second, *flags):
        offeval.write("suites/first.yaml", {"cases": cases_of({"same": first})})
        offeval.write("suites/second.yaml", {"cases": cases_of({"same": second})})
        return offeval.run("suites", *flags)

    run("fail", "pass")
    offeval("baseline", "set")
    swapped = run("pass", "fail", "--baseline", "-o", "pr.md")
    assert swapped.code == 1 and "second / same: pass" in swapped.out
    assert "**Baseline `default`: regression.**" in (offeval.folder / "pr.md").read_text()


def test_rows_without_ids_and_other_models(offeval):
    rows = [{"reference": "The hut is open.", "response": "Bananas."}, {"reference": "Open.", "response": "Open."}]
    offeval.run(offeval.write("rows.jsonl", rows), *COSINE)
    offeval("baseline", "set")

    def gate(rows, *flags):
        return offeval.run(offeval.write("rows.jsonl", rows), "--baseline", *flags)

    assert gate([{"reference": "Shut.", "response": "Shut."}, *rows], *COSINE).code == 0
    assert gate([rows[0] | {"reference": "The lake is frozen."}, rows[1]], *COSINE).code == 1

    saved = set((offeval.folder / ".offeval/runs").iterdir())
    by_judge = gate(rows)
    baseline = offeval.folder / FILE
    checksum = json.loads(baseline.read_text().splitlines()[0])["models"][0]["sha256"]
    baseline.write_text(baseline.read_text().replace(checksum, "0" * 64))
    for refused in (by_judge, gate(rows, *COSINE)):
        assert refused.code == 2 and "scored by other models: all-MiniLM-L6-v2" in refused.err
    assert set((offeval.folder / ".offeval/runs").iterdir()) == saved


def test_neither_a_run_nor_a_gate_waits_for_scipy(gated):
    gated.write("suite.yaml", {"cases": cases_of(KNOWN | {f"new{number}": "fail" for number in range(20)})})
    for flags in ((), ("--baseline", "-o", "pr.md")):
        run = gated("run", "suite.yaml", *flags, PYTHONPROFILEIMPORTTIME="1")
        assert run.code == 1 and "offeval.pipeline.flow" in run.err and "scipy" not in run.err
        assert "Failures by kind" in run.out


@pytest.mark.parametrize("flags", [(), ("--fast",)])
def test_a_baseline_from_before_the_verifier_is_refused_with_the_way_out(offeval, flags):
    shutil.copytree(
        Path(__file__).parents[1] / "released/0.3.0/offeval-baselines", offeval.folder / "offeval-baselines"
    )
    rows = offeval.write("rows.jsonl", [{"id": "pier", "reference": "Pier 4.", "response": "Pier 4."}])
    run = offeval("run", rows, *flags, "--baseline")
    assert (run.code, "`offeval baseline set`" in run.err) == (2, True)
