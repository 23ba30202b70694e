"""Finds the pairs of cases that are close enough to be duplicates or to conflict."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from offeval.audit.collection import CaseGroup, wording
from offeval.audit.results import AuditFinding, FindingKind
from offeval.backends.generation import ModelError
from offeval.core.errors import SetupError
from offeval.models.embedder import Embedder
from offeval.pipeline.flow import Progress
from offeval.text.quantities import in_digits, quantities
from offeval.vectors.close_pairs import APPROXIMATE_FROM, close_pairs
from offeval.vectors.reference_index import Vectors

CLOSE_QUESTIONS = 0.8
CLOSE_REFERENCES = 0.9
_WORDS_OF_A_BARE_ANSWER = 5
_ALL_PAIRS_UP_TO = 8
_EMBEDDED_CHARACTERS = 2000
_BLOCK = 1024


@dataclass(frozen=True, slots=True)
class ClosePair:
    first: CaseGroup
    second: CaseGroup
    cosine: float
    may_be: tuple[FindingKind, ...]
    """The gravest first."""
    references: tuple[str, str] | None = None
    """The close texts, if those are references and not the questions."""

    def finding(self, kind: FindingKind, reason: str) -> AuditFinding:
        return AuditFinding(kind, reason, (self.first.example, self.second.example))


def embedded(texts: Sequence[str], embedder: Embedder, progress: Progress | None = None) -> Vectors:
    """Of each text's two ends, which is enough to find its twin. The texts themselves are compared later."""
    half = _EMBEDDED_CHARACTERS // 2
    vectors: Vectors = np.empty((0, 0), np.float32)
    with progress(len(texts)) if progress else nullcontext(lambda _: None) as advance:
        for start in range(0, len(texts), _BLOCK):
            block = [text[:half] + text[half:][-half:] for text in texts[start : start + _BLOCK]]
            for row, embedding in enumerate(embedder.embed(block), start):
                if isinstance(embedding, ModelError):
                    raise SetupError(embedding.reason)
                if row == 0:
                    vectors = np.empty((len(texts), len(embedding.vector)), np.float32)
                vectors[row] = embedding.vector
            advance(len(block))
    return vectors


class PairSearch:
    """Sorts close pairs into `findings`, and `candidates` for the verifier."""

    def __init__(self, groups: Sequence[CaseGroup], embedder: Embedder, progress: Progress) -> None:
        self.candidates: list[ClosePair] = []
        self.findings: list[AuditFinding] = []
        """Those that need no second opinion."""
        self.approximate = False
        self._embedder, self._progress = embedder, progress
        self._by_question(groups)
        self._by_reference(groups)

    def _by_question(self, groups: Sequence[CaseGroup]) -> None:
        askers: defaultdict[tuple[bytes, str], list[CaseGroup]] = defaultdict(list)
        for group in groups:
            if group.question_key:
                askers[group.setting, group.question_key].append(group)
        sharing = list(askers.values())
        for alike in sharing:
            pairs = combinations(alike, 2) if len(alike) <= _ALL_PAIRS_UP_TO else ((alike[0], o) for o in alike[1:])
            for first, second in pairs:
                self._add_askers(first, second, 1.0)
        for one, other, cosine in self._close([alike[0].example.question for alike in sharing], CLOSE_QUESTIONS):
            first, second = sharing[one][0], sharing[other][0]
            if first.setting == second.setting and not _numbers_differ(first.question_key, second.question_key):
                self._add_askers(first, second, cosine)

    def _add_askers(self, first: CaseGroup, second: CaseGroup, cosine: float) -> None:
        agree = not first.reference_keys.isdisjoint(second.reference_keys)
        candidate = ClosePair(first, second, cosine, ("duplicate",) if agree else ("conflict", "duplicate", "mismatch"))
        if agree and first.question_key == second.question_key:
            self.findings.append(candidate.finding("duplicate", "The question is the same, and so is a reference."))
        else:
            self.candidates.append(candidate)

    def _by_reference(self, groups: Sequence[CaseGroup]) -> None:
        """Many questions rightly have the answer "Paris" or "2018", so a bare answer to a question is left out."""
        holders: dict[str, tuple[str, list[CaseGroup]]] = {}
        for group in groups:
            for text in group.example.references:
                if not group.question_key or len(text.split()) > _WORDS_OF_A_BARE_ANSWER:
                    holders.setdefault(wording(text), (text, []))[1].append(group)
        texts, owners = [text for text, _ in holders.values()], [alike for _, alike in holders.values()]
        for alike in owners:
            if len(by_question := {group.question_key: group.example for group in alike}) > 1:
                reason = f"{len(by_question):,} questions have the same reference. Check that it answers each."
                self.findings.append(AuditFinding("shared", reason, tuple(by_question.values())))
        for one, other, cosine in self._close(texts, CLOSE_REFERENCES):
            first, second, pair = owners[one][0], owners[other][0], (texts[one], texts[other])
            if not first.reference_keys.isdisjoint(second.reference_keys):
                continue
            may_agree = not _numbers_differ(*pair)
            if not (first.question_key or second.question_key) and first.setting == second.setting:
                kinds: tuple[FindingKind, ...] = ("duplicate", "mismatch") if may_agree else ("mismatch",)
                self.candidates.append(ClosePair(first, second, cosine, kinds, pair))
            elif may_agree and first.question_key != second.question_key:
                self.candidates.append(ClosePair(first, second, cosine, ("shared",), pair))

    def _close(self, texts: Sequence[str], least: float) -> Iterator[tuple[int, int, float]]:
        self.approximate |= len(texts) >= APPROXIMATE_FROM
        pairs = close_pairs(embedded(texts, self._embedder, self._progress), least)
        return ((one, other, cosine) for (one, other), cosine in pairs.items())


def _numbers_differ(first: str, second: str) -> bool:
    """As "2018" and "2019" do, which an embedder barely notices. "Two weeks" and "14 days" do not."""
    digits, other_digits = _digits(first), _digits(second)
    if not (digits and other_digits) or digits == other_digits:
        return False
    return not _values(first) or _values(first) != _values(second)


@lru_cache(maxsize=1 << 17)
def _digits(text: str) -> list[str]:
    return sorted(re.findall(r"\d+", in_digits(text)))


@lru_cache(maxsize=1 << 17)
def _values(text: str) -> list[float]:
    return sorted(quantity.value for quantity in quantities(in_digits(text)))
