"""Finds the row of column names in a grid of cells, below any title rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from offeval.errors import InputError
from offeval.inputs.columns import count_known

ROWS_SEARCHED = 50


def find_header(rows: Iterable[Sequence[str]], named: Mapping[str, str]) -> int:
    """The index of the first row to show several column names that we know, or else of the likeliest."""
    guess = guess_known = guess_width = 0
    for index, cells in enumerate(rows):
        known, width = count_known(cells, named), sum(bool(cell.strip()) for cell in cells)
        if guess_known and width <= guess_width:
            continue  # a title is narrower than its header, so this is data under that line
        if known > 1:
            return index
        if (known and (width > guess_width or guess_width < 2)) or (not guess_known and width > guess_width):
            guess, guess_known, guess_width = index, known, width
    return guess


def column_names(place: str, cells: Iterable[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{place}: has two columns called `{name}`. Rename one.")
        seen.add(name)
    return names


def named_cells(header: Sequence[str], cells: Sequence[Any]) -> dict[str, Any]:
    """A cell under no name is kept, under its column's number, unless it is empty."""
    if "" not in header:
        return dict(zip(header, cells, strict=False))
    numbered = enumerate(zip(header, cells, strict=False), 1)
    return {name or f"column {n}": cell for n, (name, cell) in numbered if name or str(cell).strip()}
