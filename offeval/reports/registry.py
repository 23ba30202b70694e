"""Every kind of file that a run can be written as. A writer is imported when it is used: some are slow to load."""

from pathlib import Path
from pkgutil import resolve_name

from offeval.history.runs import Run

WRITERS = {
    ".jsonl": "offeval.reports.result_files:write_jsonl",
    ".csv": "offeval.reports.result_files:write_csv",
    ".parquet": "offeval.reports.result_files:write_parquet",
    ".xml": "offeval.reports.junit:write_junit",
    ".md": "offeval.reports.markdown:write_markdown",
    ".html": "offeval.reports.pages.run:write_run_page",
}


def write_output(path: Path, run: Run) -> None:
    resolve_name(WRITERS[path.suffix.lower()])(path, run)
