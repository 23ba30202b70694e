import json
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from crashes import SIMILARITY, assert_same, started, wait_for

from offeval import evaluate
from offeval.checks.custom import Custom
from offeval.core.cases import Case, Suite, Target
from offeval.core.errors import InputError, SetupError
from offeval.core.settings import Settings
from offeval.history.runs import open_run
from offeval.inputs.loading import from_paths, load
from offeval.pipeline.flow import execute
from offeval.pipeline.saving import digest

# It notes each call, and stops at the case that STOP names.
APP = """
import os, time

def answer(prompt):
    with open("calls", "a") as calls:
        print(prompt, file=calls)
    if prompt == os.environ.get("STOP"):
        open("stopped", "w").close()
        time.sleep(3600)
    return f"Write to desk{prompt}@example.com about {int(prompt) % 4}."
"""
CASES = [{"id": f"c{n}", "prompt": str(n), "expected": {"type": "contains", "values": ["about 1"]}} for n in range(60)]
ARGUMENTS = ("suite.yaml", "--function", "app:answer")
TOPICS = ["Helmets are included.", "The shop opens at nine.", "Parking is free on Sundays."]
ROWS = [
    {"id": f"r{n}", "reference": TOPICS[n // 400], "response": TOPICS[(n // 400, 0)[n == 1100]]} for n in range(1200)
]
ROWS[5]["response"] = TOPICS[2]


@pytest.fixture
def suite(offeval):
    offeval.write("app.py", APP)
    offeval.write("suite.yaml", {"cases": CASES})
    return offeval


def stop_midway(offeval, *flags, sign=signal.SIGKILL, **env):
    with started(offeval, *ARGUMENTS, *flags, STOP="30", **env) as process:
        wait_for(offeval.folder / "stopped", process)
        process.send_signal(sign)
        _, err = process.communicate(timeout=120)
    (offeval.folder / "stopped").unlink()
    (offeval.folder / "calls").unlink()
    return process.returncode, err


def saved_results(offeval):
    (path,) = offeval.folder.glob(".offeval/runs/*/results.jsonl")
    return path


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_is_finished_without_asking_again(suite, sign):
    code, err = stop_midway(suite, "--label", "nightly", sign=sign)
    if sign == signal.SIGINT:
        assert (code, "--resume" in err, "Traceback" in err) == (130, True, False)
    assert (suite.last_run()["status"], suite.last_run()["label"]) == ("unfinished", "nightly")
    done = saved_results(suite).read_bytes().count(b"\n")
    assert done > 0
    with saved_results(suite).open("ab") as file:
        file.write(b'{"id": "c')

    run = suite.run("./suite.yaml", *ARGUMENTS[1:], "--resume", "--no-cache")
    assert (suite.folder / "calls").read_text().split() == [str(n) for n in range(done, 60)]
    assert [(r["id"], r["status"] == "pass") for r in run.results] == [(f"c{n}", n % 4 == 1) for n in range(60)]
    saved = suite.last_run()
    assert (run.code, saved["status"], saved["label"], saved["summary"]["total"]) == (1, "finished", "nightly", 60)
    assert sorted(path.name for path in saved_results(suite).parent.iterdir()) == ["results.jsonl", "run.json"]


def test_a_run_that_is_still_going_is_not_taken_over(suite):
    with started(suite, *ARGUMENTS, STOP="30") as process:
        wait_for(suite.folder / "stopped", process)
        second = suite.run(*ARGUMENTS, "--resume")
    assert (second.code, "another process" in second.err) == (2, True)


def test_a_redacted_run_resumes_only_with_the_same_patterns_and_leaks_nothing(suite):
    suite.write("offeval.yaml", {"redaction": {"patterns": ["email", "hunter2"]}})
    stop_midway(suite, "--redact")
    assert "hunter2" not in suite.everything_written()
    suite.write("other.yaml", {"redaction": {"patterns": ["phone"]}})
    assert "redaction" in suite.run(*ARGUMENTS, "--redact", "--resume", "--config", "other.yaml").err
    run = suite.run(*ARGUMENTS, "--redact", "--resume")
    assert ("Resuming" in run.err, len(run.results)) == (True, 60)
    assert "example.com" not in suite.everything_written()


def test_a_full_disk_keeps_what_was_saved(suite):
    resource = pytest.importorskip("resource")
    limit = f"import resource as r; r.setrlimit({resource.RLIMIT_FSIZE}, (9000, 9000)); import offeval.__main__"
    command = [sys.executable, "-B", "-c", limit, "run", *ARGUMENTS]
    full = subprocess.run(command, cwd=suite.folder, capture_output=True, text=True)
    assert (full.returncode, "--resume" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    assert not saved_results(suite).read_bytes().endswith(b"\n")
    run = suite.run(*ARGUMENTS, "--resume")
    assert "Resuming" in run.err
    assert [result["id"] for result in run.results] == [case["id"] for case in CASES]


def test_standard_input_is_refused(offeval):
    command = [sys.executable, "-m", "offeval", "run", "-", *SIMILARITY, "--resume"]
    run = subprocess.run(command, cwd=offeval.folder, input=json.dumps(ROWS[0]), capture_output=True, text=True)
    assert (run.returncode, "--resume needs files" in run.stderr) == (2, True)


OPTIONS = {"metrics": "similarity", "mode": "embedding"}


def attempt(path="rows.jsonl", *, keep=None, deliver=None, **options):
    suites, settings = load(from_paths([path]), OPTIONS | options, print)
    return execute(suites, settings, print, save=True, keep=keep, deliver=deliver)


def interrupt(_):
    raise KeyboardInterrupt


def interrupted(path="rows.jsonl", **options):
    """The folder of a run that stopped after its first batch."""
    before = set(Path().glob(".offeval/runs/*/"))
    with pytest.raises(KeyboardInterrupt):
        attempt(path, keep=interrupt, **options)
    (folder,) = set(Path().glob(".offeval/runs/*/")) - before
    return folder


@pytest.fixture
def rows(in_process, offeval):
    return Path(offeval.write("rows.jsonl", ROWS))


@pytest.mark.parametrize("cache", [True, False])
def test_a_resumed_run_is_the_same_as_an_unbroken_one(rows, cache):
    folder = interrupted(cache=cache)
    about = json.loads((folder / "run.json").read_text())
    assert [(model["name"], model["device"]) for model in about["models"]] == [("all-MiniLM-L6-v2", "cpu")]
    resumed = evaluate(rows, resume=True, cache=cache, **OPTIONS)
    whole = evaluate(rows, cache=cache, **OPTIONS)
    assert (resumed.run_id, resumed.models[0].device) == (folder.name, "cpu")
    assert resumed.summary.to_dict() == pytest.approx(whole.summary.to_dict())
    expected = [result.to_dict() for result in whole.results]
    assert [expected[n]["checks"][0]["details"]["closer_to"] for n in (5, 1100)] == ["r800", "r0"]
    assert_same([result.to_dict() for result in resumed.results], expected)
    assert_same(list(open_run(folder.name).records()), expected)


def test_a_run_that_stopped_while_writing_its_outputs_scores_nothing_again(rows):
    with pytest.raises(KeyboardInterrupt):
        attempt(deliver=interrupt)
    first, delivered = list(open_run("latest").records()), []
    Path("cache/cache-1.sqlite").unlink()
    _, run = attempt(resume=True, deliver=delivered.append)
    assert (delivered, run.description.attempts, list(run.records())) == ([run], 2, first)
    assert attempt(resume=True)[1].name != run.name


@pytest.mark.parametrize("damage", [b"", b"\0" * 300 + b"\n", b"[]\n"])
def test_results_from_a_damaged_or_missing_line_on_are_scored_again(rows, damage):
    results = interrupted() / "results.jsonl"
    lines = results.read_bytes().splitlines(keepends=True)
    results.write_bytes(b"".join([*lines[:10], damage, *lines[11:]]))
    _, run = attempt(resume=True)
    assert [record["id"] for record in run.records()] == [row["id"] for row in ROWS]


def test_what_could_change_a_result_is_refused_and_the_run_is_kept(rows, offeval):
    responses = Path(offeval.write("responses.jsonl", [{"id": row["id"], "response": "Yes."} for row in ROWS]))
    folder = interrupted(responses=responses)

    def refused(message, **options):
        with pytest.raises(InputError, match=message):
            attempt(resume=True, **{"responses": responses} | options)

    refused("`thresholds` has changed", threshold=0.5)
    refused("responses", responses=None)
    changes = [
        (rows, b"nine", b"noon", r"rows\.jsonl has changed"),
        (responses, b"Yes", b"Yep", "responses"),
        (
            folder / "run.json",
            json.loads((folder / "run.json").read_text())["models"][0]["sha256"].encode(),
            b"0",
            "Mini",
        ),
        (folder / "run.json", b'"similarity": ', b'"similarity": 10', "other prompts"),
    ]
    for path, old, new, message in changes:
        original = path.read_bytes()
        path.write_bytes(original.replace(old, new))
        refused(message)
        path.write_bytes(original)
    assert attempt(resume=True, responses=responses, device="cpu", fail_under=0.5)[1].name == folder.name


def test_a_variable_in_a_scenario_may_not_change(in_process, offeval, monkeypatch):
    offeval.write(
        "a.yaml", {"cases": [{"id": "a", "response": "x", "expected": {"type": "exact", "value": "${WORD}"}}]}
    )
    monkeypatch.setenv("WORD", "x")
    interrupted("a.yaml")
    monkeypatch.setenv("WORD", "y")
    with pytest.raises(InputError, match="outside its file"):
        attempt("a.yaml", resume=True)


def test_only_the_latest_unfinished_run_of_the_same_input_is_continued(rows, offeval):
    interrupted(threshold=0.5)
    latest = interrupted()
    interrupted(offeval.write("other.jsonl", ROWS))
    assert attempt(resume=True)[1].name == latest.name
    # The first was given up for other settings, and does not stand in the way.
    assert attempt(resume=True)[1].description.attempts == 1


def test_an_unfinished_run_of_the_first_release_opens_but_its_models_are_unknown(rows):
    folder = interrupted()
    about = json.loads((folder / "run.json").read_text())
    released = {key: about[key] for key in ("format", "id", "status", "started", "offeval", "inputs", "responses")}
    settings = {key: value for key, value in about["settings"].items() if key not in ("fast", "resume", "ray", "label")}
    (folder / "run.json").write_text(json.dumps(released | {"settings": settings}))
    (folder / "pending").unlink()
    assert next(open_run(folder.name, unfinished=True).records())["id"] == "r0"
    with pytest.raises(InputError, match="did not record"):
        attempt(resume=True)


def test_an_output_that_cannot_be_written_names_the_way_on(rows):
    with pytest.raises(SetupError, match=r"1,200 of 1,200 results are saved.*--resume"):
        attempt(deliver=lambda _: Path("no/such/folder").write_text(""))


def test_a_file_that_is_cut_short_during_the_run_does_not_pass(in_process, offeval):
    offeval.write("data.jsonl", ROWS[:6])
    options = {"metrics": ["similarity"], "mode": "embedding"}
    suites, settings = load(from_paths([offeval.folder / "data.jsonl"]), options, print)
    offeval.write("data.jsonl", ROWS[:5])  # without the row that fails
    with pytest.raises(InputError, match="it had 6 cases, and 5 were read"):
        execute(suites, settings, print, save=True)


def test_a_new_key_does_not_change_what_a_run_was_made_from():
    def digest_with(**connection):
        check = Custom(evaluator="mine", config={"since": date(2026, 1, 1), "words": {"a", "b"}})
        case = Case("a", "s", "s:1", (check,), target=Target(connection=connection))
        return digest([Suite("s", 1, (case,).__iter__, (case,))], Settings(), "run")

    assert digest_with(api_key="expired") == digest_with(api_key="new") != digest_with(base_url="http://localhost:1")
