"""Finds a local model by its name or path, or the default one for a role."""

from collections.abc import Callable
from pathlib import Path

from offeval.backends.llama.shards import shards_of
from offeval.errors import SetupError
from offeval.store.cache import Cache, key_of
from offeval.store.catalog import Role, defaults_for, find_entry
from offeval.store.files import sha256_of
from offeval.store.models import LocalModel, ModelStore, content_hash, files_under


class Finder:
    def __init__(self, cache: Cache, notice: Callable[[str], None]) -> None:
        self._cache = cache
        self._notice = notice
        self._store = ModelStore()
        self.under_test: set[str] = set()
        """The hashes of models that are being tested, and so are never the default judge."""

    def is_local(self, name: str) -> bool:
        return self._store.get(name) is not None or (bool(name) and Path(name).expanduser().exists())

    def default(self, role: Role) -> LocalModel | None:
        installed = filter(None, (self._store.get(entry.name) for entry in defaults_for(role)))
        model = next((model for model in installed if model.sha256 not in self.under_test), None)
        return model and self._store.usable(model)

    def named(self, role: Role, name: str) -> LocalModel:
        model, entry, path = self._store.get(name), find_entry(name), Path(name).expanduser()
        kind = "a GGUF file" if role == "judge" else "a sentence-transformers folder"
        if (known := model or entry) and known.role != role:
            raise SetupError(f"{name} has the role {known.role}, and {kind} is needed. See `offeval models list`.")
        if model:
            return self._store.usable(model)
        if role == "judge" and path.is_file():
            first, *others = shards_of(path)
            checksums = {shard.name: self._checksum(shard) for shard in (first, *others)}
            return LocalModel(first.name, role, content_hash(checksums) if others else checksums[first.name], first)
        if role == "embedder" and (path / "modules.json").is_file():
            self._notice(f"{path} would start seconds sooner after `offeval models add {path}`.")
            checksums = {file: self._checksum(source) for file, source in files_under(path).items()}
            return LocalModel(path.resolve().name, role, content_hash(checksums), path)
        if entry:
            raise SetupError(f"{entry.name} is not installed. Run `offeval models pull {entry.name}`.")
        raise SetupError(
            f"{name} is neither an installed model nor {kind}. See `offeval models list`, or install it with "
            "`offeval models add PATH`."
        )

    def missing(self, role: Role) -> str:
        """Says that there is no default model for a role, and how to get one."""
        absent = [entry for entry in defaults_for(role) if not self._store.get(entry.name)]
        wanted = min(absent, key=lambda entry: not entry.starter, default=None)
        pull = f"run `offeval models pull {wanted.name}`" if wanted else "install another"
        others = self._installed(role)
        if any(model.sha256 in self.under_test for model in others):
            return f"The model under test is never its own judge by default: {pull}, or name one with --judge."
        if others and role != "verifier":  # no flag names that role
            names = ", ".join(model.name for model in others)
            return f"No default {role} is installed: {pull}, or choose one with --{role} ({names})."
        return f"No {role} is installed: {pull}."

    def _installed(self, role: Role) -> list[LocalModel]:
        return [model for model in map(self._store.get, self._store.names()) if model and model.role == role]

    def _checksum(self, path: Path) -> str:
        """Hashing gigabytes takes seconds, so the answer is kept for as long as the file is untouched."""
        status = path.stat()
        key = key_of("file", ascii((path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
        checksum = self._cache.get([key]).get(key)
        if checksum is None:
            checksum = sha256_of(path).encode()
            self._cache.put({key: checksum})
        return checksum.decode()
