"""Makes flags of the options that `inputs/settings/options.py` declares."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Annotated, Any, get_args

import typer

from offeval.core.choices import ColumnRole
from offeval.core.errors import InputError
from offeval.inputs.settings.options import OPTIONS, flag_of
from offeval.inputs.settings.values import checked_share

Command = Callable[..., None]

MODELS = ("embedder", "verifier", "device", "cache", "config", "offline")
JUDGING = ("votes", "fast", "judge", "trust_judge")
READING = ("encoding", "columns")


def with_options(*names: str, **own_help: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these options. It receives those that were given, as `options`.

    An option that is named by keyword has that text as its help.
    """
    helps = {name: own_help.get(name, option.help) for name, option in OPTIONS.items() if name in (*names, *own_help)}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            values = {name: _value(name, arguments) for name in helps}
            command(options={name: value for name, value in values.items() if value is not None}, **arguments)

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            own = _parameters(helps) if parameter.name == "options" else [parameter]
            parameters += [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own]
        # Typer reads both.
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def outputs(help: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=help)


def verbose(help: str) -> Any:
    return typer.Option("--verbose", "-v", help=help)


def _parameters(helps: Mapping[str, str]) -> Iterator[inspect.Parameter]:
    for name, text in helps.items():
        option = OPTIONS[name]
        kind, default = (bool, False) if option.type is bool else (option.type | None, None)
        flags = {name: flag_of(name)}
        if name == "columns":
            flags = {f"{role}_column": f"--{role}-column" for role in get_args(ColumnRole)}
        for parameter, flag in flags.items():
            annotation = Annotated[kind, typer.Option(flag, metavar=option.metavar, help=text)]  # type: ignore[valid-type]
            yield inspect.Parameter(parameter, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(name: str, arguments: dict[str, Any]) -> Any:
    """Takes an option's flags out of `arguments`. None if it was not given."""
    if name == "columns":
        return {role: column for role in get_args(ColumnRole) if (column := arguments.pop(f"{role}_column"))}
    value = arguments.pop(name)
    if value is False or value == []:
        return None
    if value is True:
        return not flag_of(name).startswith("--no-")
    return _thresholds(value) if name == "threshold" and value else value


def _thresholds(given: list[str]) -> float | dict[str, float]:
    pairs = [text.rpartition("=") for text in given]
    try:
        thresholds = {name: checked_share(value) for name, _, value in pairs}
    except ValueError as error:
        raise InputError(f"--threshold: {error}") from error
    if "" in thresholds and len(given) > 1:
        raise InputError("--threshold: to give several, name the check of each, as in similarity=0.8.")
    return thresholds.get("", thresholds)
