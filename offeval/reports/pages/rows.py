"""Cases as the page's script reads them, and how many of them a page has room for."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from offeval.history.runs import Record, leaf_checks
from offeval.reports.patterns.failures import FailedCase
from offeval.reports.terminal import printable, score_text, shortened

MAX_CHARACTERS = 20_000
"""Of any one text."""
CHARACTERS_PER_ROW = 1500
"""The room for a row, on average. Where rows are larger, fewer are listed."""
MAX_GROUPS = 200
"""Of tags, and of suites."""

PageRow = dict[str, Any]


@dataclass(slots=True)
class RowBudget:
    """Admits the first cases of one state. It keeps a page quick to open, however large the run."""

    limit: int
    listed: int = 0
    characters: int = 0

    def admit(self, make: Callable[[], PageRow]) -> PageRow | None:
        if self.listed >= self.limit or self.characters >= self.limit * CHARACTERS_PER_ROW:
            return None
        row = make()
        self.listed += 1
        self.characters += len(json.dumps(row, ensure_ascii=False, separators=(",", ":")))
        return row


def case_row(key: int, record: Record, state: str, tone: str) -> PageRow:
    """`key` is what a link to the case gives. `order` is what the score column sorts by."""
    thresholds = [check["threshold"] for check in record["checks"]]
    return {
        "key": key,
        "id": shown(record["id"]),
        "state": state,
        "tone": tone,
        "score": score_or_dash(record["score"], thresholds[0] if len(thresholds) == 1 else None),
        "order": record["score"],
        "why": why(record),
        "question": shown(record["question"]),
        "answer": answer(record),
        "facts": [(printable(name), shown(value)) for name, value in _facts(record)],
        "facets": {"state": [state], "tag": list(map(printable, record["tags"])), "suite": [shown(record["suite"])]},
    }


def why(record: Record) -> str:
    """A failure's kind, or the start of an error's reason."""
    if record["status"] == "fail" and record["checks"]:
        return printable(FailedCase.of(0, record).kind)
    return printable(record["reason"][:120]) if record["status"] == "error" else ""


def answer(record: Record) -> PageRow:
    references = dict.fromkeys(
        check["reference"] for check in leaf_checks(record["checks"]) if check["reference"] is not None
    )
    return {
        "response": shown(record["response"]),
        "references": list(map(shown, references)),
        "checks": list(map(_check, record["checks"])),
    }


def score_or_dash(score: float | None, threshold: float | None = None) -> str:
    return "–" if score is None else score_text(score, threshold)


def shown(text: str | None) -> str | None:
    return text and printable(shortened(text, MAX_CHARACTERS))


def _check(check: Record) -> PageRow:
    return {
        "type": check["type"],
        "status": check["status"],
        "facts": printable(" · ".join(_check_facts(check))),
        "reason": shown(check["reason"]),
        "votes": [(vote["verdict"], shown(vote["explanation"])) for vote in check["votes"]],
        "checks": list(map(_check, check["checks"])),
    }


def _check_facts(check: Record) -> Iterator[str]:
    details = check["details"]
    if check["score"] is not None:
        yield f"score {score_text(check['score'], check['threshold'])}"
        if check["threshold"] is not None:
            yield f"threshold {check['threshold']:g}"
    if check["model"]:
        yield check["model"]
    if details.get("settled_by") == "screen":
        yield "settled without votes"
    if details.get("parts", 1) > 1:
        yield f"read in {details['parts']} parts"


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    yield "Suite", record["suite"]
    if record["tags"]:
        yield "Tags", ", ".join(record["tags"])
    if origin := record["origin"]:
        yield "Answered by", origin_name(origin) + ", stopped by the limit on tokens" * (not origin["complete"])
    if record["redacted"]:
        yield "Redacted", "The response was scored before its secrets were hidden."
    references = [check["reference"] for check in leaf_checks(record["checks"])]
    for name, value in record["columns"].items():
        if value in (None, "", references) or value in references:  # it would say nothing new
            continue
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def origin_name(origin: Mapping[str, Any]) -> str:
    return f"{origin['model']} ({origin['provider']})" if origin["model"] else str(origin["provider"])
