"""What users stored with release 0.3.0 opens whole. The files in `released/0.3.0/` are as that release wrote them."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from offeval.calibrate.results import Calibration
from offeval.cli.outputs import write_output
from offeval.compare.baselines import find_baseline, read_baseline
from offeval.compare.gate import check_gate
from offeval.core.results import CaseResult
from offeval.history.runs import open_run
from offeval.history.scorecards import scorecard_of
from offeval.inputs.settings.file import read_settings
from offeval.models.store import ModelStore, identity_of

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


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xml", "out.md", "out.html"])
def test_a_run_can_be_reported(project, name):
    write_output(project / name, open_run("release"))
    assert "A bicycle costs 9 euros." in (project / name).read_text("utf-8")


def test_a_baseline_still_pairs_with_its_run(project):
    baseline, run = read_baseline(find_baseline(None)), open_run("release")
    assert {verdict.id: verdict.status for verdict in baseline.verdicts} == STATUSES
    assert {scorer.name for scorer in baseline.scorers} == {"flan-t5-base", "nli-deberta-v3-base"}
    assert baseline.verdicts == scorecard_of(run).verdicts
    gate = check_gate(baseline, run, 0.0)
    assert (gate.held, gate.known, gate.notes) == (True, 2, ())


def test_a_calibration_and_the_settings_that_it_wrote():
    document = json.loads((RELEASED / "calibration.json").read_text())
    recommended = document.pop("recommended")
    del document["format"], document["kind"]
    calibration = TypeAdapter(Calibration).validate_python(document | {"recommended": None})
    assert holds(asdict(calibration), document)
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
