"""What the verifier is trained on, stage by stage. Each later stage was written for the errors of the earlier ones."""

from dataclasses import dataclass
from pathlib import Path

import data

from offeval.backends.training import Stage


@dataclass(frozen=True)
class Round:
    stage: Stage
    own: tuple[str, ...]
    public: dict[str, tuple[int, int]]
    """A stretch of each set."""

    def rows(self, public_folder: Path) -> list[data.Row]:
        public = [row for name, stretch in self.public.items() for row in data.public(public_folder, name, *stretch)]
        return data.shuffled(data.own(self.own) + public, self.stage.name)


ROUNDS = (
    Round(
        Stage("first", 3e-4, 3e-4),
        ("assistant",),
        {"evouna-nq": (0, 600), "diver-qa": (0, 150), "scientsbank": (0, 600), "paws": (0, 300)},
    ),
    Round(
        Stage("second", 3e-4, 2e-4),
        ("finance", "forms", "short", "exams", "knowledge", "support", "policy"),
        {"evouna-nq": (600, 1100), "diver-qa": (150, 300), "scientsbank": (600, 1100), "paws": (300, 600)},
    ),
    Round(
        Stage("third", 4e-4, 4e-4),
        ("lists", "long"),
        {"evouna-nq": (1100, 1800), "diver-qa": (300, 450), "scientsbank": (1100, 1700), "paws": (600, 1100)},
    ),
    Round(
        Stage("fourth", 4e-4, 4e-4),
        ("additions", "details", "tricky", "keysupport", "keyknowledge"),
        {"evouna-nq": (1800, 2200), "diver-qa": (450, 550), "scientsbank": (1700, 2000), "paws": (1100, 1400)},
    ),
)
