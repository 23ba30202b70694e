"""Finds each case of one run in another."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from offeval.core.pseudonyms import identity, is_pseudonym
from offeval.history.scorecards import ScoredCase

PairingKey = Callable[[ScoredCase], Hashable]
"""None means that a case cannot be paired in this way."""


class PairedCase(NamedTuple):
    before: ScoredCase | None
    """None for a new case."""
    after: ScoredCase | None
    """None for a removed case."""

    @property
    def case(self) -> ScoredCase:
        case = self.after or self.before
        assert case is not None
        return case


def pair_up(before: Sequence[ScoredCase], after: Sequence[ScoredCase]) -> list[PairedCase]:
    """Every case of both, once: those of `after` in their order, and then the removed ones."""
    if not any(is_pseudonym(each.id) or is_pseudonym(each.suite) for each in chain(before, after)):
        return _pair_up(before, after, str)
    # Either run may have been redacted, so cases are paired by what their names stand for.
    old, new = ({each.position: each for each in run} for run in (before, after))
    pairs = _pair_up(_by_identity(before), _by_identity(after), identity)
    return [PairedCase(first and old[first.position], second and new[second.position]) for first, second in pairs]


def _by_identity(cases: Iterable[ScoredCase]) -> list[ScoredCase]:
    return [each._replace(suite=identity(each.suite), id=identity(each.id)) for each in cases]


def _pair_up(
    before: Sequence[ScoredCase], after: Sequence[ScoredCase], as_id: Callable[[str], str]
) -> list[PairedCase]:
    partners: dict[int, ScoredCase] = {}
    old, new = list(before), list(after)
    for key in _keys(named=_suites_with_ids(before, as_id) | _suites_with_ids(after, as_id)):
        old, new = _match(old, new, key, partners)
    # An id alone is trusted only where no other suite that is left could own it.
    shared = _ids_in_several_suites(old) | _ids_in_several_suites(new)
    old, _ = _match(old, new, lambda each: None if each.id in shared else each.id, partners)
    return [PairedCase(partners.get(each.position), each) for each in after] + [PairedCase(each, None) for each in old]


def _keys(named: set[str]) -> list[PairingKey]:
    """From the surest to the loosest. A dataset's suite is only its file's name, which two systems seldom share."""

    def moved_row(*fields: str) -> PairingKey:
        """An id that is only a row's number changes when a row is added above it."""
        key = attrgetter(*fields, "question", "reference")
        return lambda each: key(each) if each.suite not in named and (each.question or each.reference) else None

    return [
        attrgetter("suite", "id", "question", "reference"),
        moved_row("suite"),
        attrgetter("suite", "id", "question"),
        attrgetter("suite", "id"),
        attrgetter("id", "question", "reference"),
        moved_row(),
        attrgetter("id", "question"),
    ]


def _match(
    old: list[ScoredCase], new: list[ScoredCase], key: PairingKey, partners: dict[int, ScoredCase]
) -> tuple[list[ScoredCase], list[ScoredCase]]:
    """Cases with the same key are paired in order. Gives those that are left on each side."""
    if not (old and new):
        return old, new
    waiting: defaultdict[Hashable, list[ScoredCase]] = defaultdict(list)
    for case in reversed(old):
        waiting[key(case)].append(case)
    keyless = waiting.pop(None, [])
    unmatched = []
    for case in new:
        if candidates := waiting.get(key(case)):
            partners[case.position] = candidates.pop()
        else:
            unmatched.append(case)
    return sorted(chain(keyless, *waiting.values()), key=attrgetter("position")), unmatched


def _suites_with_ids(cases: Iterable[ScoredCase], as_id: Callable[[str], str]) -> set[str]:
    """Those whose ids are anything but 1, 2, 3 and so on."""
    rows: Counter[str] = Counter()
    named = set()
    for case in cases:
        rows[case.suite] += 1
        if case.id != as_id(str(rows[case.suite])):
            named.add(case.suite)
    return named


def _ids_in_several_suites(cases: Iterable[ScoredCase]) -> set[str]:
    first: dict[str, str] = {}
    return {case.id for case in cases if first.setdefault(case.id, case.suite) != case.suite}
