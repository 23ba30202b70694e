"""Reads `offeval.yaml`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from offeval.core.settings import (
    MAX_VOTES,
    OLLAMA_URL,
    OPENAI_URL,
    VOTES,
    Choice,
    Connection,
    Device,
    HostedModels,
    Mode,
    Settings,
)
from offeval.inputs.problems import Problems
from offeval.inputs.scenarios.schema import METADATA_IS_REDACTED, RedactionSection
from offeval.inputs.settings.values import checked_address, checked_metrics, checked_thresholds
from offeval.inputs.yaml.substitution import expand_environment
from offeval.inputs.yaml.tree import load_yaml, map_text
from offeval.inputs.yaml.validation import Milliseconds, Section, Share, Texts, validate

_DEFAULT_URLS = {"openai": OPENAI_URL, "ollama": OLLAMA_URL}
_VARIABLE = r"^[A-Za-z_][A-Za-z0-9_]*$"


class _Server(Section):
    base_url: Annotated[str, AfterValidator(checked_address)] | None = None
    api_key_env: str | None = Field(None, pattern=_VARIABLE)
    api_version: str | None = None
    timeout: Milliseconds = 60_000
    max_retries: int = Field(2, ge=0, le=20)
    proxy: Annotated[str, AfterValidator(checked_address)] | None = None
    proxy_login_env: str | None = Field(None, pattern=_VARIABLE)

    def connection(self, default_url: str) -> Connection:
        timeout = (self.timeout or 60_000) / 1000
        return Connection(
            self.base_url or default_url,
            self.api_key_env,
            self.api_version,
            timeout,
            self.max_retries,
            self.proxy,
            self.proxy_login_env,
        )


class _Azure(_Server):
    base_url: Annotated[str, AfterValidator(checked_address)]


class _Hosted(_Server):
    judge_model: str | None = None
    embedding_model: str | None = None
    judge_window: int | None = Field(None, ge=1024)
    judge_max_tokens: int | None = Field(None, ge=1)
    embedding_window: int | None = Field(None, ge=64)

    def build(self) -> HostedModels:
        return HostedModels(
            self.connection(OPENAI_URL),
            self.judge_model,
            self.embedding_model,
            self.judge_window,
            self.judge_max_tokens,
            self.embedding_window,
        )


class _Providers(Section):
    openai: _Server | None = None
    azure_openai: _Azure | None = Field(None, alias="azure-openai")
    ollama: _Server | None = None


class SettingsFile(Section):
    """offeval's settings. A flag overrides each of them."""

    metrics: Annotated[Texts, AfterValidator(checked_metrics)] = Settings().metrics
    thresholds: Annotated[dict[str, Share], AfterValidator(checked_thresholds)] = {}
    mode: Mode = "auto"
    votes: int = Field(VOTES, ge=1, le=MAX_VOTES)
    fast: bool = False
    judge: str | None = None
    embedder: str | None = None
    device: Device = "auto"
    columns: dict[Literal["id", "question", "reference", "response", "context"], str] = {}
    fail_under: Share | None = None
    redaction: RedactionSection = Field(default_factory=lambda: RedactionSection(enabled=False))
    evaluators: dict[str, str] = {}

    provider: str | None = None
    model: str | None = None
    function: str | None = None
    command: str | None = None
    providers: _Providers = Field(default_factory=_Providers)
    concurrency: int | None = Field(None, ge=1, le=256)
    timeout: Milliseconds | None = None
    retries: int = Field(0, ge=0, le=20)

    openai: _Hosted | None = None
    offline: bool = False


def read_settings(path: Path) -> Settings:
    problems = Problems()
    keys = SettingsFile.keys() + _Hosted.keys() + RedactionSection.keys()
    file = validate(
        SettingsFile, map_text(load_yaml(path) or {}, expand_environment), path, problems, keys=lambda: keys
    )
    if file and not file.redaction.redact_metadata:
        problems.add("error", str(path), METADATA_IS_REDACTED)
    problems.raise_errors()
    assert file is not None
    servers = {name.replace("_", "-"): server for name, server in file.providers if server}
    return Settings(
        metrics=file.metrics,
        thresholds=file.thresholds,
        mode=file.mode,
        votes=file.votes,
        fast=file.fast,
        judge=Choice(default=_beside(path, file.judge)),
        embedder=Choice(default=_beside(path, file.embedder)),
        device=file.device,
        columns={str(role): column for role, column in file.columns.items()},
        fail_under=file.fail_under,
        redaction=file.redaction.build(),
        redact=file.redaction.enabled,
        evaluators=file.evaluators,
        code_folder=path.parent.absolute(),
        provider=Choice(default=file.provider or ("python" if file.function else "command" if file.command else None)),
        model=Choice(default=_beside(path, file.model)),
        function=file.function,
        command=file.command,
        providers={name: server.connection(_DEFAULT_URLS.get(name, "")) for name, server in servers.items()},
        concurrency=file.concurrency,
        timeout=file.timeout / 1000 if file.timeout else None,
        retries=file.retries,
        openai=file.openai.build() if file.openai else None,
        offline=file.offline,
    )


def _beside(settings_file: Path, model: str | None) -> str | None:
    """A model's path is relative to the settings file."""
    if model and (settings_file.parent / model).exists() and settings_file.parent != Path():
        return str(settings_file.parent / model)
    return model
