"""Reads the questions and references of suites, and finds the faults that take no model to see."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from offeval.audit.results import AuditedCase, AuditFinding
from offeval.checks.base import MAX_TEXT_CHARACTERS, checks_of
from offeval.core.cases import Case
from offeval.core.settings import Settings
from offeval.inputs.cells import as_text
from offeval.inputs.columns import NAMES, normal
from offeval.inputs.exports import nested_fields
from offeval.inputs.fields import field_at
from offeval.models.cache import key_of

# Symbols and marks stay, as they can be the whole difference: C++ and C#, 2+2 and 2*2, -5 and 5.
_IDLE_PUNCTUATION = re.compile(r"""(?<![,;:.?!])[,;:.?!]++(?=[\s"“”]|$)|["“”。？！]""")
_IDLE_WORDS = frozenset(("the", "please"))
_CONTRACTED_IS = re.compile(r"\b(what|who|where|when|how)'s\b")


def wording(text: str) -> str:
    """The same for texts that differ only in case, spacing, sentence punctuation, "the" and "please"."""
    plain = _CONTRACTED_IS.sub(r"\1 is", unicodedata.normalize("NFC", text).casefold().replace("’", "'"))
    kept = [word for word in _IDLE_PUNCTUATION.sub(" ", plain).split() if word not in _IDLE_WORDS]
    return " ".join(kept) or text.strip()


@dataclass(slots=True)
class CaseGroup:
    """The cases that have the same setting, question and references."""

    cases: list[AuditedCase]
    setting: bytes
    """Stands for the system prompt, earlier turns and documents. Where they differ, so may the answer."""
    question_key: str
    reference_keys: frozenset[str]
    """Like `question_key`, as `wording` gives them."""

    @property
    def example(self) -> AuditedCase:
        return self.cases[0]


@dataclass(slots=True)
class CollectedCases:
    cases: int = 0
    without_reference: int = 0
    groups: list[CaseGroup] = field(default_factory=list)
    findings: list[AuditFinding] = field(default_factory=list)
    is_redacted: bool = False


def collect(cases: Iterable[Case], settings: Settings, max_words: int) -> CollectedCases:
    found = CollectedCases()
    groups: dict[tuple[bytes, str, frozenset[str]], CaseGroup] = {}
    context_columns = {normal(name) for name in (*NAMES["context"], settings.columns.get("context", "context"))}
    for case in cases:
        found.cases += 1
        found.is_redacted |= case.redaction is not None
        given = _references(case)
        references = tuple(dict.fromkeys(text for text in given or () if text.strip()))
        audited = AuditedCase(case.id, case.place, case.question or "", references)
        if case.problem:
            found.findings.append(AuditFinding("unreadable", case.problem, (audited,)))
        elif given is None:
            found.without_reference += 1
        elif not references:
            found.findings.append(
                AuditFinding("empty", "The reference is empty, so the case cannot be scored.", (audited,))
            )
        elif max(map(len, references)) > MAX_TEXT_CHARACTERS:
            reason = f"The reference has over {MAX_TEXT_CHARACTERS:,} characters, so the case cannot be scored."
            found.findings.append(AuditFinding("overlong", reason, (audited,)))
        else:
            if (words := max(len(text.split()) for text in references)) > max_words:
                reason = f"The reference has {words:,} words, over the limit of {max_words:,}. Keep to its key facts."
                found.findings.append(AuditFinding("overlong", reason, (audited,)))
            key = (_setting(case, context_columns), wording(audited.question), frozenset(map(wording, references)))
            groups.setdefault(key, CaseGroup([], *key)).cases.append(audited)
    found.groups = list(groups.values())
    for group in found.groups:
        if len(group.cases) > 1:
            reason = f"{len(group.cases):,} cases have the same {'question and ' * bool(group.question_key)}reference."
            found.findings.append(AuditFinding("duplicate", reason, tuple(group.cases)))
    return found


def _references(case: Case) -> list[str] | None:
    """None if none of its expectations takes one."""
    groups = [check.right_answers for check in checks_of(case) if check.right_answers is not None]
    return [text for group in groups for text in group] if groups else None


def _is_context(name: str, context_columns: set[str]) -> bool:
    return not context_columns.isdisjoint((normal(name), normal(name.rpartition(".")[2])))


def _setting(case: Case, context_columns: set[str]) -> bytes:
    turns = [message.content for message in case.prompt if message.content != case.question]
    fields = {**case.columns, **nested_fields(case.columns)} | {
        name: field_at(case.columns, name) for name in context_columns if "." in name
    }
    documents = [as_text(value) or "" for name, value in fields.items() if _is_context(name, context_columns)]
    return key_of(*filter(None, turns + documents))
