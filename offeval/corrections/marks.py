"""Reads the file that the page of a run saves: the verdict that a reviewer gave each case."""

from dataclasses import dataclass
from pathlib import Path

from offeval.core.errors import InputError
from offeval.core.results import Status
from offeval.corrections.store import Verdict, check_format, is_fingerprint, json_lines

FORMAT = 1
_FORMAT_KEY = "offeval_corrections"
_ADVICE = "Give the file that the page of a run saved."


@dataclass(frozen=True, slots=True)
class Mark:
    suite: str
    id: str
    fingerprint: str | None
    status: Verdict
    """What the reviewer says that it should be."""
    was: Status
    """What the page showed, which may itself have been corrected."""
    note: str | None


def read_marks(path: Path) -> tuple[str | None, list[Mark]]:
    """The name of the run that was reviewed, and its marks."""
    lines = json_lines(path, _ADVICE)
    number, header = next(lines, (1, {}))
    check_format(f"{path}:{number}", header.get(_FORMAT_KEY), FORMAT, _ADVICE)
    marks = []
    for number, fields in lines:
        is_valid = {
            "suite": isinstance(fields.get("suite"), str),
            "id": isinstance(fields.get("id"), str),
            "fingerprint": fields.get("fingerprint") is None or is_fingerprint(fields["fingerprint"]),
            "status": fields.get("status") in ("pass", "fail"),
            "was": fields.get("was") in ("pass", "fail", "error"),
            "note": isinstance(fields.get("note"), str | None),
        }
        if wrong := [key for key, holds in is_valid.items() if not holds]:
            raise InputError(f"{path}:{number}: is not a mark: check its `{wrong[0]}`. {_ADVICE}")
        marks.append(Mark(**{key: fields.get(key) for key in is_valid}))  # type: ignore[arg-type]
    run = header.get("run")
    return run if isinstance(run, str) else None, marks
