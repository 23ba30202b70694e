"""Tidies a judge's explanations, and says which is fittest to show."""

import re

from offeval.backends.generation import Sample

_CLOSING_WORDS = re.compile(
    r"(?:(?:So|Thus|Therefore),? )?(?:[Tt]he )?(?:[Ff]inal )?[Aa]nswer(?: is|:)$|\**(?:Verdict|Rating)\**:[\s*\d.]*$"
)


def explanation_of(sample: Sample) -> str:
    """Without the words that lead into the verdict."""
    text = _CLOSING_WORDS.sub("", sample.text.strip()).strip()
    if text == "If":  # only the opening that T5 was given
        return ""
    return text if sample.complete else f"{text}…"


def clarity(sample: Sample) -> tuple[bool, bool, float]:
    """Greatest for a real sentence, finished, that does not repeat itself."""
    words = explanation_of(sample).lower().split()
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    return len(words) > 3, sample.complete, len(set(phrases)) / max(1, len(phrases))
