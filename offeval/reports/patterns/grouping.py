"""Groups a run's failures by kind and by topic, in one pass and in bounded memory."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from offeval.core.errors import SetupError
from offeval.history.description import RunDescription
from offeval.history.runs import Record, Run, leaf_checks
from offeval.reports.patterns.failures import FailedCase

TOPICS_FROM = 12
"""Fewer failures than this are quicker to read than to group."""
MAX_SAMPLE = 2000
EXAMPLES = 3
SLOW_RUN_SECONDS = 30
"""Beside a run this long, embedding a sample goes unnoticed."""
_CANDIDATES_PER_KIND = 30


@dataclass(frozen=True, slots=True)
class Pattern:
    name: str
    count: int
    examples: tuple[FailedCase, ...]
    """The most typical first."""
    positions: frozenset[int] = frozenset()
    """Of a topic's cases in the run."""


@dataclass(frozen=True, slots=True)
class Patterns:
    failures: int
    kinds: tuple[Pattern, ...]
    """The largest first. Every failure is of exactly one kind."""
    topics: tuple[Pattern, ...]
    no_topics: str | None
    """A sentence that says why there are no topics."""

    @property
    def sampled(self) -> int:
        """How many of the failures the topics cover."""
        return sum(topic.count for topic in self.topics)


def find_patterns(run: Run, *, embed: bool = False) -> Patterns:
    """Topics come from cached vectors. Missing ones are made only with `embed`, or after a slow run."""
    finder = PatternFinder(run.description)
    for position, record in enumerate(run.records()):
        finder.add(position, record)
    was_slow = run.description is not None and run.description.seconds >= SLOW_RUN_SECONDS
    return finder.patterns(embed=embed or was_slow)


class PatternFinder:
    def __init__(self, description: RunDescription | None) -> None:
        self._description = description
        self._counts: Counter[str] = Counter()
        self._candidates: defaultdict[str, list[FailedCase]] = defaultdict(list)
        self._sample: list[FailedCase] = []
        self._random = random.Random(0)
        self._used_a_model = False
        self._redacted = bool(description and (description.redacted or description.settings["redact"]))

    def add(self, position: int, record: Record) -> None:
        self._redacted |= record["redacted"]
        self._used_a_model = self._used_a_model or any(check["model"] for check in leaf_checks(record["checks"]))
        if record["status"] != "fail":
            return
        failure = FailedCase.of(position, record)
        self._counts[failure.kind] += 1
        self._keep_fairly(failure, self._candidates[failure.kind], _CANDIDATES_PER_KIND, self._counts[failure.kind])
        self._keep_fairly(failure, self._sample, MAX_SAMPLE, self._counts.total())

    def patterns(self, *, embed: bool) -> Patterns:
        kinds = tuple(
            Pattern(kind, count, _different(_by_typical_score(self._candidates[kind])))
            for kind, count in self._counts.most_common()
        )
        topics = self._topics(embed)
        if isinstance(topics, str):
            return Patterns(self._counts.total(), kinds, (), f"Topics are left out: {topics}.")
        return Patterns(self._counts.total(), kinds, topics, None)

    def _keep_fairly(self, failure: FailedCase, kept: list[FailedCase], limit: int, seen: int) -> None:
        """Keeps `kept` a uniform sample, in random order, of the `seen` failures so far."""
        slot = self._random.randrange(seen)
        if seen <= limit:
            kept.append(failure)
            kept[slot], kept[-1] = failure, kept[slot]
        elif slot < limit:
            kept[slot] = failure

    def _topics(self, embed: bool) -> tuple[Pattern, ...] | str:
        """The topics, or why there are none."""
        if len(self._sample) < TOPICS_FROM:
            return f"there are fewer than {TOPICS_FROM} failures"
        if not self._used_a_model:
            why = "the run has only rule checks" if self._description else "the file names no scoring model"
            return f"{why}, so no model is loaded for it"
        from offeval.reports.patterns.topics import NoTopicsError, Permissions, find_topics

        run = self._description
        read = (run is None or run.settings["cache"]) and not self._redacted
        # A run that does not say whether it was redacted may have been, so nothing of it is cached.
        may = Permissions(read, write_cache=read and run is not None and run.redacted is False, embed=embed)
        try:
            topics = find_topics(self._sample, may)
        except (NoTopicsError, SetupError, OSError) as error:  # the results stand without topics
            return str(error).rstrip(".")
        return tuple(
            Pattern(name, len(members), _different(members), frozenset(member.position for member in members))
            for name, members in sorted(topics, key=lambda topic: (-len(topic[1]), topic[0]))
        )


def _by_typical_score(failures: Sequence[FailedCase]) -> list[FailedCase]:
    middle = median(failure.record["score"] for failure in failures)
    return sorted(failures, key=lambda failure: (abs(failure.record["score"] - middle), failure.position))


def _different(failures: Iterable[FailedCase]) -> tuple[FailedCase, ...]:
    """The first few that do not repeat each other."""
    chosen: dict[str | None, FailedCase] = {}
    for failure in failures:
        chosen.setdefault(failure.record["question"] or failure.record["response"], failure)
        if len(chosen) == EXAMPLES:
            break
    return tuple(chosen.values())
