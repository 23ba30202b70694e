"""Finds the pairs of cases that are close enough to be duplicates or to conflict."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from offeval.audit.collection import Item, wording
from offeval.audit.results import AuditFinding, Kind
from offeval.backends.generation import ModelError
from offeval.core.errors import SetupError
from offeval.models.embedder import Embedder
from offeval.pipeline.run import Progress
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
class Suspect:
    first: Item
    second: Item
    cosine: float
    may_be: tuple[Kind, ...]
    """The gravest first."""
    references: tuple[str, str] | None = None
    """The close texts, if those are references and not the questions."""

    def finding(self, kind: Kind, reason: str) -> AuditFinding:
        return AuditFinding(kind, reason, (self.first.first, self.second.first))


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
    def __init__(self, items: Sequence[Item], embedder: Embedder, progress: Progress) -> None:
        self.suspects: list[Suspect] = []
        self.findings: list[AuditFinding] = []
        """Those that need no second opinion."""
        self.approximate = False
        self._embedder, self._progress = embedder, progress
        self._by_question(items)
        self._by_reference(items)

    def _by_question(self, items: Sequence[Item]) -> None:
        askers: defaultdict[tuple[bytes, str], list[Item]] = defaultdict(list)
        for item in items:
            if item.asks:
                askers[item.setting, item.asks].append(item)
        groups = list(askers.values())
        for group in groups:
            pairs = combinations(group, 2) if len(group) <= _ALL_PAIRS_UP_TO else ((group[0], o) for o in group[1:])
            for first, second in pairs:
                self._add_askers(first, second, 1.0)
        for one, other, cosine in self._close([group[0].first.question for group in groups], CLOSE_QUESTIONS):
            first, second = groups[one][0], groups[other][0]
            if first.setting == second.setting and not _numbers_differ(first.asks, second.asks):
                self._add_askers(first, second, cosine)

    def _add_askers(self, first: Item, second: Item, cosine: float) -> None:
        agree = not first.answers.isdisjoint(second.answers)
        suspect = Suspect(first, second, cosine, ("duplicate",) if agree else ("conflict", "duplicate", "mismatch"))
        if agree and first.asks == second.asks:
            self.findings.append(suspect.finding("duplicate", "The question is the same, and so is a reference."))
        else:
            self.suspects.append(suspect)

    def _by_reference(self, items: Sequence[Item]) -> None:
        """Many questions rightly have the answer "Paris" or "2018", so a bare answer to a question is left out."""
        holders: dict[str, tuple[str, list[Item]]] = {}
        for item in items:
            for text in item.first.references:
                if not item.asks or len(text.split()) > _WORDS_OF_A_BARE_ANSWER:
                    holders.setdefault(wording(text), (text, []))[1].append(item)
        texts, owners = [text for text, _ in holders.values()], [group for _, group in holders.values()]
        for group in owners:
            if len(by_question := {item.asks: item.first for item in group}) > 1:
                reason = f"{len(by_question):,} questions have the same reference. Check that it answers each."
                self.findings.append(AuditFinding("shared", reason, tuple(by_question.values())))
        for one, other, cosine in self._close(texts, CLOSE_REFERENCES):
            first, second, pair = owners[one][0], owners[other][0], (texts[one], texts[other])
            if not first.answers.isdisjoint(second.answers):
                continue
            may_agree = not _numbers_differ(*pair)
            if not (first.asks or second.asks) and first.setting == second.setting:
                kinds: tuple[Kind, ...] = ("duplicate", "mismatch") if may_agree else ("mismatch",)
                self.suspects.append(Suspect(first, second, cosine, kinds, pair))
            elif may_agree and first.asks != second.asks:
                self.suspects.append(Suspect(first, second, cosine, ("shared",), pair))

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
