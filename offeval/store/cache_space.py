"""How much of the disk the cache may take, and the part of it that goes to reference indexes."""

import contextlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from offeval.errors import SetupError

DEFAULT_LIMIT = "5GB"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_INDEX_SHARE = 0.25
_INDEXES_KEPT = 16
_DRAFT_SECONDS = 3600


def size_limit() -> int:
    """In bytes."""
    given = os.environ.get("OFFEVAL_CACHE_SIZE") or DEFAULT_LIMIT
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *([kmgt]?)b?", given.strip().lower())
    limit = int(float(size[1]) * _UNITS[size[2]]) if size else 0
    if limit < _UNITS["m"]:
        raise SetupError(f"OFFEVAL_CACHE_SIZE cannot be `{given}`. Give a size of at least 1MB, such as 500MB or 20GB.")
    return limit


def size_of(files: Iterable[Path]) -> int:
    size = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):  # another run has just removed it
            size += file.stat().st_size
    return size


def index_files(folder: Path) -> list[Path]:
    """Of every format, with any that were being written when a run was killed."""
    return [*folder.glob("references-[0-9]*/*.faiss"), *folder.glob("references-[0-9]*/.*.tmp")]


def trim_indexes(folder: Path, limit: int) -> list[Path]:
    """Removes the least recently used indexes until they fit their share of the limit, and returns the rest."""
    found = {}
    for file in index_files(folder):
        with contextlib.suppress(FileNotFoundError):
            found[file] = file.stat()
    kept: list[Path] = []
    room = limit * _INDEX_SHARE
    for file, status in sorted(found.items(), key=lambda each: -each[1].st_mtime):
        if file.suffix == ".tmp":
            if time.time() - status.st_mtime < _DRAFT_SECONDS:
                continue
        elif status.st_size <= room and len(kept) < _INDEXES_KEPT:
            kept.append(file)
            room -= status.st_size
            continue
        with contextlib.suppress(OSError):  # Windows keeps a file that another run is reading
            file.unlink()
    return kept
