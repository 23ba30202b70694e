"""Each saved run beside the one before it that had the same inputs."""

import os.path
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from offeval.analysis.compare import other_scorers
from offeval.errors import InputError
from offeval.store.history import StoredRun
from offeval.store.scorecards import Scorer


@dataclass(frozen=True, slots=True)
class Step:
    run: StoredRun
    inputs: str
    """The files and tags. Runs that share them make one trend."""
    change: float | None = None
    """In the pass rate."""
    differences: tuple[str, ...] = ()
    """What else changed, and so may be the cause."""


def steps(runs: Iterable[StoredRun]) -> Iterator[Step]:
    """`runs` are oldest first."""
    last: dict[str, StoredRun] = {}
    for run in runs:
        inputs = _inputs(run)
        if run.finished and (previous := last.get(inputs)):
            change = run.about["summary"]["pass_rate"] - previous.about["summary"]["pass_rate"]
            yield Step(run, inputs, change, tuple(_differences(previous, run)))
        else:
            yield Step(run, inputs)
        if run.finished:
            last[inputs] = run


def scorers(run: StoredRun) -> list[Scorer]:
    models = [model for model in run.about.get("models", ()) if model["role"] != "model under test"]
    return [Scorer(model["role"], model["name"], model["sha256"]) for model in models]


def model_under_test(run: StoredRun) -> str | None:
    """Or the file of recorded responses that stood for it."""
    if responses := run.about.get("responses"):
        return str(responses["source"])
    try:
        origin = next(run.records(), {}).get("origin")
    except (InputError, OSError):  # its summary can still be listed
        return "(results unreadable)"
    return (origin["model"] or origin["provider"]) if origin else None


def _inputs(run: StoredRun) -> str:
    sources = ", ".join(sorted(os.path.normpath(each["source"]) for each in run.about["inputs"]))
    tags = run.about["settings"].get("tags")
    return f"{sources} --tags {','.join(sorted(tags))}" if tags else sources


def _differences(before: StoredRun, after: StoredRun) -> Iterator[str]:
    old, new = before.about, after.about
    if {each["sha256"] for each in old["inputs"]} != {each["sha256"] for each in new["inputs"]}:
        yield "input edited"
    if other_scorers(scorers(before), scorers(after)):
        yield "other models"
    shared = old["summary"]["by_type"].keys() & new["summary"]["by_type"].keys()
    if any(old["prompt_versions"].get(kind) != new["prompt_versions"].get(kind) for kind in shared):
        yield "other judge prompts"
    for name in ("metrics", "thresholds", "mode", "votes", "fast"):
        if (old["settings"].get(name) or None) != (new["settings"].get(name) or None):
            yield f"other {name}" if name != "fast" else "--fast changed"
