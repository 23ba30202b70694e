"""Judges' exam marks, by the model's hash. They are kept with the models, so that they travel with them."""

import contextlib
from pathlib import Path

from offeval.store.catalog import entry_for_gguf
from offeval.store.files import models_folder, replacing

FORMAT = 1
# For a models folder that cannot be written: the exam is then sat once in each process.
_this_process: dict[Path, int] = {}


def recall(checksum: str, paper: str) -> int | None:
    if (entry := entry_for_gguf(checksum)) and paper in entry.marks:
        return entry.marks[paper]
    try:
        return int(_path(checksum, paper).read_bytes())
    except (OSError, ValueError):
        return _this_process.get(_path(checksum, paper))


def remember(checksum: str, paper: str, mark: int) -> None:
    _this_process[_path(checksum, paper)] = mark
    with contextlib.suppress(OSError), replacing(_path(checksum, paper)) as draft:
        draft.write_bytes(b"%d\n" % mark)


def _path(checksum: str, paper: str) -> Path:
    return models_folder() / f".marks-{FORMAT}" / checksum / paper
