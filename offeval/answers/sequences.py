"""Finds that a response gives a list's items in another order. Whether order matters is for the verifier to say."""

import re
from bisect import bisect_right
from collections import Counter

from offeval.text.relevance import stems

_SEPARATOR = re.compile(r"[,;]\s|\s?(?:→|->|[<>])\s?|\s(?:and|then)\s")
_FEWEST_ITEMS = 3


def places_of(response: str) -> dict[str, list[int]]:
    """Where each of its stems occurs."""
    places: dict[str, list[int]] = {}
    for place, stem in enumerate(stems(response)):
        places.setdefault(stem, []).append(place)
    return places


def is_reordered(fact: str, places: dict[str, list[int]]) -> bool:
    """True if the response has every item of the fact's list, but nowhere in that order."""
    items = [own for item in _SEPARATOR.split(fact.rpartition(": ")[2]) if (own := stems(item))]
    holders = Counter(stem for own in items for stem in set(own))
    # Each item is known by the last of its words that no other item has.
    names = [next((stem for stem in reversed(own) if holders[stem] == 1 and stem in places), "") for own in items]
    if len(names) < _FEWEST_ITEMS or "" in names:
        return False
    place = -1
    for name in names:
        if place >= places[name][-1]:
            return True
        place = places[name][bisect_right(places[name], place)]
    return False
