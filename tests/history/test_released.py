"""What users stored with release 0.3.0 opens whole. The files in `released/0.3.0/` are as that release wrote them."""

import json
import shutil
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from offeval.calibrate.render import write_calibration
from offeval.calibrate.results import Calibration
from offeval.compare.baselines import find_baseline, read_baseline
from offeval.compare.gate import check_gate
from offeval.core.results import CaseResult
from offeval.history.runs import open_run
from offeval.history.scorecards import scorecard_of
from offeval.inputs.settings.file import read_settings
from offeval.models.store import ModelStore, identity_of
from offeval.reports.registry import write_output

RELEASED = Path(__file__).parents[1] / "released" / "0.3.0"
STATUSES = {"first-boat": "fail", "bicycles": "fail", "pier": "pass"}


@pytest.fixture
def project(tmp_path, in_process):
    shutil.copytree(RELEASED / "runs", tmp_path / ".offeval/runs")
    shutil.copytree(RELEASED / "offeval-baselines", tmp_path / "offeval-baselines")
    return tmp_path


def holds(new, old):
    """Whether all of `old` is in `new`, which may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_run_keeps_every_field(project):
    run = open_run("release")
    saved = [json.loads(line) for line in (run.path / "results.jsonl").read_text().splitlines()]
    results = [CaseResult.from_dict(record) for record in run.records()]
    assert {result.id: result.status for result in results} == STATUSES
    assert holds([result.to_dict() for result in results], saved)


def test_a_runs_description_keeps_every_key_and_gains_the_later_settings(project):
    run = open_run("release")
    stored = json.loads((run.path / "run.json").read_text())
    assert holds(run.description.to_dict(), stored)
    assert ("encoding" in stored["settings"], run.description.settings["encoding"]) == (False, None)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xml", "out.md", "out.html"])
def test_a_run_can_be_reported(project, name):
    write_output(project / name, open_run("release"))
    assert "A bicycle costs 9 euros." in (project / name).read_text("utf-8")


def test_a_baseline_still_pairs_with_its_run(project):
    baseline, run = read_baseline(find_baseline(None)), open_run("release")
    assert {case.id: case.status for case in baseline.cases} == STATUSES
    assert {model.name for model in baseline.models} == {"flan-t5-base", "nli-deberta-v3-base"}
    assert baseline.cases == scorecard_of(run).cases
    gate = check_gate(baseline, run, 0.0)
    assert (gate.held, gate.known, gate.notes) == (True, 2, ())


def test_a_calibration_keeps_its_keys_and_the_settings_that_it_wrote_open(tmp_path):
    text = (RELEASED / "calibration.json").read_text()
    document = json.loads(text)
    recommended = document["recommended"]
    fields = json.loads(text.replace('"measures"', '"checks"').replace('"vetoed"', '"always_failing"'))
    fields["recommended"] = next(check for check in fields["checks"] if check["name"] == recommended["name"])
    write_calibration(tmp_path / "again.json", TypeAdapter(Calibration).validate_python(fields))
    assert holds(json.loads((tmp_path / "again.json").read_text()), document)
    settings = read_settings(RELEASED / "offeval.yaml")
    assert (settings.metrics, settings.mode) == (("similarity",), "embedding")
    assert settings.thresholds == {"similarity": recommended["threshold"]}


def test_a_model_stores_manifests():
    store = ModelStore(RELEASED / "models")
    models = [store.require(name) for name in store.names()]
    assert {model.name: model.role for model in models} == {
        "all-MiniLM-L6-v2": "embedder",
        "flan-t5-base": "judge",
        "nli-deberta-v3-base": "contradiction",
    }
    assert [identity_of(model.role, model.files) for model in models] == [model.sha256 for model in models]
