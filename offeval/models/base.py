"""What every model of a run has: an identity and cached answers. A local one also has a runtime, loaded on need."""

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from offeval.backends.devices import present_gpu
from offeval.backends.generation import ModelError
from offeval.core.errors import SetupError
from offeval.core.results import ModelUse
from offeval.models.cache import Cache, key_of
from offeval.models.placement import Placement, idle_gpu_notice, refusal
from offeval.models.store import LocalModel
from offeval.text.readability import is_foreign_script

Runtime = TypeVar("Runtime")
Item = TypeVar("Item", bound=Hashable)

# Runtimes outlive a run, so that repeated calls from Python load each model once.
_loaded: dict[tuple[str, bool], Any] = {}
# A llama.cpp context has one owner, and models that run at once only take cores from each other.
_one_at_a_time = threading.RLock()


class CachedModel:
    english_only = False

    def __init__(self, use: ModelUse, identity: str, cache: Cache) -> None:
        """`identity` stands for everything about the model that affects its answers."""
        self.name = use.name
        self.use = use
        self.was_used = False
        self.cache = cache
        self._identity = identity

    def illegible_characters(self, texts: Iterable[str]) -> set[str]:
        """The characters of these texts that the model is known not to read."""
        return set()

    def key(self, kind: str, description: str) -> bytes:
        return key_of(kind, self._identity, description)

    def _recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return self.cache.get(keys)

    def _remember(self, answers: dict[bytes, bytes]) -> None:
        self.cache.put(answers)

    def _cached(
        self,
        kind: str,
        items: Sequence[Item],
        describe: Callable[[Item], str],
        compute: Callable[[list[Item]], Iterable[bytes | ModelError]],
    ) -> list[bytes | ModelError]:
        """An answer for each item. `compute` sees each item that the cache lacks, once. No failure is cached."""
        if not items:
            return []
        self.was_used = True
        keys = {item: self.key(kind, describe(item)) for item in dict.fromkeys(items)}
        answers: dict[bytes, bytes | ModelError] = dict(self._recall(list(keys.values())))
        if missing := [item for item, key in keys.items() if key not in answers]:
            with _one_at_a_time:
                computed = dict(zip((keys[item] for item in missing), compute(missing), strict=True))
            self._remember({key: answer for key, answer in computed.items() if isinstance(answer, bytes)})
            answers |= computed
        return [answers[keys[item]] for item in items]

    def _uncached(self, compute: Callable[[], list[Any]]) -> list[Any]:
        self.was_used = True
        with _one_at_a_time:
            return compute()

    def _cached_json(
        self,
        kind: str,
        items: Sequence[Item],
        describe: Callable[[Item], str],
        compute: Callable[[list[Item]], Iterable[Any]],
    ) -> list[Any]:
        def encoded(missing: list[Item]) -> list[bytes | ModelError]:
            return [each if isinstance(each, ModelError) else json.dumps(each).encode() for each in compute(missing)]

        answers = self._cached(kind, items, describe, encoded)
        return [json.loads(answer.decode()) if isinstance(answer, bytes) else answer for answer in answers]


class Local(CachedModel, ABC, Generic[Runtime]):
    def __init__(self, model: LocalModel, cache: Cache, placement: Placement, role: str | None = None) -> None:
        super().__init__(ModelUse(model.name, role or model.role, model.sha256, "cache"), model.sha256, cache)
        self.model = model
        self.english_only = model.english_only
        self._placement = placement
        self._legible: dict[str, bool] = {}

    def illegible_characters(self, texts: Iterable[str]) -> set[str]:
        characters = {character for character in set().union(*texts) if not character.isspace()}
        new = [character for character in characters if character not in self._legible]
        known = self._cached_json("legible/1", new, str, lambda missing: [self._can_read(c) for c in missing])
        for character, in_vocabulary in zip(new, known, strict=True):
            self._legible[character] = in_vocabulary and not (self.english_only and is_foreign_script(character))
        return {character for character in characters if not self._legible[character]}

    @abstractmethod
    def _load(self, *, use_gpu: bool) -> tuple[Runtime, str]:
        """The runtime, and the device that it is on."""

    @abstractmethod
    def _can_read(self, character: str) -> bool: ...

    def _runtime(self) -> Runtime:
        key = (self.model.sha256, self._placement.use_gpu)
        if key not in _loaded:
            loaded = self._load_on_best_device()
            if self.model.was_replaced():  # its answers would be cached, and reported, as the old model's
                raise SetupError(f"{self.name} was replaced in the model store during this run. Run it again.")
            _loaded[key] = loaded
        runtime: Runtime
        runtime, device = _loaded[key]
        if self._placement.required not in (None, device):
            raise refusal(self.model, str(self._placement.required))
        if self.use.device != device:
            self.use = replace(self.use, device=device)
        return runtime

    def _load_on_best_device(self) -> tuple[Runtime, str]:
        placement = self._placement
        gpu = present_gpu() if placement.use_gpu else None
        try:
            runtime, device = self._load(use_gpu=placement.use_gpu)
        except SetupError as error:
            if gpu is None:
                raise
            loaded = self._load(use_gpu=False)  # if this fails too, the fault is the model's
            cause = re.search(r"\((.*)\)\.", str(error).removeprefix(str(self.model.path)))
            fault = f"{self.name} could not be loaded on the GPU ({cause[1] if cause else error})"
            if placement.required:
                raise SetupError(f"{fault}. Free some of its memory, or use --device cpu.") from error
            placement.notice(f"{fault}, so it runs on the CPU.")
            return loaded
        if gpu and device == "cpu" and not placement.required:
            placement.notice(idle_gpu_notice(self.model, gpu))
        return runtime, device
