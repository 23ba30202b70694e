"""`offeval run`."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from offeval.cli import flags
from offeval.core.errors import InputError

if TYPE_CHECKING:
    from offeval.compare.gate import Gate
    from offeval.core.results import Summary
    from offeval.history.runs import Run
    from offeval.inputs.settings.options import Options


class RunCommand(TyperCommand):
    """Lets `--baseline` and `--ray` stand without their values, which Typer cannot express."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def bare(arg: str) -> str:
            return "--baseline=" if arg == "--baseline" else arg

        args = [bare(arg) if then.startswith("-") else arg for arg, then in pairwise([*with_ray_address(args), "-"])]
        if "--baseline" in args and not self.make_parser(ctx).parse_args(list(args))[0].get("paths"):
            args = list(map(bare, args))  # as in `offeval run --baseline suite.yaml`
        return super().parse_args(ctx, args)


def run(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH...", help="Scenario files, folders, globs, datasets, or - for standard input."),
    ],
    metrics: flags.Metrics = None,
    mode: flags.Mode = None,
    threshold: flags.Threshold = None,
    votes: flags.Votes = None,
    fast: flags.Fast = False,
    judge: flags.Judge = None,
    trust_judge: flags.TrustJudge = False,
    embedder: flags.Embedder = None,
    device: flags.Device = None,
    responses: Annotated[Path | None, Option(metavar="FILE", help="Recorded responses, joined by id.")] = None,
    output: Annotated[
        list[Path] | None,
        Option(
            "--output", "-o", metavar="FILE", help="Repeatable: .jsonl, .csv, .parquet, .xml (JUnit), .md or .html."
        ),
    ] = None,
    verbose: flags.Verbose = False,
    no_cache: flags.NoCache = False,
    resume: Annotated[bool, Option("--resume", help="Finish the latest unfinished run of this input.")] = False,
    ray: Annotated[str | None, Option(metavar="[ADDRESS]", help="Score on Ray: on this machine, or a cluster.")] = None,
    label: Annotated[str | None, Option(metavar="TEXT", help="A name for this run in `offeval history`.")] = None,
    fail_under: Annotated[float | None, Option(metavar="RATE", help="Exit 0 at this pass rate (0 to 1).")] = None,
    baseline: Annotated[
        str | None, Option(metavar="[NAME]", help="Exit 1 only if cases are worse than in this baseline.")
    ] = None,
    max_regression: Annotated[
        float | None, Option(metavar="RATE", help="The share of the baseline's cases that may be worse. Default: 0.")
    ] = None,
    tags: Annotated[list[str] | None, Option(metavar="T", help="Run the cases that have any of these tags.")] = None,
    config: flags.Config = None,
    redact: Annotated[bool, Option("--redact", help="Hide secrets in everything that is written.")] = False,
    offline: flags.Offline = False,
    provider: Annotated[
        str | None, Option(metavar="NAME", help="Who answers: gguf, openai, azure-openai, ollama, python or command.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME|FILE", help="The model under test.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="Its OpenAI-compatible server.")] = None,
    api_key_env: Annotated[str | None, Option(metavar="NAME", help="The variable with that server's key.")] = None,
    function: Annotated[str | None, Option(metavar="MODULE:NAME", help="A Python function to test.")] = None,
    command: Annotated[str | None, Option(help="A command to test. It reads the prompt from standard input.")] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Calls at once. Default: 4 to a server, else 1.")
    ] = None,
    timeout: Annotated[int | None, Option(metavar="MS", help="For each attempt, where a case sets none.")] = None,
    retries: Annotated[int | None, Option(metavar="N", help="Further attempts, where a case sets none.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="The limit on a generated response.")] = None,
    encoding: flags.Encoding = None,
    id_column: flags.Column = None,
    question_column: flags.Column = None,
    reference_column: flags.Column = None,
    response_column: flags.Column = None,
    context_column: flags.Column = None,
) -> None:
    """Score scenario files (.yaml) or datasets (.csv, .tsv, .txt, .jsonl, .json, .parquet, .xlsx; also .gz)."""
    if max_regression is not None and baseline is None:
        raise InputError("--max-regression needs a baseline to measure from. Add --baseline.")
    if max_regression is not None and not 0 <= max_regression <= 1:
        raise InputError(f"--max-regression: should be from 0 to 1, not {max_regression:g}. For 5%, write 0.05.")
    options: Options = {
        "metrics": metrics or None,
        "mode": mode,
        "threshold": flags.parse_thresholds(threshold),
        "votes": votes,
        "fast": fast or None,
        "resume": resume,
        "ray": ray,
        "label": label,
        "judge": judge,
        "embedder": embedder,
        "device": device,
        "responses": responses,
        "cache": not no_cache,
        "trust_judge": trust_judge,
        "fail_under": fail_under,
        "tags": tags,
        "config": config,
        "redact": redact,
        "offline": offline or None,
        "provider": provider,
        "model": model,
        "base_url": base_url,
        "api_key_env": api_key_env,
        "function": function,
        "command": command,
        "concurrency": concurrency,
        "timeout": timeout,
        "retries": retries,
        "max_tokens": max_tokens,
        "encoding": encoding,
        "columns": flags.named_columns(id_column, question_column, reference_column, response_column, context_column),
    }
    raise typer.Exit(_run(paths, options, output or [], baseline, max_regression or 0.0, verbose=verbose))


def _run(
    paths: list[str], options: "Options", outputs: list[Path], against: str | None, allowance: float, *, verbose: bool
) -> int:
    from offeval.cli.outputs import check_outputs
    from offeval.history.runs import checked_label
    from offeval.inputs.loading import from_paths, load
    from offeval.pipeline.run import execute
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice, progress
    from offeval.reports.terminal import listing, summary_lines

    if (label := options["label"]) is not None:
        checked_label(label)
    suites, settings = load(from_paths(paths), options, notice)
    boundary = Boundary.of(suites, settings)
    baseline = None
    gate: Gate | None = None

    def deliver(saved: "Run") -> None:
        nonlocal gate
        if baseline:
            from offeval.compare.gate import check_gate

            gate = check_gate(boundary.baseline(baseline), saved, allowance)
        for output in outputs:
            _write(output, saved, gate)

    with contextlib.redirect_stdout(sys.stderr), boundary.errors():  # what the user's own code prints is not a result
        if against is not None:
            from offeval.compare.preflight import load_baseline

            baseline = load_baseline(against, suites, settings)
        inputs = (*(suite.source for suite in suites), settings.responses, baseline and baseline.path)
        check_outputs(outputs, [Path(path) for path in inputs if path])
        outcome, saved = execute(suites, settings, notice, save=True, progress=progress, deliver=deliver)
    assert saved is not None
    show(listing(saved.records(), outcome.summary, verbose=verbose, several=len(suites) > 1))
    _show_patterns(saved, outcome.summary)
    show(summary_lines(outcome))
    notice(f"Saved in {saved.path}")
    if gate is None:
        return outcome.summary.exit_code(settings.fail_under)
    from offeval.compare.render import gate_lines

    if gate.refusal:
        raise InputError(gate.refusal)
    show(gate_lines(gate, outcome.summary, settings.fail_under, verbose=verbose))
    return gate.exit_code(outcome.summary, settings.fail_under)


def _write(output: Path, saved: "Run", gate: "Gate | None") -> None:
    from offeval.cli.outputs import write_output

    if gate and output.suffix.lower() == ".md":
        from offeval.compare.markdown import write_gate_markdown

        write_gate_markdown(output, saved, gate)
    else:
        write_output(output, saved)


def _show_patterns(saved: "Run", summary: "Summary") -> None:
    if summary.failed:
        from offeval.reports.patterns.grouping import TOPICS_FROM, find_patterns
        from offeval.reports.patterns.render import pattern_lines

        if summary.failed >= TOPICS_FROM:
            show(pattern_lines(find_patterns(saved)))


def show(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(line, color=False if os.environ.get("NO_COLOR") else None)


_LIKE_AN_ADDRESS = re.compile(r"local|auto|localhost|[\d.]*\d|\w+://.*|[^/\\-][^/\\]*:\d+")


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
