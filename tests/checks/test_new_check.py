"""A new check is one file and one line of the registry, as docs/development.md shows."""

import re
import shutil
from pathlib import Path

import pytest
from mock_server import chat

ROOT = Path(__file__).parents[2]
LINE = '    "polite": "offeval.checks.polite:Polite",\n'


@pytest.fixture
def extended(offeval, server):
    """A copy of offeval with the docs' example added, and a judge on a server."""
    copy = offeval.folder / "source"
    shutil.copytree(ROOT / "offeval", copy / "offeval")
    (copy / "models").symlink_to(ROOT / "models")
    section = (ROOT / "docs/development.md").read_text("utf-8").partition("## Adding a check")[2]
    (copy / "offeval/checks/polite.py").write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    registry = copy / "offeval/checks/registry.py"
    registry.write_text(registry.read_text().replace("METRICS = {\n", f"METRICS = {{\n{LINE}"))
    offeval.env["PYTHONPATH"] = str(copy)
    offeval.write("offeval.yaml", {"judge": "mine", "openai": {"baseUrl": server.url, "judgeModel": "mine"}})
    server.answer = lambda request: chat("Verdict: no" if "Go away" in request.prompt else "Verdict: yes")
    return offeval


def test_it_is_a_metric_for_datasets_with_a_threshold(extended):
    rows = [{"id": "kind", "response": "Happy to help!"}, {"id": "rude", "response": "Go away."}]
    run = extended.run(extended.write("rows.jsonl", rows), "--metric", "polite", "--threshold", "polite=1")
    assert run.statuses == {"kind": "pass", "rude": "fail"}
    assert [run.by_id["kind"]["checks"][0][key] for key in ("type", "threshold", "model")] == ["polite", 1, "mine"]


def test_it_is_a_type_for_scenarios_and_editors(extended):
    run = extended.run_cases([{"id": "rude", "response": "Go away.", "expected": {"type": "polite", "votes": 5}}])
    assert (run.statuses, len(run.results[0]["checks"][0]["votes"])) == ({"rude": "fail"}, 5)
    assert '"const": "polite"' in extended("schema").out
