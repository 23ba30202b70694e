"""Which examples each stage of training sees."""

import json
import random
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

EXAMPLES = Path(__file__).with_name("examples")


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def _hash(row: Row) -> int:
    return zlib.crc32(str(row.get("group", row["id"])).encode())


def own(names: Iterable[str], *, set_aside: bool = False) -> list[Row]:
    """One question in twelve is set aside, for calibration and for reading errors."""
    rows = (row for name in names for row in read(EXAMPLES / f"{name}.jsonl"))
    return [row for row in rows if (_hash(row) % 12 == 0) == set_aside]


def public(folder: Path, name: str, start: int, stop: int) -> list[Row]:
    """A stretch of a shuffled set, half right and half wrong, from the questions that no benchmark reports on."""
    rows = [row for row in read(folder / f"{name}.jsonl") if _hash(row) % 2 == 0]
    random.Random(name).shuffle(rows)
    return [row for label in (True, False) for row in [r for r in rows if r["label"] == label][start // 2 : stop // 2]]


def shuffled(rows: list[Row], seed: str) -> list[Row]:
    """Answers to one question stay together, so that the verifier meets each before it has learnt from the others."""
    return sorted(
        rows,
        key=lambda row: (zlib.crc32(f"{seed} {row.get('group') if 'facts' in row else row['id']}".encode()), row["id"]),
    )
