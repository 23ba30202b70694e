"""The choices that hold for a whole run, after flags have been laid over `offeval.yaml`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from offeval.core.cases import DEFAULT_PATTERNS, Redaction, split_tags
from offeval.core.choices import MAX_VOTES as MAX_VOTES
from offeval.core.choices import VOTES as VOTES
from offeval.core.choices import Device as Device
from offeval.core.choices import Mode as Mode

OPENAI_URL = "https://api.openai.com/v1"
OLLAMA_URL = "http://localhost:11434/v1"


@dataclass(frozen=True, slots=True)
class Connection:
    """An OpenAI-compatible server that the user named in `offeval.yaml` or by flag."""

    base_url: str
    api_key_env: str | None = None
    api_version: str | None = None
    timeout: float = 60.0
    max_retries: int = 2
    proxy: str | None = None
    proxy_login_env: str | None = None


@dataclass(frozen=True, slots=True)
class HostedModels:
    """The `openai:` block."""

    connection: Connection
    judge_model: str | None = None
    embedding_model: str | None = None
    judge_window: int | None = None
    judge_max_tokens: int | None = None
    embedding_window: int | None = None


@dataclass(frozen=True, slots=True)
class Choice:
    """A setting that a case can also make. A flag overrides the case; the settings file only fills in for it."""

    flag: str | None = None
    default: str | None = None

    def over(self, own: str | None) -> str | None:
        return self.flag or own or self.default


@dataclass(frozen=True, slots=True)
class Settings:
    """A field that an option sets has the option's name. `run.json` keeps each field under its name."""

    metrics: tuple[str, ...] = ("adherence",)
    expectations: tuple[Mapping[str, Any], ...] = ()
    """The metrics that Python gave in the shape of a scenario's `expected`."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """By type of check. Like `mode`, `votes`, `timeout` and `retries`, they apply where a case sets none."""
    mode: Mode = "auto"
    votes: int = VOTES
    fast: bool = False
    judge: Choice = Choice()
    embedder: Choice = Choice()
    verifier: str | None = None
    device: Device = "auto"
    cache: bool = True
    trust_judge: bool = False
    resume: bool = False
    ray: str | None = None
    """The address of a Ray cluster, or `local`."""
    label: str | None = None
    tags: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """The dataset column that was named for a role."""
    encoding: str | None = None
    responses: str | None = None
    fail_under: float | None = None
    redaction: Redaction = field(default_factory=Redaction)
    redact: bool = False
    """Whether every case is redacted, whatever its scenario says."""
    evaluators: Mapping[str, str] = field(default_factory=dict)
    code_folder: Path = Path()
    """Where the modules that `evaluators` and `function` name are looked for, beside the working folder."""

    provider: Choice = Choice()
    model: Choice = Choice()
    function: str | Callable[..., Any] | None = None
    """Its name, or from Python the function itself."""
    command: str | None = None
    base_url: str | None = None
    """From a flag, with `api_key_env`. It overrides every other address of the model under test."""
    api_key_env: str | None = None
    providers: Mapping[str, Connection] = field(default_factory=dict)
    concurrency: int | None = None
    timeout: float | None = None
    retries: int = 0
    max_tokens: int | None = None
    repeat: int = 1

    openai: HostedModels | None = None
    offline: bool = False

    @property
    def asks_anew(self) -> bool:
        """A model under test that a flag names is asked even where a response is recorded."""
        return bool(self.provider.flag or self.model.flag)

    def redaction_for(self, own: Redaction | None = None, *, enabled: bool = False) -> Redaction | None:
        """`own` is a scenario's block. It can add to the redaction that the run asks for, and never take from it."""
        if not self.redact:
            return replace(own, patterns=own.patterns or self.redaction.patterns) if own and enabled else None
        if own is None:
            return self.redaction
        patterns = dict.fromkeys((self.redaction.patterns or DEFAULT_PATTERNS) + (own.patterns or DEFAULT_PATTERNS))
        return replace(self.redaction, patterns=tuple(patterns), replacement=own.replacement)

    def selects(self, tags: Iterable[str]) -> bool:
        if not self.tags:
            return True
        return not {tag.casefold() for tag in self.tags}.isdisjoint(tag.casefold() for tag in split_tags(tags))
