"""Takes labels from a saved run: its adherence verdicts, with the corrections that have been recorded for them."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from offeval.checks.adherence import Adherence
from offeval.core.cases import Case, Message
from offeval.core.errors import InputError
from offeval.core.expectations import Reference
from offeval.core.files import is_file
from offeval.core.results import CaseResult
from offeval.core.settings import Settings
from offeval.corrections.store import Corrections, correction_for
from offeval.history.runs import Run, is_part_of_a_run, leaf_checks, open_run
from offeval.inputs.formats.registry import STANDARD_INPUT
from offeval.inputs.labels import Links, cell_text, column_for
from offeval.tune.cases import LabelledCase


def run_named(name: str) -> Run | None:
    """None if it is to be read as a dataset."""
    path = Path(name)
    if name == STANDARD_INPUT or (is_file(path) and not is_part_of_a_run(path)):
        return None
    try:
        open_run(name, unfinished=True)
    except InputError:
        if path.suffix:  # likelier a file that is missing, of which the dataset's reader has more to say
            return None
        raise
    return open_run(name)


def from_run(
    run: Run, settings: Settings, group_column: str | None, notice: Callable[[str], None]
) -> list[LabelledCase]:
    """A verdict that was not corrected counts as confirmed."""
    source = f"The run {run.name}"
    if run.saved.redacted:
        raise InputError(
            f"{source}: was redacted, so it does not hold the texts that were scored. Run it again without redaction, "
            "and tune on that run: the corrections hold for it too."
        )
    corrections = Corrections.of(settings)
    left_out: Counter[str] = Counter()
    found, seen = [], set()
    for record in run.records():
        checks = [check for check in leaf_checks(record["checks"]) if check["type"] == Adherence.type]
        if record["status"] == "error":
            left_out["ended in an error"] += 1
        elif len(checks) != 1 or not checks[0]["reference"]:
            left_out["have no adherence check, or several"] += 1
        elif (texts := record.get("fingerprint")) in seen:  # as with --repeat: one label is not several
            left_out["repeat the texts of another"] += 1
        else:
            if texts:
                seen.add(texts)
            scored = checks[0]["details"].get("corrected_from", checks[0])["status"]
            verdict = correction.status if (correction := correction_for(record, corrections)) else scored
            found.append((_case_of(CaseResult.from_dict(record)), checks[0]["reference"], verdict, verdict != scored))
    for why, count in left_out.items():
        notice(f"Left out {count:,} of {len(found) + left_out.total():,} cases, which {why}.")

    group = column_for(source, {name: None for case, *_ in found for name in case.columns}, "group", group_column)
    links = Links()
    for case, *_ in found:
        links.add({"group": cell_text(case, group) if group else ""})
    return [
        LabelledCase.of(case, Reference((reference,)), verdict == "pass", group=number, is_corrected=is_corrected)
        for (case, reference, verdict, is_corrected), number in zip(found, links.groups(), strict=True)
    ]


def _case_of(result: CaseResult) -> Case:
    prompt = result.conversation_turns or ((Message("user", result.question),) if result.question else ())
    return Case(result.id, result.suite, f"`{result.id}`", (), prompt, result.response, columns=result.columns)
