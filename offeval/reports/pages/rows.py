"""Cases as the page's script reads them, and how many of them a page has room for."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from offeval.history.runs import Record, leaf_checks
from offeval.inputs.columns import NAMES, normal
from offeval.reports.pages.formatting import formatted, unformatted
from offeval.reports.patterns.failures import FailedCase
from offeval.reports.wording import printable, score_text, shortened

MAX_CHARACTERS = 20_000
"""Of any one text."""
CHARACTERS_PER_ROW = 2000
"""The room for a row, on average. Where rows are larger, fewer are listed."""
MAX_GROUPS = 200
"""Of tags, and of suites."""
_MAX_UNFOLDED = 120
"""The characters of a column that is shown without a click."""
_MAX_PIECES = 100
"""Of passages, and of turns."""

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


def add_keys(rows: Sequence[PageRow], scope: str) -> None:
    """A link gives a case's key: its id, after its facet `scope` if another case has that id too."""
    ids = Counter(row["id"] for row in rows)
    taken: Counter[str] = Counter()
    for row in rows:
        key = name = row["id"] if ids[row["id"]] == 1 else f"{row['facets'][scope][0]}/{row['id']}"
        while taken[key]:
            taken[name] += 1
            key = f"{name} ({taken[name]})"
        taken[key] += 1
        row["key"] = key


def case_row(record: Record, state: str, tone: str) -> PageRow:
    """`order` is what the score column sorts by."""
    thresholds = [check["threshold"] for check in record["checks"]]
    columns = dict(_columns(record))
    folded = {name: value for name, value in columns.items() if _is_passages(name) or _is_long(value)}
    facts = [*_facts(record), *((name, _as_text(value)) for name, value in columns.items() if name not in folded)]
    return {
        "id": shown(record["id"]),
        "state": state,
        "tone": tone,
        "score": score_or_dash(record["score"], thresholds[0] if len(thresholds) == 1 else None),
        "order": record["score"],
        "why": why(record),
        "question": shown(record["question"]),
        "answer": answer(record),
        "facts": [(printable(name), shown(value)) for name, value in facts],
        "folds": [(printable(name), _some(pieces)) for name, pieces in _folds(record, folded) if pieces],
        "correction": _correction(record),
        "facets": {"state": [state], "tag": list(map(printable, record["tags"])), "suite": [shown(record["suite"])]},
    }


def why(record: Record) -> str:
    """A failure's kind, or the start of an error's reason."""
    if correction := record.get("correction"):
        return f"corrected from {printable(correction['was'])}"
    if record["status"] == "fail" and record["checks"]:
        return printable(FailedCase.of(0, record).kind)
    return printable(record["reason"][:120]) if record["status"] == "error" else ""


def answer(record: Record) -> PageRow:
    references = dict.fromkeys(
        check["reference"] for check in leaf_checks(record["checks"]) if check["reference"] is not None
    )
    return {
        "response": written(record["response"]),
        "references": list(map(written, references)),
        "checks": list(map(_check, record["checks"])),
    }


def written(text: str | None) -> PageRow:
    """A text, and how it was meant to look if it is in Markdown."""
    text = shown(text)
    return {"text": text, "nodes": nodes} if (nodes := formatted(text)) else {"text": text}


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
        "findings": list(_findings(check["details"])),
        "votes": [(vote["verdict"], shown(vote["explanation"])) for vote in check["votes"]],
        "checks": list(map(_check, check["checks"])),
    }


def _findings(details: Record) -> Iterator[PageRow]:
    """`reference` and `response` quote those texts. A `fault` counts against the response."""

    def finding(status: str, *, fault: bool, note: str | None = None, **quotes: str | None) -> PageRow:
        texts = {side: shown(unformatted(text)) for side, text in quotes.items() if text}
        return {"status": printable(status), "fault": fault, "note": shown(note), **texts}

    contradicting = set()
    for fact in details.get("facts", ()):
        status, is_contradicted = fact["status"], fact["status"] == "contradicted"
        if is_contradicted:
            contradicting.add(fact["evidence"])
        fault, note = is_contradicted or (fact["key"] and status == "missing"), None if fact["key"] else "aside"
        yield finding(status, fault=fault, note=note, reference=fact["text"], response=fact["evidence"])
    for objection in details.get("objections", ()):
        if objection["text"] not in contradicting:
            yield finding(objection["kind"], fault=True, response=objection["text"])
    for claim in details.get("claims", ()):
        fault = claim["status"] != "supported"
        yield finding(claim["status"], fault=fault, response=claim["text"], passage=claim["evidence"])


def _check_facts(check: Record) -> Iterator[str]:
    details = check["details"]
    if check["score"] is not None:
        yield f"score {score_text(check['score'], check['threshold'])}"
        if check["threshold"] is not None:
            yield f"threshold {check['threshold']:g}"
    if details.get("chance") not in (None, check["score"]):
        yield f"chance of being right {details['chance']:.2f}"
    if blame := details.get("blame"):
        yield f"fault of {blame}"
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
    if record.get("seconds") is not None:
        yield "Response time", f"{record['seconds']:,.2f} s"
    if tokens := record.get("tokens"):
        yield "Tokens", f"{tokens['input']:,} in, {tokens['output']:,} out"


def _correction(record: Record) -> str | None:
    if not (correction := record.get("correction")):
        return None
    return shown(f"Corrected from {correction['was']} to {record['status']}. {correction['note'] or ''}".rstrip())


def _columns(record: Record) -> Iterator[tuple[str, Any]]:
    """Those that say something new."""
    references = list(dict.fromkeys(check["reference"] for check in leaf_checks(record["checks"])))
    for name, value in record["columns"].items():
        if value not in (None, "", [], references) and value not in references:
            yield name, value


def _folds(record: Record, columns: Mapping[str, Any]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """What opens on a click: each has a heading, and pieces with their labels."""

    def numbered(value: Any) -> list[tuple[str, str]]:
        is_list = isinstance(value, list)
        return [(str(n), _as_text(item)) for n, item in enumerate(value, 1)] if is_list else [("", _as_text(value))]

    yield "Conversation", [(turn["role"], turn["content"]) for turn in record.get("conversation_turns", ())]
    yield "Reasoning", numbered(record.get("reasoning") or [])
    yield "Passages", numbered(record.get("given_passages", []))
    for name, value in columns.items():
        yield "Passages" if _is_passages(name) else name, numbered(value)


def _some(pieces: Sequence[tuple[str, str]]) -> list[tuple[str, str | None]]:
    half = _MAX_PIECES // 2
    if len(pieces) > _MAX_PIECES:
        pieces = [*pieces[:half], ("", f"[... {len(pieces) - _MAX_PIECES:,} more ...]"), *pieces[-half:]]
    return [(printable(label), shown(text)) for label, text in pieces]


def _is_passages(column: str) -> bool:
    return normal(column) in map(normal, NAMES["context"])


def _is_long(value: Any) -> bool:
    return len(_as_text(value)) > _MAX_UNFOLDED


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def origin_name(origin: Mapping[str, Any]) -> str:
    return f"{origin['model']} ({origin['provider']})" if origin["model"] else str(origin["provider"])
