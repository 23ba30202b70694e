"""What a new project starts from: a suite, a settings file, and the schemas that editors read."""

import json
from importlib.resources import files
from pathlib import Path

from offeval.core.errors import InputError
from offeval.inputs.scenarios.schema import scenario_schema
from offeval.inputs.settings.build import settings_file
from offeval.inputs.settings.file import SettingsFile
from offeval.inputs.yaml.validation import editor_schema
from offeval.models.catalog import defaults_for
from offeval.models.store import ModelStore


def starter_files(folder: Path) -> dict[Path, str]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give a folder.")
    judge = installed_judge() or next(entry.name for entry in defaults_for("judge") if entry.starter)
    templates = files("offeval") / "templates"
    return {
        settings_file(folder): (templates / "offeval.yaml").read_text("utf-8").replace("JUDGE", judge),
        folder / "scenarios" / "example.yaml": (templates / "example.yaml").read_text("utf-8"),
        folder / "scenario.schema.json": schema_text("scenario"),
    }


def installed_judge() -> str | None:
    """The best of the catalog's."""
    return next((entry.name for entry in defaults_for("judge") if ModelStore().get(entry.name)), None)


def schema_text(kind: str) -> str:
    return json.dumps(scenario_schema() if kind == "scenario" else editor_schema(SettingsFile), indent=1) + "\n"
