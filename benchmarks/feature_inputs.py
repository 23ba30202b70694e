"""The files that features.py gives to offeval, each made in the working folder when a command first names it."""

import contextlib
import csv
import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from generated import SIMILARITY, rows

PAIRS = 30
"""So few are distinct that models take next to no time, and what is left is the feature's own."""
LONG_SENTENCES = 45

USER_CODE = """
def check(response, config):
    return config["word"] in response

def answer(prompt):
    return "The lock in order 1 ships to Ely."
"""


def _schema(row: dict) -> dict:
    properties = {"order": {"const": row["id"]}, "text": {"type": "string", "pattern": "^Order \\d+"}}
    return {"type": "object", "required": ["order", "text"], "properties": properties}


# Each case has a pattern, schema or expression of its own, so that none is compiled once for all.
EXPECTATIONS: dict[str, Callable[[dict], dict]] = {
    "exact": lambda row: {"value": row["response"] if row["label"] else row["reference"]},
    "contains": lambda row: {"values": ["order", "will be sent"]},
    "not_contains": lambda row: {"values": ["please hold", f"secret {row['id']}"]},
    "fuzzy": lambda row: {"value": row["reference"], "threshold": 0.3},
    "regex": lambda row: {"pattern": rf"^order (\d+|x{row['id']}), an? \w+", "flags": "i"},
    "json_schema": lambda row: {"schema": _schema(row)},
    "inline": lambda row: {"expression": f'response.includes("sent") && words.length < {1000 + row["id"]}'},
    "custom": lambda row: {"evaluator": "has_word", "config": {"word": "sent"}},
    "combined": lambda row: {"operator": "and", "expectations": [_expected(k, row) for k in ("contains", "fuzzy")]},
    "similarity": lambda row: {"value": row["reference"]},
    "llm_grader": lambda row: {"rubric": "The response says where the order goes."},
}


def make(folder: Path, names: Iterable[str], cases: int, is_long: bool) -> None:
    """Makes those of the names that are inputs, and are not there yet."""
    data = [
        row | {"question": f"Where does order {row['id']} go?", "label": row["response"].startswith("Order")}
        for row in rows(cases, PAIRS, LONG_SENTENCES * is_long)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        Path("user_code.py").write_text(USER_CODE)
        Path("offeval.yaml").write_text("evaluators: {has_word: 'user_code:check'}")
        _write_table(Path("data.jsonl"), data)
        for path in map(Path, names):
            if path.name == "--resume":
                _leave_unfinished_run()
            elif not path.exists():
                _make(path, data)


def _make(path: Path, data: list[dict]) -> None:
    if path.stem == "data":
        _write_table(path, data)
    elif path.stem == "prompts":
        _write_table(path, [{name: row[name] for name in ("id", "question", "reference")} for row in data])
    elif path.stem == "documents":
        _write_table(path, [row | {"context": row["reference"]} for row in data])
    elif path.stem in ("before", "after"):
        threshold = "0.95" if path.stem == "after" else "0.75"
        _offeval("run", "data.jsonl", *SIMILARITY, "--threshold", threshold, "--output", path.name)
    elif path.as_posix() == "offeval-baselines/default.jsonl":
        _offeval("run", "data.jsonl", *SIMILARITY)
        _offeval("baseline", "set")
    elif path.suffix == ".yaml":
        import yaml

        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        path.write_text(yaml.dump({"cases": [_case(path.stem, row) for row in data]}, Dumper=dumper, sort_keys=False))


def _expected(kind: str, row: dict) -> dict:
    return {"type": kind, **EXPECTATIONS[kind](row)}


def _case(kind: str, row: dict) -> dict:
    response = json.dumps({"order": row["id"], "text": row["response"]}) if kind == "json_schema" else row["response"]
    return {"id": row["id"], "prompt": row["question"], "response": response, "expected": _expected(kind, row)}


def _write_table(path: Path, data: list[dict]) -> None:
    grid = [list(data[0]), *(list(row.values()) for row in data)]
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(data), path)
    elif path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook()
        for cells in grid:
            book.active.append(cells)
        book.save(path)
    elif path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="") as file:
            csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab").writerows(grid)
    else:
        path.write_text(json.dumps(data) if path.suffix == ".json" else "".join(json.dumps(row) + "\n" for row in data))


def _leave_unfinished_run() -> None:
    """It is stopped at the last moment, so that resuming it has every result to read back."""
    from offeval.inputs.loading import from_paths, load
    from offeval.pipeline.flow import execute

    def interrupt(_: object) -> None:
        raise KeyboardInterrupt

    suites, settings = load(
        from_paths(["data.jsonl"]), {"metrics": ["similarity"], "mode": "embedding"}, lambda _: None
    )
    with contextlib.suppress(KeyboardInterrupt):
        execute(suites, settings, lambda _: None, save=True, deliver=interrupt)


def _offeval(*arguments: str) -> None:
    done = subprocess.run([sys.executable, "-m", "offeval", *arguments], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
