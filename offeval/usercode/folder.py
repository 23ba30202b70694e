"""Gives the user's code a working folder of its own, so that its `os.chdir` moves none of the run's files."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path


class _WorkingFolder:
    """A process has only one, so it is switched as the first call begins and as the last one ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._ours = Path()
        self._theirs: dict[Path, Path] = {}
        """Where the user's code last went, from each folder that a run was started in."""

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._ours = Path.cwd()
                if self._ours in self._theirs:
                    with contextlib.suppress(OSError):  # it may have been deleted, here and below
                        os.chdir(self._theirs.pop(self._ours))
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    with contextlib.suppress(OSError):
                        self._theirs[self._ours] = Path.cwd()
                    os.chdir(self._ours)


users_folder = _WorkingFolder()
_left_behind: set[threading.Thread] = set()


def forbid_moving(thread: threading.Thread) -> None:
    """For a call that has timed out: it runs on while the run's files are being written."""
    _left_behind.add(thread)
    _watch_for_moves()


@cache
def _watch_for_moves() -> None:
    def refuse(event: str, _: object) -> None:
        if event == "os.chdir" and threading.current_thread() in _left_behind:
            raise RuntimeError("a call that has timed out cannot change the working folder")

    sys.addaudithook(refuse)
