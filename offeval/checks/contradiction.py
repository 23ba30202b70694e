"""Looks for anything, anywhere in a response, that contradicts its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from offeval.batching import for_each_of
from offeval.errors import SetupError
from offeval.text.evasions import evasion
from offeval.text.quantities import in_digits
from offeval.text.relevance import SentenceIndex, words
from offeval.text.sentences import join, sentences, statements
from offeval.text.values import respelt, wrong_value
from offeval.toolkit.encoders import Embedder, Embedding, Entailment, Relation

# The contradiction model calls one in six pairs of unrelated sentences contradictory, so it sees only related ones.
RELATED_COSINE = 0.3
SURE = 0.5
SURE_OF_AN_ASIDE = 0.95
"""For a sentence that is not the response's main statement about a claim. A long response has many such."""
SURE_OF_A_BARE_ANSWER = 0.99
"""For a reference of a few words, which is often one of several true answers."""
_EXCERPT_SIZE = 300
_WORDS_OF_A_BARE_ANSWER = 5
_QUESTION_SIZE = 200

Vectors = Mapping[str, NDArray[np.float32]]


@dataclass(frozen=True, slots=True)
class Pair:
    reference: str
    response: str
    question: str = ""


@dataclass(frozen=True, slots=True)
class Conflict:
    kind: Literal["wrong value", "contradiction", "evasion"]
    expected: str
    given: str

    def __str__(self) -> str:
        return f'the reference says "{self.expected}", the response says "{self.given}"'


@dataclass(frozen=True, slots=True)
class _Match:
    """A sentence of the response, and the claim of the reference that it bears on."""

    claim: str
    sentence: str
    readings: tuple[tuple[str, str], ...]
    """Premises and hypotheses: from the reference to the sentence, then perhaps the other way."""
    sure: float
    is_everything: bool


def plain_conflict(pair: Pair) -> Conflict | None:
    """One that takes no model to see."""
    if wrong := wrong_value(pair.reference, pair.response, pair.question):
        return Conflict("wrong value", wrong.expected, wrong.given)
    sentence = evasion(pair.reference, pair.response, pair.question)
    return Conflict("evasion", sentences(pair.reference)[0], sentence) if sentence else None


def find_conflicts(pairs: Sequence[Pair], model: Entailment, aligner: Embedder) -> list[Conflict | None]:
    plain = [plain_conflict(pair) for pair in pairs]
    texts = [_Texts(pair) if wrong is None else None for pair, wrong in zip(pairs, plain, strict=True)]
    vectors = _embed([sentence for each in texts if each for sentence in each.to_embed()], aligner)
    matches = [each.matches(vectors) if each else [] for each in texts]

    def relate(every: list[_Match]) -> list[list[Relation]]:
        return for_each_of([match.readings for match in every], model.relate)

    return [
        wrong or _surest(own, relations)
        for wrong, own, relations in zip(plain, matches, for_each_of(matches, relate), strict=True)
    ]


def _embed(texts: list[str], aligner: Embedder) -> Vectors:
    vectors = {}
    for text, embedding in zip(texts, aligner.embed(texts), strict=True):
        if not isinstance(embedding, Embedding):
            raise SetupError(embedding.reason)
        vectors[text] = embedding.vector
    return vectors


def _surest(matches: Sequence[_Match], relations: Sequence[Sequence[Relation]]) -> Conflict | None:
    found = []
    for match, (forward, *backward) in zip(matches, relations, strict=True):
        # A sentence that follows from the reference can seem to contradict a single claim only by being about another.
        counted = [forward, *backward] if match.is_everything or forward.entailment < SURE else [forward]
        sureness = max(relation.contradiction for relation in counted)
        if sureness > match.sure:
            found.append((sureness, Conflict("contradiction", match.claim, match.sentence)))
    return max(found, key=lambda each: each[0])[1] if found else None


class _Texts:
    """A pair as sentences, with equal values written alike."""

    def __init__(self, pair: Pair) -> None:
        self._claims = list(dict.fromkeys(statements(in_digits(pair.reference))))
        said = list(dict.fromkeys(statements(respelt(pair.response, pair.reference))))
        self._is_one_to_one = len(self._claims) == len(said) == 1
        stated = set(map(_gist, self._claims))
        self._new = [sentence for sentence in said if _gist(sentence) not in stated]
        self._repeated = set(map(_gist, said))
        # "Paris" says nothing until it follows its question.
        self._is_bare = len(words(pair.reference)) <= _WORDS_OF_A_BARE_ANSWER and bool(pair.question)
        question = sentences(pair.question)[-1][-_QUESTION_SIZE:] if self._is_bare else ""
        self._lead = f"{question.rstrip('?')}? " if question else ""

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
        return [
            self._match(index, self._claims[column], self._new[row], is_main=(row, column) in mutual)
            for row, column in sorted(main | nearest)
            if cosines[row, column] >= RELATED_COSINE
        ]

    def _match(self, index: SentenceIndex, claim: str, sentence: str, *, is_main: bool) -> _Match:
        background = index.excerpt(f"{claim} {sentence}", claim, _EXCERPT_SIZE)
        if claim not in background:
            background = join([claim])
        said = self._lead + join([sentence])
        readings = ((self._lead + background, said), (said, self._lead + join([claim])))
        sure = SURE_OF_A_BARE_ANSWER if self._is_bare else SURE if is_main else SURE_OF_AN_ASIDE
        return _Match(claim, sentence, readings, sure, self._is_one_to_one)


def _gist(sentence: str) -> str:
    return sentence.casefold().rstrip(".! ")
