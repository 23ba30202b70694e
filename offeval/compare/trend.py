"""Each saved run beside the one before it that had the same inputs and metrics."""

import os.path
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from offeval.compare.comparison import has_other_models
from offeval.core.errors import InputError
from offeval.history.description import RunDescription, RunTotals
from offeval.history.runs import Run
from offeval.history.scorecards import scoring_models
from offeval.reports.terminal import columns
from offeval.reports.wording import one_line, percent, plural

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


@dataclass(frozen=True, slots=True)
class TrendStep:
    run: Run
    inputs: str
    """The files and tags."""
    metrics: str
    """Runs that share these and their inputs make one trend."""
    change: float | None = None
    """In the pass rate."""
    differences: tuple[str, ...] = ()
    """What else changed, and so may be the cause."""


def steps(runs: Iterable[Run]) -> Iterator[TrendStep]:
    """`runs` are oldest first."""
    last: dict[tuple[str, str], tuple[RunDescription, RunTotals]] = {}
    for run in runs:
        series, summary = (_inputs(run.saved), ",".join(sorted(run.saved.settings["metrics"]))), run.saved.summary
        if summary and series in last:
            earlier, then = last[series]
            differences = _differences(earlier, run.saved, then.by_type.keys() & summary.by_type.keys())
            yield TrendStep(run, *series, summary.pass_rate - then.pass_rate, tuple(differences))
        else:
            yield TrendStep(run, *series)
        if summary:
            last[series] = run.saved, summary


def model_under_test(run: Run) -> str | None:
    """Or the file of recorded responses that stood for it."""
    if responses := run.saved.responses:
        return responses.source
    try:
        origin = next(run.records(), {}).get("origin")
    except (InputError, OSError):  # its summary can still be listed
        return "(results unreadable)"
    return (origin["model"] or origin["provider"]) if origin else None


def _inputs(run: RunDescription) -> str:
    sources = ", ".join(sorted(os.path.normpath(each.source) for each in run.inputs))
    tags = run.settings["tags"]
    return f"{sources} --tags {','.join(sorted(tags))}" if tags else sources


def _differences(old: RunDescription, new: RunDescription, shared_checks: Iterable[str]) -> Iterator[str]:
    if {each.sha256 for each in old.inputs} != {each.sha256 for each in new.inputs}:
        yield "input edited"
    if has_other_models(scoring_models(old), scoring_models(new)):
        yield "other models"
    if any(old.prompt_versions.get(kind) != new.prompt_versions.get(kind) for kind in shared_checks):
        yield "other judge prompts"
    for name in ("thresholds", "mode", "votes", "fast"):
        if old.settings[name] != new.settings[name]:
            yield f"other {name}" if name != "fast" else "--fast changed"


def history_lines(steps: Sequence[TrendStep]) -> Iterator[str]:
    """`steps` are oldest first, which leaves the latest next to the prompt."""
    kinds = Counter(inputs for inputs, _ in {(step.inputs, step.metrics) for step in steps})

    def name(step: TrendStep) -> str:
        return _narrowed(step.inputs) + f" by {step.metrics}" * (kinds[step.inputs] > 1)

    yield from columns([_HEADINGS, *(_row(step, name(step)) for step in steps)])
    series: defaultdict[tuple[str, str], list[RunTotals]] = defaultdict(list)
    for step in steps:
        if summary := step.run.saved.summary:
            series[step.inputs, name(step)].append(summary)
    if trends := [_trend(named, summaries) for (_, named), summaries in series.items() if len(summaries) > 1]:
        yield ""
        yield from trends


def step_data(step: TrendStep) -> dict[str, Any]:
    run, stored = step.run, asdict(step.run.saved)
    return {
        "id": run.name,
        "label": run.label,
        **{key: stored[key] for key in ("status", "started", "inputs", "summary", "models", "prompt_versions")},
        "under_test": model_under_test(run),
        "change": step.change,
        "differences": step.differences,
    }


def _row(step: TrendStep, inputs: str) -> list[str]:
    run = step.run
    names = [run.name, run.label or "", inputs, _narrowed(model_under_test(run) or "")]
    summary = run.saved.summary
    if summary is None:
        return [*names, *[""] * 6, "unfinished"]
    return [
        *names,
        f"{summary.repeats.cases:,} ({summary.total:,} attempts)" if summary.repeats else f"{summary.total:,}",
        f"{summary.errors:,}",
        _rate(summary),
        "" if step.change is None else f"{step.change:+.1%}",
        "" if summary.mean_score is None else f"{summary.mean_score:.2f}",
        _scored_by(run.saved, summary),
        ", ".join(step.differences),
    ]


def _scored_by(run: RunDescription, summary: RunTotals) -> str:
    """Beside a judge, an embedder is named only if it scored similarity, and a verifier if it was chosen."""
    roles = ("judge", "embedder") if "similarity" in summary.by_type else ("judge",)
    chosen = ["verifier"] if run.settings["verifier"] else []
    return ", ".join(model.name for model in scoring_models(run) if model.role in (*roles, *chosen))


def _trend(inputs: str, summaries: Sequence[RunTotals]) -> str:
    rates = [summary.pass_rate for summary in summaries]
    low, span = min(rates), max(rates) - min(rates)
    bars = "".join(_BARS[round((len(_BARS) - 1) * ((rate - low) / span if span else rate))] for rate in rates)
    ends = f"{_rate(summaries[0])} to {_rate(summaries[-1])}"
    return f"Trend of {one_line(inputs)}: {bars} {ends} over {plural(len(rates), 'run')}"


def _rate(summary: RunTotals) -> str:
    return percent(summary.passed, summary.total)


def _narrowed(text: str) -> str:
    return text if len(text) <= _MAX_WIDTH else f"...{text[3 - _MAX_WIDTH :]}"
