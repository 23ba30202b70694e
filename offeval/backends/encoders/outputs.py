"""Scales vectors to unit length. It is apart from `base` so that a cached run imports no tokenizer."""

import numpy as np
from numpy.typing import NDArray


def unit_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(norms, norms, 1), np.float32)
