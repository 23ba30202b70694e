"""A FAISS index of one run's reference vectors. It is kept for later runs, and rebuilt whenever it is in doubt."""

import contextlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offeval.core.files import replacing
from offeval.vectors.faiss_process import with_faiss

FORMAT = 1
QUANTISED_FROM = 50_000
CANDIDATES = 8
"""Neighbours returned for each query. A quantised index ranks only roughly, so the caller scores them again."""
_CHECKSUM_BYTES = 4
_CHUNK_BYTES = 1 << 20

Vectors = NDArray[np.float32]


def index_path(cache_folder: Path, digest: str) -> Path:
    return cache_folder / f"references-{FORMAT}" / f"{digest}.faiss"


def nearest(path: Path | None, count: int, references: Iterable[Vectors], queries: Vectors) -> NDArray[np.int64]:
    """The positions of each query's nearest references, padded with -1.

    `references` yields `count` vectors in blocks, and is read only if there is no sound index at `path`.
    """
    return with_faiss(_search, path, count, queries, stream=references)


def _search(path: Path | None, count: int, queries: Vectors, references: Iterable[Vectors]) -> NDArray[np.int64]:
    index = _load(path) if path else None
    if index is None:
        index = _build(count, references)
        if path:
            with contextlib.suppress(OSError):  # it only saves time
                _save(index, path)
    positions: NDArray[np.int64] = np.empty((0, CANDIDATES), np.int64)
    return index.search(queries, CANDIDATES)[1] if len(queries) else positions


def _build(count: int, references: Iterable[Vectors]) -> Any:
    import faiss

    index = None
    for block in references:
        if index is None:
            index = faiss.index_factory(
                block.shape[1], "Flat" if count < QUANTISED_FROM else "SQ4", faiss.METRIC_INNER_PRODUCT
            )
            # Unit vectors keep within a few standard deviations of zero, whichever block comes first.
            bound = np.full((1, block.shape[1]), min(1, 3.5 / np.sqrt(block.shape[1])), np.float32)
            index.train(np.vstack([-bound, bound]))
        index.add(block)
    return index


def _load(path: Path) -> Any:
    import faiss

    try:
        with path.open("rb") as file:
            size = path.stat().st_size - _CHECKSUM_BYTES
            checksum = 0
            while size > file.tell():
                checksum = zlib.crc32(file.read(min(_CHUNK_BYTES, size - file.tell())), checksum)
            if size <= 0 or file.read() != checksum.to_bytes(_CHECKSUM_BYTES):
                return None
            file.seek(0)
            index = faiss.read_index(faiss.PyCallbackIOReader(file.read))
        path.touch()  # marks it as recently used
    except (OSError, RuntimeError):
        return None
    return index


def _save(index: Any, path: Path) -> None:
    """Through Python's files: FAISS cannot open every Windows path, and does not notice damage."""
    import faiss

    checksum = 0
    with replacing(path) as draft, draft.open("wb") as file:

        def write(data: bytes) -> int:
            nonlocal checksum
            checksum = zlib.crc32(data, checksum)
            return file.write(data)

        faiss.write_index(index, faiss.PyCallbackIOWriter(write))
        file.write(checksum.to_bytes(_CHECKSUM_BYTES))
