"""Changes to the model store. A model is prepared in a hidden folder and then renamed, so it is whole or absent."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from offeval.models.store import ModelStore


@contextmanager
def locked_workspace(store: ModelStore, say: Callable[[str], None]) -> Iterator[Path]:
    """An empty folder in the store, which one process has at a time. Runs read the store without waiting."""
    store.root.mkdir(parents=True, exist_ok=True)
    workspace = store.root / ".installing"
    lock = FileLock(store.root / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another offeval to finish installing in {store.root}")
        lock.acquire()
    try:
        shutil.rmtree(workspace, ignore_errors=True)  # left by an install that was killed
        workspace.mkdir()
        yield workspace
    finally:
        shutil.rmtree(workspace, ignore_errors=True)
        lock.release()


def put_in_place(staged: Path, target: Path, workspace: Path) -> None:
    if target.exists() or target.is_symlink():
        target.rename(workspace / f"replaced-{target.name}")
    staged.rename(target)
