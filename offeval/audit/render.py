"""An audit as lines of text, and as the file that `--output` names."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from typer import style

from offeval.audit.results import Audit, AuditFinding, Breadth, FindingKind
from offeval.core.files import replacing
from offeval.reports.result_files import DOCUMENT_FORMAT, write_document
from offeval.reports.terminal import model_lines
from offeval.reports.wording import printable

_FINDINGS_OF_A_KIND = 10
_CASES_OF_A_FINDING = 3
_TOPICS = 5
_CHARACTERS = 200
_VERDICTS = {
    "broad": "The topics are broad",
    "one field": "The topics lie within one field",
    "narrow": "The topics are narrow, so a pass rate says little about anything else",
}


def audit_lines(audit: Audit, fail_on: Collection[str], *, verbose: bool) -> Iterator[str]:
    counts: Counter[str] = Counter()
    shown = 0
    for finding in audit.findings:
        counts[finding.kind] += 1
        if verbose or counts[finding.kind] <= _FINDINGS_OF_A_KIND:
            shown += 1
            yield from _finding(finding, "red" if finding.kind in fail_on else "yellow", verbose=verbose)
    if hidden := len(audit.findings) - shown:
        yield f"{hidden:,} more findings are not shown. --verbose or --output gives them all.\n"
    yield from _breadth(audit.breadth)

    tally = ", ".join(f"{counts[kind]:,} {kind}" for kind in get_args(FindingKind) if counts[kind]) or "none"
    colour = ("green", "red", "yellow")[audit.exit_code(fail_on)]
    yield style(f"Cases audited: {audit.cases - audit.without_reference:,}. Findings: {tally}.", fg=colour, bold=True)
    if audit.without_reference:
        yield f"  Cases left out, as they take no reference: {audit.without_reference:,}."
    if audit.approximate:
        yield "  The search for close texts was approximate, and can miss a reworded one. Exact repeats are all found."
    yield f"  Close pairs read by the verifier: {audit.coverage.checked:,}."
    for why, count in audit.coverage.unchecked.items():
        yield style(printable(f"  Close pairs not checked: {count:,}. {why}"), fg="yellow")
    yield from model_lines(audit.models)


def _finding(finding: AuditFinding, colour: str, *, verbose: bool) -> Iterator[str]:
    yield f"{style(finding.kind.upper(), fg=colour, bold=True)} {_line(finding.reason, whole=True)}"
    cases = finding.cases if verbose else finding.cases[:_CASES_OF_A_FINDING]
    last = None
    for case in cases:
        yield f"  {style(_line(case.id), bold=True)} ({_line(case.place, whole=True)})"
        if (case.question, case.references) != last:
            texts = [("question", case.question), *(("reference", text) for text in case.references)]
            yield from (f"    {label:<11}{_line(text, whole=verbose)}" for label, text in texts if text)
        last = (case.question, case.references)
    if more := len(finding.cases) - len(cases):
        yield f"  and {more:,} more"
    yield ""


def _breadth(breadth: Breadth | None) -> Iterator[str]:
    if breadth is None:
        yield "Topics are left out: there are too few different texts that the embedder can read.\n"
        return
    yield f"{_VERDICTS[breadth.verdict]}: the mean cosine of two cases is {breadth.mean_cosine:.2f}. The main groups:"
    yield from (f"  {topic.share:>4.0%} like: {_line(topic.example)}" for topic in breadth.topics[:_TOPICS])
    yield ""


def _line(text: str, *, whole: bool = False) -> str:
    """On one line, so that a user's text cannot pose as a finding."""
    if not whole and len(text) > _CHARACTERS:
        text = f"{text[:_CHARACTERS]} [... {len(text) - _CHARACTERS:,} more characters]"
    return " ".join(printable(text).split())


def write_audit(path: Path, audit: Audit) -> None:
    if path.suffix.lower() == ".json":
        write_document(path, "audit", asdict(audit))
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"format": DOCUMENT_FORMAT, **asdict(finding)}) + "\n" for finding in audit.findings)
