"""Each saved run beside the one before it that had the same inputs."""

import os.path
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from offeval.compare.comparison import other_scorers
from offeval.core.errors import InputError
from offeval.history.runs import Run
from offeval.history.scorecards import ModelId
from offeval.reports.terminal import columns, one_line, percent, plural


@dataclass(frozen=True, slots=True)
class Step:
    run: Run
    inputs: str
    """The files and tags. Runs that share them make one trend."""
    change: float | None = None
    """In the pass rate."""
    differences: tuple[str, ...] = ()
    """What else changed, and so may be the cause."""


def steps(runs: Iterable[Run]) -> Iterator[Step]:
    """`runs` are oldest first."""
    last: dict[str, Run] = {}
    for run in runs:
        inputs = _inputs(run)
        if run.finished and (previous := last.get(inputs)):
            change = run.about["summary"]["pass_rate"] - previous.about["summary"]["pass_rate"]
            yield Step(run, inputs, change, tuple(_differences(previous, run)))
        else:
            yield Step(run, inputs)
        if run.finished:
            last[inputs] = run


def scorers(run: Run) -> list[ModelId]:
    models = [model for model in run.about.get("models", ()) if model["role"] != "model under test"]
    return [ModelId(model["role"], model["name"], model["sha256"]) for model in models]


def model_under_test(run: Run) -> str | None:
    """Or the file of recorded responses that stood for it."""
    if responses := run.about.get("responses"):
        return str(responses["source"])
    try:
        origin = next(run.records(), {}).get("origin")
    except (InputError, OSError):  # its summary can still be listed
        return "(results unreadable)"
    return (origin["model"] or origin["provider"]) if origin else None


def _inputs(run: Run) -> str:
    sources = ", ".join(sorted(os.path.normpath(each["source"]) for each in run.about["inputs"]))
    tags = run.about["settings"].get("tags")
    return f"{sources} --tags {','.join(sorted(tags))}" if tags else sources


def _differences(before: Run, after: Run) -> Iterator[str]:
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


_BARS = "▁▂▃▄▅▆▇█"
_MAX_WIDTH = 40
_HEADINGS = (
    "Run",
    "Label",
    "Input",
    "Under test",
    "Cases",
    "Errors",
    "Pass rate",
    "Change",
    "Score",
    "Scored by",
    "Notes",
)


def history_lines(steps: Sequence[Step]) -> Iterator[str]:
    """`steps` are oldest first, which leaves the latest next to the prompt."""
    yield from columns([_HEADINGS, *map(_row, steps)])
    series: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for step in steps:
        if step.run.finished:
            series[step.inputs].append(step.run.about["summary"])
    if trends := [_trend(inputs, summaries) for inputs, summaries in series.items() if len(summaries) > 1]:
        yield ""
        yield from trends


def step_data(step: Step) -> dict[str, Any]:
    run = step.run
    return {
        "id": run.name,
        "label": run.label,
        **{key: run.about.get(key) for key in ("status", "started", "inputs", "summary", "models", "prompt_versions")},
        "under_test": model_under_test(run),
        "change": step.change,
        "differences": step.differences,
    }


def _row(step: Step) -> list[str]:
    run = step.run
    names = [run.name, run.label or "", _narrowed(step.inputs), _narrowed(model_under_test(run) or "")]
    if not run.finished:
        return [*names, *[""] * 6, "unfinished"]
    summary = run.about["summary"]
    return [
        *names,
        f"{summary['total']:,}",
        f"{summary['errors']:,}",
        _rate(summary),
        "" if step.change is None else f"{step.change:+.1%}",
        "" if summary["mean_score"] is None else f"{summary['mean_score']:.2f}",
        _scored_by(step),
        ", ".join(step.differences),
    ]


def _scored_by(step: Step) -> str:
    """Beside a judge, an embedder is named only if it measured similarity."""
    roles = ("judge", "embedder") if "similarity" in step.run.about["summary"]["by_type"] else ("judge",)
    return ", ".join(scorer.name for scorer in scorers(step.run) if scorer.role in roles)


def _trend(inputs: str, summaries: Sequence[dict[str, Any]]) -> str:
    rates = [summary["pass_rate"] for summary in summaries]
    low, span = min(rates), max(rates) - min(rates)
    bars = "".join(_BARS[round((len(_BARS) - 1) * ((rate - low) / span if span else rate))] for rate in rates)
    ends = f"{_rate(summaries[0])} to {_rate(summaries[-1])}"
    return f"Trend of {one_line(_narrowed(inputs))}: {bars} {ends} over {plural(len(rates), 'run')}"


def _rate(summary: dict[str, Any]) -> str:
    return percent(summary["passed"], summary["total"])


def _narrowed(text: str) -> str:
    return text if len(text) <= _MAX_WIDTH else f"...{text[3 - _MAX_WIDTH :]}"
