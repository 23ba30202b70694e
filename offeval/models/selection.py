"""Chooses the model for each role, and the device for each model."""

import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from offeval.backends.llama.shards import shards_of
from offeval.core.errors import SetupError
from offeval.core.files import cache_folder, sha256_of
from offeval.core.results import ModelUse
from offeval.core.settings import Choice, Settings
from offeval.models.base import CachedModel, Local
from offeval.models.cache import Cache, key_of
from offeval.models.catalog import Role, defaults_for, find_entry
from offeval.models.language import LanguageModel, LocalLanguageModel
from offeval.models.placement import Placement, place
from offeval.models.store import LocalModel, ModelStore, content_hash, files_under, is_verifier

if TYPE_CHECKING:  # these import NumPy, which a suite that needs no model should not wait for
    from offeval.models.embedder import Embedder
    from offeval.models.verifier import Verifier

Value = TypeVar("Value")
LocalKind = TypeVar("LocalKind", bound=Local[Any])

_OPENAI_NAME = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|text-embedding-", re.IGNORECASE)
_OTHER_HOSTED_NAME = re.compile(r"claude-|gemini-|mistral-\w+-latest|command-r", re.IGNORECASE)
_KINDS = {"judge": "a GGUF file", "embedder": "a sentence-transformers folder", "verifier": "a verifier's folder"}


class Models:
    def __init__(self, settings: Settings, notice: Callable[[str], None], cases: int = 1) -> None:
        self.settings = settings
        self.notice = notice
        self.cache = Cache(cache_folder() if settings.cache else None, notice)
        self._unsaved = Cache(None, notice)
        self.hosted_under_test: set[str] = set()
        """The names of models on servers that are being tested, and so are never the default judge."""
        self._cases = cases
        self._finder = Finder(self.cache, notice)
        self._known: dict[Hashable, Any] = {}

    def embedder(self, named: str | None = None) -> "Embedder | None":
        """None if no embedder is named and none is available."""
        from offeval.models.embedder import LocalEmbedder

        model = self._choose("embedder", self.settings.embedder, named)
        if isinstance(model, str):
            from offeval.models.hosted import HostedEmbedder

            return self._once(("hosted embedder", model), lambda: HostedEmbedder(model, self.settings, self.cache))
        return self._local(LocalEmbedder, model) if model else None

    def judge(self, named: str | None = None) -> LanguageModel | None:
        """None if no judge is named and none is available."""
        model = self._choose("judge", self.settings.judge, named)
        if isinstance(model, str):
            from offeval.models.hosted import HostedJudge

            return self._once(("hosted judge", model), lambda: HostedJudge(model, self.settings, self.cache))
        return self._local(LocalLanguageModel, model) if model else None

    def verifier(self) -> "Verifier | None":
        from offeval.models.verifier import Verifier

        name, finder = self.settings.verifier, self._finder
        model = self._once("verifier", lambda: finder.named("verifier", name) if name else finder.default("verifier"))
        return self._local(Verifier, model) if model else None

    def default_embedder(self) -> "Embedder | None":
        """The embedder that finds similar references. It is the catalog's, whose scale of cosines we know."""
        from offeval.models.embedder import LocalEmbedder

        model = self._once("default_embedder", lambda: self._finder.default("embedder"))
        return self._local(LocalEmbedder, model) if model else None

    def model_under_test(self, name: str) -> LocalLanguageModel:
        """Its responses are never cached: a run is meant to ask it."""
        model = self._finder.named("judge", name)
        self._finder.under_test.add(model.sha256)
        return self._once(
            ("under test", model),
            lambda: LocalLanguageModel(model, self._unsaved, self._place(model), role="model under test"),
        )

    def is_local(self, name: str) -> bool:
        return self._finder.is_local(name)

    def missing(self, role: Role) -> str:
        return self._once(("missing", role), lambda: self._finder.missing(role))

    def chosen(self) -> list[CachedModel]:
        """Every model that has been asked for, used or not."""
        return [each for each in self._known.values() if isinstance(each, CachedModel)]

    def models_used(self) -> tuple[ModelUse, ...]:
        return tuple(each.use for each in self.chosen() if each.was_used)

    def close(self) -> None:
        self.cache.close()
        self._unsaved.close()

    def _once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = make()
        return cast(Value, self._known[key])

    def _choose(self, role: Literal["embedder", "judge"], choice: Choice, named: str | None) -> LocalModel | str | None:
        """A local model, or the name of a hosted one."""
        return self._once((role, named), lambda: self._resolve(role, choice, named))

    def _resolve(
        self, role: Literal["embedder", "judge"], choice: Choice, named: str | None
    ) -> LocalModel | str | None:
        hosted = self._hosted_default(role)
        name = choice.over(named)
        if name is None:
            if (local := self._finder.default(role)) or not hosted:
                return local
            self.notice(f"No local {role} is installed, so the hosted {hosted} is used.")
            return hosted
        if self._finder.is_local(name):
            return self._finder.named(role, name)
        if hosted and find_entry(name):
            self.notice(f"{name} is not installed, so the hosted {hosted} is used in its place.")
            return hosted
        is_served = _OPENAI_NAME.match(name) or name == self._configured_name(role)
        if not (is_served or _OTHER_HOSTED_NAME.match(name)):
            return self._finder.named(role, name)
        if is_served and self._may_use_server():
            return name
        if choice.flag or name == choice.default:
            raise SetupError(
                f"{name} is a hosted model. It needs an `openai:` block in offeval.yaml, and no --offline."
            )
        stand_in = self._resolve(role, choice, None)
        if stand_in:
            used = f"the local {stand_in.name}" if isinstance(stand_in, LocalModel) else stand_in
            self.notice(f"{name} is a hosted model, so {used} is used in its place.")
        return stand_in

    def _configured_name(self, role: Role) -> str | None:
        block = self.settings.openai
        if block is None:
            return None
        return block.judge_model if role == "judge" else block.embedding_model

    def _hosted_default(self, role: Role) -> str | None:
        name = self._configured_name(role)
        return name if self._may_use_server() and name not in self.hosted_under_test else None

    def _may_use_server(self) -> bool:
        if self.settings.openai is None:
            return False
        from offeval.backends.transport import is_loopback

        return not self.settings.offline or is_loopback(self.settings.openai.connection.base_url)

    def _local(self, kind: type[LocalKind], model: LocalModel) -> LocalKind:
        return self._once(model, lambda: kind(model, self.cache, self._place(model)))

    def _place(self, model: LocalModel) -> Placement:
        return place(model, self.settings.device, self._cases, self.notice)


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
        kind = _KINDS[role]
        if (known := model or entry) and known.role != role:
            raise SetupError(f"{name} has the role {known.role}, and {kind} is needed. See `offeval models list`.")
        if model:
            return self._store.usable(model)
        if role == "judge" and path.is_file():
            first, *others = shards_of(path)
            checksums = {shard.name: self._checksum(shard) for shard in (first, *others)}
            return LocalModel(first.name, role, content_hash(checksums) if others else checksums[first.name], first)
        if (role == "embedder" and (path / "modules.json").is_file()) or (role == "verifier" and is_verifier(path)):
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
        if others:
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
