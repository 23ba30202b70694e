"""Chooses the model for each role, and the device for each model."""

import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from offeval.errors import SetupError
from offeval.results import ModelUse
from offeval.settings import Choice, Settings
from offeval.store.cache import Cache
from offeval.store.catalog import Role, find_entry
from offeval.store.files import cache_folder
from offeval.store.models import LocalModel
from offeval.toolkit.base import CachedModel, Local
from offeval.toolkit.finder import Finder
from offeval.toolkit.language import LanguageModel, LocalLanguageModel
from offeval.toolkit.placement import Placement, place

if TYPE_CHECKING:  # these import NumPy, which a suite that needs no model should not wait for
    from offeval.toolkit.encoders import Embedder
    from offeval.toolkit.verifier import Verifier

Value = TypeVar("Value")
LocalKind = TypeVar("LocalKind", bound=Local[Any])

_OPENAI_NAME = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|text-embedding-", re.IGNORECASE)
_OTHER_HOSTED_NAME = re.compile(r"claude-|gemini-|mistral-\w+-latest|command-r", re.IGNORECASE)


class Toolkit:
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
        from offeval.toolkit.encoders import LocalEmbedder

        model = self._choose("embedder", self.settings.embedder, named)
        if isinstance(model, str):
            from offeval.toolkit.hosted import HostedEmbedder

            return self._once(("hosted embedder", model), lambda: HostedEmbedder(model, self.settings, self.cache))
        return self._local(LocalEmbedder, model) if model else None

    def judge(self, named: str | None = None) -> LanguageModel | None:
        """None if no judge is named and none is available."""
        model = self._choose("judge", self.settings.judge, named)
        if isinstance(model, str):
            from offeval.toolkit.hosted import HostedJudge

            return self._once(("hosted judge", model), lambda: HostedJudge(model, self.settings, self.cache))
        return self._local(LocalLanguageModel, model) if model else None

    def verifier(self) -> "Verifier | None":
        from offeval.toolkit.verifier import Verifier

        model = self._once("verifier", lambda: self._finder.default("verifier"))
        return self._local(Verifier, model) if model else None

    def aligner(self) -> "Embedder | None":
        """The embedder that finds similar references. It is the catalog's, whose scale of cosines we know."""
        from offeval.toolkit.encoders import LocalEmbedder

        model = self._once("aligner", lambda: self._finder.default("embedder"))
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
