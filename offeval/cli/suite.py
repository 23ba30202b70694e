"""The commands that help to write a suite: `validate`, `init` and `schema`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.run import show
from offeval.core.errors import InputError


def validate(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Scenario files, folders, globs, datasets or -.")],
    metrics: flags.Metrics = None,
    encoding: flags.Encoding = None,
    id_column: flags.Column = None,
    question_column: flags.Column = None,
    reference_column: flags.Column = None,
    response_column: flags.Column = None,
    context_column: flags.Column = None,
    config: flags.Config = None,
) -> None:
    """Find every problem in scenarios, datasets and settings, without loading a model or running any code."""
    from offeval.core.settings import Settings
    from offeval.inputs.problems import Problems
    from offeval.inputs.settings.options import build_settings
    from offeval.inputs.suites import read_suites
    from offeval.pipeline.validate import validate_suite
    from offeval.redaction.boundary import Boundary
    from offeval.reports.terminal import printable

    problems = Problems()
    settings = Settings()
    with problems.catching():
        columns = flags.named_columns(id_column, question_column, reference_column, response_column, context_column)
        settings = build_settings(
            {"config": config, "metrics": metrics or None, "columns": columns, "encoding": encoding}
        )
    problems.redact_with(settings.redaction_for())
    suites = read_suites(paths, settings, problems)
    for suite in suites:
        validate_suite(suite, settings, problems)
    faults = problems.messages("error", "invalid")
    hide = Boundary(problems.redactions).text
    show(printable(f"notice: {hide(message)}") for message in problems.messages("notice"))
    show(printable(f"error: {hide(message)}") for message in faults)
    cases = sum(suite.size for suite in suites)
    show([f"Problems: {len(faults):,}." if faults else f"Valid. Files: {len(suites):,}. Cases: {cases:,}."])
    raise typer.Exit(2 if faults else 0)


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Default: the current folder.")] = Path(),
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a working suite and a settings file that pins today's judge."""
    from importlib.resources import files

    from offeval.inputs.settings.options import settings_file
    from offeval.models.catalog import defaults_for
    from offeval.models.store import ModelStore

    judges = defaults_for("judge")
    installed = [entry for entry in judges if ModelStore().get(entry.name)]
    judge = (installed or [entry for entry in judges if entry.starter])[0].name
    templates = files("offeval") / "templates"
    contents = {
        settings_file(folder): (templates / "offeval.yaml").read_text("utf-8").replace("JUDGE", judge),
        folder / "scenarios" / "example.yaml": (templates / "example.yaml").read_text("utf-8"),
        folder / "scenario.schema.json": _schema_text("scenario"),
    }
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give a folder.")
    for path, text in contents.items():
        if path.exists() and not force:
            typer.echo(f"Kept {path}, which exists. --force replaces it.")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        typer.echo(f"Wrote {path}")
    steps = (
        [f"cd {folder}"] * (folder != Path()) + ["offeval models pull"] * (not installed) + ["offeval run scenarios"]
    )
    typer.echo(f"Next: {' && '.join(steps)}")


def schema(kind: Annotated[Literal["scenario", "settings"], Argument()] = "scenario") -> None:
    """Print the JSON Schema of scenario files, or of offeval.yaml, for editors."""
    typer.echo(_schema_text(kind), nl=False)


def _schema_text(kind: str) -> str:
    from offeval.inputs.scenarios.schema import scenario_schema
    from offeval.inputs.settings.file import SettingsFile
    from offeval.inputs.yaml.validation import editor_schema

    return json.dumps(scenario_schema() if kind == "scenario" else editor_schema(SettingsFile), indent=1) + "\n"
