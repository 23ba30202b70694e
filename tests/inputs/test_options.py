"""An option is declared once, and means the same as a flag, in `offeval.yaml` and from Python."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from offeval.checks.registry import METRICS
from offeval.cli.app import app
from offeval.cli.flags import with_options
from offeval.core.errors import InputError
from offeval.core.settings import Choice, Settings
from offeval.inputs.settings.build import build_settings
from offeval.inputs.settings.options import OPTIONS, flag_of

EXAMPLES = {
    "metrics": (["--metric", "similarity"], ["similarity"]),
    "threshold": (["--threshold", "similarity=0.5"], {"similarity": 0.5}),
    "columns": (["--id-column", "key"], {"id": "key"}),
    "cache": (["--no-cache"], False),
    "mode": (["--mode", "llm"], "llm"),
    "device": (["--device", "cpu"], "cpu"),
    "base_url": (["--base-url", "http://localhost:1/v1"], "http://localhost:1/v1"),
}


def example(name):
    """Its flags, and its value in Python or YAML."""
    if name in EXAMPLES:
        return EXAMPLES[name]
    option = OPTIONS[name]
    value = True if option.type is bool else option.between[1] if option.between else "ascii"
    return [flag_of(name), *([] if value is True else [str(value)])], value


def given_by(flags):
    received, program = [], typer.Typer()
    program.command()(with_options(*OPTIONS)(lambda options: received.append(options)))
    result = CliRunner().invoke(program, flags, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return received[0]


def test_the_options_and_the_fields_of_settings_agree():
    names = {field.name for field in fields(Settings)}
    assert OPTIONS.keys() - names == {"threshold", "config"}
    from_blocks_of_the_file = {"thresholds", "redaction", "evaluators", "providers", "openai"}
    assert names - OPTIONS.keys() == from_blocks_of_the_file | {"expectations", "code_folder"}


def test_no_flag_changes_nothing():
    assert build_settings(given_by([])) == Settings()


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - {"config"}))
def test_an_option_means_the_same_wherever_it_is_given(name):
    flags, value = example(name)
    from_python = build_settings({name: value})
    assert build_settings(given_by(flags)) == from_python != Settings()

    Path("offeval.yaml").write_text(yaml.safe_dump({name: value}))
    if not OPTIONS[name].in_file:
        with pytest.raises(InputError, match="is not a key here"):
            build_settings({})
        return
    setting = getattr(from_python, name)
    assert getattr(build_settings({}), name) == (Choice(default=value) if isinstance(setting, Choice) else setting)


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.between])
def test_a_range_holds_wherever_the_option_is_given(name):
    too_much = OPTIONS[name].between[1] + 1
    with pytest.raises(InputError, match=f"^{flag_of(name)}: .* from "):
        build_settings({name: too_much})
    if OPTIONS[name].in_file:
        Path("offeval.yaml").write_text(f"{name}: {too_much}")
        with pytest.raises(InputError, match=f"offeval.yaml:1: `{name}` should be less than or equal to"):
            build_settings({})


def test_the_help_of_run_has_every_option_and_every_metric():
    text = CliRunner().invoke(app, ["run", "--help"]).output
    assert [name for name in OPTIONS if example(name)[0][0] not in text] == []
    assert [name for name in METRICS if name not in text] == []


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "offeval", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "offeval.inputs.settings.options" in imported
    assert imported.isdisjoint({"pydantic", "yaml", "numpy", "offeval.core.settings", "offeval.checks.base"})
