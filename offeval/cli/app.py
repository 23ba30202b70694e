"""Puts the commands together, and turns errors into messages and exit codes."""

import atexit
import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from offeval import __version__
from offeval.cli import run
from offeval.cli.streams import prepare_streams
from offeval.core.errors import OffevalError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=run.RunCommand)(run.run)


def _add_other_commands() -> None:
    from offeval.cli import audit, cache, calibrate, correct, doctor, history, models, report, score, suite, tune

    for command in (score.score, correct.correct, suite.validate, suite.init, suite.schema):
        app.command()(command)
    for commands in (history, report, calibrate, tune, audit, doctor):
        app.add_typer(commands.app)
    app.add_typer(models.app, name="models")
    app.add_typer(cache.app, name="cache")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"offeval {__version__}")
        raise typer.Exit


@app.callback()
def _offeval(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Say whether a model's answers mean the same as your reference answers, with no network.

    Exit status: 0 if all cases passed, 1 if some failed, 2 for bad input, bad set-up, or a case that could not be
    scored.
    """


def main() -> None:
    # Collecting garbage while libraries load, and again on the way out, is a fifth of a short run.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    prepare_streams()
    try:
        _run_command()
    except SystemExit as ending:
        if (usercode := sys.modules.get("offeval.usercode")) and usercode.was_left_running():
            _exit_without_waiting(ending.code if isinstance(ending.code, int) else 2)
        raise


def _exit_without_waiting(status: int) -> None:
    """Python would first wait for every thread that the user's code has started."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _run_command() -> None:
    if sys.argv[1:2] != ["run"]:  # Typer builds every command that it knows, whichever is called
        _add_other_commands()
    try:
        app(prog_name="offeval")
    except (OffevalError, OSError) as error:
        from offeval.reports.progress import notice

        notice(f"Error: {_describe(error)}")
        sys.exit(2)
    except Exception:  # Python would exit with 1, which here means that cases failed
        traceback.print_exc()
        print("This is a fault in offeval. Please report it, with the text above.", file=sys.stderr)
        sys.exit(2)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{os.fsdecode(error.filename) + ': ' if error.filename else ''}{error.strerror}."
    return str(error)
