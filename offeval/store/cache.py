"""Model outputs, kept under a hash of everything that affects them. No text is stored as a key."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

FORMAT = 1
_KEYS_PER_QUERY = 500
_CHECKSUM_BYTES = 4


def key_of(*parts: str) -> bytes:
    # No UTF-8 text holds the byte 0xFF, so different parts never join into the same bytes.
    return hashlib.blake2b(b"\xff".join(part.encode() for part in parts), digest_size=16).digest()


class Cache:
    """A cache only saves time: when it cannot be used, the run goes on with a temporary one."""

    def __init__(self, folder: Path | None, notice: Callable[[str], None]) -> None:
        """With no folder, nothing outlives this object."""
        self.folder = folder
        self._notice = notice
        self._connection: sqlite3.Connection | None = None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        def select(connection: sqlite3.Connection) -> dict[bytes, bytes]:
            found = {}
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT key, value FROM entries WHERE key IN ({','.join('?' * len(some))})"
                for key, stored in connection.execute(query, some):
                    value = stored[_CHECKSUM_BYTES:]
                    if stored[:_CHECKSUM_BYTES] == _checksum(key, value):
                        found[key] = value
            return found

        try:
            return select(self._connect())
        except (sqlite3.Error, OSError) as error:
            self._recover(error)
            return {}

    def put(self, entries: dict[bytes, bytes]) -> None:
        rows = [(key, _checksum(key, value) + value) for key, value in entries.items()]
        try:
            with self._connect() as connection:
                connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            self._recover(error)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
            # SQLite takes an empty name to mean a private file that it deletes by itself.
            self._connection = sqlite3.connect(_database(self.folder) if self.folder else "", timeout=30)
            self._connection.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
            )
        return self._connection

    def _recover(self, error: Exception) -> None:
        self.close()
        if self.folder is None:
            return
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            self._notice(f"The cache in {self.folder} was damaged, and is being rebuilt.")
            for path in self.folder.glob(f"{_database(self.folder).name}*"):
                path.unlink(missing_ok=True)
        else:
            self._notice(f"The cache in {self.folder} cannot be used ({error}). Set OFFEVAL_CACHE to another folder.")
            self.folder = None


def _database(folder: Path) -> Path:
    return folder / f"cache-{FORMAT}.sqlite"


def _checksum(key: bytes, value: bytes) -> bytes:
    """SQLite notices damage to its own structures, but not to a value."""
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES)
