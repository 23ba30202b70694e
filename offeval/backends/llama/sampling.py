"""Draws a reply's tokens: one of the likeliest, at a temperature, by a seed."""

import ctypes
import weakref

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

TOP_K = 40
_GROUPS = 256
_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.float32), ("p", np.float32)])


class Sampler:
    def __init__(self, temperature: float, seed: int) -> None:
        self._chain = chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_k(TOP_K))
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_temp(temperature))
        # The largest 32-bit value asks llama.cpp for a random seed, and the remainder is never that.
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_dist(seed % llama.LLAMA_DEFAULT_SEED))
        weakref.finalize(self, llama.llama_sampler_free, chain).atexit = False

    def draw(self, logits: NDArray[np.float32]) -> int | None:
        """None if the logits are not numbers."""
        tokens = shortlist(logits)
        if not len(tokens):
            return None
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        array = llama.llama_token_data_array(
            candidates.ctypes.data_as(llama.llama_token_data_p), len(tokens), -1, False
        )
        llama.llama_sampler_apply(self._chain, ctypes.byref(array))
        return int(array.data[array.selected].id)


def shortlist(logits: NDArray[np.float32]) -> NDArray[np.intp]:
    """A few tokens that include the `TOP_K` likeliest. llama.cpp would copy and sort the whole vocabulary."""
    best_of_each = logits[: len(logits) // _GROUPS * _GROUPS].reshape(-1, _GROUPS).max(axis=0, initial=-np.inf)
    return np.flatnonzero(logits >= np.sort(best_of_each)[-TOP_K])
