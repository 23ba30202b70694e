"""Short generated rows, for the benchmarks of scale and of resuming."""

import json
import random
from pathlib import Path

GOODS = ("bike", "helmet", "lock", "pump", "trailer", "basket", "saddle", "lamp")
TOWNS = ("Leeds", "Bath", "York", "Derby", "Perth", "Ely", "Truro")
SIMILARITY = ("--metric", "similarity", "--mode", "embedding")


def write_rows(path: Path, rows: int, distinct: int | None = None) -> int:
    """Returns how many texts are distinct: two for each row, or at most `distinct`. One row in ten is wrong."""
    pairs = min(rows, max(1, distinct // 2)) if distinct else rows
    with path.open("w", encoding="utf-8") as file:
        for row in range(rows):
            order = row % pairs
            choice = random.Random(order).choice
            item, town = choice(GOODS), choice(TOWNS)
            right, wrong = f"Order {order}, a {item}, will be sent to {town}.", f"Please hold, caller {order}."
            reference = f"The {item} in order {order} ships to {town}."
            print(
                json.dumps({"id": row, "reference": reference, "response": right if order % 10 else wrong}), file=file
            )
    return 2 * pairs
