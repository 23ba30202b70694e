"""The page of one run."""

import hashlib
import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from offeval.core.pseudonyms import identity
from offeval.core.results import CaseResult, Summary, Tally
from offeval.core.statistics import interval_over_cases
from offeval.history.runs import Record, Run, leaf_checks
from offeval.reports.pages.certainty import certainty
from offeval.reports.pages.rendering import TEMPLATES, Histogram, write_page
from offeval.reports.pages.rows import MAX_GROUPS, PageRow, RowBudget, add_keys, case_row, origin_name
from offeval.reports.patterns.failures import FailedCase
from offeval.reports.patterns.grouping import PatternFinder, Patterns
from offeval.reports.wording import (
    attempt_name,
    corrected_text,
    pass_rate_rows,
    printable,
    repeats_sentence,
    size_text,
    usage_rows,
)

MAX_LISTED = {"fail": 5000, "error": 1000, "pass": 3000}
_TONES = {"pass": "good", "fail": "bad", "error": "warn"}


@dataclass(slots=True)
class Scores:
    """The checks of one type."""

    tally: Tally = field(default_factory=Tally)
    histogram: Histogram = field(default_factory=Histogram)
    thresholds: Counter[float] = field(default_factory=Counter)
    overruled: int = 0
    """Failures whose score reached the threshold."""
    is_graded: bool = False
    """False for a rule that scores only 0 or 1, whose histogram would repeat its counts."""

    def add(self, check: Record) -> None:
        score = check["score"]
        self.tally.add(check["status"], score)
        if score is None:
            return
        self.histogram.add(check["status"] == "fail", score)
        self.is_graded |= 0 < score < 1 or check["threshold"] is not None
        if check["threshold"] is not None:
            self.thresholds[check["threshold"]] += 1
            self.overruled += check["status"] == "fail" and score >= check["threshold"]


@dataclass(slots=True)
class Group(Tally):
    """The results with one tag, or of one suite."""

    case_count: int = 0


class Figures:
    """What is counted over every case, whether or not the page lists it."""

    def __init__(self) -> None:
        self.tally = Summary()
        self.checks: defaultdict[str, Scores] = defaultdict(Scores)
        self.tags: defaultdict[str, Group] = defaultdict(Group)
        self.suites: defaultdict[str, Group] = defaultdict(Group)
        self.origins: set[str] = set()
        self.types: set[str] = set()
        self.models: defaultdict[str, set[str]] = defaultdict(set)
        """With the types of check that each scored. A result file has no other record of them."""

    def add(self, record: Record) -> None:
        repeated = len(self.tally.repeats.cases)
        self.tally.count(CaseResult.from_dict(record))
        is_new_case = not record.get("repeat") or len(self.tally.repeats.cases) > repeated
        for group in (self.suites[record["suite"]], *(self.tags[tag] for tag in set(record["tags"]))):
            group.add(record["status"], record["score"])
            group.case_count += is_new_case
        for check in record["checks"]:
            self.checks[check["type"]].add(check)
            for child in leaf_checks(check["checks"]):  # apart, so that the counts above are the terminal's
                self.checks[f"{child['type']}, inside {check['type']}"].add(child)
        for check in leaf_checks(record["checks"]):
            self.types.add(check["type"])
            if check["model"]:
                self.models[check["model"]].add(check["type"])
        if record["origin"]:
            self.origins.add(origin_name(record["origin"]))


class _LeastCertain:
    """The cases of one status that a page should list, if it has no room for all. Of equals, the first."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._heap: list[tuple[float, int, Record]] = []

    def add(self, position: int, record: Record) -> None:
        keep = heapq.heappush if len(self._heap) < self._limit else heapq.heappushpop
        keep(self._heap, (-(certainty(record) or 0), -position, record))

    def rows(self) -> Iterator[tuple[int, PageRow]]:
        budget = RowBudget(self._limit)
        for _, negated, record in sorted(self._heap, reverse=True):
            if row := budget.admit(partial(_row, record)):
                yield -negated, row


def write_run_page(path: Path, run: Run) -> None:
    figures, finder = Figures(), PatternFinder(run.description)
    listed = {status: _LeastCertain(limit) for status, limit in MAX_LISTED.items()}
    for position, record in enumerate(run.records()):
        figures.add(record)
        finder.add(position, record)
        listed[record["status"]].add(position, record)
    rows = {position: row for each in listed.values() for position, row in each.rows()}
    patterns = finder.patterns(embed=True)
    _add_patterns(rows, patterns)
    in_order = [rows[position] for position in sorted(rows)]
    add_keys(in_order, "suite")
    summary = figures.tally
    _add_flaky(in_order, summary)
    write_page(
        path,
        TEMPLATES / "run.html",
        run=run,
        suites=_listed(list(figures.suites)),
        figures=figures,
        patterns=patterns,
        interval=_interval,
        size=size_text(summary),
        corrected=corrected_text(summary.corrected).replace("`", ""),
        usage=list(usage_rows(summary)),
        repeats=summary.repeats.cases and (repeats_sentence(summary), pass_rate_rows(summary, MAX_GROUPS)),
        groups={
            "tag": _worst_first(figures.tags),
            "suite": _worst_first(figures.suites) if len(figures.suites) > 1 else [],
        },
        max_groups=MAX_GROUPS,
        settings=", ".join(_settings(run.description.settings)) if run.description else "",
        key_at=lambda position: rows[position]["key"],
        # What went wrong comes first.
        rows=sorted(in_order, key=lambda row: list(MAX_LISTED).index(row["state"])),
    )


def _row(record: Record) -> PageRow:
    row = case_row(record, record["status"], _TONES[record["status"]])
    row["id"] = attempt_name(row["id"], record.get("repeat"))
    if record["status"] == "fail":
        row["facets"]["kind"] = [printable(FailedCase.of(0, record).kind)]
    names = {key: record.get(key) for key in ("suite", "id", "fingerprint")}
    # A result file's name may be used again, and a mark must not pass to another answer.
    texts = json.dumps([names, record["question"], record["response"], row["answer"]["references"]])
    digest = hashlib.blake2b(texts.encode(), digest_size=8).hexdigest()
    return row | {"names": names, "digest": digest, "certainty": certainty(record)}


def _add_patterns(rows: dict[int, PageRow], patterns: Patterns) -> None:
    """Every example can be opened, wherever it stands in the run."""
    for pattern in (*patterns.kinds, *patterns.topics):
        rows |= {example.position: _row(example.record) for example in pattern.examples}
    for topic in patterns.topics:
        for position in topic.positions & rows.keys():
            rows[position]["facets"]["topic"] = [printable(topic.name)]


def _add_flaky(rows: list[PageRow], summary: Summary) -> None:
    flaky = {(case.suite, identity(case.id)) for case in summary.repeats.flaky}
    for row in rows:
        if flaky and (row["names"]["suite"], identity(row["names"]["id"])) in flaky:
            row["facets"]["stability"] = ["flaky"]


def _interval(tally: Summary | Group) -> tuple[float, float]:
    return interval_over_cases(tally.passed, tally.total, tally.case_count)


def _worst_first(groups: Mapping[str, Group]) -> list[tuple[str, Group]]:
    """By the most that the pass rate could well be, so that one failure of one case does not lead the list."""
    return sorted(groups.items(), key=lambda group: (_interval(group[1])[1], group[0]))


def _listed(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} other suites" if len(names) > 3 else ", ".join(names)


def _settings(settings: Mapping[str, Any]) -> Iterator[str]:
    """Those that a check does not show by itself."""
    if settings["tags"]:
        yield f"only the tags {' and '.join(settings['tags'])}"
    if settings["fail_under"] is not None:
        yield f"--fail-under {settings['fail_under']:g}"
    yield from (f"--{name.replace('_', '-')}" for name in ("fast", "trust_judge", "redact") if settings[name])
