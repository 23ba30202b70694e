import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offeval.checks.registry import find_check
from offeval.core.cases import Case, Message
from offeval.core.errors import InputError
from offeval.corrections.fingerprints import fingerprint_of, fits
from offeval.corrections.marks import read_marks
from offeval.corrections.store import Corrections

HEADER = {"offeval_corrected_verdicts": 1}
LINE = {"fingerprint": "0" * 32, "status": "pass", "suite": "shop", "id": "a"}


def written(*lines):
    path = Path("file")
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return path


def case_with(check="adherence", question="When?", **fields):
    return Case(
        "1", "shop", "", (find_check(check)(**{"references": ("Nine.",)} | fields),), (Message("user", question),)
    )


def test_fingerprints_stay_as_users_have_committed_them():
    assert fingerprint_of(case_with(), "At 9.") == "796ef90c0fb7fc5e5bb94a27c7fddea2"
    assert (
        fingerprint_of(case_with(), "At 9.", lambda text: [(3, 4)] * (text == "At 9."))
        == "796ed390769c36c95ee13cc027bf1135:13-14"
    )


def test_what_is_expected_counts_and_how_it_is_scored_does_not():
    same = [case_with(threshold=0.9, votes=1, judge="big"), case_with("similarity", mode="llm", embedder="small")]
    other = [case_with(strict=True), case_with(criteria="Be polite."), case_with(references=("Nine.", "9"))]
    fingerprint = fingerprint_of(case_with(), "At 9.")
    assert [fits(fingerprint, case, "At 9.") for case in (*same, *other)] == [True, True, False, False, False]


@given(st.text("ab;,1"), st.integers(0, 9), st.integers(0, 9))
def test_texts_cannot_run_into_each_other(text, first, second):
    prints = {fingerprint_of(case_with(question=text[:at]), text[at:]) for at in (first, second)}
    assert len(prints) == len({text[:first], text[:second]})


def test_both_sides_of_a_merge_can_be_kept():
    other = LINE | {"fingerprint": "f" * 32, "id": "b"}
    assert sorted(each.id for each in Corrections.read(written(HEADER, other, LINE, "", HEADER, LINE))) == ["a", "b"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ((HEADER, "<<<<<<< HEAD", LINE), "file:2: is not a JSON object. After a merge conflict"),
        ((HEADER, LINE, LINE | {"status": "fail"}), "file:3: gives the opposite verdict to line 2"),
        ((HEADER, LINE | {"status": "yes"}), "file:2: is not a correction: check its `status`"),
        ((LINE,), "file:1: does not give the file's format"),
        (({"offeval_corrected_verdicts": 2},), "newer offeval"),
    ],
)
def test_a_damaged_file_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        Corrections.read(written(*lines))


_VALUES = st.none() | st.integers() | st.text() | st.lists(st.integers())


@given(st.dictionaries(st.sampled_from([*LINE, "note", "was", "other"]), _VALUES))
def test_any_line_is_read_or_refused(changes):
    with contextlib.suppress(InputError):
        Corrections.read(written(HEADER, LINE | changes))
    with contextlib.suppress(InputError):
        read_marks(written({"offeval_corrections": 1}, LINE | {"was": "fail"} | changes))
