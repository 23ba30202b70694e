"""Where state lives, and how it is written."""

import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

RUNS_FOLDER = Path(".offeval", "runs")


def models_folder() -> Path:
    return _configured("OFFEVAL_MODELS") or platformdirs.user_data_path("offeval", appauthor=False) / "models"


def cache_folder() -> Path:
    return _configured("OFFEVAL_CACHE") or platformdirs.user_cache_path("offeval", appauthor=False)


def _configured(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def is_file(path: Path) -> bool:
    """For a name that may be a label. `Path.is_file` raises if it is too long for a file."""
    return os.path.isfile(path)  # noqa: PTH113


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. The file then appears at `path` whole, or not at all.

    A file that is replaced passes on who may read it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if is_replaced := path.is_file():
            draft.touch(mode=0o600)  # no one else may open it in the meantime
        yield draft
        if is_replaced:
            _copy_access(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if new.stat().st_gid != status.st_gid:
        try:
            shutil.chown(new, group=status.st_gid)
        except OSError:  # what one group was allowed must not pass to another
            mode &= ~stat.S_IRWXG
    new.chmod(mode)
