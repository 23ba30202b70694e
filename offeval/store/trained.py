"""The adapters that come with offeval. Each trains one model of the catalog for its role."""

from functools import cache

from offeval.backends.generation import Adapter
from offeval.store.catalog import CatalogEntry, packaged
from offeval.store.files import sha256_of


def adapter_of(entry: CatalogEntry | None) -> Adapter | None:
    return _named(entry.adapter) if entry and entry.adapter else None


@cache
def _named(file: str) -> Adapter:
    path = packaged("adapters") / file
    return Adapter(sha256_of(path), path)
