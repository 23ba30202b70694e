"""Finds each case of one run in another."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from offeval.core.pseudonyms import identity, is_pseudonym
from offeval.history.scorecards import Verdict

Key = Callable[[Verdict], Hashable]
"""None means that a case cannot be paired in this way."""


class PairedCase(NamedTuple):
    before: Verdict | None
    """None for a new case."""
    after: Verdict | None
    """None for a removed case."""

    @property
    def case(self) -> Verdict:
        verdict = self.after or self.before
        assert verdict is not None
        return verdict


def pair_up(before: Sequence[Verdict], after: Sequence[Verdict]) -> list[PairedCase]:
    """Every case of both, once: those of `after` in their order, and then the removed ones."""
    if not any(is_pseudonym(each.id) or is_pseudonym(each.suite) for each in chain(before, after)):
        return _pair_up(before, after, str)
    # Either run may have been redacted, so cases are paired by what their names stand for.
    old, new = ({each.position: each for each in run} for run in (before, after))
    pairs = _pair_up(_by_identity(before), _by_identity(after), identity)
    return [PairedCase(first and old[first.position], second and new[second.position]) for first, second in pairs]


def _by_identity(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [each._replace(suite=identity(each.suite), id=identity(each.id)) for each in verdicts]


def _pair_up(before: Sequence[Verdict], after: Sequence[Verdict], as_id: Callable[[str], str]) -> list[PairedCase]:
    partners: dict[int, Verdict] = {}
    old, new = list(before), list(after)
    for key in _keys(named=_suites_with_ids(before, as_id) | _suites_with_ids(after, as_id)):
        old, new = _match(old, new, key, partners)
    # An id alone is trusted only where no other suite that is left could own it.
    shared = _ids_in_several_suites(old) | _ids_in_several_suites(new)
    old, _ = _match(old, new, lambda each: None if each.id in shared else each.id, partners)
    return [PairedCase(partners.get(each.position), each) for each in after] + [PairedCase(each, None) for each in old]


def _keys(named: set[str]) -> list[Key]:
    """From the surest to the loosest. A dataset's suite is only its file's name, which two systems seldom share."""

    def moved_row(*fields: str) -> Key:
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
    old: list[Verdict], new: list[Verdict], key: Key, partners: dict[int, Verdict]
) -> tuple[list[Verdict], list[Verdict]]:
    """Cases with the same key are paired in order. Gives those that are left on each side."""
    if not (old and new):
        return old, new
    waiting: defaultdict[Hashable, list[Verdict]] = defaultdict(list)
    for verdict in reversed(old):
        waiting[key(verdict)].append(verdict)
    keyless = waiting.pop(None, [])
    unmatched = []
    for verdict in new:
        if candidates := waiting.get(key(verdict)):
            partners[verdict.position] = candidates.pop()
        else:
            unmatched.append(verdict)
    return sorted(chain(keyless, *waiting.values()), key=attrgetter("position")), unmatched


def _suites_with_ids(verdicts: Iterable[Verdict], as_id: Callable[[str], str]) -> set[str]:
    """Those whose ids are anything but 1, 2, 3 and so on."""
    rows: Counter[str] = Counter()
    named = set()
    for verdict in verdicts:
        rows[verdict.suite] += 1
        if verdict.id != as_id(str(rows[verdict.suite])):
            named.add(verdict.suite)
    return named


def _ids_in_several_suites(verdicts: Iterable[Verdict]) -> set[str]:
    first: dict[str, str] = {}
    return {verdict.id for verdict in verdicts if first.setdefault(verdict.id, verdict.suite) != verdict.suite}
