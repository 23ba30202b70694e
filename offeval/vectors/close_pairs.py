"""Finds the close pairs among many unit vectors with FAISS, without comparing them all."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from offeval.vectors.faiss_process import with_faiss
from offeval.vectors.reference_index import CANDIDATES, Vectors, nearest

APPROXIMATE_FROM = 5000
_CELLS_SEARCHED = 12
_TRAINING_VECTORS_PER_CELL = 32
_BLOCK = 4096


def close_pairs(vectors: Vectors, least: float) -> dict[tuple[int, int], float]:
    """The cosine of each vector with those of its nearest few that reach `least`, by their positions in order."""
    if len(vectors) < 2:
        return {}
    if len(vectors) < APPROXIMATE_FROM:
        neighbours = nearest(None, len(vectors), [vectors], vectors)
    else:
        neighbours = with_faiss(_search_cells, vectors)
    pairs = {}
    for start in range(0, len(vectors), _BLOCK):
        block = neighbours[start : start + _BLOCK]
        cosines = np.einsum("id,ikd->ik", vectors[start : start + _BLOCK], vectors[block])
        for row, column in np.argwhere((cosines >= least) & (block >= 0)).tolist():
            first, second = sorted((start + row, int(block[row, column])))
            if first != second:
                pairs[first, second] = float(cosines[row, column])
    return pairs


def _search_cells(vectors: Vectors) -> NDArray[np.int64]:
    """With about 3√n cells, each vector meets some 7√n cells and vectors in place of all n."""
    import faiss

    index = faiss.index_factory(vectors.shape[1], f"IVF{3 * isqrt(len(vectors))},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.cp.max_points_per_centroid = _TRAINING_VECTORS_PER_CELL
    index.nprobe = _CELLS_SEARCHED
    index.train(vectors)
    index.add(vectors)
    neighbours: NDArray[np.int64] = index.search(vectors, CANDIDATES)[1]
    return neighbours
