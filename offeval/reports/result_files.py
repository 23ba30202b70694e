"""Files for other programs: a run's results, a row for each case and a batch at a time, and JSON documents."""

import csv
import json
from pathlib import Path
from typing import Any

from offeval.core.files import replacing
from offeval.history.runs import Run
from offeval.reports.result_rows import arrow_batches, arrow_schema, as_cell_text, table_row, with_own_columns
from offeval.text.csv_escaping import neutralised

DOCUMENT_FORMAT = 1


def write_jsonl(path: Path, run: Run) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for record in run.records():
            line = json.dumps(with_own_columns(record, record["columns"]), ensure_ascii=False)
            # JSON allows these inside text, but many readers take them for line ends.
            file.write(line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n")


def write_csv(path: Path, run: Run) -> None:
    names: dict[str, Any] = {}
    for record in run.records():  # a later row may have a column that the first lacks
        names.update(table_row(record))
    names.pop("checks", None)  # the votes could overflow a spreadsheet's cell
    # Without the byte order mark, Excel takes the file for the system's own encoding.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(neutralised, names))
        writer.writerows([_csv_cell(row.get(name)) for name in names] for row in map(table_row, run.records()))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return neutralised(value)
    return value if type(value) in (int, float) else None if value == [] else as_cell_text(value)


def write_parquet(path: Path, run: Run) -> None:
    import pyarrow.parquet as pq

    schema = arrow_schema(map(table_row, run.records()))
    with replacing(path) as draft, draft.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in arrow_batches(map(table_row, run.records()), schema):
            writer.write_batch(batch)


def write_document(path: Path, kind: str, content: dict[str, Any]) -> None:
    """The JSON file of a calibration or an audit."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        json.dump({"format": DOCUMENT_FORMAT, "kind": kind, **content}, file, indent=1, allow_nan=False)
        file.write("\n")
