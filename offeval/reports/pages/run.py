"""The page of one run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from offeval.core.results import Tally
from offeval.core.statistics import wilson_interval
from offeval.history.runs import Record, Run, leaf_checks
from offeval.reports.pages.rendering import TEMPLATES, Histogram, write_page
from offeval.reports.pages.rows import MAX_GROUPS, PageRow, RowBudget, case_row, origin_name
from offeval.reports.patterns.grouping import PatternFinder, Patterns
from offeval.reports.terminal import printable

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


class Figures:
    """What is counted over every case, whether or not the page lists it."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.checks: defaultdict[str, Scores] = defaultdict(Scores)
        self.tags: defaultdict[str, Tally] = defaultdict(Tally)
        self.suites: defaultdict[str, Tally] = defaultdict(Tally)
        self.origins: set[str] = set()

    def add(self, record: Record) -> None:
        for tally in (self.tally, self.suites[record["suite"]], *(self.tags[tag] for tag in set(record["tags"]))):
            tally.add(record["status"], record["score"])
        for check in leaf_checks(record["checks"]):
            self.checks[check["type"]].add(check)
        if record["origin"]:
            self.origins.add(origin_name(record["origin"]))


def write_run_page(path: Path, run: Run) -> None:
    figures, finder = Figures(), PatternFinder(run.description)
    budgets = {status: RowBudget(limit) for status, limit in MAX_LISTED.items()}
    rows: dict[int, PageRow] = {}
    for position, record in enumerate(run.records()):
        figures.add(record)
        finder.add(position, record)
        if row := budgets[record["status"]].admit(partial(_row, position, record)):
            rows[position] = row
    patterns = finder.patterns(embed=True)
    _add_patterns(rows, patterns)
    write_page(
        path,
        TEMPLATES / "run.html",
        run=run,
        suites=_listed(list(figures.suites)),
        figures=figures,
        patterns=patterns,
        interval=lambda tally: wilson_interval(tally.passed, tally.total),
        groups={
            "tag": _worst_first(figures.tags),
            "suite": _worst_first(figures.suites) if len(figures.suites) > 1 else [],
        },
        max_groups=MAX_GROUPS,
        settings=", ".join(_settings(run.description.settings)) if run.description else "",
        # What went wrong comes first.
        rows=sorted(rows.values(), key=lambda row: (list(MAX_LISTED).index(row["state"]), row["key"])),
    )


def _row(position: int, record: Record) -> PageRow:
    row = case_row(position, record, record["status"], _TONES[record["status"]])
    if record["status"] == "fail":
        row["facets"]["kind"] = [row["why"]]
    return row


def _add_patterns(rows: dict[int, PageRow], patterns: Patterns) -> None:
    """Every example can be opened, wherever it stands in the run."""
    for pattern in (*patterns.kinds, *patterns.topics):
        rows |= {example.position: _row(example.position, example.record) for example in pattern.examples}
    for topic in patterns.topics:
        for position in topic.positions & rows.keys():
            rows[position]["facets"]["topic"] = [printable(topic.name)]


def _worst_first(groups: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    """By the most that the pass rate could well be, so that one failure of one case does not lead the list."""
    return sorted(groups.items(), key=lambda group: (wilson_interval(group[1].passed, group[1].total)[1], group[0]))


def _listed(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} other suites" if len(names) > 3 else ", ".join(names)


def _settings(settings: Mapping[str, Any]) -> Iterator[str]:
    """Those that a check does not show by itself."""
    if settings["tags"]:
        yield f"only the tags {' and '.join(settings['tags'])}"
    if settings["fail_under"] is not None:
        yield f"--fail-under {settings['fail_under']:g}"
    yield from (f"--{name.replace('_', '-')}" for name in ("fast", "trust_judge", "redact") if settings[name])
