"""Looks for anything, anywhere in a response, that contradicts its reference, and for a claim that a copy left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offeval.batching import for_each_of
from offeval.checks.faults import Fault, Pair, plain_fault
from offeval.odds import log_odds
from offeval.text.differences import is_near_copy, left_out
from offeval.text.quantities import in_digits
from offeval.text.relevance import SentenceIndex
from offeval.text.sentences import join, sentences, statements
from offeval.text.values import measure_alike, respelt
from offeval.toolkit.encoders import Embedder, Entailment, Relation

# The contradiction model calls one in six pairs of unrelated sentences contradictory, so it sees only related ones.
RELATED_COSINE = 0.3
CLOSE_COSINE = 0.55
SURE = 0.5
SURE_OF_AN_ASIDE = 0.95
"""For a sentence that is not the response's main statement about a claim. A long response has many such."""
SURE_OF_A_LOOSE_ASIDE = 0.88
"""On average over both directions, for an aside that is not close to its claim: false alarms are one-sided."""
SURE_OF_A_BARE_ANSWER = 0.99
"""For a reference of a few words, which is often one of several true answers."""
SURE_OF_A_RETELLING = 0.99
"""In both directions. A paragraph told in other words raises a false alarm in one direction half the time."""
NO_SUSPICION = -9.0
_PARAGRAPH_SIZE = 330
_RESTATED_COSINE = 0.85
_HARDLY_ENTAILED = 0.1
_EXCERPT_SIZE = 300
_QUESTION_SIZE = 200

Vectors = Mapping[str, NDArray[np.float32]]


@dataclass(frozen=True, slots=True)
class Search:
    fault: Fault | None
    suspicion: float = NO_SUSPICION
    """By how many log-odds the likeliest contradiction passed the bar, or fell short of it."""


@dataclass(frozen=True, slots=True)
class _Match:
    """A sentence of the response, and the claim of the reference that it bears on."""

    claim: str
    sentence: str
    forward: tuple[str, str]
    """The premise and the hypothesis that ask whether the reference rules the sentence out."""
    backward: tuple[str, str]
    cosine: float
    sure: float
    is_everything: bool
    is_retold: bool

    @property
    def is_loose_aside(self) -> bool:
        return self.sure == SURE_OF_AN_ASIDE and self.cosine < CLOSE_COSINE

    def needs_backward(self, forward: Relation) -> bool:
        if self.is_retold:
            return forward.contradiction > SURE_OF_A_RETELLING
        # A sentence that follows from the reference can seem to contradict a single claim only by being about another.
        return self.is_everything or (forward.entailment < SURE and self.sure != SURE_OF_A_BARE_ANSWER)

    def suspicion(self, relations: Sequence[Relation]) -> float:
        odds = [log_odds(relation.contradiction) for relation in relations]
        if self.is_retold:
            margin = min(odds) - log_odds(SURE_OF_A_RETELLING)
            return margin if margin > 0 else NO_SUSPICION
        margin = max(odds) - log_odds(self.sure)
        if self.is_loose_aside:
            return min(margin, sum(odds) / len(odds) - log_odds(SURE_OF_A_LOOSE_ASIDE))
        return margin


def find_faults(pairs: Sequence[Pair], model: Entailment, aligner: Embedder) -> list[Fault | None]:
    """Those that are plain to see, and those that `search` finds."""
    plain = [plain_fault(pair) for pair in pairs]
    searched = iter(search([pair for pair, fault in zip(pairs, plain, strict=True) if not fault], model, aligner))
    return [fault or next(searched).fault for fault in plain]


def search(
    pairs: Sequence[Pair], model: Entailment, aligner: Embedder, *, judged: bool = False, most: int | None = None
) -> list[Search]:
    """With `most`, only so many of each pair's closest sentences are read.

    `judged` says that a judge has also read each claim, so that a retold paragraph need not be held to the usual bar.
    """
    texts = [_Texts(pair, judged) for pair in pairs]
    vectors = aligner.vectors([sentence for each in texts for sentence in each.to_embed()])
    matches = [sorted(each.matches(vectors), key=lambda match: -match.cosine)[:most] for each in texts]

    def suspicions(every: list[_Match]) -> list[float]:
        forward = list(zip(every, model.relate([match.forward for match in every]), strict=True))
        backward = for_each_of([[m.backward] if m.needs_backward(r) else [] for m, r in forward], model.relate)
        return [match.suspicion([first, *rest]) for (match, first), rest in zip(forward, backward, strict=True)]

    searches = []
    omissions = for_each_of([each.omission for each in texts], model.relate)
    for each, own, margins, omitted in zip(texts, matches, for_each_of(matches, suspicions), omissions, strict=True):
        suspicion = max([NO_SUSPICION, *margins])
        fault = None
        if suspicion > 0:
            surest = own[margins.index(suspicion)]
            fault = Fault("contradiction", surest.claim, surest.sentence)
        elif omitted and omitted[0].entailment < _HARDLY_ENTAILED:
            fault = Fault("missing fact", each.omission[0][1])
        searches.append(Search(fault, suspicion))
    return searches


class _Texts:
    """A pair as sentences, with equal values written alike."""

    def __init__(self, pair: Pair, judged: bool) -> None:
        self._may_be_retold = judged and len(pair.reference) > _PARAGRAPH_SIZE
        self._claims = list(dict.fromkeys(statements(in_digits(pair.reference))))
        said = list(dict.fromkeys(statements(respelt(pair.response, pair.reference))))
        self._is_one_to_one = len(self._claims) == len(said) == 1
        stated = set(map(_gist, self._claims))
        self._new = [sentence for sentence in said if _gist(sentence) not in stated]
        self._repeated = set(map(_gist, said))
        self._is_bare = pair.is_bare
        question = sentences(pair.question)[-1][-_QUESTION_SIZE:] if self._is_bare else ""
        self._lead = f"{question.rstrip('?')}? " if question else ""
        absent = left_out(self._claims, said)
        self.omission = [(SentenceIndex(said).excerpt(absent, "", _EXCERPT_SIZE), absent)] if absent else []
        """The reading, if any, that would show the response to state a claim which it seems to have left out."""

    def to_embed(self) -> list[str]:
        return [] if self._is_one_to_one or not self._new else [*self._claims, *self._new]

    def matches(self, vectors: Vectors) -> list[_Match]:
        if not self._new:
            return []
        if self._is_one_to_one:
            cosines = np.ones((1, 1), np.float32)
        else:
            cosines = np.array([vectors[s] for s in self._new]) @ np.array([vectors[c] for c in self._claims]).T
        main = {
            (int(cosines[:, column].argmax()), column)
            for column, claim in enumerate(self._claims)
            if _gist(claim) not in self._repeated
        }
        nearest = {(row, int(column)) for row, column in enumerate(cosines.argmax(axis=1))}
        mutual = main & nearest
        index = SentenceIndex(self._claims)
        restated = sum(
            _gist(claim) in self._repeated or closest >= _RESTATED_COSINE
            for claim, closest in zip(self._claims, cosines.max(axis=0), strict=True)
        )
        is_retelling = self._may_be_retold and 2 * restated < len(self._claims)
        matches = (
            self._match(index, self._claims[column], self._new[row], cosine, (row, column) in mutual, is_retelling)
            for row, column in sorted(main | nearest)
            if (cosine := float(cosines[row, column])) >= RELATED_COSINE
        )
        return [match for match in matches if not (match.is_retold and match.is_loose_aside)]

    def _match(
        self, index: SentenceIndex, claim: str, sentence: str, cosine: float, is_main: bool, is_retelling: bool
    ) -> _Match:
        background = index.excerpt(f"{claim} {sentence}", claim, _EXCERPT_SIZE)
        if claim not in background:
            background = join([claim])
        said = self._lead + join([sentence])
        forward, backward = (self._lead + background, said), (said, self._lead + join([claim]))
        sure = SURE_OF_A_BARE_ANSWER if self._is_bare else SURE if is_main else SURE_OF_AN_ASIDE
        # Where the sentence copies its claim, or puts a measure against the claim's, the model can be trusted.
        is_retold = is_retelling and not (is_near_copy(claim, sentence) or measure_alike(claim, sentence))
        return _Match(claim, sentence, forward, backward, cosine, sure, self._is_one_to_one, is_retold)


def _gist(sentence: str) -> str:
    return sentence.casefold().rstrip(".! ")
