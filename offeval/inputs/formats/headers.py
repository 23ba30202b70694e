"""Finds the row of column names in a grid of cells, below any title rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from offeval.core.errors import InputError
from offeval.inputs.columns import count_known, normal

ROWS_SEARCHED = 50
_LONGEST_NAME = 100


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


class LaterHeaders:
    """Files that were joined keep their headers, and their byte order marks."""

    def __init__(self, source: str, header: Sequence[str]) -> None:
        self._source = source
        self._names = [name for name in header if name]
        self._lowered = {name.lower() for name in self._names}
        self._positions = _positions(header)

    def is_one(self, line: int, cells: Sequence[Any]) -> bool:
        """Refuses a header that differs from the first, since the cells below it would be taken for others."""
        if not all(isinstance(cell, str) and len(cell) <= _LONGEST_NAME for cell in cells):
            return False
        names = [cell.strip().removeprefix("\ufeff").strip('"') for cell in cells]
        if self._lowered.isdisjoint(map(str.lower, names)) and not count_known(names[:1], {}):
            return False  # most rows end here
        positions = _positions(names)
        # Names that we do not know prove less: under `A,B,C,D`, a row may well have those letters.
        shared = count_known(list(positions.keys() & self._positions.keys()), {})
        if positions == self._positions and (shared > 1 or list(filter(None, names)) == self._names):
            return True
        is_reordered = len(positions) > 1 and sorted(filter(None, names)) == sorted(self._names)
        if shared > 1 or is_reordered or count_known(list(positions), {}) == len(positions) > 2:
            raise InputError(
                f"{self._source}:{line}: is a second header, with other columns or another order than the first. "
                "Save each table as a file of its own."
            )
        return False


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {normal(name): position for position, name in enumerate(names) if name}


def named_cells(header: Sequence[str], cells: Sequence[Any]) -> dict[str, Any]:
    """A cell under no name is kept, under its column's number, unless it is empty."""
    if "" not in header:
        return dict(zip(header, cells, strict=False))
    numbered = enumerate(zip(header, cells, strict=False), 1)
    return {name or f"column {n}": cell for n, (name, cell) in numbered if name or str(cell).strip()}
