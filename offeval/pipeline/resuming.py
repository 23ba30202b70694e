"""What a run was made from, and whether an unfinished one may be continued with what is given now."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from offeval import __version__
from offeval.core.cases import Suite
from offeval.core.errors import InputError
from offeval.core.files import sha256_of
from offeval.core.results import CaseResult, ModelUse
from offeval.core.settings import Settings
from offeval.history.runs import Run, saved_runs
from offeval.history.writer import PENDING, RunWriter
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.pipeline.flow import Pipeline

# These settle how and where a run is scored, or what is made of its results, but not the results.
_FREE_SETTINGS = (
    "resume",
    "ray",
    "label",
    "cache",
    "device",
    "concurrency",
    "timeout",
    "retries",
    "offline",
    "fail_under",
)
_FREE_SERVER_SETTINGS = ("timeout", "max_retries", "proxy", "proxy_login_env", "api_key_env", "judge_max_tokens")
_SLOW_HASH_ROUNDS = 200_000


def describe(suites: Sequence[Suite], settings: Settings) -> dict[str, Any]:
    """As `run.json` has it."""
    # A command line or a redaction pattern may spell out a secret.
    shown = asdict(settings) | {"command": bool(settings.command), "redaction": None, "code_folder": None}
    shown["expectations"] = [given.get("type") for given in settings.expectations]  # so may a banned value
    return {
        "label": settings.label,
        "redacted": any(case.redaction for suite in suites for case in suite.examples),
        "inputs": [_describe_file(suite.source) | {"cases": suite.size} for suite in suites],
        "responses": _describe_file(settings.responses) if settings.responses else None,
        "settings": json.loads(json.dumps(shown, default=str)),
        "prompt_versions": dict(PROMPT_VERSIONS),
    }


def digest(suites: Sequence[Suite], settings: Settings, run_id: str) -> str:
    """Of what `describe` leaves out: secrets, and whatever a scenario takes from the environment or other files."""
    cases = [case for suite in suites for case in suite.examples]
    given = [(c.id, c.suite, c.expectations, c.prompt, c.response, c.tags, c.target, c.redaction) for c in cases]
    text = json.dumps([settings.command, settings.redaction, given], default=_values)
    is_secret = settings.command or any(case.redaction for case in cases)
    return hashlib.pbkdf2_hmac("sha256", text.encode(), run_id.encode(), _SLOW_HASH_ROUNDS if is_secret else 1).hex()


def _values(value: Any) -> list[Any]:
    """Of a dataclass, without its name or its fields', so that renaming one changes no digest."""
    return [getattr(value, "type", None), *(getattr(value, field.name) for field in fields(value))]


def can_be_resumed(description: Mapping[str, Any]) -> bool:
    """Only a file can be shown not to have changed."""
    return all(file["sha256"] for file in (*description["inputs"], description["responses"]) if file)


def is_resumable(run: Run) -> bool:
    return not run.finished or (run.path / PENDING).exists()


def run_to_resume(
    description: Mapping[str, Any], change_since: Callable[[Run], str | None], notice: Callable[[str], None]
) -> Run | None:
    """The latest unfinished run of these inputs, if there is one."""
    if not can_be_resumed(description):
        raise InputError(
            "--resume needs files: it cannot tell whether standard input, a pipe or rows from Python have changed. "
            "Save the cases in a file, or run without --resume."
        )
    runs = [run for run in saved_runs(notice) if _places(run.about) == _places(description)]
    latest = next(filter(is_resumable, reversed(runs)), None)
    if latest is None or (change := change_since(latest)) is None:
        return latest
    if latest is not runs[-1]:  # it was given up for a later run, which finished
        return None
    raise InputError(
        f"The run {latest.name} cannot be resumed: {change} Undo that, or run without --resume to start afresh."
    )


def change_in(run: Run, description: Mapping[str, Any], new_digest: str, models: Sequence[ModelUse]) -> str | None:
    """What has changed since `run` began that could change a result."""
    then = run.about
    for before, now in zip(then["inputs"], description["inputs"], strict=True):
        if before["sha256"] != now["sha256"]:
            return f"{now['source']} has changed."
    if (then["responses"] or {}).get("sha256") != (description["responses"] or {}).get("sha256"):
        return "the recorded responses (--responses) have changed."
    defaults = describe([], Settings())["settings"]  # for settings that an earlier version did not have
    for name, now in description["settings"].items():
        before = then["settings"].get(name, defaults[name])
        if name in ("openai", "providers"):
            before, now = _without_free_settings(before), _without_free_settings(now)
        if before != now and name not in (*_FREE_SETTINGS, "responses"):
            return f"the setting `{name}` has changed from {json.dumps(before)} to {json.dumps(now)}."
    if not (run.path / PENDING).exists():
        if models or description["settings"]["command"] or description["settings"]["redact"]:
            return "the version of offeval that began it did not record enough to tell what has changed."
        return None
    was_scored_by_a_model = any(model.role != "model under test" for model in models_of(run))
    if was_scored_by_a_model and then.get("prompt_versions", PROMPT_VERSIONS) != PROMPT_VERSIONS:
        return f"it was begun by offeval {then['offeval']}, which had other prompts."
    # Another version spells the same cases differently, so its digest counts only where nothing else can tell.
    needs_digest = then["offeval"] == __version__ or _depends_on_more_than_files(description)
    if needs_digest and (run.path / PENDING).read_bytes() != new_digest.encode():
        return "the command, the redaction, or something that a scenario takes from outside its file has changed."
    for model in models_of(run):
        if not any(model.sha256 == now.sha256 and model.name == now.name for now in models):
            return f"its {model.role} was {model.name}, which has changed or is no longer the one chosen."
    return None


def retry_errors(run: Run, saved: RunWriter, pipeline: Pipeline, notice: Callable[[str], None]) -> None:
    """Scores the saved errors again, in their places: their cause, such as an outage, may have passed."""
    errors = set()
    with contextlib.suppress(InputError, FileNotFoundError):  # all from a damaged line on is scored again anyway
        for position, record in enumerate(run.records()):
            if record["status"] == "error":
                errors.add(position)
    if not errors:
        return
    notice(f"Trying again the cases that ended in an error: {len(errors):,}.")
    amendments: dict[int, CaseResult] = {}
    try:
        with contextlib.closing(pipeline.rescore(errors)) as batches:
            for results in batches:
                amendments |= results
    finally:
        saved.append([], pipeline.models)
        saved.amend(amendments)


def models_of(run: Run) -> list[ModelUse]:
    return [ModelUse(**model) for model in run.about.get("models", ())]


def _without_free_settings(servers: Any) -> Any:
    """Also without those that are unset, as they are in a run of a version that did not have them."""
    if not isinstance(servers, dict):
        return servers
    kept = {name: value for name, value in servers.items() if value is not None and name not in _FREE_SERVER_SETTINGS}
    return {name: _without_free_settings(value) for name, value in kept.items()}


def _depends_on_more_than_files(description: Mapping[str, Any]) -> bool:
    scenarios = (path for path in _places(description) if path.suffix.lower() in (".yaml", ".yml"))
    is_secret = description["settings"]["command"] or description["redacted"]
    return bool(is_secret) or any(b"${" in path.read_bytes() for path in scenarios)


def _places(description: Mapping[str, Any]) -> list[Path]:
    return [Path(file["source"]).resolve() for file in description.get("inputs", ())]


def _describe_file(source: str) -> dict[str, Any]:
    is_file = source != "-" and Path(source).is_file()
    return {"source": source, "sha256": sha256_of(Path(source)) if is_file else None}
