"""The models that offeval knows by name."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, TypedDict

from offeval.backends.generation import Adapter
from offeval.core.files import sha256_of

Role = Literal["embedder", "verifier", "judge", "contradiction"]
"""No run uses a contradiction model. Stores and archives of 0.3 hold one."""


class FileRecord(TypedDict):
    size: int
    sha256: str


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    name: str
    role: Role
    description: str
    source: str
    revision: str
    licence: str
    files: Mapping[str, FileRecord]
    starter: bool = False
    rank: int = 0
    english_only: bool = False
    adapter: str | None = None
    gguf_sha256: str | None = None
    marks: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_converted(self) -> bool:
        """Whether this is a judge whose GGUF file `pull` writes from a checkpoint."""
        return self.role == "judge" and "config.json" in self.files

    @property
    def size(self) -> int:
        return sum(record["size"] for record in self.files.values())


def packaged(name: str, folder: str = "models") -> Path:
    """The wheel's copy of something in this folder of the checkout."""
    copy = Path(__file__).parent / name
    return copy if copy.exists() else Path(__file__).parents[2] / folder / name


@cache
def catalog() -> list[CatalogEntry]:
    entries = tomllib.loads(packaged("catalog.toml").read_text("utf-8"))
    return [CatalogEntry(name, **fields) for name, fields in entries.items()]


def find_entry(name: str) -> CatalogEntry | None:
    """By its name here or at its source, in any letter case."""
    for entry in catalog():
        if name.lower() in (entry.name.lower(), entry.source.lower(), entry.source.lower().partition("/")[2]):
            return entry
    return None


def entry_for_gguf(checksum: str) -> CatalogEntry | None:
    """What is known of a catalog judge holds for a copy of its file under any name."""
    return next((entry for entry in catalog() if entry.gguf_sha256 == checksum), None)


def defaults_for(role: Role) -> list[CatalogEntry]:
    """The models that may serve a role when none is named, best first."""
    return sorted((entry for entry in catalog() if entry.role == role and entry.rank), key=lambda entry: -entry.rank)


def adapter_of(entry: CatalogEntry | None) -> Adapter | None:
    return _named(entry.adapter) if entry and entry.adapter else None


@cache
def _named(file: str) -> Adapter:
    path = packaged("adapters") / file
    return Adapter(sha256_of(path), path)
