"""One llama.cpp context: the cache of several sequences, and batched passes over it."""

import ctypes
import weakref
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from offeval.backends.devices import compute_threads
from offeval.backends.llama.handles import owned_by
from offeval.backends.llama.model import GgufModel, last_error
from offeval.core.errors import SetupError

BATCH_TOKENS = 512


class BatchEntry(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int]
    wants_logits: bool = False


class Context:
    def __init__(self, model: GgufModel, *, cells: int, sequences: int) -> None:
        self._model = model
        parameters = llama.llama_context_default_params()
        parameters.n_ctx = cells
        parameters.n_batch = parameters.n_ubatch = BATCH_TOKENS
        parameters.n_seq_max = sequences
        parameters.n_threads = parameters.n_threads_batch = compute_threads()
        parameters.kv_unified = True  # sequences share the cells of a common prefix
        parameters.op_offload = parameters.offload_kqv = model.device != "cpu"
        if model.has_encoder:
            # With T5's position bias, flash attention aborts the process.
            parameters.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        handle = owned_by(self, lambda: llama.llama_init_from_model(model.handle, parameters), partial(_free, model))
        if not handle:
            raise SetupError(f"{model.path}: could not be started ({last_error()}). Free some memory and try again.")
        self.handle = handle
        self._memory = llama.llama_get_memory(handle)
        self._batch = llama.llama_batch_init(BATCH_TOKENS, 0, sequences)
        weakref.finalize(self, llama.llama_batch_free, self._batch).atexit = False

    def adapt(self, path: Path | None) -> None:
        """From now on, passes go through this adapter, or through none."""
        adapters = [self._model.adapter(path)] if path else []
        handles = (llama.llama_adapter_lora_p_ctypes * len(adapters))(*adapters)  # type: ignore[misc]
        self._check(llama.llama_set_adapters_lora(self.handle, handles, len(adapters), (ctypes.c_float * 1)(1.0)))

    def encode(self, entries: Sequence[BatchEntry]) -> None:
        self._fill(entries)
        self._check(llama.llama_encode(self.handle, self._batch))

    def decode(self, entries: Sequence[BatchEntry]) -> None:
        self._fill(entries)
        self._check(llama.llama_decode(self.handle, self._batch))

    def prefill(self, entries: Sequence[BatchEntry]) -> None:
        """Decodes any number of entries, for their effect on the cache."""
        for start in range(0, len(entries), BATCH_TOKENS):
            self.decode(entries[start : start + BATCH_TOKENS])

    def logits(self, index: int) -> NDArray[np.float32]:
        """A view of the logits of one entry of the last batch, valid until the next pass."""
        pointer = llama.llama_get_logits_ith(self.handle, index)
        return np.ctypeslib.as_array(pointer, shape=(self._model.vocabulary_size,))

    def fork(self, source: int, target: int) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, -1, -1)

    def cut(self, sequence: int, length: int) -> bool:
        """Shortens a sequence. False if this kind of cache cannot."""
        return bool(llama.llama_memory_seq_rm(self._memory, sequence, length, -1))

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)

    def _fill(self, entries: Sequence[BatchEntry]) -> None:
        if not 0 < len(entries) <= BATCH_TOKENS:  # llama.cpp would abort the process
            raise ValueError(f"a batch holds 1 to {BATCH_TOKENS} tokens, not {len(entries)}")
        batch = self._batch
        batch.n_tokens = len(entries)
        for index, entry in enumerate(entries):
            batch.token[index] = entry.token
            batch.pos[index] = entry.position
            batch.logits[index] = entry.wants_logits
            batch.n_seq_id[index] = len(entry.sequences)
            for slot, sequence in enumerate(entry.sequences):
                batch.seq_id[index][slot] = sequence

    def _check(self, status: int) -> None:
        if status != 0:
            raise SetupError(f"{self._model.path}: llama.cpp failed with status {status} ({last_error()}).")


def _free(_model_kept_alive: GgufModel, handle: llama.llama_context_p) -> None:
    llama.llama_free(handle)
