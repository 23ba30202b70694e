"""Groups unit vectors with FAISS's k-means, and chooses the number of groups."""

import numpy as np
from numpy.typing import NDArray

from offeval.vectors.faiss_process import with_faiss
from offeval.vectors.reference_index import Vectors

_GROUP_COUNTS = (2, 3, 4, 5, 6, 8, 10)
_VECTORS_PER_GROUP = 4
_TRAINING_VECTORS_PER_GROUP = 64


def cluster(vectors: Vectors) -> NDArray[np.int64]:
    """The group of each vector. The same vectors always give the same groups."""
    return with_faiss(_best_grouping, vectors)


def _best_grouping(vectors: Vectors) -> NDArray[np.int64]:
    most = min(len(vectors) // _VECTORS_PER_GROUP, len({vector.tobytes() for vector in vectors}))
    groupings = [_kmeans(vectors, count) for count in _GROUP_COUNTS if count <= most]
    return max(groupings, key=lambda groups: _silhouette(vectors, groups), default=np.zeros(len(vectors), np.int64))


def _kmeans(vectors: Vectors, count: int) -> NDArray[np.int64]:
    import faiss

    kmeans = faiss.Kmeans(
        vectors.shape[1],
        count,
        niter=12,
        # A poor start is likeliest with few vectors, which is also when starting again costs least.
        nredo=max(2, min(20, 2000 // len(vectors))),
        spherical=True,
        seed=1,
        min_points_per_centroid=1,
        max_points_per_centroid=_TRAINING_VECTORS_PER_GROUP,
    )
    kmeans.train(vectors)
    return np.unique(kmeans.assign(vectors)[1], return_inverse=True)[1].astype(np.int64)


def _silhouette(vectors: Vectors, groups: NDArray[np.int64]) -> float:
    """How much nearer vectors are to their own group than to the next, from -1 to 1.

    The mean cosine with a group's members is the product with their mean, so no pairs are compared.
    """
    members = groups[:, None] == np.arange(groups.max() + 1)
    if members.shape[1] == 1:
        return -1.0
    sizes = members.sum(axis=0)
    distances = sizes - vectors @ (vectors.T @ members.astype(np.float32))
    own = distances[members] / np.maximum(sizes[groups] - 1, 1)
    other = np.where(members, np.inf, distances / sizes).min(axis=1)
    return float(np.mean((sizes[groups] > 1) * (other - own) / np.maximum(np.maximum(own, other), 1e-6)))
