"""All that offeval knows of what its older versions stored.

A run's description is upgraded as it is read. Results and models keep the words that they were stored with, so that an
old run is reported and exported whole: code that acts on such a word asks here what it means now.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from offeval.core.settings import Settings
from offeval.history.description import recorded_settings

# Until 0.4, a model with this role did the verifier's job.
_CONTRADICTION = "contradiction"
_ADHERENCE_PROMPTS_BEFORE_THE_VERIFIER = ("1", "2", "3")


def upgrade_description(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Of `run.json`. What is malformed is left for validation to name."""
    # 0.1 did not say whether a run was redacted, and gave its prompt versions only when it finished.
    upgraded = {"label": None, "redacted": None, "prompt_versions": {}, **stored}
    if isinstance(settings := stored.get("settings"), dict):
        upgraded["settings"] = recorded_settings(Settings()) | settings  # the defaults of those that came later
        if "label" not in stored:
            upgraded["label"] = settings.get("label")
    return upgraded


def current_kind(kind: str | None) -> str | None:
    """Of a failure. Until 0.4, one of no particular kind was stored as `doubt`."""
    return None if kind == "doubt" else kind


def current_role(role: str) -> str:
    """The role that does this one's job now."""
    return "verifier" if role == _CONTRADICTION else role


def predates_verifier(roles: Iterable[str], checks: Mapping[str, Mapping[str, Sequence[str]]]) -> bool:
    """Whether a scorecard with these models' roles and these checks was scored by offeval 0.3 or earlier."""
    versions = checks.get("adherence", {}).get("prompt version", ())
    return _CONTRADICTION in roles or any(version in _ADHERENCE_PROMPTS_BEFORE_THE_VERIFIER for version in versions)
