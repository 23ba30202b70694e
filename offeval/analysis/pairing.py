"""Finds each case of one run in another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from offeval.store.scorecards import Verdict


class Pair(NamedTuple):
    before: Verdict | None
    """None for a new case."""
    after: Verdict | None
    """None for a removed case."""

    @property
    def case(self) -> Verdict:
        verdict = self.after or self.before
        assert verdict is not None
        return verdict


# From the surest to the loosest. The texts tell apart cases that share an id, and a dataset's suite is only its file's
# name, which two systems' answers seldom share.
_KEYS = (
    attrgetter("suite", "id", "question", "reference"),
    attrgetter("suite", "id", "question"),
    attrgetter("suite", "id"),
    attrgetter("id", "question", "reference"),
    attrgetter("id", "question"),
)


def pair_up(before: Sequence[Verdict], after: Sequence[Verdict]) -> list[Pair]:
    """Every case of both, once: those of `after` in their order, and then the removed ones."""
    partners: dict[int, Verdict] = {}
    old, new = list(before), list(after)
    for key in _KEYS:
        old, new = _match(old, new, key, partners)
    # An id alone is trusted only where no other suite that is left could own it.
    shared = _ids_in_several_suites(old) | _ids_in_several_suites(new)
    old, _ = _match(old, [each for each in new if each.id not in shared], attrgetter("id"), partners)
    return [Pair(partners.get(each.position), each) for each in after] + [Pair(each, None) for each in old]


def _match(
    old: list[Verdict], new: list[Verdict], key: Callable[[Verdict], Hashable], partners: dict[int, Verdict]
) -> tuple[list[Verdict], list[Verdict]]:
    """Cases with the same key are paired in order. Gives those that are left on each side."""
    waiting: defaultdict[Hashable, list[Verdict]] = defaultdict(list)
    for verdict in reversed(old):
        waiting[key(verdict)].append(verdict)
    unmatched = []
    for verdict in new:
        if candidates := waiting.get(key(verdict)):
            partners[verdict.position] = candidates.pop()
        else:
            unmatched.append(verdict)
    return sorted((each for left in waiting.values() for each in left), key=attrgetter("position")), unmatched


def _ids_in_several_suites(verdicts: Iterable[Verdict]) -> set[str]:
    first: dict[str, str] = {}
    return {verdict.id for verdict in verdicts if first.setdefault(verdict.id, verdict.suite) != verdict.suite}
