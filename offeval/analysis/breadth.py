"""How narrow a set's topics are."""

from collections.abc import Sequence

import numpy as np

from offeval.analysis.audit import Breadth, Topic
from offeval.analysis.clustering import cluster
from offeval.store.reference_index import Vectors

FEWEST_TEXTS = 8
MOST_TEXTS = 2000
# Rules of thumb, on the scale of the catalog's MiniLM.
_ONE_FIELD_FROM = 0.12
_NARROW_FROM = 0.4


def breadth_of(texts: Sequence[str], vectors: Vectors) -> Breadth | None:
    count = len(texts)
    if count < FEWEST_TEXTS:
        return None
    # The square of the sum holds every pair's cosine, and each vector's with itself.
    total = vectors.sum(axis=0, dtype=np.float64)
    mean = float(total @ total - count) / (count * (count - 1))
    groups = cluster(vectors)
    topics = []
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        members = np.flatnonzero(groups == group)
        typical = members[(vectors[members] @ vectors[members].mean(axis=0)).argmax()]
        topics.append(Topic(len(members) / count, texts[typical]))
    return Breadth(
        "narrow" if mean >= _NARROW_FROM else "one field" if mean >= _ONE_FIELD_FROM else "broad", mean, tuple(topics)
    )
