"""The choices of one call, by flag or from Python, laid over `offeval.yaml`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, TypeVar, get_args

from offeval.core.cases import Suite, split_tags
from offeval.core.errors import InputError
from offeval.core.settings import MAX_VOTES, Device, Mode, Settings
from offeval.inputs.problems import suggestion
from offeval.inputs.settings.values import checked_address, checked_metrics, checked_share, checked_thresholds

Checked = TypeVar("Checked")
_SETTINGS_FILES = ("offeval.yaml", "offeval.yml")
_IMPLIED_PROVIDERS = {"function": "python", "command": "command", "base_url": "openai"}


class Options(TypedDict, total=False):
    """Each is the flag of the same name. None means that it was not given."""

    metrics: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None
    threshold: float | Mapping[str, float] | None
    mode: Mode | None
    votes: int | None
    fast: bool | None
    judge: str | Path | None
    embedder: str | Path | None
    device: Device | None
    cache: bool | None
    trust_judge: bool | None
    resume: bool | None
    ray: str | None
    label: str | None
    tags: str | Sequence[str] | None
    columns: Mapping[str, str] | None
    encoding: str | None
    responses: str | Path | None
    config: str | Path | None
    fail_under: float | None
    redact: bool | None
    provider: str | None
    model: str | Path | None
    function: str | None
    command: str | None
    base_url: str | None
    api_key_env: str | None
    concurrency: int | None
    timeout: float | None
    retries: int | None
    max_tokens: int | None
    offline: bool | None


def _one_of(choices: Sequence[str]) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"cannot be `{value}`. {suggestion(str(value), choices)}")
        return value

    return check


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not isinstance(value, int) or not least <= value <= most:
            raise ValueError(f"should be a whole number from {least} to {most:,}, not {value}.")
        return value

    return check


def _variable_name(name: str) -> str:
    if not name.isidentifier():  # it is not quoted: it may be the key itself
        raise ValueError("should be the name of an environment variable, and not the key.")
    return name


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"`{name}` is not an encoding. Name one such as utf-8, utf-16, cp1252 or shift_jis.") from None
    return name


def _metrics(value: Any) -> dict[str, Any]:
    """The settings that hold them: names, and expectations as a scenario writes them."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not all(isinstance(item, str | Mapping) for item in items):
        raise ValueError('give names, or expectations such as {"type": "contains", "values": ["refund"]}.')
    names = [name for item in items if isinstance(item, str) for name in item.split(",") if name.strip()]
    expectations = tuple(dict(item) for item in items if isinstance(item, Mapping))
    return {"metrics": checked_metrics(names) if names or not expectations else (), "expectations": expectations}


# The options that replace the setting of the same name, and what each must pass first.
_REPLACING: dict[str, Callable[[Any], Any]] = {
    "mode": _one_of(get_args(Mode)),
    "votes": _whole(1, MAX_VOTES),
    "device": _one_of(get_args(Device)),
    "fast": bool,
    "cache": bool,
    "resume": bool,
    "ray": str,
    "label": str,
    "trust_judge": bool,
    "tags": lambda tags: split_tags([tags] if isinstance(tags, str) else tags),
    "encoding": _encoding,
    "responses": str,
    "fail_under": checked_share,
    "function": str,
    "command": str,
    "base_url": checked_address,
    "api_key_env": _variable_name,
    "concurrency": _whole(1, 256),
    "timeout": lambda milliseconds: _whole(1, 86_400_000)(milliseconds) / 1000,
    "retries": _whole(0, 20),
    "max_tokens": _whole(1, 1_000_000),
    "offline": bool,
}


def settings_file(folder: Path = Path()) -> Path:
    """The one in this folder, or where it would be."""
    paths = [folder / name for name in _SETTINGS_FILES]
    found = [path for path in paths if path.exists()]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} both hold settings. Keep one.")
    return (found or paths)[0]


def build_settings(options: Options) -> Settings:
    if unknown := options.keys() - Options.__annotations__.keys():
        name = min(unknown)
        raise InputError(f"`{name}` is not an option. {suggestion(name, Options.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = Settings()
    if "config" in given or settings_file().exists():
        from offeval.inputs.settings.file import read_settings  # pydantic takes a tenth of a second to import

        settings = read_settings(Path(given["config"]) if "config" in given else settings_file())

    changes = {name: _checked(name, check, given[name]) for name, check in _REPLACING.items() if name in given}
    if "metrics" in given:
        changes |= _checked("metrics", _metrics, given["metrics"])
    implied = [provider for option, provider in _IMPLIED_PROVIDERS.items() if option in given]
    if len(implied) > 1:
        raise InputError("--function, --command and --base-url each name the model under test. Give one of them.")
    if "responses" in given and (implied or given.keys() & {"provider", "model"}):
        raise InputError("--responses and the model under test would both give the responses. Name one of them.")
    if implied:
        given.setdefault("provider", implied[0])
    for name in given.keys() & {"judge", "embedder", "provider", "model"}:
        changes[name] = replace(getattr(settings, name), flag=str(given[name]))
    if isinstance(given.get("threshold"), Mapping):
        changes["thresholds"] = {**settings.thresholds, **_checked("threshold", checked_thresholds, given["threshold"])}
    if given.get("redact"):
        changes |= {"redaction": replace(settings.redaction, prompts=True, responses=True), "redact": True}
    return replace(settings, columns={**settings.columns, **given.get("columns", {})}, **changes)


def with_bare_threshold(settings: Settings, threshold: float, suites: Sequence[Suite]) -> Settings:
    """A threshold that names no measure is for the only one in use: their scales have nothing in common."""
    leaves = (leaf for suite in suites for case in suite.examples for leaf in case.leaves)
    types = sorted({leaf.type for leaf in leaves if hasattr(leaf, "threshold")})
    value = _checked("threshold", checked_share, threshold)
    if len(types) > 1:
        raise InputError(
            f"--threshold: several measures are in use ({', '.join(types)}). Name one, as in "
            f"--threshold {types[-1]}={value}."
        )
    return replace(settings, thresholds={**settings.thresholds, **dict.fromkeys(types, value)})


def _checked(name: str, check: Callable[[Any], Checked], value: Any) -> Checked:
    try:
        return check(value)
    except ValueError as error:
        raise InputError(
            f"--{name.removesuffix('s') if name == 'metrics' else name.replace('_', '-')}: {error}"
        ) from error
