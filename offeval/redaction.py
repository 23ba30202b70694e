"""Hides secrets in a result, after it has been judged and before it is written anywhere."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from offeval.cases import Case, Redaction
from offeval.matching.redaction import Redactor
from offeval.results import CaseResult, CheckResult, Vote

# A judge quotes loosely, and a rule may name part of a secret, so its pieces are hidden as well as the whole.
_PIECE = re.compile(r"[^\W_]{3,}|\d{2}")
_OWN_DETAILS = ("mode", "kind", "settled_by")


@lru_cache(maxsize=64)
def _redactor(redaction: Redaction) -> Redactor:
    return Redactor(redaction.patterns, redaction.replacement)


def redacted(result: CaseResult, case: Case, position: int) -> CaseResult:
    if case.redaction is None:
        return result
    redactor, replacement = _redactor(case.redaction), case.redaction.replacement
    secrets = [secret for text in _scored_texts(case) for secret in redactor.secrets(text)]
    pieces = {piece.lower() for secret in secrets for piece in _PIECE.findall(secret)}

    def hide_quotations(text: str) -> str:
        between = redactor.redact(text).split(replacement) if replacement else [redactor.redact(text)]
        return replacement.join(
            _PIECE.sub(lambda word: replacement if word[0].lower() in pieces else word[0], part) for part in between
        )

    def check(found: CheckResult) -> CheckResult:
        return replace(
            found,
            reason=hide_quotations(found.reason),
            reference=found.reference and hide_quotations(found.reference),
            votes=tuple(Vote(vote.verdict, hide_quotations(vote.explanation)) for vote in found.votes),
            details={k: v if k in _OWN_DETAILS else _within(v, hide_quotations) for k, v in found.details.items()},
            checks=tuple(map(check, found.checks)),
        )

    case_id = redactor.redact(result.id)
    response = _within(result.response, redactor.redact) if case.redaction.responses else result.response
    return replace(
        result,
        id=case_id if case_id == result.id else f"{case_id}-{position + 1}",
        suite=redactor.redact(result.suite),
        question=_within(result.question, redactor.redact) if case.redaction.prompts else result.question,
        response=response,
        redacted=response != result.response,
        tags=tuple(map(redactor.redact, result.tags)),
        columns=_within(result.columns, redactor.redact, numbers=True),
        checks=tuple(map(check, result.checks)),
    )


def _scored_texts(case: Case) -> Iterator[str]:
    yield case.response or ""
    yield from (message.content for message in case.prompt)
    for leaf in case.leaves:
        yield from (*getattr(leaf, "references", ()), *getattr(leaf, "context", ()))
        yield from (getattr(leaf, name, None) or "" for name in ("rubric", "criteria"))


def _within(value: Any, change: Callable[[str], str], *, numbers: bool = False) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {change(str(key)): _within(item, change, numbers=numbers) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_within(item, change, numbers=numbers) for item in value]
    if numbers and isinstance(value, int | float) and (changed := change(str(value))) != str(value):
        return changed  # a phone or card number, stored as a number
    return value
