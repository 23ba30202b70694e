import json
import shutil
from operator import itemgetter
from pathlib import Path

import pytest
from verdicts import cases_of, passing

from offeval.core.errors import InputError
from offeval.core.results import CaseResult
from offeval.history.runs import open_run
from offeval.reports.registry import write_output

(RELEASED,) = (Path(__file__).parents[1] / "released").glob("2*")


def saved_copy(folder, name=RELEASED.name, **changes):
    copy = shutil.copytree(RELEASED, folder / ".offeval/runs" / name)
    about = json.loads((copy / "run.json").read_text())
    if changes or name != RELEASED.name:
        (copy / "run.json").write_text(json.dumps(about | {"id": name} | changes))
    return copy


def test_history_shows_labels_trends_and_what_else_changed(offeval):
    assert "No runs" in offeval("history").out
    offeval.run_cases(cases_of(passing(4)), "--label", "prompt-v1")
    offeval.run_cases(cases_of(passing(4, c0="fail")), "--votes", 5)
    assert offeval("label", "latest", "[red]v2[/red]").code == 0
    _, first, second, _, trend = offeval("history").out.splitlines()
    assert "prompt-v1" in first and "100%" in first
    assert all(text in second for text in ("[red]v2[/red]", "75%", "-25.0%", "input edited, other votes"))
    assert trend == "Trend of suite.yaml: █▁ 100% to 75% over 2 runs"

    assert offeval("label", "prompt-v1", "--remove").code == 0
    listed = json.loads(offeval("history", "--json").out)
    assert [(run["label"], run["change"]) for run in listed] == [(None, None), ("[red]v2[/red]", -0.25)]
    latest = offeval("history", "--limit", 1)
    assert "-25.0%" in latest.out and "not shown: 1" in latest.err


def test_a_label_that_cannot_name_a_run_is_refused_before_the_run(offeval):
    for label in ("latest", "two\nlines"):
        assert offeval.run_cases(cases_of(passing(1)), "--label", label).code == 2
    assert not (offeval.folder / ".offeval").exists()


def test_a_label_too_long_for_a_files_name_still_names_its_run(offeval):
    labels = "🚲" * 70, "𠮷" * 70, "🚲" * 70 + ".csv"
    for label in labels:
        offeval.run_cases(cases_of(passing(1)), "--label", label)
    for label in labels:
        assert "1 case in both" in offeval("compare", label).out


def test_a_run_saved_by_the_release_opens_whole(offeval, in_process):
    saved_copy(offeval.folder)
    lines = [json.loads(line) for line in (RELEASED / "results.jsonl").read_text().splitlines()]
    run = open_run("latest")
    assert list(run.records()) == lines
    results = [CaseResult.from_dict(record) for record in run.records()]
    assert [result.status for result in results] == ["pass", "fail", "pass", "error"]
    assert len(results[0].checks[0].votes) == 3 and len(results[1].checks[0].checks) == 2
    assert results[2].columns["status"] == "draft"

    assert "flan-t5-base" in offeval("history").out
    assert offeval("label", "latest", "old").code == offeval("baseline", "set", "old").code == 0
    assert "4 cases in both: 0 regressed" in offeval("compare", "default", "old").out


def test_the_names_of_a_run(tmp_path, in_process):
    first = saved_copy(tmp_path, "20260101-080000-aaaaaa", label="nightly")
    second = saved_copy(tmp_path, "20260102-080000-bbbbbb", label="nightly")
    for name in ("latest", "nightly", "20260102", second.name):
        assert open_run(name).name == second.name
    for name in ("20260101-08", str(first), str(first / "results.jsonl")):
        assert open_run(name).name == first.name
    with pytest.raises(InputError, match="begins the ids of 2 runs"):
        open_run("2026")
    for name in ("weekly", "", "gone.jsonl"):
        with pytest.raises(InputError, match="not a run's id or label"):
            open_run(name)


def test_an_older_run_never_stands_in_for_an_unfinished_one(offeval, in_process):
    saved_copy(offeval.folder, "20260101-080000-aaaaaa")
    results = saved_copy(offeval.folder, "20260102-080000-bbbbbb", status="unfinished") / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-30])
    for arguments in (("baseline", "set"), ("compare", "20260101")):
        refused = offeval(*arguments)
        assert refused.code == 2 and "unfinished" in refused.err
    assert len(list(open_run("latest", unfinished=True).records())) == 3
    assert offeval("history").out.splitlines()[-1].endswith("unfinished")


def test_runs_that_are_newer_or_damaged_are_refused_and_named(offeval, in_process):
    saved_copy(offeval.folder, "20260101-080000-aaaaaa", format=99)
    (saved_copy(offeval.folder, "20260102-080000-bbbbbb") / "run.json").write_text("[")
    results = saved_copy(offeval.folder, "20260103-080000-cccccc") / "results.jsonl"
    results.write_text("".join(results.read_text().splitlines(keepends=True)[:3]))
    for name, message in (("20260101", "newer offeval"), ("20260102", "damaged"), ("20260103", "holds 3 results")):
        with pytest.raises(InputError, match=message):
            list(open_run(name).records())
    results.unlink()
    listed = offeval("history")
    assert listed.code == 0 and "cccccc" in listed.out and "aaaaaa" in listed.err and "bbbbbb" in listed.err


def test_result_files_give_back_the_records_of_their_run(offeval, in_process):
    run = open_run(str(RELEASED))
    for name in ("out.jsonl", "out.parquet", "out.csv"):
        write_output(offeval.folder / name, run)
    assert list(open_run("out.jsonl").records()) == list(run.records())
    for name, more in (("out.parquet", ["checks"]), ("out.csv", [])):
        kept = itemgetter("id", "suite", "status", "score", "reason", "question", "response", "tags", *more)
        assert list(map(kept, open_run(name).records())) == list(map(kept, run.records()))

    compared = offeval("compare", "out.parquet", "out.csv").out
    assert "4 cases in both: 0 regressed, 0 fixed" in compared and "out.csv does not say which models" in compared
    assert offeval("baseline", "set", "out.csv").code == 2


@pytest.mark.parametrize("name", ["x.csv", "x.parquet"])
@pytest.mark.parametrize("content", [b"id,reference\na,b\n", b"id,status\na\n", b"\xff\x00"])
def test_a_table_that_holds_no_results_is_refused(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="row 1 is not a result"):
        list(open_run(str(tmp_path / name)).records())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no results"),
        ('{"id": "a", "reference": "x", "response": "y"}', "row 1 is not a result: it has no `status`"),
        ('\n{"id": "a", "sta', "row 1 is not a result: it is not valid JSON"),
        ('{"id": "a", "status": "pass", "checks": [{"type": "exact"}]}', "`checks.0.status`"),
        (
            '{"id": "a", "status": "pass", "checks": [{"type": "t", "status": "fail", "score": 0, "reason": ""}]}',
            "not that",
        ),
        (
            '{"id": "a", "status": "pass", "checks": [{"type": "t", "status": "pass", "score": NaN, "reason": ""}]}',
            "0 to 1",
        ),
    ],
)
def test_a_file_that_holds_no_results_is_refused(content, message, tmp_path):
    (tmp_path / "x.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        list(open_run(str(tmp_path / "x.jsonl")).records())
