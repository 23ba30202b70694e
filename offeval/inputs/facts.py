"""A reference that is given as a list of facts, of which some may be optional."""

from collections.abc import Iterable, Mapping
from typing import Any

from offeval.expectations import GivenFact
from offeval.inputs.cells import as_text

_BOOLEANS = {"true": True, "false": False, "none": False}  # a scenario file gives them as text


def read_facts(items: Any) -> tuple[GivenFact, ...]:
    """Raises ValueError with the fix."""
    if not isinstance(items, list | tuple):
        raise ValueError('`facts` should be a list, such as ["One fact.", {"text": "Another.", "optional": true}].')
    facts = tuple(_fact(f"item {number} of `facts`", item) for number, item in enumerate(items, 1))
    if not facts:
        raise ValueError("`facts` is empty, so there is nothing to compare with. List at least one.")
    if all(fact.optional for fact in facts):
        raise ValueError("every item of `facts` is optional, so any response would pass. Require at least one.")
    return facts


def as_references(facts: Iterable[GivenFact]) -> tuple[str]:
    return ("\n".join(fact.text for fact in facts),)


def _fact(subject: str, item: Any) -> GivenFact:
    fields = item if isinstance(item, Mapping) else {"text": item}
    if fields.keys() - {"text", "optional"}:
        raise ValueError(f"{subject} has a key other than `text` and `optional`. Put quotes around text with a colon.")
    given = fields.get("text")
    text = "" if isinstance(given, Mapping | list | tuple) else (as_text(given) or "").strip()
    if not text:
        raise ValueError(f"{subject} has no text. Give it one, or remove it.")
    optional = _BOOLEANS.get(str(fields.get("optional")).lower())
    if optional is None:
        raise ValueError(f"`optional` in {subject} should be true or false.")
    return GivenFact(text, optional)
