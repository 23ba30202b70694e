import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from offeval import evaluate
from offeval.corrections.store import FILE_NAME, Corrections, correction_for
from offeval.history.runs import open_run
from offeval.inputs.loading import from_paths, load
from offeval.pipeline.flow import execute
from offeval.pipeline.pacing import Pacer
from offeval.pipeline.ray.worker import Assignment, Worker
from offeval.pipeline.repeating import repeated

RELEASED = Path(__file__).parents[1] / "released" / "0.3.0"
SIMILAR = {"type": "similarity", "value": "The shop opens at nine.", "mode": "embedding"}
EMBEDDING = ("--metric", "similarity", "--mode", "embedding")


def case(id, response, expected=None, prompt="When do you open?"):
    expected = expected or {"type": "contains", "values": ["nine"]}
    return {"id": id, "prompt": prompt, "response": response, "expected": expected}


CASES = [case("right", "From 9 a.m."), case("wrong", "Not at nine."), case("plain", "At nine.")]


def statuses(evaluation):
    return {result.id: result.status for result in evaluation.results}


def marks_for(run, **verdicts):
    records = {record["id"]: record for record in open_run(run).records()}
    marks = [
        {key: records[id].get(key) for key in ("suite", "id", "fingerprint")}
        | {"status": status, "was": records[id]["status"], "note": None}
        for id, status in verdicts.items()
    ]
    return [{"offeval_corrections": 1, "run": run}, *marks]


@pytest.fixture
def project(offeval):
    """With a saved run, and no correction yet."""
    offeval.write("suite.yaml", {"name": "shop", "cases": CASES})
    evaluate("suite.yaml", save=True)
    return offeval


@pytest.fixture
def corrected(project):
    assert project("correct", "latest", "right", "--pass", "--note", "9 is nine").code == 0
    assert project("correct", "latest", "wrong", "--fail").code == 0
    return project


def test_a_correction_holds_and_is_shown_in_every_output(corrected):
    run = corrected.run(
        "suite.yaml", *(part for kind in ("xml", "md", "csv", "parquet") for part in ("-o", f"o.{kind}"))
    )
    assert run.statuses == {"right": "pass", "wrong": "fail", "plain": "pass"}
    right, wrong, plain = run.results
    assert (right["score"], right["correction"]) == (1, {"was": "fail", "note": "9 is nine"})
    assert (wrong["score"], wrong["correction"]) == (0, {"was": "pass", "note": None})
    assert wrong["checks"][0]["details"]["corrected_from"] == {"status": "pass", "score": 1}
    assert "correction" not in plain
    for text in (run.out, Path("o.md").read_text()):
        assert "Corrected from pass to fail." in text
        assert "2 verdicts corrected" in text
    assert "Corrected from fail to pass. Note: 9 is nine" in Path("o.xml").read_text()
    for name in ("out.jsonl", "o.csv", "o.parquet"):
        read = [(record["fingerprint"], record.get("correction")) for record in open_run(name).records()]
        assert read == [(record["fingerprint"], record.get("correction")) for record in run.results]
    header, *lines = Path(FILE_NAME).read_text().splitlines()
    assert (json.loads(header), lines) == ({"offeval_corrected_verdicts": 1}, sorted(lines))
    assert not any(word in "".join(lines) for word in ("open", "a.m.", "Not at"))


def test_it_follows_the_texts_and_lapses_with_any_of_them(corrected, caplog):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When do you open?"}]
    others = [
        case("renamed", "From 9 a.m."),
        case("reasoned", "<think>Hm.</think>From 9 a.m."),
        case("right", "From 9 a.m"),
        case("question", "From 9 a.m.", prompt="When do you close?"),
        case("conversation", "From 9 a.m.", prompt=turns),
        case("values", "From 9 a.m.", {"type": "contains", "values": ["ten"]}),
        case("type", "From 9 a.m.", {"type": "regex", "pattern": "nine"}),
    ]
    evaluation = evaluate(corrected.write("other.yaml", {"name": "shop", "cases": others}))
    assert [result.id for result in evaluation.results if result.passed] == ["renamed", "reasoned"]
    assert "has changed: 1, such as that of `right`" in caplog.text


def test_it_overrules_models_but_no_rule_beside_them(offeval):
    ban, word = {"type": "not_contains", "values": ["secret"]}, {"type": "contains", "values": ["nine"]}

    def write(threshold):
        similar = SIMILAR | {"threshold": threshold}

        def combined(operator, rule):
            return {"type": "combined", "operator": operator, "expectations": [similar, rule]}

        cases = [case("banned", "A secret.", combined("and", ban)), case("clean", "Early.", combined("and", ban))]
        return offeval.write("suite.yaml", {"cases": [*cases, case("either", "Nine? No, nine.", combined("or", word))]})

    run = evaluate(write(0.9), save=True).run_id
    done = offeval(
        "correct", "--from", offeval.write("m.jsonl", marks_for(run, banned="pass", clean="pass", either="fail"))
    )
    assert "banned also fails not_contains" in done.out
    banned, clean, either = evaluate(write(0.8)).results
    assert (banned.status, banned.correction["was"]) == ("fail", "fail")
    assert [check.status for check in banned.checks[0].checks] == ["pass", "fail"]
    assert (clean.status, clean.score, either.status) == ("pass", 1, "fail")
    assert clean.reason.startswith("Corrected to pass.")


def test_calibrate_sees_the_models_own_verdicts(offeval, monkeypatch):
    from offeval.calibrate.sweep import ThresholdRuns

    monkeypatch.setattr(Corrections, "read", lambda _: pytest.fail("The corrections were read."))
    offeval.write("rows.jsonl", [{"reference": "The shop opens at nine.", "response": "Early."}])
    (suite,), settings = load(from_paths(["rows.jsonl"]), {"metrics": "similarity", "mode": "embedding"}, print)
    seen = []
    runs = ThresholdRuns(suite, "similarity", None, settings, print, execute.__kwdefaults__["progress"])
    runs.run({0: 0.9}, lambda _, result, check: seen.append(check.status))
    assert seen == ["fail"]


def test_a_gate_tells_a_correction_from_a_regression(project):
    first = open_run("latest").name
    project("baseline", "set")
    project("correct", "--from", project.write("m.jsonl", marks_for(first, right="pass", wrong="fail")))
    held = project.run("suite.yaml", "--baseline")
    assert held.code == 0
    assert "0 worse (0 allowed), 0 fixed, 1 still not passing" in held.out
    assert "compared as corrected: 2" in held.out
    assert "0 regressed, 0 fixed" in project("compare", first).out

    # One that was right all along goes wrong. Another goes wrong unnoticed, and is corrected.
    project.write(
        "suite.yaml", {"name": "shop", "cases": [case("right", "No."), CASES[1], case("plain", "Ninety-nine")]}
    )
    evaluate("suite.yaml", save=True)
    project("correct", "latest", "plain", "--fail")
    worse = project.run("suite.yaml", "--baseline")
    assert worse.code == 1
    assert "2 worse" in worse.out


def test_marks_are_recorded_and_lifted_with_or_without_their_run(corrected):
    run = evaluate("suite.yaml", save=True).run_id
    header, *marks = marks_for(run, right="pass", wrong="pass", plain="fail")
    before = Path(FILE_NAME).read_text()
    for name, counts, wrong in (
        (run, "1 recorded, 1 removed", {}),
        ("made-elsewhere", "2 recorded", {"wrong": ("pass", None)}),
    ):
        Path(FILE_NAME).write_text(before)
        done = corrected("correct", "--from", corrected.write("m.jsonl", [header | {"run": name}, *marks]))
        assert (done.code, done.out.splitlines()[-2]) == (0, f"Marks: {counts}, 1 already recorded.")
        kept = {each.id: (each.status, each.note) for each in Corrections.read(Path(FILE_NAME))}
        assert kept == {"right": ("pass", "9 is nine"), "plain": ("fail", None)} | wrong
    found = [correction_for(record, Corrections.read(Path(FILE_NAME))) for record in open_run(run).records()]
    assert [each and each.status for each in found] == ["pass", "pass", "fail"]


def test_a_correction_that_the_models_agree_with_survives_a_review_and_can_be_reversed(project):
    project("correct", "latest", "plain", "--pass", "--note", "Checked.")
    confirmed = project("correct", "--from", project.write("m.jsonl", marks_for("latest", plain="pass")))
    assert "Marks: 1 already recorded." in confirmed.out
    header, mark = marks_for("latest", plain="fail")
    project("correct", "--from", project.write("m.jsonl", [header | {"run": "made-elsewhere"}, mark]))
    assert statuses(evaluate("suite.yaml"))["plain"] == "fail"


def test_list_and_remove(corrected):
    _, right, _ = corrected("correct", "--list").out.splitlines()
    assert right.split()[:3] == ["shop", "right", "pass"]
    assert corrected("correct", "--remove", right.split()[3]).code == 0
    assert corrected("correct", "latest", "wrong", "--remove").code == 0
    assert corrected("correct", "--remove", "wrong").code == 2
    assert statuses(evaluate("suite.yaml")) == {"right": "fail", "wrong": "pass", "plain": "pass"}


def test_what_cannot_be_corrected_is_refused(project):
    project.write(
        "more.yaml", {"name": "cafe", "cases": [case("right", "Never."), case("broken", "x" * 200_001, SIMILAR)]}
    )
    run = evaluate(["suite.yaml", "more.yaml"], save=True).run_id
    shutil.copytree(RELEASED / "runs", ".offeval/runs", dirs_exist_ok=True)
    for arguments, message in [
        ((run, "right", "--pass"), "in 2 suites (shop, cafe). Name one by --suite."),
        ((run, "broken", "--pass"), "an error cannot be corrected"),
        ((run, "absent", "--pass"), "has no case `absent`"),
        ((run, "right", "--pass", "--fail"), "Give RUN CASE_ID"),
        (("release", "pier", "--fail"), "offeval 0.3 or earlier"),
        (("--from", "suite.yaml"), "suite.yaml:1: is not a JSON object"),
        (("--from", project.write("m.jsonl", marks_for("release", pier="fail"))), "Left out pier"),
    ]:
        done = project("correct", *arguments)
        assert (done.code, message in done.err + done.out) == (2, True), done
    assert not Path(FILE_NAME).exists()
    assert project("correct", run, "right", "--pass", "--suite", "cafe").code == 0
    assert (statuses(evaluate("more.yaml"))["right"], statuses(evaluate("suite.yaml"))["right"]) == ("pass", "fail")


@pytest.mark.parametrize("made_redacted", [True, False])
def test_it_holds_with_and_without_redaction(offeval, made_redacted):
    def write(number):
        return offeval.write("suite.yaml", {"cases": [case("jo@example.com", f"Ask on 415-555-{number}.")]})

    evaluate(write(2671), save=True, redact=made_redacted)
    assert offeval("correct", "latest", "jo@example.com", "--pass", "--note", "415-555-2671 is ours").code == 0
    assert made_redacted is not any(secret in Path(FILE_NAME).read_text() for secret in ("jo@", "555-2671"))
    assert evaluate("suite.yaml").passed
    (hidden,) = evaluate("suite.yaml", redact=True, save=True).results
    assert (hidden.status, hidden.correction["note"]) == ("pass", "[REDACTED] is ours")
    (other,) = evaluate(write(2672), redact=True).results
    # Only the first four digits depend on the secret, so it cannot be found by trying every number.
    assert (other.status, other.fingerprint[4:]) == ("fail", hidden.fingerprint[4:])
    assert offeval("correct", "latest", "jo@example.com", "--fail").code == 0
    assert [each.status for each in Corrections.read(Path(FILE_NAME))] == ["fail"]


def test_a_resumed_run_has_the_corrections_as_they_are_now(corrected):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(*load(from_paths(["suite.yaml"]), {}, print), print, save=True, deliver=interrupt)
    corrected("correct", "--remove", "right")
    corrected("correct", "latest", "plain", "--fail")
    resumed = corrected.run("suite.yaml", "--resume")
    assert "corrections have changed: 2." in resumed.err
    assert resumed.statuses == {"right": "fail", "wrong": "fail", "plain": "fail"}


@pytest.mark.parametrize("redact", [False, True])
def test_resuming_keeps_the_live_response_that_was_corrected(offeval, redact):
    def interrupt(_):
        raise KeyboardInterrupt

    offeval.write("shop_app.py", "import os\ndef answer(prompt):\n    return os.environ.get('SAY', 'Not at nine.')\n")
    offeval.write("suite.yaml", {"cases": [{key: value for key, value in CASES[1].items() if key != "response"}]})
    offeval.write("offeval.yaml", {"function": "shop_app:answer", "repeat": 2})
    suites, settings = load(from_paths(["suite.yaml"]), {"redact": redact}, print)
    with pytest.raises(KeyboardInterrupt):
        execute(repeated(suites, settings, print), settings, print, save=True, deliver=interrupt)
    seconds = [record["seconds"] for record in open_run("latest", unfinished=True).records()]
    assert offeval("correct", "latest", "wrong", "--fail").code == 0
    resumed = offeval.run("suite.yaml", "--resume", *["--redact"] * redact, SAY="At nine.")
    found = [(each["status"], each["response"], each["repeat"], each["seconds"]) for each in resumed.results]
    assert found == [("fail", "Not at nine.", 1, seconds[0]), ("fail", "Not at nine.", 2, seconds[1])]


def test_pytest_and_a_ray_worker_have_them(corrected):
    Path("pytest.ini").write_text("[pytest]\n")
    Path("below").mkdir()
    command = [sys.executable, "-m", "pytest", "-p", "no:xdist", "../suite.yaml"]
    out = subprocess.run(command, cwd="below", capture_output=True, text=True).stdout
    assert "shop / right: Corrected from fail to pass. Note: 9 is nine" in out
    assert "1 failed, 2 passed" in out

    suites, settings = load(from_paths(["suite.yaml"]), {}, print)
    assignment = pickle.dumps(Assignment.of(suites, settings, [], Corrections.of(settings)))
    Path(FILE_NAME).unlink()  # a worker's machine has no such file
    batch = next(Pacer().batches(suites[0].read(), 0))
    reply = Worker(pickle.loads(assignment))({"batch": pickle.dumps(batch)})
    assert pickle.loads(reply["reply"]).answer.results[0].passed


def test_the_file_is_beside_the_settings(project):
    config = project.write("evals/offeval.yaml", {"votes": 3})
    assert project("correct", "latest", "right", "--pass", "--config", config).code == 0
    assert Path("evals", FILE_NAME).exists()
    assert statuses(evaluate("suite.yaml", config=config))["right"] == "pass"


def test_a_users_column_of_the_same_name_stays_theirs(offeval):
    row = {"reference": "Yes.", "response": "Yes.", "correction": "none needed", "fingerprint": "left thumb"}
    (result,) = offeval.run(offeval.write("rows.jsonl", [row]), *EMBEDDING).results
    assert ("correction" in result, result["input_correction"]) == (False, "none needed")
    older = {key.removeprefix("input_"): value for key, value in result.items()}
    for name in ("out.jsonl", offeval.write("older.jsonl", [older])):
        (record,) = open_run(name).records()
        assert (record["columns"]["correction"], record["columns"]["fingerprint"]) == ("none needed", "left thumb")
