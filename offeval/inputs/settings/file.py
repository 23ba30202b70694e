"""Reads `offeval.yaml`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, create_model

from offeval.core.choices import ColumnRole
from offeval.core.settings import OLLAMA_URL, OPENAI_URL, Choice, Connection, HostedModels, Settings
from offeval.inputs.problems import Problems
from offeval.inputs.scenarios.schema import METADATA_IS_REDACTED, RedactionSection
from offeval.inputs.settings.options import MAX_RETRIES, OPTIONS, Option
from offeval.inputs.settings.values import checked_address, checked_metrics, checked_thresholds
from offeval.inputs.yaml.substitution import expand_environment
from offeval.inputs.yaml.tree import load_yaml, map_text
from offeval.inputs.yaml.validation import Milliseconds, Section, Share, Texts, validate

_DEFAULT_URLS = {"openai": OPENAI_URL, "ollama": OLLAMA_URL}
_DEFAULTS = Settings()
_VARIABLE = r"^[A-Za-z_][A-Za-z0-9_]*$"


class _Server(Section):
    base_url: Annotated[str, AfterValidator(checked_address)] | None = None
    api_key_env: str | None = Field(None, pattern=_VARIABLE)
    api_version: str | None = None
    timeout: Milliseconds = 60_000
    max_retries: int = Field(2, ge=0, le=MAX_RETRIES)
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


class _OwnKeys(Section):
    """The keys that only the file has, and the options that it writes in a way of its own."""

    metrics: Annotated[Texts, AfterValidator(checked_metrics)] = _DEFAULTS.metrics
    thresholds: Annotated[dict[str, Share], AfterValidator(checked_thresholds)] = {}
    columns: dict[ColumnRole, str] = {}
    timeout: Milliseconds | None = None
    redaction: RedactionSection = Field(default_factory=lambda: RedactionSection(enabled=False))
    evaluators: dict[str, str] = {}
    providers: _Providers = Field(default_factory=_Providers)
    openai: _Hosted | None = None

    def build(self, path: Path) -> Settings:
        servers = {name.replace("_", "-"): server for name, server in self.providers if server}
        return Settings(
            metrics=self.metrics,
            thresholds=self.thresholds,
            columns={str(role): column for role, column in self.columns.items()},
            timeout=self.timeout / 1000 if self.timeout else None,
            redaction=self.redaction.build(),
            redact=self.redaction.enabled,
            evaluators=self.evaluators,
            code_folder=path.parent.absolute(),
            providers={name: server.connection(_DEFAULT_URLS.get(name, "")) for name, server in servers.items()},
            openai=self.openai.build() if self.openai else None,
        )


def _field(name: str, option: Option) -> tuple[Any, Any]:
    default = getattr(_DEFAULTS, name)
    default = None if isinstance(default, Choice) else default
    kind: Any = str if option.type is Path else option.type
    if option.between:
        least, most = option.between
        kind = Annotated[kind, Field(ge=least, le=most, allow_inf_nan=False if kind is float else None)]
    if option.validator:
        kind = Annotated[kind, AfterValidator(option.validator)]
    return kind | None if default is None else kind, default


_FROM_OPTIONS: dict[str, Any] = {
    name: _field(name, option)
    for name, option in OPTIONS.items()
    if option.in_file and name not in _OwnKeys.model_fields
}
SettingsFile = create_model(
    "SettingsFile", __base__=_OwnKeys, __doc__="offeval's settings. A flag overrides each of them.", **_FROM_OPTIONS
)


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
    values = {name: getattr(file, name) for name in _FROM_OPTIONS}
    values |= {name: _beside(path, values[name]) for name in ("judge", "embedder", "verifier", "model")}
    if not values["provider"]:
        values["provider"] = "python" if values["function"] else "command" if values["command"] else None
    for name in values:
        if isinstance(getattr(_DEFAULTS, name), Choice):
            values[name] = Choice(default=values[name])
    return replace(file.build(path), **values)


def _beside(settings_file: Path, model: str | None) -> str | None:
    """A model's path is relative to the settings file."""
    if model and (settings_file.parent / model).exists() and settings_file.parent != Path():
        return str(settings_file.parent / model)
    return model
