"""`offeval score`."""

from typing import Annotated

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.errors import InputError
from offeval.inputs.settings.options import Options


@flags.with_options("mode", "threshold", *flags.JUDGING, *flags.MODELS)
def score(
    reference: Annotated[str, Argument(metavar="REFERENCE", help="The right answer.")],
    response: Annotated[str, Argument(metavar="RESPONSE", help="The answer to score.")],
    question: Annotated[str | None, Option(help="What was asked. The judge sees it.")] = None,
    criteria: Annotated[str | None, Option(help="Your own definition of equivalent.")] = None,
    strict: Annotated[bool, Option("--strict", help="The response may add nothing to the reference.")] = False,
    metrics: Annotated[list[str] | None, Option("--metric", metavar="NAME", help="similarity or adherence.")] = None,
    *,
    options: Options,
    verbose: Annotated[bool, flags.verbose("Show every vote.")] = False,
) -> None:
    """Score one response against one reference, by both similarity and adherence."""
    from offeval.core.results import CaseResult
    from offeval.inputs.loading import from_pair, load
    from offeval.pipeline.flow import execute
    from offeval.reports.progress import notice
    from offeval.reports.terminal import check_lines, model_lines

    checks: dict[str, dict[str, object]] = {"similarity": {}, "adherence": {"criteria": criteria, "strict": strict}}
    if unknown := set(metrics or ()) - checks.keys():
        raise InputError(f"--metric: `{min(unknown)}` does not compare a pair. Use similarity or adherence.")
    chosen = {name: own for name, own in checks.items() if not metrics or name in metrics}
    suites, settings = load(from_pair(reference, response, question, chosen), options, notice)
    results: list[CaseResult] = []
    outcome, _ = execute(suites, settings, notice, save=False, keep=results.extend)
    show(line for check in results[0].checks for line in check_lines(check, verbose=verbose))
    show(["", *model_lines(outcome.models)])
    raise typer.Exit(outcome.summary.exit_code())
