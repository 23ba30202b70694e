"""The examples in the docs are run."""

import re
import shlex
from pathlib import Path

import pytest

from offeval.inputs.settings.file import read_settings

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_scenario_reference(offeval):
    for number, block in enumerate(blocks("docs/scenarios.md", "(?:yaml|python)")):
        named = re.match(r"# (\S+)\n", block)
        offeval.write(named[1] if named else f"suite/{number}.yaml", block)
    assert offeval("validate", "suite").code == 0
    run = offeval.run("suite")
    assert len(run.results) >= 12
    assert run.statuses == {name: "fail" if name.startswith("fails-") else "pass" for name in run.statuses}


@pytest.mark.parametrize("page", ["docs/running.md", "docs/providers.md"])
def test_the_settings_examples(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "offeval.yaml").write_text(block)
        settings = read_settings(tmp_path / "offeval.yaml")
        assert settings.judge.default or settings.providers or settings.openai


def test_the_guide(offeval):
    """Its files are written and its commands run, in order. A command exits 0 unless its comment says otherwise."""
    page = (ROOT / "docs/guide.md").read_text("utf-8")
    shown = ""
    for language, name, block in re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page, re.DOTALL | re.MULTILINE):
        if name:
            offeval.write(name, block)
        elif language == "text":
            assert set(block.splitlines()) <= set(shown.splitlines()), shown
        else:
            for line in block.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                finished, code = offeval(*arguments), re.search(r"# exits (\d)", line)
                assert (program, finished.code) == ("offeval", int(code[1]) if code else 0), (line, finished)
                shown = finished.out
    assert "# calibrated" in (offeval.folder / "offeval.yaml").read_text()
    assert "<failure" in (offeval.folder / "junit.xml").read_text()


def test_the_shipped_examples(offeval):
    assert offeval.run(ROOT / "scenarios/bike-hire.yaml").code == 0
    mistakes = offeval.run(ROOT / "scenarios/bike-hire-mistakes.yaml")
    assert set(mistakes.statuses.values()) == {"fail"}
    (shown,) = blocks("README.md", "text")
    # Explanations and times vary with the machine; the verdicts do not.
    for line in re.findall(r"^(?:FAIL|  reference|  response|  similarity|  adherence).*", shown, re.MULTILINE):
        assert line in mistakes.out
    assert list(offeval.run(ROOT / "scenarios/bike-hire.csv").statuses.values()) == ["pass", "pass", "fail"]
