"""The page of a comparison between two runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from offeval.compare.comparison import SCORE_TOLERANCE, RunComparison, describe
from offeval.compare.pairing import PairedCase, pair_up
from offeval.compare.render import tally_summary
from offeval.history.runs import Record
from offeval.history.scorecards import Scorecard, ScoredCase
from offeval.reports.pages.rendering import Histogram, write_page
from offeval.reports.pages.rows import MAX_GROUPS, PageRow, RowBudget, add_keys, answer, case_row, score_or_dash, why

MAX_LISTED = {"regressed": 5000, "fixed": 2000, "new": 1000, "removed": 500, "lower": 500}
_TONES = {"regressed": "bad", "fixed": "good", "new": "accent", "removed": "plain", "lower": "warn"}


def write_comparison_page(path: Path, comparison: RunComparison) -> None:
    groups = comparison.groups | {"lower": _scored_lower(comparison)}
    listed = [(state, pair) for state, pairs in groups.items() for pair in pairs[: MAX_LISTED[state]]]
    records = comparison.records([pair for _, pair in listed])
    budgets = {state: RowBudget(limit) for state, limit in MAX_LISTED.items()}
    rows = [
        row
        for (state, pair), both in zip(listed, records, strict=True)
        if (row := budgets[state].admit(partial(_row, state, pair, *both)))
    ]
    add_keys(rows, "suite")
    write_page(
        path,
        Path(__file__).with_name("page.html"),
        comparison=comparison,
        histogram=Histogram(_scores(comparison.before), _scores(comparison.after)),
        tags=_by_tag(comparison),
        max_groups=MAX_GROUPS,
        describe=describe,
        tally_summary=tally_summary,
        tones=_TONES,
        states=[(state, len(pairs)) for state, pairs in groups.items()],
        rows=rows,
    )


def _scored_lower(comparison: RunComparison) -> Sequence[PairedCase]:
    """With the same status, furthest fall first. They explain a mean score that fell while no case changed sides."""
    pairs = pair_up(comparison.before.cases, comparison.after.cases)
    kept = (pair for pair in pairs if pair.before and pair.after and pair.before.status == pair.after.status)
    return sorted((pair for pair in kept if (_change(pair) or 0) < -SCORE_TOLERANCE), key=lambda p: _change(p) or 0)


def _change(pair: PairedCase) -> float | None:
    old, new = (case.score if case else None for case in pair)
    return None if old is None or new is None else new - old


def _scores(card: Scorecard) -> Iterator[float]:
    return (case.score for case in card.cases if case.score is not None)


def _by_tag(comparison: RunComparison) -> list[tuple[str, Counter[str]]]:
    """The tags of the cases that changed sides, the greatest loss first."""
    tags: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for state in ("regressed", "fixed"):
        for pair in comparison.groups[state]:
            for tag in set(pair.case.tags):
                tags[tag][state] += 1
    return sorted(tags.items(), key=lambda tag: (tag[1]["fixed"] - tag[1]["regressed"], tag[0]))


def _row(state: str, pair: PairedCase, before: Record | None, after: Record | None) -> PageRow:
    latest = (after if pair.after else before) or _without_texts(pair.case)
    row = case_row(latest, state, _TONES[state])
    statuses = " → ".join(case.status for case in pair if case)
    row |= {
        "score": " → ".join(score_or_dash(case.score) for case in pair if case),
        "order": _change(pair),
        "why": f"{statuses}: {cause}" if (cause := why(latest)) else statuses,
    }
    if before and after:
        row["before"] = answer(before)
    elif pair.before and pair.after:
        row["facts"].insert(0, ("Before", f"{pair.before.status}, score {score_or_dash(pair.before.score)}"))
    return row


def _without_texts(case: ScoredCase) -> Record:
    """A baseline keeps only verdicts."""
    reason = "A baseline keeps no texts."
    blank = dict.fromkeys(("question", "response", "origin", "redacted"))
    return case._asdict() | blank | {"reason": reason, "checks": [], "columns": {"Texts": reason}}
