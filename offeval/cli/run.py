"""`offeval run`."""

import contextlib
import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.errors import InputError
from offeval.inputs.settings.options import OPTIONS, Options

if TYPE_CHECKING:
    from offeval.compare.gate import Gate
    from offeval.core.results import Summary
    from offeval.history.runs import Run

_LIKE_AN_ADDRESS = re.compile(r"local|auto|localhost|[\d.]*\d|\w+://.*|[^/\\-][^/\\]*:\d+")


class RunCommand(TyperCommand):
    """Lets `--baseline` and `--ray` stand without their values, which Typer cannot express."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def bare(arg: str) -> str:
            return "--baseline=" if arg == "--baseline" else arg

        args = [bare(arg) if then.startswith("-") else arg for arg, then in pairwise([*with_ray_address(args), "-"])]
        if "--baseline" in args and not self.make_parser(ctx).parse_args(list(args))[0].get("paths"):
            args = list(map(bare, args))  # as in `offeval run --baseline suite.yaml`
        return super().parse_args(ctx, args)


@flags.with_options(*OPTIONS)
def run(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH...", help="Scenario files, folders, globs, datasets, or - for standard input."),
    ],
    options: Options,
    output: Annotated[
        list[Path] | None, flags.outputs("Repeatable: .jsonl, .csv, .parquet, .xml (JUnit), .md or .html.")
    ] = None,
    verbose: Annotated[bool, flags.verbose("Show every case, whole, with every vote.")] = False,
    baseline: Annotated[
        str | None, Option(metavar="[NAME]", help="Exit 1 only if cases are worse than in this baseline.")
    ] = None,
    max_regression: Annotated[
        float | None, Option(metavar="RATE", help="The share of the baseline's cases that may be worse. Default: 0.")
    ] = None,
) -> None:
    """Score scenario files (.yaml) or datasets (.csv, .tsv, .txt, .jsonl, .json, .parquet, .xlsx; also .gz)."""
    if max_regression is not None and baseline is None:
        raise InputError("--max-regression needs a baseline to measure from. Add --baseline.")
    if max_regression is not None and not 0 <= max_regression <= 1:
        raise InputError(f"--max-regression: should be from 0 to 1, not {max_regression:g}. For 5%, write 0.05.")
    raise typer.Exit(_run(paths, options, output or [], baseline, max_regression or 0.0, verbose=verbose))


def _run(
    paths: list[str], options: Options, outputs: list[Path], against: str | None, allowance: float, *, verbose: bool
) -> int:
    from offeval.cli.outputs import check_outputs
    from offeval.history.runs import checked_label
    from offeval.inputs.loading import from_paths, load
    from offeval.pipeline.flow import execute
    from offeval.pipeline.repeating import repeated
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice, progress
    from offeval.reports.terminal import listing, summary_lines

    if (label := options.get("label")) is not None:
        checked_label(label)
    suites, settings = load(from_paths(paths), options, notice)
    suites = repeated(suites, settings, notice)
    boundary = Boundary.of(suites, settings)
    baseline = None
    gate: Gate | None = None

    def deliver(saved: "Run") -> None:
        nonlocal gate
        if baseline:
            from offeval.compare.gate import check_gate
            from offeval.corrections.store import Corrections

            gate = check_gate(boundary.baseline(baseline), saved, allowance, Corrections.of(settings))
        for output in outputs:
            _write(output, saved, gate)

    with contextlib.redirect_stdout(sys.stderr), boundary.errors():  # what the user's own code prints is not a result
        if against is not None:
            from offeval.compare.gate import load_baseline

            baseline = load_baseline(against, suites, settings)
        inputs = (*(suite.source for suite in suites), settings.responses, baseline and baseline.path)
        check_outputs(outputs, [Path(path) for path in inputs if path])
        outcome, saved = execute(suites, settings, notice, save=True, progress=progress, deliver=deliver)
    assert saved is not None
    show(listing(saved.records(), outcome.summary, verbose=verbose, several=len(suites) > 1))
    _show_patterns(saved, outcome.summary)
    show(summary_lines(outcome, verbose=verbose))
    notice(f"Saved in {saved.path}")
    if gate is None:
        return outcome.summary.exit_code(settings.fail_under)
    from offeval.compare.render import gate_lines

    if gate.refusal:
        raise InputError(gate.refusal)
    show(gate_lines(gate, outcome.summary, settings.fail_under, verbose=verbose))
    return gate.exit_code(outcome.summary, settings.fail_under)


def _write(output: Path, saved: "Run", gate: "Gate | None") -> None:
    from offeval.reports.registry import write_output

    if gate and output.suffix.lower() == ".md":
        from offeval.compare.files import write_gate_markdown

        write_gate_markdown(output, saved, gate)
    else:
        write_output(output, saved)


def _show_patterns(saved: "Run", summary: "Summary") -> None:
    if summary.failed:
        from offeval.reports.patterns.grouping import TOPICS_FROM, find_patterns
        from offeval.reports.patterns.render import pattern_lines

        if summary.failed >= TOPICS_FROM:
            show(pattern_lines(find_patterns(saved)))


def with_ray_address(arguments: list[str]) -> list[str]:
    """The word after `--ray` is its address only if it looks like one, and names no file."""
    completed = list(arguments)
    for index, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""], strict=False)):
        if argument == "--":
            break
        if argument == "--ray" and not (_LIKE_AN_ADDRESS.fullmatch(following) and _is_no_input(following)):
            completed[index] = "--ray=local"
    return completed


def _is_no_input(word: str) -> bool:
    # The two words are the flag's own even beside a folder of that name, which can be given as ./local.
    return word in ("local", "auto") or not Path(word).exists()
