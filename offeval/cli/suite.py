"""The commands that help to write a suite: `validate`, `init` and `schema`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.inputs.settings.options import Options


@flags.with_options("metrics", "config", *flags.READING)
def validate(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Scenario files, folders, globs, datasets or -.")],
    options: Options,
) -> None:
    """Find every problem in scenarios, datasets and settings, without loading a model or running any code."""
    from offeval.core.settings import Settings
    from offeval.inputs.problems import Problems
    from offeval.inputs.settings.build import build_settings
    from offeval.inputs.suites import read_suites
    from offeval.pipeline.validate import validate_suite
    from offeval.redaction.boundary import Boundary
    from offeval.reports.wording import printable

    problems = Problems()
    settings = Settings()
    with problems.catching():
        settings = build_settings(options)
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
    from offeval.inputs.starter import installed_judge, starter_files

    contents = starter_files(folder)
    for path, text in contents.items():
        if path.exists() and not force:
            typer.echo(f"Kept {path}, which exists. --force replaces it.")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        typer.echo(f"Wrote {path}")
    steps = (
        [f"cd {folder}"] * (folder != Path())
        + ["offeval models pull"] * (not installed_judge())
        + ["offeval run scenarios"]
    )
    typer.echo(f"Next: {' && '.join(steps)}")


def schema(kind: Annotated[Literal["scenario", "settings"], Argument()] = "scenario") -> None:
    """Print the JSON Schema of scenario files, or of offeval.yaml, for editors."""
    from offeval.inputs.starter import schema_text

    typer.echo(schema_text(kind), nl=False)
