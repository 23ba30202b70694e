"""Recorded responses in a file of their own, joined to cases by id. A run's output is such a file."""

import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from glob import escape
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from offeval.core.cases import Case, Redaction, Suite, question_of
from offeval.core.errors import InputError, SetupError
from offeval.core.settings import Settings
from offeval.inputs.cells import as_id, as_text
from offeval.inputs.columns import CONVERSATIONS, EITHER, NAMES, normal
from offeval.inputs.conversations import answer_of, as_prompt, read_conversation, read_question, unwrapped
from offeval.inputs.exports import export_of, find_field, id_field, nested_fields, refuse_likelihoods
from offeval.inputs.fields import field_at, has_field
from offeval.inputs.formats.registry import name_of, open_table
from offeval.inputs.problems import Problems
from offeval.inputs.rows import Row
from offeval.text.csv_escaping import restored

_RESPONSE_NAMES = [{normal(name): name for name in names} for names in (NAMES["response"], EITHER)]
_READ = ("id", "suite", *_RESPONSE_NAMES[0], *_RESPONSE_NAMES[1])
_IN_EVERY_OUTPUT = {"id", "suite", "response", "status", "reason", "redacted"}
_TABLES = """
CREATE TABLE recorded (id TEXT, suite TEXT, response TEXT, question TEXT);
CREATE TABLE cases (id TEXT, suite TEXT);
"""
_INDEXES = """
CREATE INDEX recorded_ids ON recorded (id);
CREATE INDEX case_ids ON cases (id, suite);
"""


class _Answer(NamedTuple):
    response: str | None = None
    question: str | None = None


def join_responses(suites: Sequence[Suite], path: Path, settings: Settings, problems: Problems) -> list[Suite]:
    source = name_of(path)
    notice = partial(problems.add, "notice", source)
    # A run's own output is UTF-8, whatever its dataset was.
    rows = open_table(path, settings.columns, notice, settings.encoding, unless_utf8=True)()
    try:
        responses = _Responses(source, rows, suites, settings)
        responses.check(problems)
    except sqlite3.OperationalError as error:
        raise SetupError(f"{source}: cannot be indexed ({error}). Free space in the temporary folder.") from error
    return [
        replace(
            suite,
            read=partial(responses.joined, suite),
            examples=tuple(replace(case, target=None) for case in suite.examples),
        )
        for suite in suites
    ]


class _Responses:
    def __init__(self, source: str, rows: Iterator[Row], suites: Sequence[Suite], settings: Settings) -> None:
        self._source = source
        self._named = settings.columns
        self._lacks_named_response = "response" in settings.columns
        self._question_names = _normal_names((settings.columns.get("question", "question"), *NAMES["question"]))
        self._replacements = {Redaction().replacement, settings.redaction.replacement}
        self._replacements |= {
            case.redaction.replacement for suite in suites for case in suite.examples if case.redaction
        }
        self._has_ids = self._has_responses = False
        # A database with no name is a temporary file, so a million responses need not fit in memory.
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(_TABLES)
        self._db.executemany("INSERT INTO recorded VALUES (?, ?, ?, ?)", self._entries(rows))
        if not self._has_responses:
            other = f" or `{self._named['response']}`" if "response" in self._named else ", or --response-column"
            raise InputError(f"{source}: has no responses. It needs the columns `id` and `response`{other}.")
        cases = ((case.id, _storable(case.suite)) for suite in suites for case in suite.read())
        self._db.executemany("INSERT INTO cases VALUES (?, ?)", cases)
        self._db.executescript(_INDEXES)

    def check(self, problems: Problems) -> None:
        ask, source = self._db.execute, self._source
        if self._lacks_named_response:
            problems.add("notice", source, f"has no `{self._named['response']}`, so its own response column is read.")
        if not self._has_ids:
            ids = (ask(f"SELECT id FROM {table} ORDER BY rowid") for table in ("cases", "recorded"))
            if any(ours != theirs for ours, theirs in zip_longest(*ids)):
                raise InputError(f"{source}: has no `id` column, and its rows do not line up with the cases. Add one.")
        example, _, unused = ask(
            "SELECT id, min(rowid), count(DISTINCT id) FROM recorded WHERE id NOT IN (SELECT id FROM cases)"
        ).fetchone()
        if not ask("SELECT 1 FROM recorded JOIN cases USING (id) LIMIT 1").fetchone():
            raise InputError(f"{source}: none of its ids, such as `{example}`, is the id of a case. Check them.")
        if unused:
            problems.add("notice", source, f"{unused} of its ids, such as `{example}`, match no case.")
        other = ask("SELECT suite FROM recorded WHERE suite != '' EXCEPT SELECT suite FROM cases").fetchone()
        if other:
            problems.add("notice", source, f"has responses for the suite `{other[0]}`, which is not in this run.")

    def joined(self, suite: Suite) -> Iterator[Case]:
        repeated: dict[str, tuple[Iterator[_Answer], bool]] = {}
        for case in suite.read():
            if case.id in repeated:
                responses, is_recorded = repeated[case.id]
            else:
                matching, uses, is_recorded = self._look_up(case)
                responses = iter(matching)
                if uses > 1:
                    repeated[case.id] = responses, is_recorded
            # Falling back on the case's own response would mix two models' answers in one run.
            (response, question), problem = next(responses, _Answer()), case.problem
            if not problem and question and case.question and not self._is_same(question, case.question):
                response = None
                problem = (
                    f"{self._source}: its response for `{case.id}` answers another question than {case.place} asks. "
                    "If rows were moved, give both files the same ids. If the question changed, record it again."
                )
            if response is None and not problem:
                problem = (
                    f"{self._source}: cannot tell which response is for `{case.id}`. Make ids unique, or add a "
                    "`suite` column. Of a run with --repeat, keep one attempt at each case."
                    if is_recorded
                    else f"{self._source}: has no response for `{case.id}`, or only a redacted one. Add one."
                )
            yield replace(case, response=response, target=None, problem=problem)

    def _is_same(self, recorded: str, asked: str) -> bool:
        """But for spacing, letter case, and whatever was redacted from the recorded one."""
        mark = next((mark for mark in self._replacements if mark and mark in recorded), None)
        if mark is None:
            return _bare(asked) == _bare(recorded)
        return fnmatchcase(_bare(asked), "*".join(escape(_bare(part)) for part in recorded.split(mark)))

    def _look_up(self, case: Case) -> tuple[list[_Answer], int, bool]:
        """The responses for each use of the id in its suite, if that is clear; the uses; and whether any has the id."""
        ask, suite = self._db.execute, _storable(case.suite)
        found = ask("SELECT suite, response, question FROM recorded WHERE id = ? ORDER BY rowid", [case.id])
        entries = [(name, _Answer(response, question)) for name, response, question in found]
        uses = Counter(name for (name,) in ask("SELECT suite FROM cases WHERE id = ?", [case.id]))
        matching = [answer for name, answer in entries if name == suite]
        if not matching and len(uses) == 1:
            matching = [answer for _, answer in entries]
        if len(set(matching)) == 1 == uses[suite]:
            matching = matching[:1]
        is_recorded = any(answer.response is not None for _, answer in entries)
        return matching if len(matching) == uses[suite] else [], uses[suite], is_recorded

    def _entries(self, rows: Iterator[Row]) -> Iterator[tuple[str, str | None, str | None, str | None]]:
        for number, row in enumerate(rows, 1):
            if row.problem:  # whose response it was cannot be known
                raise InputError(f"{self._source}:{row.line}: {row.problem}")
            cells = self._cells(row)
            column = self._response_column(row, cells)
            self._has_responses = self._has_responses or column is not None
            self._has_ids = self._has_ids or "id" in cells
            case_id, suite = as_id(cells.get("id"), number), as_text(cells.get("suite"))
            response = _response(cells, column)
            prompts = (read_question(cells.get(name)) for name in self._question_names)
            question = question_of(as_prompt(next(filter(None, prompts), [])))
            redacted = cells.get("redacted")
            if isinstance(redacted, str) and "status" in cells and "reason" in cells:  # a run's CSV output
                case_id, suite, response = restored(case_id), restored(suite or ""), restored(response or "")
                question = restored(question or "")
                response = None if cells["status"] == "error" and not response else response
            # Scoring "[REDACTED]" in place of what was said could pass a response that leaked a secret.
            yield case_id, suite, None if str(redacted).lower() == "true" else response, question

    def _cells(self, row: Row) -> dict[str, object]:
        """By their normal names. In a run's output, the user's own `ID` or `prediction` is not what was scored."""
        if row.cells.keys() >= _IN_EVERY_OUTPUT:
            return {name: row.cells.get(name) for name in (*_IN_EVERY_OUTPUT, "question")}
        names = _normal_names(tuple(row.cells))
        cells = dict(zip(names, row.cells.values(), strict=True))
        if len(cells) < len(names) and (twice := next((n for n in _READ if names.count(n) > 1), None)):
            first, second, *_ = (name for name in row.cells if normal(name) == twice)
            raise InputError(f"{self._source}:{row.line}: has both `{first}` and `{second}`. Keep one.")
        return self._with_nested(row, cells)

    def _with_nested(self, row: Row, cells: dict[str, object]) -> dict[str, object]:
        """Puts what the user named, or another tool nested, under the names that a plain file would have."""
        if cells.keys() >= _IN_EVERY_OUTPUT:  # a run's: its nested fields are its dataset's, with older responses
            self._lacks_named_response = False
            return cells
        found: dict[str, str | None] = {}
        for role, name in self._named.items():
            if role in ("id", "question", "response"):
                column = next((each for each in row.cells if normal(each) == normal(name)), name)
                if has_field(row.cells, column):
                    found[role] = column
        self._lacks_named_response &= "response" not in found
        export = export_of(row.cells)
        if "id" not in found:
            found["id"] = id_field(export, row.cells)
        if "response" not in found and not any(name in cells for names in _RESPONSE_NAMES for name in names):
            found = self._exported(row) | found
        if named := found.get("response"):
            cells = {name: cell for name, cell in cells.items() if name not in _RESPONSE_NAMES[0]}
            cells["response"] = None
            with suppress(ValueError):  # its case is then an error, for want of a response
                cell = field_at(row.cells, named)
                turns = read_conversation(cell) if named == found.get("question") else []
                cells["response"] = answer_of(turns, named) if turns else unwrapped(cell, named)
        return cells | {role: field_at(row.cells, path) for role in ("id", "question") if (path := found.get(role))}

    def _exported(self, row: Row) -> dict[str, str | None]:
        place, fields = f"{self._source}:{row.line}", nested_fields(row.cells) | dict(row.cells)
        places = export.fields if (export := export_of(row.cells)) else {}
        question = find_field(place, fields, "question", places.get("question", ()))
        if response := find_field(place, fields, "response", places.get("response", places.get("either", ()))):
            refuse_likelihoods(place, response, fields[response])
            return {"question": question, "response": response}
        chats = (name for name in fields if name == question or normal(name) in (*CONVERSATIONS, *self._question_names))
        chat = next((name for name in chats if read_conversation(fields[name])), None)
        return {"question": chat, "response": chat}

    def _response_column(self, row: Row, cells: dict[str, object]) -> str | None:
        for names in _RESPONSE_NAMES:
            claims = [column for column in names if column in cells]
            if len(claims) > 1:
                raise InputError(
                    f"{self._source}:{row.line}: `{names[claims[0]]}` and `{names[claims[1]]}` could both be the "
                    "response. Keep one."
                )
            if claims:
                return claims[0]
        return None


def _response(cells: dict[str, object], column: str | None) -> str | None:
    with suppress(ValueError):
        return as_text(unwrapped(cells[column], column)) if column else None
    return None


@lru_cache(maxsize=16)
def _normal_names(names: tuple[str, ...]) -> list[str]:
    return [normal(name) for name in names]


def _bare(text: str) -> str:
    return "".join(text.split()).casefold()


def _storable(suite: str) -> str:
    """A file's name need not be valid text."""
    return suite.encode(errors="backslashreplace").decode()
