"""What the benchmarks of speed share: pairs to work on, and timing by turns."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import generated

Row = dict[str, str]
# Beyond this, the plain scripts cut a text short while offeval reads all of it.
_MOST_CHARACTERS = 700


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of .jsonl sets, with `references` and `response`")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-bfloat", dest="bfloat", action="store_false", help="keep the judges to their Q8_0 files")
    return parser


def pairs(count: int, data: Path | None) -> list[Row]:
    """Rows in which no text comes twice: a seeded draw from the sets in `data`, or else generated ones."""
    chosen = list(islice(_drawn(data) if data else _generated(count), count))
    if len(chosen) < count:
        raise SystemExit(f"{data} has only {len(chosen):,} pairs of distinct texts, and {count:,} are needed.")
    return chosen


def _drawn(data: Path) -> Iterator[Row]:
    lines = [line for path in sorted(data.glob("*.jsonl")) for line in path.read_bytes().splitlines() if line.strip()]
    random.Random(7).shuffle(lines)
    seen: set[str] = set()
    for row in map(json.loads, lines):
        if "lang" in row:  # the starter models read only English
            continue
        texts = {row["references"][0], row["response"]}
        if len(texts - seen) == 2 and all(0 < len(text.strip()) <= _MOST_CHARACTERS for text in texts):
            seen |= texts
            yield {"question": row.get("question", ""), "reference": row["references"][0], "response": row["response"]}


def _generated(count: int) -> Iterator[Row]:
    lengths = zip(*(generated.rows(count, count, more_sentences) for more_sentences in range(3)), strict=True)
    for row in map(random.Random(7).choice, lengths):
        yield {"question": "", "reference": row["reference"], "response": row["response"]}


def race(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """The median of the seconds that each returns. They take turns, so that a slow spell falls on all alike."""
    rounds = [{name: work() for name, work in contenders.items()} for _ in range(repeats)]
    return {name: median(seconds[name] for seconds in rounds) for name in contenders}


def timed(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of resident memory. It starts from this process's, which must therefore be small."""


def run_process(command: list[str], folder: Path, *, shows_output: bool = False) -> Cost:
    """Exit status 1 only means that cases failed."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        stdout, stderr = (None, None) if shows_output else (subprocess.DEVNULL, log)
        process = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read()
    if process.returncode not in (0, 1) or "Traceback" in said:
        sys.exit(f"{' '.join(command)} could not be timed:\n{said}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
