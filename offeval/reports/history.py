"""The list of saved runs, and their trends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from offeval.analysis.trend import Step, model_under_test, scorers
from offeval.reports.terminal import columns, one_line, percent, plural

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
