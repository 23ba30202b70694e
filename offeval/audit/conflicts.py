"""Puts a bounded number of close pairs to the verifier, and counts those that it does not see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from offeval.answers.comparison import compare
from offeval.answers.facts import Comparison
from offeval.audit.close_cases import ClosePair, embedded
from offeval.audit.results import AuditFinding, Coverage, FindingKind
from offeval.core.batching import for_each_of
from offeval.models.embedder import Embedder
from offeval.models.readability import Readability
from offeval.models.selection import Models
from offeval.pipeline.flow import Progress
from offeval.text.relevance import recall
from offeval.text.sentences import join, sentences
from offeval.verifier.reasons import FailureReason, failure_reason

MAX_CHARACTERS = 5000
_ALIKE_COSINE = 0.7
_ALIKE_WORDS = 0.5
_BATCH = 32
_KINDS = get_args(FindingKind)


class PairVerifier:
    def __init__(self, models: Models, embedder: Embedder, *, may_quote: bool) -> None:
        self._models, self._embedder, self._may_quote = models, embedder, may_quote
        self._model = models.verifier()
        self._unchecked: Counter[str] = Counter()
        self._may_hide: set[FindingKind] = set()

    def verify(
        self, candidates: Sequence[ClosePair], most: int, progress: Progress
    ) -> tuple[list[AuditFinding], Coverage]:
        """The pairs that could be gravest come first, and then the closest."""
        ranked = sorted(candidates, key=lambda candidate: (_KINDS.index(candidate.may_be[0]), -candidate.cosine))
        for candidate in ranked[most:]:
            self._leave(candidate, f"They are beyond the limit of {most:,} pairs. Raise --max-checks.")
        del ranked[most:]
        findings: list[AuditFinding] = []
        with progress(len(ranked)) as advance:
            for start in range(0, len(ranked), _BATCH):
                batch = ranked[start : start + _BATCH]
                findings += self._verify(batch)
                advance(len(batch))
        may_hide = tuple(kind for kind in _KINDS if kind in self._may_hide)
        return findings, Coverage(len(candidates) - self._unchecked.total(), dict(self._unchecked), may_hide)

    def _leave(self, candidate: ClosePair, why: str) -> None:
        self._unchecked[why] += 1
        self._may_hide.update(candidate.may_be)

    def _verify(self, batch: Sequence[ClosePair]) -> Iterator[AuditFinding]:
        reworded = [c for c in batch if not c.references and c.first.question_key != c.second.question_key]
        questions = [_differences(c.first.example.question, c.second.example.question) for c in reworded]
        alike = {id(candidate) for candidate, _, same in self._equivalence(reworded, questions) if same}
        one_question = [
            c for c in batch if not c.references and (c.first.question_key == c.second.question_key or id(c) in alike)
        ]
        for candidate in one_question:
            if "conflict" not in candidate.may_be:
                yield candidate.finding("duplicate", "The questions ask the same, and have the same reference.")
        doubtful = [candidate for candidate in one_question if "conflict" in candidate.may_be]
        yield from self._answers_to_one_question(doubtful)

        close = [candidate for candidate in batch if candidate.references]
        differing = []
        for candidate, pair, same in self._equivalence(close, [_differences(*c.references or ()) for c in close]):
            if same and candidate.may_be[0] != "mismatch":
                yield candidate.finding(candidate.may_be[0], "The references say the same in other words.")
            elif "mismatch" in candidate.may_be:
                differing.append((candidate, pair))
        for (candidate, _), conflict in zip(differing, self._conflicts(differing), strict=True):
            if conflict:
                reason = f"The references contradict each other{self._quoted(conflict)}. With no question, they may"
                yield candidate.finding("mismatch", f"{reason} be about different things.")

    def _answers_to_one_question(self, candidates: Sequence[ClosePair]) -> Iterator[AuditFinding]:
        closest = {id(candidate): self._closest(candidate) for candidate in candidates}
        readable = self._readable(candidates, [closest[id(candidate)][0] for candidate in candidates])
        for (candidate, (ours, theirs)), conflict in zip(readable, self._conflicts(readable), strict=True):
            shared_words = max(recall(ours, theirs), recall(theirs, ours))
            if conflict:
                reason = (
                    f"The questions ask the same, but the references contradict each other{self._quoted(conflict)}."
                )
                yield candidate.finding("conflict", reason)
            elif closest[id(candidate)][1] >= _ALIKE_COSINE or shared_words >= _ALIKE_WORDS:
                yield candidate.finding("duplicate", "The questions ask the same, and the references are alike.")
            else:
                reason = "The questions ask the same, but the references differ. No contradiction was found."
                yield candidate.finding("mismatch", reason)

    def _closest(self, candidate: ClosePair) -> tuple[tuple[str, str], float]:
        """Any one reference is enough to pass, so two cases conflict only if even their closest references do."""
        ours, theirs = candidate.first.example.references, candidate.second.example.references
        vectors = embedded([*ours, *theirs], self._embedder)
        cosines = vectors[: len(ours)] @ vectors[len(ours) :].T
        row, column = np.unravel_index(cosines.argmax(), cosines.shape)
        return (ours[row], theirs[column]), float(cosines.max())

    def _readable(
        self, candidates: Sequence[ClosePair], pairs: Sequence[tuple[str, str]]
    ) -> list[tuple[ClosePair, tuple[str, str]]]:
        """Those whose pair the model can judge. The others are counted as unchecked."""
        readability = Readability(self._model, (text for pair in pairs for text in pair)) if self._model else None
        kept = []
        for candidate, pair in zip(candidates, pairs, strict=True):
            if readability is None:
                self._leave(candidate, self._models.missing("verifier"))
            elif max(map(len, pair)) > MAX_CHARACTERS:
                self._leave(candidate, f"They have a text of over {MAX_CHARACTERS:,} characters.")
            elif readability.unreadable(*pair) or readability.unreadable_difference(*pair):
                self._leave(candidate, "They have text that the verifier cannot read. It reads only English.")
            else:
                kept.append((candidate, pair))
        return kept

    def _equivalence(
        self, candidates: Sequence[ClosePair], pairs: Sequence[tuple[str, str]]
    ) -> Iterator[tuple[ClosePair, tuple[str, str], bool]]:
        """For each readable pair, whether each text follows from the other. Cosine cannot tell "open" from "close"."""
        readable = self._readable(candidates, pairs)
        if self._model:
            found = for_each_of([_both_ways("", *pair) for _, pair in readable], self._model.verify)
            for (candidate, pair), both in zip(readable, found, strict=True):
                yield candidate, pair, all(findings.odds >= 0 for findings in both)

    def _conflicts(self, readable: Sequence[tuple[ClosePair, tuple[str, str]]]) -> list[FailureReason | None]:
        if not (readable and self._model):
            return []
        ways = [_both_ways(candidate.first.example.question, *pair) for candidate, pair in readable]
        found = [map(failure_reason, both) for both in for_each_of(ways, self._model.verify)]
        return [next((c for c in both if c and c.kind in ("contradiction", "wrong value")), None) for both in found]

    def _quoted(self, conflict: FailureReason) -> str:
        # Redaction cannot recognise a part of a secret.
        return f': one says "{conflict.expected}", the other "{conflict.given}"' if self._may_quote else ""


def _both_ways(question: str, first: str, second: str) -> list[Comparison]:
    return [compare(question, first, second), compare(question, second, first)]


def _differences(first: str, second: str) -> tuple[str, str]:
    """Without the sentences that both have: beside a long shared preamble, the model overlooks what differs."""
    ours, theirs = sentences(first), sentences(second)
    shared = set(ours) & set(theirs)
    left, right = (join(each for each in own if each not in shared) for own in (ours, theirs))
    return (left, right) if shared and left and right else (first, second)
