"""Lays the options of one call, given by flag or from Python, over `offeval.yaml`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.core.cases import Suite, split_tags
from offeval.core.errors import InputError
from offeval.core.settings import Choice, Settings
from offeval.inputs.problems import suggestion
from offeval.inputs.settings.options import OPTIONS, Options, flag_of
from offeval.inputs.settings.values import checked_metrics, checked_share, checked_thresholds

SETTINGS_FILES = ("offeval.yaml", "offeval.yml")
_IMPLIED_PROVIDERS = {"function": "python", "command": "command", "base_url": "openai"}


def settings_file(folder: Path = Path()) -> Path:
    """The one in this folder, or where it would be."""
    paths = [folder / name for name in SETTINGS_FILES]
    found = [path for path in paths if path.exists()]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} both hold settings. Keep one.")
    return (found or paths)[0]


def build_settings(options: Options) -> Settings:
    if unknown := options.keys() - OPTIONS.keys():
        raise InputError(f"`{min(unknown)}` is not an option. {suggestion(min(unknown), OPTIONS)}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = Settings()
    if "config" in given or settings_file().exists():
        from offeval.inputs.settings.file import read_settings  # pydantic takes a tenth of a second to import

        settings = read_settings(Path(given.pop("config")) if "config" in given else settings_file())

    implied = [provider for name, provider in _IMPLIED_PROVIDERS.items() if name in given]
    if len(implied) > 1:
        raise InputError("--function, --command and --base-url each name the model under test. Give one of them.")
    if "responses" in given and (implied or given.keys() & {"provider", "model"}):
        raise InputError("--responses and the model under test would both give the responses. Name one of them.")
    if callable(given.get("function")):
        _refuse_what_needs_a_name(given)
    if implied:
        given.setdefault("provider", implied[0])
    changes: dict[str, Any] = {}
    for name, value in given.items():
        with _naming_the_flag(name):
            changes |= _changes(settings, name, value)
    return replace(settings, **changes)


def _refuse_what_needs_a_name(given: Mapping[str, Any]) -> None:
    causes = {
        "resume": "cannot tell whether a callable is the one that began the run",
        "ray": "runs in other processes, which must import the function",
    }
    for name, cause in causes.items():
        if given.get(name):
            raise InputError(f'`{name}` {cause}. Give `function` by name, as in "module:function".')


def _changes(settings: Settings, name: str, value: Any) -> dict[str, Any]:
    """The fields that an option sets. Most set only the one of their own name."""
    match name:
        case "metrics":
            return _metrics(value)
        case "threshold":  # a bare one must wait until the cases are read
            named = checked_thresholds(value) if isinstance(value, Mapping) else {}
            return {"thresholds": {**settings.thresholds, **named}}
        case "columns":
            return {"columns": {**settings.columns, **value}}
        case "tags":
            return {"tags": split_tags([value] if isinstance(value, str) else value)}
        case "redact":
            whole = replace(settings.redaction, prompts=True, responses=True)
            return {"redact": True, "redaction": whole} if value else {}
        case "function" if not isinstance(value, str):
            if not callable(value):
                raise ValueError(f'give a function or "module:function", not a value of type {type(value).__name__}.')
            return {"function": value}
        case "timeout":
            return {"timeout": OPTIONS[name].checked(value) / 1000}
    value, current = OPTIONS[name].checked(value), getattr(settings, name)
    return {name: replace(current, flag=value) if isinstance(current, Choice) else value}


def _metrics(value: Any) -> dict[str, Any]:
    """The settings that hold them: names, and expectations as a scenario writes them."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not all(isinstance(item, str | Mapping) for item in items):
        raise ValueError('give names, or expectations such as {"type": "contains", "values": ["refund"]}.')
    names = [name for item in items if isinstance(item, str) for name in item.split(",") if name.strip()]
    expectations = tuple(dict(item) for item in items if isinstance(item, Mapping))
    return {"metrics": checked_metrics(names) if names or not expectations else (), "expectations": expectations}


def with_bare_threshold(settings: Settings, threshold: float, suites: Sequence[Suite]) -> Settings:
    """A threshold that names no check is for the only one in use: their scales have nothing in common."""
    leaves = (leaf for suite in suites for case in suite.examples for leaf in case.leaves)
    types = sorted({leaf.type for leaf in leaves if hasattr(leaf, "threshold")})
    with _naming_the_flag("threshold"):
        value = checked_share(threshold)
    if len(types) > 1:
        raise InputError(
            f"--threshold: several checks are in use ({', '.join(types)}). Name one, as in "
            f"--threshold {types[-1]}={value}."
        )
    return replace(settings, thresholds={**settings.thresholds, **dict.fromkeys(types, value)})


@contextmanager
def _naming_the_flag(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{flag_of(name)}: {error}") from error
