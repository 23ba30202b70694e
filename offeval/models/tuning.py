"""The record that `offeval tune` leaves beside a verifier's weights. It holds none of the user's text."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

TUNING_FILE = "tuning.json"
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Tuning:
    origin: str
    """The verifier that it descends from, through any earlier tuning. That one's licence holds for the weights."""
    labels: int
    before: float
    after: float
    """Balanced accuracy on the held-out questions."""

    @property
    def summary(self) -> str:
        return f"Tuned from {self.origin} on {self.labels:,} labels: {self.before:.1%} to {self.after:.1%} held out"

    def write(self, folder: Path) -> None:
        (folder / TUNING_FILE).write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1), encoding="utf-8")


def read_tuning(folder: Path) -> Tuning | None:
    """No verdict depends on the record, so one that cannot be read is as good as none."""
    try:
        stored = json.loads((folder / TUNING_FILE).read_bytes())
        tuning = Tuning(stored["origin"], int(stored["labels"]), float(stored["before"]), float(stored["after"]))
        return tuning if stored["format"] <= FORMAT and tuning.origin.isprintable() else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        return None
