"""`offeval report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from offeval.cli import flags
from offeval.cli.streams import show

if TYPE_CHECKING:
    from offeval.history.runs import Run

app = typer.Typer(rich_markup_mode=None)


@app.command()
def report(
    name: Annotated[str, Argument(metavar="[RUN]", help="An id or its start, a label, or a result file.")] = "latest",
    output: Annotated[
        list[Path] | None,
        flags.outputs("Repeatable: .html, .md, .xml, .jsonl, .csv or .parquet. Default: a page beside the results."),
    ] = None,
) -> None:
    """Write a run's page, and show its summary and the patterns in its failures.

    Exit status: 0 if everything was written, even if cases failed; otherwise 2.
    """
    from offeval.cli.outputs import check_outputs
    from offeval.history.runs import open_run
    from offeval.reports.progress import notice
    from offeval.reports.registry import write_output

    # Only a page can say that a run is unfinished. Any other file would pass for the whole run.
    run = open_run(name, unfinished=all(path.suffix.lower() == ".html" for path in output or []))
    outputs = output or [run.path / "report.html" if run.description else run.path.with_suffix(".report.html")]
    check_outputs(outputs, _sources(run))
    for path in outputs:
        write_output(path, run)
    show(_lines(run))
    if not run.finished:
        notice("This run is unfinished, so these are only the cases that it reached.")
    for path in outputs:
        notice(f"Wrote {path}")


def _sources(run: "Run") -> list[Path]:
    """The results, and the files that they were made from."""
    inputs = run.description.files if run.description else ()
    return [run.path, run.path / "results.jsonl", *(Path(each.source).absolute() for each in inputs)]


def _lines(run: "Run") -> Iterator[str]:
    from offeval.core.results import CaseResult, Outcome, Summary
    from offeval.reports.patterns.grouping import PatternFinder
    from offeval.reports.patterns.render import pattern_lines
    from offeval.reports.terminal import summary_lines

    summary, finder = Summary(), PatternFinder(run.description)
    for position, record in enumerate(run.records()):
        summary.count(CaseResult.from_dict(record))
        finder.add(position, record)
    yield from pattern_lines(finder.patterns(embed=True))
    if summary.total:
        models, seconds = (run.description.models, run.description.seconds) if run.description else ((), 0.0)
        totals, *details = summary_lines(Outcome(summary, models, {}, seconds, {}))
        yield totals if run.description else totals.removesuffix(" in 0.0 s")
        yield from details
