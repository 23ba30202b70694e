"""JUnit XML: a test suite for each suite and a test case for each case, with errors apart from failures."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from offeval.core.files import replacing
from offeval.core.results import CaseResult, CaseTally, Repeats, Tally
from offeval.history.runs import Record, Run
from offeval.reports.terminal import case_block, unstyled
from offeval.reports.wording import attempt_name, attempts_sentence, correction_text, one_line, shortened


def write_junit(path: Path, run: Run) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(run))


def _lines(run: Run) -> Iterator[str]:
    """The run is read twice, because counts come before the cases and the cases need not fit in memory."""
    whole, tallies, repeats, owners = Tally(), [], Repeats(), []
    for _, records in groupby(run.records(), itemgetter("suite")):
        tallies.append(Tally())
        for record in records:
            whole.add(record["status"], None)
            tallies[-1].add(record["status"], None)
            if repeat := record.get("repeat"):
                owners.append(repeats.add(record["suite"], record["id"], repeat, record["status"], None))
    cases = (repeats.cases[index] for index in owners)
    # Recorded responses are scored in batches and have no time of their own, but servers add up the cases' times.
    each = (run.description.seconds if run.description else 0) / max(whole.total, 1)
    seen: Counter[tuple[str, str]] = Counter()
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f"<testsuites {_attributes('offeval', whole, each)}>"
    for tally, (suite, records) in zip(tallies, groupby(run.records(), itemgetter("suite")), strict=True):
        yield f'  <testsuite {_attributes(suite, tally, each)} skipped="0">'
        for record in records:
            case = next(cases) if record.get("repeat") else None
            yield "    " + tostring(_test_case(record, case, seen, record.get("seconds", each)), encoding="unicode")
        yield "  </testsuite>"
    yield "</testsuites>"


def _attributes(name: str, tally: Tally, each: float) -> str:
    counts = f'tests="{tally.total}" failures="{tally.failed}" errors="{tally.errors}"'
    return f'name={quoteattr(one_line(name))} {counts} time="{each * tally.total:.3f}"'


def _test_case(record: Record, case: CaseTally | None, seen: Counter[tuple[str, str]], seconds: float) -> Element:
    """`case` counts all the attempts, if this result is one of several."""
    # Jenkins takes all that comes before the last dot for a package, and would name the class `jsonl`.
    suite, case_id = one_line(record["suite"]).replace(".", "_"), one_line(record["id"])
    name = case_id = attempt_name(case_id, record.get("repeat"))
    while seen[suite, name]:  # some servers keep only one test of a name, which could hide a failure
        seen[suite, case_id] += 1
        name = f"{case_id} ({seen[suite, case_id]})"
    seen[suite, name] += 1
    element = Element("testcase", classname=suite, name=name, time=f"{seconds:.3f}")
    if record["status"] != "pass":
        result = CaseResult.from_dict(record)
        kind = next(check.type for check in result.checks if check.status == result.status)
        tag = "failure" if result.status == "fail" else "error"
        message = f"{attempts_sentence(case)} {result.reason}" if case else result.reason
        fault = SubElement(element, tag, message=one_line(shortened(message)), type=one_line(kind))
        fault.text = unstyled(case_block(result, verbose=False))
    notes = [attempts_sentence(case)] if case else []
    if record["status"] == "pass" and "correction" in record:
        notes.append(one_line(correction_text(CaseResult.from_dict(record))))
    if notes:  # servers read only one such element
        SubElement(element, "system-out").text = " ".join(notes)
    return element
