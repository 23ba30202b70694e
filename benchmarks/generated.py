"""Generated rows, for the benchmarks of scale, of resuming and of every feature."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

GOODS = ("bike", "helmet", "lock", "pump", "trailer", "basket", "saddle", "lamp")
TOWNS = ("Leeds", "Bath", "York", "Derby", "Perth", "Ely", "Truro")
SIMILARITY = ("--metric", "similarity", "--mode", "embedding")


def rows(count: int, pairs: int, more_sentences: int = 0) -> Iterator[dict]:
    """They repeat `pairs` distinct pairs of texts. One row in ten is wrong."""
    for row in range(count):
        order = row % pairs
        choice = random.Random(order).choice
        item, town = choice(GOODS), choice(TOWNS)
        right, wrong = f"Order {order}, a {item}, will be sent to {town}.", f"Please hold, caller {order}."
        reference = f"The {item} in order {order} ships to {town}."
        more = "".join(
            f" Our shop in {choice(TOWNS)} can mend or replace a {choice(GOODS)}." for _ in range(more_sentences)
        )
        yield {
            "id": row,
            "reference": reference + more,
            "response": (right + more) if order % 10 else " ".join([wrong] * (1 + more_sentences)),
        }


def write_rows(path: Path, count: int, distinct: int | None = None) -> int:
    """Returns how many texts are distinct: two for each row, or at most `distinct`."""
    pairs = min(count, max(1, distinct // 2)) if distinct else count
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows(count, pairs))
    return 2 * pairs
