"""What the verifier is trained on, stage by stage. Each later stage was written for the errors of the earlier ones."""

from collections.abc import Sequence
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
    revised: tuple[str, ...] = ()
    """Sets of earlier stages. The examples that the verifier did worst on are shown again."""

    def rows(self, public_folder: Path, again: Sequence[data.Row] = ()) -> list[data.Row]:
        public = [row for name, stretch in self.public.items() for row in data.public(public_folder, name, *stretch)]
        return data.shuffled([*data.own(self.own), *public, *again], self.stage.name)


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
    Round(
        Stage("fifth", 4e-4, 3.5e-4),
        ("mixed", "helpdesk", "figures", "students", "search", "technical"),
        {"evouna-nq": (2200, 2900), "diver-qa": (550, 700), "paws": (1400, 1700)},
    ),
    Round(
        Stage("sixth", 3.5e-4, 2.5e-4),
        ("assistant", "finance", "forms", "short", "exams", "knowledge", "support", "policy"),
        {"evouna-nq": (2900, 3500), "scientsbank": (0, 800), "paws": (1700, 2100)},
        revised=("lists", "long", "additions", "details", "tricky", "keysupport", "keyknowledge"),
    ),
    Round(
        Stage("seventh", 2.5e-4, 0),
        ("conditions", "omissions", "retractions", "pairs", "figures"),
        {"evouna-nq": (0, 700), "diver-qa": (0, 150), "scientsbank": (800, 1300), "paws": (2100, 2400)},
        revised=("mixed", "helpdesk", "students", "search", "technical"),
    ),
)
