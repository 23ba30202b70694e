"""Turns the cell of a reference column into the acceptable answers, or the facts, that it holds."""

import re
from collections.abc import Mapping
from typing import Any

from offeval.core.expectations import GivenFact, Reference
from offeval.inputs.cells import PYTHON_LIST, as_text, as_texts, is_empty, spelt_list
from offeval.inputs.columns import FACTS, holds_facts, holds_lists
from offeval.inputs.conversations import unwrapped

_SQUAD_TEXTS = re.compile(rf"""['"]text['"]: ?(?:array\()?({PYTHON_LIST.pattern})""")
_BOOLEANS = {"true": True, "false": False, "none": False}  # a scenario file gives them as text


def read_reference(cell: Any, column: str, response: str | None) -> Reference:
    """Raises ValueError with the fix. `response` is the row's own, which can show that the answer is itself a list."""
    if holds_facts(column):
        return Reference.of_facts(
            read_facts([] if is_empty(cell) else spelt_list(cell) if isinstance(cell, str) else cell)
        )
    if isinstance(cell, Mapping) and cell.keys() == {FACTS}:
        return Reference.of_facts(read_facts(cell[FACTS]))
    if (answer := unwrapped(cell, column)) is not cell:
        return Reference(as_texts(answer, listed=False))
    if isinstance(cell, str):
        cell = _unspelt(cell, column, response)
    if _is_squad(cell):
        cell = cell["text"]
    elif isinstance(cell, list):
        cell = [item["text"] if _is_squad(item) else item for item in cell]
    return Reference(as_texts(cell, listed=False))


def _is_squad(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() >= {"text", "answer_start"}


def _unspelt(text: str, column: str, response: str | None) -> Any:
    """The list of answers that the text spells, or else the text."""
    if text.startswith("{") and "answer_start" in text and (found := _SQUAD_TEXTS.search(text)):
        return spelt_list(found[1])
    items = spelt_list(text)
    if items is None:
        return text
    if holds_lists(column):
        return items
    if any(isinstance(item, list | dict) for item in items):
        return text
    if len(items) == 1 and isinstance(items[0], str) and spelt_list(items[0]) is not None:
        return items
    if spelt_list(response or "") is not None:
        return text
    if any(item is not None for item in items) and not any(isinstance(item, str) for item in items):
        raise ValueError(
            f"the list of numbers in `{column}` could be one answer or several. If each is acceptable, call the column "
            '`references`. If the list is the answer, make it the one item of another: ["[1, 2]"].'
        )
    return items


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
