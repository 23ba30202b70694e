"""The commands that look back: `history`, `label`, `compare` and `baseline`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.errors import InputError

if TYPE_CHECKING:
    from offeval.history.scorecards import Scorecard

app = typer.Typer(rich_markup_mode=None)
baseline = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Keep a run's verdicts for `run --baseline`.")
app.add_typer(baseline, name="baseline")

_RUN = "A run's id or its start, a label, `latest`, or a result file."
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def history(
    limit: Annotated[int, Option("--limit", "-n", metavar="N", min=0, help="The latest N runs; 0 for all.")] = 20,
    as_json: Json = False,
) -> None:
    """List this folder's runs, with the trend of their pass rates."""
    import json

    from offeval.compare.trend import history_lines, step_data, steps
    from offeval.history.runs import saved_runs
    from offeval.reports.progress import notice

    every = list(steps(saved_runs(notice)))
    shown = every[-limit:]
    if len(shown) < len(every):
        notice(f"Earlier runs that are not shown: {len(every) - len(shown):,}. --limit 0 shows them all.")
    if as_json:
        show([json.dumps([step_data(step) for step in shown], indent=1)])
    else:
        show(history_lines(shown) if shown else ["No runs are saved in this folder. `offeval run` saves each one."])


@app.command()
def label(
    name: Annotated[str, Argument(metavar="RUN", help="A run's id or its start, its label, or `latest`.")],
    text: Annotated[str | None, Argument(metavar="[LABEL]", help="Such as a model's or prompt's version.")] = None,
    remove: Annotated[bool, Option("--remove", help="Take the run's label away.")] = False,
) -> None:
    """Label a saved run. The label then names it wherever an id does."""
    from offeval.history.runs import open_run, set_label
    from offeval.reports.wording import one_line

    if remove == (text is not None):
        raise InputError("Give either a label, as in `offeval label latest prompt-v2`, or --remove.")
    saved = open_run(name)
    set_label(saved, text)
    show([one_line(f"{saved.name} is labelled {text}." if text else f"{saved.name} has no label.")])


@app.command()
def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help=f"{_RUN} Or a baseline.")],
    after: Annotated[
        str, Argument(metavar="[AFTER]", help="The same. Default: latest.", show_default=False)
    ] = "latest",
    output: Annotated[list[Path] | None, flags.outputs("Repeatable: .html, .md or .json.")] = None,
    verbose: Annotated[bool, flags.verbose("List every case that changed.")] = False,
    as_json: Json = False,
) -> None:
    """Say what changed between two runs, and whether it is more than noise.

    Exit status: 1 for a significant regression, 2 for bad input, otherwise 0.
    """
    from offeval.cli.outputs import check_outputs
    from offeval.compare.comparison import compare as compare_runs
    from offeval.compare.files import WRITERS, comparison_json, write_comparison
    from offeval.compare.render import comparison_lines
    from offeval.corrections.store import FILE_NAME, Corrections
    from offeval.reports.progress import notice

    cards = _scorecard(before), _scorecard(after)
    check_outputs(output or [], [card.path for card in cards], list(WRITERS))
    if cards[0].path.samefile(cards[1].path):
        notice(f"`{before}` and `{after}` are the same run, so nothing can have changed.")
    comparison = compare_runs(*cards, Corrections.read(Path(FILE_NAME)))
    for path in output or []:
        write_comparison(path, comparison)
    show([comparison_json(comparison)] if as_json else comparison_lines(comparison, verbose=verbose))
    raise typer.Exit(1 if comparison.verdict == "worse" else 0)


def _scorecard(name: str) -> "Scorecard":
    from offeval.compare.baselines import locate, read_baseline
    from offeval.history.runs import LATEST, open_run, saved_runs
    from offeval.history.scorecards import scorecard_of
    from offeval.reports.progress import notice

    if name != LATEST and (path := locate(name)):
        if any(each.label == name for each in saved_runs(lambda _: None)):
            notice(f"`{name}` is taken as the baseline. For the run with that label, give its id.")
        return read_baseline(path)
    return scorecard_of(open_run(name))


@baseline.command("set")
def set_baseline(
    source: Annotated[str, Argument(metavar="[RUN]", help=f"{_RUN} Default: latest.", show_default=False)] = "latest",
    name: Annotated[str, Option("--name", metavar="NAME", help="For a project that has several.")] = "default",
) -> None:
    """Write a run's verdicts to a file that you can commit. It holds no question, response or reference."""
    from offeval.compare.baselines import path_of, refuse_partial_run, write_baseline
    from offeval.compare.render import tally_summary
    from offeval.history.runs import open_run
    from offeval.history.scorecards import scorecard_of
    from offeval.reports.progress import notice
    from offeval.reports.wording import one_line

    path, card = path_of(name), scorecard_of(open_run(source))
    if card.lacks_models:
        raise InputError(f"{source}: does not say which models scored it. Name the run itself, or its .jsonl output.")
    refuse_partial_run(path, card)
    verb = "Replaced" if path.exists() else "Wrote"
    write_baseline(path, card)
    show([one_line(f"{verb} {path} from {card.title}: {tally_summary(card)}.")])
    if card.tally.errors:
        notice("A baseline excuses no error. Fix those cases and set it again.")


@baseline.command("list")
def list_baselines() -> None:
    """List this folder's baselines."""
    from offeval.compare.baselines import baseline_files, read_baseline
    from offeval.compare.comparison import describe
    from offeval.compare.render import tally_summary
    from offeval.reports.progress import notice
    from offeval.reports.terminal import columns

    rows = []
    for path in baseline_files():
        try:
            card = read_baseline(path)
            rows.append([card.name, tally_summary(card), describe(card.models), str(path)])
        except InputError as error:
            notice(str(error))
            rows.append([path.stem, "cannot be read", "", str(path)])
    heading = ["Name", "Cases", "Scored by", "File"]
    show(columns([heading, *rows]) if rows else ["No baselines. `offeval baseline set` makes one of the latest run."])


@baseline.command("remove")
def remove_baseline(name: Annotated[str, Argument(metavar="[NAME]")] = "default") -> None:
    """Delete a baseline's file."""
    from offeval.compare.baselines import find_baseline
    from offeval.reports.wording import one_line

    path = find_baseline(name)
    path.unlink()
    show([one_line(f"Removed {path}.")])
