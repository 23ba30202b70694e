"""Validates what a flag, the settings file or Python gives. Each function raises ValueError with the fix."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from offeval.checks.registry import ALIASES, CHECKS, METRICS, find_check
from offeval.inputs.problems import suggestion


def _known(name: str, names: list[str], noun: str) -> str:
    spelling = name.strip().lower().replace("-", "_")
    if (known := ALIASES.get(spelling, spelling)) not in names:
        raise ValueError(f"`{name}` is not a {noun}. {suggestion(name, names)}")
    return known


def checked_metrics(names: Iterable[str]) -> tuple[str, ...]:
    if metrics := tuple(dict.fromkeys(_known(name, list(METRICS), "metric") for name in names)):
        return metrics
    raise ValueError(f"name at least one metric: {', '.join(METRICS)}.")


def checked_share(value: float | str) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"`{value}` is not a number from 0 to 1. Write it like 0.8.")


def checked_thresholds(thresholds: Mapping[str, float | str]) -> dict[str, float]:
    return {_with_threshold(name): checked_share(value) for name, value in thresholds.items()}


def _with_threshold(name: str) -> str:
    known = _known(name, list(CHECKS), "check")
    if not hasattr(find_check(known), "threshold"):
        raise ValueError(f"`{name}` has no threshold. Remove it.")
    return known


def checked_address(url: str) -> str:
    if "${" in url:
        raise ValueError("the address uses an environment variable that is not set. Set it, or give a fallback.")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "\\" not in url
    except ValueError:
        usable = False
    # The address is not quoted: it may hold a secret.
    if not usable or "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the address should look like http://localhost:8080/v1, with no password or query in it.")
    return url.rstrip("/")


def checked_choice(value: Any, choices: Sequence[str]) -> Any:
    if value not in choices:
        raise ValueError(f"cannot be `{value}`. {suggestion(str(value), choices)}")
    return value


def checked_whole(value: Any, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"should be a whole number from {least} to {most:,}, not {value}.")
    return value


def checked_variable_name(name: str) -> str:
    if not name.isidentifier():  # it is not quoted: it may be the key itself
        raise ValueError("should be the name of an environment variable, and not the key.")
    return name


def checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"`{name}` is not an encoding. Name one such as utf-8, utf-16, cp1252 or shift_jis.") from None
    return name
