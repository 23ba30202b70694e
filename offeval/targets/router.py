"""Sends each case that lacks a response to its provider."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from offeval.core.cases import Case, Suite, Target
from offeval.core.errors import SetupError
from offeval.models.selection import Models
from offeval.targets.base import WAYS_OUT, Provider
from offeval.targets.command import CommandProvider
from offeval.targets.function import FunctionProvider
from offeval.targets.gguf import GgufProvider
from offeval.targets.server import SERVER_PROVIDERS, ServerProvider

PROVIDERS = ("gguf", *SERVER_PROVIDERS, "python", "command")


class Router:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._settings = models.settings
        self._providers: dict[Target, Provider | None] = {}

    def prepare(self, suite: Suite) -> None:
        """Refuses a suite whose model under test cannot be used, before anything is run."""
        providers = [self._provider(case) for case in suite.examples if case.awaits_response]
        if providers and len(providers) == len(suite.examples) and not any(providers):
            raise SetupError(f"{suite.source}: has no recorded responses, and names no model to ask. {WAYS_OUT}")

    def respond(self, cases: Sequence[Case]) -> list[Case]:
        answered = list(cases)
        waiting: defaultdict[Provider, list[int]] = defaultdict(list)
        for index, case in enumerate(cases):
            if not case.awaits_response:
                continue
            provider = self._provider(case)
            if provider is None:
                answered[index] = replace(case, problem=f"{case.place}: has no recorded response. {WAYS_OUT}")
            elif case.question is None:
                answered[index] = replace(case, problem=f"{case.place}: has no prompt to answer. Add one.")
            else:
                waiting[provider].append(index)
        for provider, indices in waiting.items():
            for index, case in zip(indices, provider.respond([cases[i] for i in indices]), strict=True):
                answered[index] = case
                if case.origin and not case.origin.complete:
                    self._models.notice("Some responses were stopped by the limit on tokens. --max-tokens raises it.")
        return answered

    def _provider(self, case: Case) -> Provider | None:
        described = case.target or Target()
        target = Target(described.provider, described.model, described.connection)
        if target not in self._providers:
            try:
                self._providers[target] = self._build(target)
            except SetupError as error:
                raise SetupError(f"{case.place}: {error} {WAYS_OUT}") from error
        return self._providers[target]

    def _build(self, target: Target) -> Provider | None:
        settings = self._settings
        name, model = settings.provider.over(target.provider), settings.model.over(target.model) or ""
        if name is None:
            if not model and not target.connection:
                return None
            name = "gguf" if not target.connection and self._models.is_local(model) else "openai"
        if name == "gguf":
            if not model:
                raise SetupError("no model is named for the provider `gguf`.")
            return GgufProvider(self._models.model_under_test(model), settings, self._models.notice)
        if name in SERVER_PROVIDERS:
            provider = ServerProvider(name, model, target, settings, self._models.notice)
            self._models.hosted_under_test.add(provider.model)
            return provider
        if name == "python" and settings.function is not None:
            return FunctionProvider(settings.function, settings, self._models.notice)
        if name == "command" and settings.command:
            return CommandProvider(settings.command, settings, self._models.notice)
        if name in ("python", "command"):
            key = "function" if name == "python" else "command"
            raise SetupError(f"the provider `{name}` needs --{key}, or `{key}` in offeval.yaml.")
        raise SetupError(f"the provider `{name}` is not supported. These are: {', '.join(PROVIDERS)}.")
