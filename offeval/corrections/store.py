"""The file of corrections, made to be committed. One line gives the format, and then each correction has a line.

Lines are sorted by fingerprint and the first holds no count, so two people's changes seldom touch.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from offeval.core.cases import Case
from offeval.core.errors import InputError
from offeval.core.files import cache_folder, replacing
from offeval.core.pseudonyms import same_name
from offeval.core.results import FINGERPRINT
from offeval.core.settings import Settings
from offeval.corrections.fingerprints import fits, may_be_same, tag_of

# Not `.jsonl`, which `offeval run *.jsonl` would take for a dataset.
FILE_NAME = "offeval.corrections"
FORMAT = 1
_FORMAT_KEY = "offeval_corrected_verdicts"

Verdict = Literal["pass", "fail"]


@dataclass(frozen=True, slots=True)
class Correction:
    """Field names are the keys of its line."""

    fingerprint: str
    status: Verdict
    suite: str
    """With `id`, where it was made. It holds wherever the fingerprint fits."""
    id: str
    note: str | None = None


class Corrections:
    def __init__(self, corrections: Iterable[Correction] = ()) -> None:
        self._by_tag: defaultdict[str, dict[str, Correction]] = defaultdict(dict)
        for correction in corrections:
            self._by_tag[tag_of(correction.fingerprint)][correction.fingerprint] = correction

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls.read(path_of(settings))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Without a file there are none."""
        return cls(_corrections_in(path) if path.exists() else ())

    def __iter__(self) -> Iterator[Correction]:
        return (correction for own in self._by_tag.values() for correction in own.values())

    def for_case(self, case: Case, response: str, fingerprint: str) -> Correction | None:
        """With the texts at hand, a correction is found whatever redaction it was made under."""
        return _surest([each for each in self._with_tag(fingerprint) if fits(each.fingerprint, case, response)])

    def for_result(self, fingerprint: str | None, case_id: str) -> Correction | None:
        """For a saved result, or a baseline's line."""
        return _surest(self._about(fingerprint, case_id)) if fingerprint else None

    def put(self, correction: Correction) -> None:
        self.remove(correction.fingerprint, correction.id)
        self._by_tag[tag_of(correction.fingerprint)][correction.fingerprint] = correction

    def remove(self, fingerprint: str, case_id: str) -> None:
        for correction in self._about(fingerprint, case_id):
            del self._by_tag[tag_of(fingerprint)][correction.fingerprint]

    def _about(self, fingerprint: str, case_id: str) -> list[Correction]:
        """Where redaction made two fingerprints differ, the id must bear the tag out."""
        return [
            each
            for each in self._with_tag(fingerprint)
            if each.fingerprint == fingerprint
            or (may_be_same(each.fingerprint, fingerprint) and same_name(each.id, case_id))
        ]

    def _with_tag(self, fingerprint: str) -> Iterable[Correction]:
        return self._by_tag.get(tag_of(fingerprint), {}).values()


def correction_for(record: Mapping[str, Any], corrections: Corrections) -> Correction | None:
    """The verdict that a person has given on a saved result, before or since its run."""
    return corrections.for_result(record.get("fingerprint"), record["id"])


def path_of(settings: Settings) -> Path:
    """Beside the settings file, or in the working folder if there is none."""
    path = settings.code_folder / FILE_NAME
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


@contextmanager
def editing(path: Path) -> Iterator[Corrections]:
    """Saves what the block changes, unless it raises. Commands that run at once take turns, so none is lost."""
    from filelock import FileLock  # slow to import

    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "corrections.lock"):
        corrections = Corrections.read(path)
        before = set(corrections)
        yield corrections
        if set(corrections) != before:
            lines = ({key: value for key, value in asdict(each).items() if value is not None} for each in corrections)
            text = "".join(f"{line}\n" for line in (json.dumps({_FORMAT_KEY: FORMAT}), *sorted(map(json.dumps, lines))))
            with replacing(path.resolve()) as draft:
                draft.write_text(text, encoding="utf-8", newline="\n")


def is_fingerprint(value: object) -> bool:
    return isinstance(value, str) and FINGERPRINT.fullmatch(value) is not None


def json_lines(path: Path, advice: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the number of its line."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                fields = None
            if not isinstance(fields, dict):
                raise InputError(f"{path}:{number}: is not a JSON object. {advice}")
            yield number, fields


def check_format(place: str, version: object, known: int, advice: str) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{place}: does not give the file's format. {advice}")
    if version > known:
        raise InputError(f"{place}: was written by a newer offeval, in format {version}. Upgrade offeval.")


def _surest(fitting: list[Correction]) -> Correction | None:
    """If two disagree, as one made with redaction and one without can, no wrong answer gets through."""
    return min(fitting, key=lambda each: (each.status == "pass", each.fingerprint), default=None)


def _corrections_in(path: Path) -> Iterator[Correction]:
    """Keeping both sides of a merge may repeat lines, the first too, and leave them in any order."""
    advice = "After a merge conflict, keep both sides' lines and delete the markers. Otherwise restore the file."
    seen: dict[str, tuple[int, Correction]] = {}
    for position, (number, fields) in enumerate(json_lines(path, advice)):
        if position == 0 or _FORMAT_KEY in fields:
            check_format(f"{path}:{number}", fields.get(_FORMAT_KEY), FORMAT, "Restore the file.")
            continue
        correction = _parsed(fields, f"{path}:{number}")
        first, earlier = seen.setdefault(correction.fingerprint, (number, correction))
        if earlier.status != correction.status:
            raise InputError(f"{path}:{number}: gives the opposite verdict to line {first}. Delete one of the two.")
        yield correction


def _parsed(fields: dict[str, Any], place: str) -> Correction:
    is_valid = {
        "fingerprint": is_fingerprint(fields.get("fingerprint")),
        "status": fields.get("status") in ("pass", "fail"),
        "suite": isinstance(fields.get("suite"), str),
        "id": isinstance(fields.get("id"), str),
        "note": isinstance(fields.get("note"), str | None),
    }
    if wrong := [key for key in is_valid | fields if not is_valid.get(key)]:
        raise InputError(f"{place}: is not a correction: check its `{wrong[0][:40]}`. Mend or delete the line.")
    return Correction(**fields)
