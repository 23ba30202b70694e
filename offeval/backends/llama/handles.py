"""Frees every llama.cpp model and context: when its owner is collected, or else at exit.

On macOS 15, Metal aborts the process at exit if any of its buffers is still held.
"""

import atexit
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from offeval.core.errors import SetupError

Handle = TypeVar("Handle")

_unfreed: dict[int, Callable[[], None]] = {}
_numbers = itertools.count()
_lock = threading.RLock()
_has_exited = threading.Event()


def owned_by(owner: object, create: Callable[[], Handle | None], free: Callable[[Handle], None]) -> Handle | None:
    """`free` must not refer to `owner`, which could then never be collected."""

    def create_and_record() -> Handle | None:
        if handle := create():
            number = next(_numbers)
            _unfreed[number] = lambda: free(handle)
            weakref.finalize(owner, _free, number).atexit = False
        return handle

    # Ctrl-C interrupts only the main thread. There it would strike as `create` returns, and lose the handle.
    with in_use(), ThreadPoolExecutor(1) as pool:
        return pool.submit(create_and_record).result()


@contextmanager
def in_use() -> Iterator[None]:
    """Keeps the exit from freeing what a background thread is still working with."""
    with _lock:
        if _has_exited.is_set():
            raise SetupError("The program is exiting, and its GGUF models have been freed. Score before it exits.")
        yield


def _free(number: int) -> None:
    if free := _unfreed.pop(number, None):
        free()


@atexit.register
def _free_all() -> None:
    with _lock:
        _has_exited.set()
        for number in sorted(_unfreed, reverse=True):  # a context goes before its model
            _free(number)
