"""Samples of labelled sets.

A row has `references`, `response` and `label`, and perhaps `question` and `group`. Rows are split in two halves by
group: the adapters are trained on half 0, and figures are reported on half 1.
"""

import json
import random
import sys
import zlib
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def sample(path: Path, half: int | None, per_label: int) -> list[Row]:
    rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]
    chosen = [row for row in rows if half in (None, zlib.crc32(str(row.get("group", row["id"])).encode()) % 2)]
    if len({row["label"] for row in chosen}) == 2:
        rows = chosen
    else:
        print(f"{path.name} has too few groups to halve, so all of it is sampled.", file=sys.stderr)
    random.Random(1).shuffle(rows)
    return [row for label in (True, False) for row in [r for r in rows if r["label"] == label][:per_label]]
