"""`offeval audit`."""

import functools
from pathlib import Path
from typing import Annotated, get_args

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.errors import InputError
from offeval.inputs.settings.options import Options

app = typer.Typer(rich_markup_mode=None)

_FAILING = ("conflict", "duplicate", "empty", "overlong")


@app.command()
@flags.with_options(*flags.MODELS, *flags.READING, "redact", tags="Audit the cases that have any of these tags.")
def audit(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Scenario files, folders, globs or datasets.")],
    fail_on: Annotated[
        list[str] | None,
        Option(metavar="KIND", help=f"Repeatable. Default: {', '.join(_FAILING)}. Also: mismatch, shared, none."),
    ] = None,
    max_words: Annotated[int, Option(metavar="N", min=1, help="A longer reference is overlong.")] = 200,
    max_checks: Annotated[
        int, Option(metavar="N", min=0, help="The most close pairs that the verifier reads.")
    ] = 10_000,
    output: Annotated[list[Path] | None, flags.outputs("Every finding. Repeatable: .json or .jsonl.")] = None,
    verbose: Annotated[bool, flags.verbose("Show every finding, whole.")] = False,
    *,
    options: Options,
) -> None:
    """Find duplicates, conflicts, and empty or overlong references, and say how narrow the topics are.

    Exit status: 0 if nothing that --fail-on names is found, 1 if something is, 2 for bad input or set-up, or if close
    pairs that could have failed the audit were left unchecked.
    """
    from offeval.audit.flow import audit
    from offeval.audit.render import audit_lines, write_audit
    from offeval.cli.outputs import check_outputs
    from offeval.inputs.loading import from_paths, load
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice, progress

    failing = _failing_kinds(fail_on)
    options["metrics"] = "similarity"  # so that a dataset's cases hold their references, whatever the settings say
    once = functools.cache(notice)
    suites, settings = load(from_paths(paths), options, once)
    boundary = Boundary.of(suites, settings)
    with boundary.errors():
        check_outputs(output or [], [Path(suite.source) for suite in suites], (".json", ".jsonl"))
        found = audit(suites, settings, boundary.notices(once), progress, max_words=max_words, max_checks=max_checks)
    for each in output or []:
        write_audit(each, found)
    show(audit_lines(found, failing, verbose=verbose))
    raise typer.Exit(found.exit_code(failing))


def _failing_kinds(given: list[str] | None) -> set[str]:
    from offeval.audit.results import FindingKind
    from offeval.inputs.problems import suggestion

    known = [kind for kind in (*get_args(FindingKind), "none") if kind != "unreadable"]
    named = {name.strip().lower() for each in given or _FAILING for name in each.split(",")}
    if unknown := named.difference(known):
        raise InputError(f"--fail-on: `{min(unknown)}` is not a kind of finding. {suggestion(min(unknown), known)}")
    return named
