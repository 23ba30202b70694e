"""Tidies a judge's explanations, and says which is fittest to show."""

import re

from offeval.backends.generation import Sample
from offeval.judging.briefs import Ballot

_WORDS_OF_A_STUB = 4
_REPETITIVE = 0.7
_CLOSING_WORDS = re.compile(
    r"(?:(?:So|Thus|Therefore),? )?(?:[Tt]he )?(?:[Ff]inal )?[Aa]nswer(?: is|:)?$|\**(?:Verdict|Rating)\**:[\s*\d.]*$"
)


def explanation_of(sample: Sample, ballot: Ballot) -> str:
    """Without the words that lead into the verdict, and with the texts under the names that users know."""
    text = _CLOSING_WORDS.sub("", sample.text.strip()).strip()
    if text in ballot.openings:
        return ""
    names = dict(ballot.names)
    text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)
    text = re.sub(r'([.!?]")\.$', r"\1", text)  # a quotation may end the sentence by itself
    return text if sample.complete else f"{text}…"


def clarity(explanation: str, sample: Sample) -> tuple[bool, bool, float]:
    """Greatest for a real sentence, finished, that does not repeat itself."""
    words = explanation.lower().split()
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    variety = len(set(phrases)) / max(1, len(phrases))
    return len(words) > _WORDS_OF_A_STUB and variety > _REPETITIVE, sample.complete, variety
