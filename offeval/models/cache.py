"""Model outputs, kept under a hash of everything that affects them. No text is stored as a key.

The folder also holds the FAISS indexes of references, which share its limit on size.
"""

import contextlib
import hashlib
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from offeval.core.errors import SetupError

FORMAT = 1
_KEYS_PER_QUERY = 500
_CHECKSUM_BYTES = 4
_BUSY_SECONDS = 30
# A full cache is cut back this far: not every write then has to make room, and no other run waits long.
_TRIMMED_TO = 0.98
_FULL_AUTO_VACUUM = 1
_SET_UP = f"""
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = {1 << 25};
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)
"""
# SQLite quotes a damaged schema in its message, which Python then fails to decode.
_FAULTS = (sqlite3.Error, OSError, UnicodeDecodeError)
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")

DEFAULT_LIMIT = "5GB"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_INDEX_SHARE = 0.25
_INDEXES_KEPT = 16
_DRAFT_SECONDS = 3600


def key_of(*parts: str) -> bytes:
    # No UTF-8 text holds the byte 0xFF, so different parts never join into the same bytes.
    return hashlib.blake2b(b"\xff".join(map(str.encode, parts)), digest_size=16).digest()


def database_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{_database(folder).name}*") if path.is_file()]


class Cache:
    """A cache only saves time: when it cannot be used, the run goes on with a temporary one.

    Any number of processes can share a folder. When it is full, the oldest entries go first.
    """

    def __init__(self, folder: Path | None, notice: Callable[[str], None]) -> None:
        """With no folder, nothing outlives this object."""
        self.folder = folder
        self.hits = self.writes = 0
        """Only a model's answers count as writes: they show that a batch's time was the model's."""
        self._notice = notice
        self._limit = size_limit()
        self._connection: sqlite3.Connection | None = None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        with self._recovering():
            for key, stored in self._select(keys):
                if stored and stored[:_CHECKSUM_BYTES] == _checksum(key, value := stored[_CHECKSUM_BYTES:]):
                    found[key] = value
        self.hits += len(found)
        return found

    def put(self, entries: dict[bytes, bytes], *, by_a_model: bool = True) -> None:
        self.writes += by_a_model
        rows = [(key, _checksum(key, value) + value) for key, value in entries.items()]
        with self._recovering():
            with self._connect() as connection:
                connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)
            self._trim()

    def count(self) -> int:
        with self._recovering():
            return self._number("SELECT count(*) FROM entries")
        return 0

    def clear(self) -> None:
        """A database that a run may have open is emptied, not removed. But emptying needs room on the disk."""
        assert self.folder is not None
        self._disconnect()
        if len(database_files(self.folder)) > 1:  # SQLite's log is there while anyone has it open
            with contextlib.suppress(*_FAULTS):
                self._connect().executescript("DELETE FROM entries; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
                return
        self._disconnect()
        _remove(self.folder)

    def close(self) -> None:
        if self._connection is not None and self.folder:
            with self._recovering():
                self._trim()  # an index may have been saved, or the limit lowered, since the last write
        self._disconnect()

    def _select(self, keys: Sequence[bytes]) -> Iterator[Any]:
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE key IN ({','.join('?' * len(some))})"
            yield from self._connect().execute(query, some).fetchall()

    def _trim(self) -> None:
        room = self._limit - (size_of(trim_indexes(self.folder, self._limit)) if self.folder else 0)
        while (size := self._number("PRAGMA page_count") * self._number("PRAGMA page_size")) > room:
            # Rows are numbered in the order of their writing.
            surplus = 1 + int(self._number("SELECT count(*) FROM entries") * (1 - _TRIMMED_TO * room / size))
            with self._connect() as connection:
                oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
                deleted = connection.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", [surplus]).rowcount
            if self._number("PRAGMA auto_vacuum") != _FULL_AUTO_VACUUM:  # once: from then on it shrinks by itself
                connection.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
            if not deleted:
                break

    def _number(self, query: str) -> int:
        return int(self._connect().execute(query).fetchone()[0])

    def _connect(self) -> sqlite3.Connection:
        if self._connection is not None:
            return self._connection
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
        # SQLite takes an empty name to mean a private file that it deletes by itself.
        name = _database(self.folder) if self.folder else ""
        self._connection = sqlite3.connect(name, timeout=_BUSY_SECONDS, check_same_thread=False)
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                if not self._number("PRAGMA page_count"):
                    self._connection.executescript("PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL")
                self._connection.executescript(_SET_UP)
                return self._connection
            except sqlite3.OperationalError as error:
                # SQLite does not wait for another process that is setting the same new database up.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            self._disconnect()
            if self.folder is None:
                return
            if isinstance(error, UnicodeDecodeError) or getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                with contextlib.suppress(OSError):
                    _remove(self.folder)
                    self._notice(f"The cache in {self.folder} was damaged, and is being rebuilt.")
                    return
            self._notice(f"The cache in {self.folder} cannot be used ({error}). Set OFFEVAL_CACHE to another folder.")
            self.folder = None


def _database(folder: Path) -> Path:
    return folder / f"cache-{FORMAT}.sqlite"


def _remove(folder: Path) -> None:
    for path in database_files(folder):
        path.unlink(missing_ok=True)


def _checksum(key: bytes, value: bytes) -> bytes:
    """SQLite notices damage to its own structures, but not to a value."""
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES)


def size_limit() -> int:
    """In bytes."""
    given = os.environ.get("OFFEVAL_CACHE_SIZE") or DEFAULT_LIMIT
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *([kmgt]?)b?", given.strip().lower())
    limit = int(float(size[1]) * _UNITS[size[2]]) if size else 0
    if limit < _UNITS["m"]:
        raise SetupError(f"OFFEVAL_CACHE_SIZE cannot be `{given}`. Give a size of at least 1MB, such as 500MB or 20GB.")
    return limit


def size_of(files: Iterable[Path]) -> int:
    size = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):  # another run has just removed it
            size += file.stat().st_size
    return size


def index_files(folder: Path) -> list[Path]:
    """Of every format, with any that were being written when a run was killed."""
    return [*folder.glob("references-[0-9]*/*.faiss"), *folder.glob("references-[0-9]*/.*.tmp")]


def trim_indexes(folder: Path, limit: int) -> list[Path]:
    """Removes the least recently used indexes until they fit their share of the limit, and returns the rest."""
    found = {}
    for file in index_files(folder):
        with contextlib.suppress(FileNotFoundError):
            found[file] = file.stat()
    kept: list[Path] = []
    room = limit * _INDEX_SHARE
    for file, status in sorted(found.items(), key=lambda each: -each[1].st_mtime):
        if file.suffix == ".tmp":
            if time.time() - status.st_mtime < _DRAFT_SECONDS:
                continue
        elif status.st_size <= room and len(kept) < _INDEXES_KEPT:
            kept.append(file)
            room -= status.st_size
            continue
        with contextlib.suppress(OSError):  # Windows keeps a file that another run is reading
            file.unlink()
    return kept
