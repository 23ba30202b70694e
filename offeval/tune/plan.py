"""What training is shown: which examples, how often, at what rate and with what weight."""

import hashlib
import json
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from offeval.backends.training import Stage
from offeval.core.errors import InputError
from offeval.tune.cases import LabelledCase, general_examples
from offeval.verifier.training import Item, items_of

_RATE = 3e-4
_PASSES = 2
_MOST_PASSES = 10
_FEWEST_TOKENS = 80_000
"""Over all passes. With fewer, training would end before its rate had warmed up."""
_ONE_PASS_FROM_TOKENS = 400_000
_REPLAYED_SHARE = 0.25
_REPLAYED = range(12, 300)
"""The bounds on the general examples of one pass."""
_FEWEST_OF_A_KIND = 3
_CONFIRMED_FOR_A_CORRECTION = 5
"""Of each kind. More verdicts that were right already would only drown the corrections."""
_FEWEST_CONFIRMED = 50
_CORRECTED_SHARE = 1 / 3


@dataclass(frozen=True, slots=True)
class Weighted:
    item: Item
    weight: float = 1.0

    def __len__(self) -> int:
        return len(self.item)


@dataclass(frozen=True, slots=True)
class Plan:
    passes: list[tuple[Stage, list[Weighted]]]
    cases: int
    """The user's, in each pass."""

    @property
    def total(self) -> int:
        return sum(len(examples) for _, examples in self.passes)

    @property
    def digest(self) -> str:
        """A checkpoint holds for the plan that it was made by, and no other."""
        digest = hashlib.sha256()
        for stage, examples in self.passes:
            for each in examples:
                shown = [stage.first_rate, each.item.laid_out.tokens.ids, each.item.example.label, each.weight]
                digest.update(json.dumps(shown).encode())
        return digest.hexdigest()


def plan(cases: Sequence[LabelledCase], base: Path, source: str, notice: Callable[[str], None]) -> Plan:
    shuffler = random.Random(0)
    trainable = _trainable(cases, base, notice)
    kinds = Counter(each.is_right for each, _ in trainable)
    if min(kinds[True], kinds[False]) < _FEWEST_OF_A_KIND:
        raise InputError(
            f"{source}: leaves only {kinds[True]:,} right and {kinds[False]:,} wrong answers to train on, and at least "
            f"{_FEWEST_OF_A_KIND} of each are needed. Add shorter cases, or ones that cannot be compared exactly."
        )
    own = _weighted(_thinned(trainable, shuffler, notice))
    general = [Weighted(item) for item in items_of(general_examples(), base)]
    replayed = min(max(round(len(own) * _REPLAYED_SHARE), _REPLAYED.start), _REPLAYED.stop, len(general))
    tokens = sum(map(len, own))
    count = (
        1 if tokens >= _ONE_PASS_FROM_TOKENS else min(max(math.ceil(_FEWEST_TOKENS / tokens), _PASSES), _MOST_PASSES)
    )
    passes = []
    for number in range(count):
        examples = own + shuffler.sample(general, replayed)
        shuffler.shuffle(examples)
        rates = (_RATE * (count - done) / count for done in (number, number + 1))
        passes.append((Stage(f"pass {number + 1}", *rates), examples))
    return Plan(passes, len(own))


Trainable = list[tuple[LabelledCase, Item]]


def _trainable(cases: Sequence[LabelledCase], base: Path, notice: Callable[[str], None]) -> Trainable:
    read = [(each, example) for each in cases if (example := each.example())]
    items = {id(item.example): item for item in items_of((example for _, example in read), base) if item.is_whole}
    for count, why in (
        (len(cases) - len(read), "are empty or are compared exactly"),
        (len(read) - len(items), "are too long for one reading by the verifier"),
    ):
        if count:
            notice(f"Not trained on: {count:,} of {len(cases):,} cases, which {why}. Held-out ones are still measured.")
    return [(each, items[id(example)]) for each, example in read if id(example) in items]


def _thinned(trainable: Trainable, shuffler: random.Random, notice: Callable[[str], None]) -> Trainable:
    kept = [pair for pair in trainable if pair[0].is_corrected]
    if not kept:
        return trainable
    most = max(_FEWEST_CONFIRMED, _CONFIRMED_FOR_A_CORRECTION * len(kept))
    for kind in (True, False):
        confirmed = [(each, item) for each, item in trainable if not each.is_corrected and each.is_right == kind]
        kept += shuffler.sample(confirmed, min(most, len(confirmed)))
    if dropped := len(trainable) - len(kept):
        notice(f"Not trained on: {dropped:,} uncorrected cases, which would outweigh the corrections.")
    return kept


def _weighted(trainable: Trainable) -> list[Weighted]:
    """Right and wrong answers weigh the same in all, and a few corrections weigh enough to be learnt."""
    corrected = sum(each.is_corrected for each, _ in trainable)
    stress = max(1, _CORRECTED_SHARE / (1 - _CORRECTED_SHARE) * (len(trainable) - corrected) / max(corrected, 1))
    raw = [(item, stress if each.is_corrected else 1.0) for each, item in trainable]
    sums = {kind: sum(weight for item, weight in raw if item.example.label == kind) for kind in (True, False)}
    return [Weighted(item, weight * len(raw) / 2 / sums[item.example.label]) for item, weight in raw]
