"""A model under test behind an OpenAI-compatible server, and the rules on which servers may be contacted."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from offeval.backends.endpoint import AZURE_SUFFIX, DEFAULT_CONCURRENCY, OPENAI_HOST, Endpoint, key_for, same_server
from offeval.backends.generation import Completion
from offeval.backends.transport import host_of, is_loopback
from offeval.core.cases import Case, Target
from offeval.core.errors import OutOfTokensError, RequestError, SetupError
from offeval.core.settings import OLLAMA_URL, OPENAI_URL, Connection, Settings
from offeval.inputs.settings.values import checked_address
from offeval.targets.base import OneByOne, seed_of

SERVER_PROVIDERS = ("openai", "azure-openai", "ollama")
_OLLAMA = Connection(OLLAMA_URL)
_AZURE_API_VERSION = "2025-04-01-preview"  # the last dated release, 2024-10-21, is refused for reasoning models


class ServerProvider(OneByOne):
    default_concurrency = DEFAULT_CONCURRENCY
    has_own_time_limit = True

    def __init__(
        self, name: str, model: str, target: Target, settings: Settings, notice: Callable[[str], None]
    ) -> None:
        # When a flag changes the provider, the scenario's connection and its key no longer apply.
        is_overridden = settings.provider.flag and name != (target.provider or "openai")
        described = {} if is_overridden else dict(target.connection)
        if name == "azure-openai" and not settings.model.flag:
            model = described.get("deployment_name") or model
        if not model:
            raise SetupError(f"no model is named for the provider `{name}`.")
        super().__init__(name, model, settings, notice)
        connection, key = _connection(name, described, settings)
        self._endpoint = Endpoint(connection, key, offline=settings.offline)

    def _ask(self, case: Case, timeout: float | None) -> Completion:
        target = case.target or Target()
        sampling: dict[str, Any] = {"temperature": target.temperature, "seed": seed_of(case)}
        limit = self._settings.max_tokens or target.max_tokens
        try:
            samples = self._endpoint.chat(self.model, case.prompt, timeout=timeout, max_tokens=limit, **sampling)
        except OutOfTokensError as error:
            raise RequestError(f"{error} If it thinks first, raise --max-tokens.") from error
        for name, value in sampling.items():
            if value is not None and name in self._endpoint.refused:
                self._notice(f"{self.model} does not take the scenario's `{name}`, so it is asked without.")
        return samples[0]


def _connection(name: str, described: dict[str, str], settings: Settings) -> tuple[Connection, str | None]:
    """`described` is the scenario's `providerConfig`. It can choose among permitted servers, but permits none."""
    configured = _configured(name, settings)
    own = _described_address(name, described)
    try:
        wanted = settings.base_url or (configured and configured.base_url if own is None else checked_address(own))
    except ValueError as error:
        raise SetupError(f"in `providerConfig`, {error}") from error
    if not wanted:
        raise SetupError(
            f"the provider `{name}` is not configured: a scenario or a key alone cannot send data off this machine. "
            f"Give --base-url, or `providers.{name}` in offeval.yaml."
        )
    if configured and same_server(wanted, configured.base_url):
        connection = replace(configured, base_url=wanted)
    elif settings.base_url or is_loopback(wanted):
        connection = Connection(wanted)
    else:
        raise SetupError(
            f"the scenario names {host_of(wanted)}, but only offeval.yaml or a flag can permit another machine. "
            f"Give --base-url, or `providers.{name}.baseUrl` in offeval.yaml."
        )

    version = described.get("api_version") or connection.api_version
    connection = replace(
        connection,
        api_key_env=settings.api_key_env or connection.api_key_env,
        api_version=version or _AZURE_API_VERSION if name == "azure-openai" else None,
        timeout=float(described.get("timeout", 0)) / 1000 or connection.timeout,
        max_retries=int(described.get("max_retries", connection.max_retries)),
    )
    if "${" in (connection.api_version or ""):
        raise _unset("apiVersion")
    # A scenario's key is for the server that the scenario names, or else for its provider's own.
    if not connection.api_key_env and described.get("api_key") and same_server(own or OPENAI_URL, wanted):
        if "${" in described["api_key"]:
            raise _unset("apiKey")
        return connection, described["api_key"]
    return connection, key_for(connection)


def _configured(name: str, settings: Settings) -> Connection | None:
    if name in settings.providers:
        return settings.providers[name]
    # The `openai:` block may name a server of the user's that answers for any model. That would be a substitution.
    if name == "openai" and settings.openai and host_of(settings.openai.connection.base_url) == OPENAI_HOST:
        return settings.openai.connection
    return _OLLAMA if name == "ollama" else None


def _described_address(name: str, described: dict[str, str]) -> str | None:
    if "base_url" not in described and name == "azure-openai" and "resource_name" in described:
        return f"https://{described['resource_name']}{AZURE_SUFFIX}"
    return described.get("base_url")


def _unset(key: str) -> SetupError:
    return SetupError(f"`providerConfig.{key}` uses an environment variable that is not set. Set it.")
