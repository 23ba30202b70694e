"""Checks on values that both a flag and the settings file can give. Each raises ValueError with the fix."""

from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from offeval.core.expectations import METRICS
from offeval.inputs.problems import suggestion

_METRIC_NAMES = [kind.type for kind in METRICS]
_ALIASES = {"ground_truth_adherence": "adherence"}


def _known(name: str, names: list[str], noun: str) -> str:
    spelling = name.strip().lower().replace("-", "_")
    if (known := _ALIASES.get(spelling, spelling)) not in names:
        raise ValueError(f"`{name}` is not a {noun}. {suggestion(name, names)}")
    return known


def checked_metrics(names: Iterable[str]) -> tuple[str, ...]:
    if metrics := tuple(dict.fromkeys(_known(name, _METRIC_NAMES, "metric") for name in names)):
        return metrics
    raise ValueError(f"name at least one metric: {', '.join(_METRIC_NAMES)}.")


def checked_share(value: float | str) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"`{value}` is not a number from 0 to 1. Write it like 0.8.")


def checked_thresholds(thresholds: Mapping[str, float | str]) -> dict[str, float]:
    names = [*_METRIC_NAMES, "llm_grader", "fuzzy"]
    return {_known(name, names, "measure with a threshold"): checked_share(value) for name, value in thresholds.items()}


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
