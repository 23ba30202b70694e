"""Times reading a dataset of each kind, and writing each kind of result file, with no model involved.

    python benchmarks/files.py [--rows 1000000]

Reading is both of a run's passes: the survey, and making the cases. Each figure comes from a process of its own.
"""

import argparse
import csv
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from offeval.core.results import CaseResult, CheckResult
from offeval.history.runs import Run
from offeval.inputs.loading import from_paths, load
from offeval.reports.registry import write_output

NAMES = ["id", "question", "reference", "response"]


def rows(count: int) -> Iterator[list[str]]:
    for n in range(count):
        yield [f"case-{n}", f"When does order {n} ship?", f"Order {n} ships on Monday.", f"On Monday, for order {n}."]


def make_files(folder: Path, count: int) -> None:
    import openpyxl
    import pyarrow.csv
    import pyarrow.parquet

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(NAMES)
    with (
        (folder / "data.csv").open("w", newline="") as table,
        (folder / "data.jsonl").open("w") as lines,
        (folder / "results").open("w") as results,
    ):
        writer = csv.writer(table)
        writer.writerow(NAMES)
        for row in rows(count):
            writer.writerow(row)
            sheet.append(row)
            print(json.dumps(dict(zip(NAMES, row, strict=True))), file=lines)
            check = CheckResult("similarity", "pass", 0.9, "The cosine is 0.90.", reference=row[2])
            result = CaseResult(row[0], "data", row[1], row[3], (check,), columns={"reference": row[2]})
            print(json.dumps(result.to_dict()), file=results)
    book.save(folder / "data.xlsx")
    (folder / "data.json").write_text("[" + ",\n".join((folder / "data.jsonl").read_text().splitlines()) + "]")
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(folder / "data.csv"), folder / "data.parquet")


def measure(folder: Path, work: str, suffix: str, count: int) -> str:
    def records() -> Iterator[dict]:
        with (folder / "results").open() as file:
            yield from map(json.loads, file)

    started = time.process_time()
    if work == "Write":
        write_output(folder / f"out{suffix}", Run("run", folder, None, records))
    else:
        responses = folder / "data.jsonl" if work == "Join responses to" else None
        (suite,), _ = load(from_paths([folder / f"data{suffix}"]), {"responses": responses}, lambda _: None)
        assert sum(case.problem is None for case in suite.read()) == count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"| {work} `{suffix}` | {time.process_time() - started:.1f} s | {peak:,.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    jobs = [("Read", suffix) for suffix in (".csv", ".jsonl", ".json", ".parquet", ".xlsx")]
    jobs += [("Join responses to", ".csv"), *(("Write", suffix) for suffix in (".jsonl", ".csv", ".parquet"))]
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(make_files, Path(name), count).result()
        print(f"| {count:,} rows | Processor time | Peak memory |\n|---|---|---|")
        for job in jobs:
            print(pool.submit(measure, Path(name), *job, count).result(), flush=True)


if __name__ == "__main__":
    main()
