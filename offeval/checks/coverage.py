"""How many of a reference's telling words a response has, with part credit for words of like meaning."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from offeval.judging.briefs import Part
from offeval.text.differences import is_near_copy
from offeval.text.relevance import content_words, stemmed_words
from offeval.toolkit.encoders import Embedder

_UNRELATED_COSINE = 0.3
"""What two words have in common just by being words."""


class _Wording:
    def __init__(self, question: str, part: Part) -> None:
        wanted, asked, given = stemmed_words(part.standard), content_words(question), stemmed_words(part.response)
        # A response earns nothing by repeating the question.
        telling = {word: stem for word, stem in wanted.items() if stem not in asked} or wanted
        stems = set(given.values())
        self.count = len(telling)
        self.absent = [word for word, stem in telling.items() if stem not in stems]
        self.given = list(given) if self.absent else []

    def credit(self, vectors: Mapping[str, NDArray[np.float32]]) -> float:
        likeness = 0.0
        if self.given:
            cosines = np.array([vectors[w] for w in self.absent]) @ np.array([vectors[w] for w in self.given]).T
            likeness = float(((cosines.max(axis=1) - _UNRELATED_COSINE) / (1 - _UNRELATED_COSINE)).clip(0, 1).sum())
        return self.count - len(self.absent) + likeness


def coverages(cases: Sequence[tuple[str, Sequence[Part]]], aligner: Embedder) -> list[float]:
    """From -0.5 to 0.5, for each question with the parts of its case. Near copies, which have every word, count 0."""
    wordings = [
        [_Wording(question, part) for part in parts if not is_near_copy(part.standard, part.response)]
        for question, parts in cases
    ]
    vectors = aligner.vectors([w for own in wordings for each in own if each.given for w in each.absent + each.given])
    shares = []
    for own in wordings:
        count = sum(each.count for each in own)
        shares.append(sum(each.credit(vectors) for each in own) / count - 0.5 if count else 0.0)
    return shares
