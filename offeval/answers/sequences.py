"""Finds that a response gives a list's items in another order. Whether order matters is for the verifier to say."""

import re
from collections import Counter

from offeval.text.relevance import stems

_SEPARATOR = re.compile(r"[,;]\s|\s?(?:→|->|[<>])\s?|\s(?:and|then)\s")
_FEWEST_ITEMS = 3


def is_reordered(fact: str, response: list[str]) -> bool:
    """`response` is its stems, in order. True if it has every item of the fact's list, but nowhere in that order."""
    items = [own for item in _SEPARATOR.split(fact.rpartition(": ")[2]) if (own := stems(item))]
    if len(items) < _FEWEST_ITEMS:
        return False
    holders = Counter(stem for own in items for stem in set(own))
    said = Counter(response)
    # Each item is known by the last of its words that no other item has.
    names = [next((stem for stem in reversed(own) if holders[stem] == 1 and said[stem]), None) for own in items]
    if None in names:
        return False
    remaining = iter(response)
    return not all(name in remaining for name in names)
