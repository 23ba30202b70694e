"""Saved runs that hold errors, are older, or are damaged."""

import json
import shutil
from pathlib import Path

import pytest
from examples import asks
from mock_server import Reply, chat

from offeval.core.errors import InputError
from offeval.history.runs import open_run, saved_runs
from offeval.inputs.loading import from_paths, load
from offeval.pipeline.flow import execute

RELEASED = Path(__file__).parents[1] / "released" / "20270102-172512-07f5e7"


def attempt(deliver=None, **options):
    return execute(*load(from_paths(["suite.yaml"]), options, print), print, save=True, deliver=deliver)


def stopped(**options):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        attempt(interrupt, **options)
    return open_run("latest").path


def edit(path, change):
    """Of the JSON in a file, or in its first line."""
    first, *rest = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    change(value := json.loads(first))
    path.write_text("".join(f"{line}\n" for line in [json.dumps(value), *rest]))


def test_resuming_after_an_outage_asks_again_for_the_errors_alone(offeval, server):
    offeval.write("suite.yaml", {"cases": [asks(f"c{n}", str(n), f"<{n}>") for n in range(12)]})
    down = ["1", "4", "5", "6", "11"]
    server.answer = lambda request: Reply(status=404) if request.prompt in down else chat(f"<{request.prompt}>")
    folder = stopped(base_url=server.url, model="m")
    server.answer = lambda request: chat(f"<{request.prompt}>")
    server.requests.clear()
    outcome, run = attempt(base_url=server.url, model="m", resume=True)
    assert sorted((request.prompt for request in server.requests), key=int) == down
    assert [(record["id"], record["status"]) for record in run.records()] == [(f"c{n}", "pass") for n in range(12)]
    assert (run.path, outcome.summary.passed, outcome.summary.errors) == (folder, 12, 0)


@pytest.mark.parametrize(("value", "resumes"), [("x", True), ("${WORD}", False)])
def test_an_older_versions_run_of_plain_rules_resumes_if_its_files_say_all(offeval, monkeypatch, value, resumes):
    def as_older(about):
        about.update(offeval="0.2.0", prompt_versions={"adherence": 1})
        del about["settings"]["openai"]["connection"]["proxy"]

    monkeypatch.setenv("WORD", "x")
    offeval.write("offeval.yaml", {"openai": {"judgeModel": "big"}})
    offeval.write(
        "suite.yaml", {"cases": [{"id": "a", "response": "x", "expected": {"type": "exact", "value": value}}]}
    )
    folder = stopped()
    edit(folder / "run.json", as_older)
    (folder / "pending").write_text("another version's digest")
    if resumes:
        assert attempt(resume=True)[1].path == folder
    else:
        with pytest.raises(InputError, match="outside its file"):
            attempt(resume=True)


@pytest.fixture
def folder():
    return Path(shutil.copytree(RELEASED, Path(".offeval/runs", RELEASED.name)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda record: record.update(state=record.pop("status")), "`status` is missing"),
        (lambda record: record.update(score="high"), "`score` is not valid"),
        (lambda record: record["checks"][0].pop("details"), "`checks.0.details` is missing"),
        (lambda record: record["checks"][0]["votes"][0].update(extra=1), "a key that offeval does not know"),
        (lambda record: record.update(status="fail"), "not that of its checks"),
    ],
)
def test_a_changed_result_is_named(folder, change, cause):
    edit(folder / "results.jsonl", change)
    with pytest.raises(InputError, match=rf"results\.jsonl:1: is damaged: .*{cause}"):
        list(open_run("latest").records())


def test_odd_text_and_numbers_are_no_damage(folder):
    edit(
        folder / "results.jsonl", lambda record: record.update(response="\ud800", score=1, columns={"n": float("inf")})
    )
    assert next(open_run("latest").records())["response"] == "\ud800"


@pytest.mark.parametrize(
    "change",
    [
        lambda about: about.update(inputs="ferry.yaml"),
        lambda about: about.update(settings=None),
        lambda about: about.update(label=7),
        lambda about: about.pop("summary"),
        lambda about: about["summary"].pop("pass_rate"),
        lambda about: about["models"][0].pop("role"),
        lambda about: about["settings"].update(tags=5),
    ],
)
def test_a_malformed_run_is_named_and_the_others_are_listed(folder, change):
    edit(Path(shutil.copytree(folder, folder.with_name("20270103-080000-aaaaaa")), "run.json"), change)
    complaints = []
    assert [run.path for run in saved_runs(complaints.append)] == [folder]
    assert "aaaaaa" in complaints[0]
