"""JSON, Parquet, Excel and standard input give the same cases as CSV, as do other tools' exports."""

import datetime
import io
import json
import subprocess
import sys
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import essentials, read

from offeval.core.errors import InputError
from offeval.inputs.formats import json_scanner
from offeval.inputs.formats.excel import shown
from offeval.inputs.loading import from_paths, load

ROWS = [{"id": "007", "reference": "no", "response": "N/A"}, {"id": 2, "reference": 42, "response": "x\ny"}]
CLEAN = [("007", ("no",), "N/A"), ("2", ("42",), "x\ny")]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
TEXT_COLUMNS = {name: list(map(str, cells)) for name, cells in COLUMNS.items()}


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def workbook(*sheets, formats=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, grid in enumerate(sheets):
        sheet = book.create_sheet(f"sheet{number}")
        for row in grid:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def edited(content, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if "sheet1" in name else source.read(name))
    return file.getvalue()


FILES = {
    "list.json": json.dumps(ROWS),
    "windows.json": "\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "lines.json": "".join(json.dumps(row) + "\n" for row in ROWS),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"name": "x", "scores": [{"a": 1}], "testCases": ROWS, "more": []}, indent=1),
    "compact.json": '{"id": "set", "tags": [], "rows": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
    "list.jsonl": json.dumps(ROWS, indent=1),
    "columns.json": json.dumps(COLUMNS),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "by-id.json": json.dumps({row["id"]: {key: row[key] for key in ("reference", "response")} for row in ROWS}),
    "data.parquet": parquet(TEXT_COLUMNS),
    "data.xlsx": workbook(GRID),
    "titled.xlsx": workbook([["Read me"]], [["March results"], [], *([None, *row] for row in GRID), [], [" "]]),
    "short-dimension.xlsx": edited(workbook(GRID), b'ref="A1:C3"', b'ref="A1:A1"'),
    "data.csv": 'Title\nid;reference;response\n007;no;N/A\n2;42;"x\ny"\n',
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_clean_cases_from_a_file_and_from_a_pipe(name, monkeypatch):
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    assert essentials(read(content, name)) == CLEAN
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    (suite,), _ = load(from_paths(["-"]), {"threshold": 0.5}, print)  # a bare threshold has it read twice
    assert (suite.source, essentials(suite.read())) == ("-", CLEAN)


@pytest.mark.parametrize("name", ["list.json", "data.parquet", "data.xlsx"])
def test_responses_come_in_every_format(tmp_path, name):
    content = FILES[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "cases.csv").write_text("id,reference\n2,42\n007,no\n")
    (suite,), _ = load(from_paths([tmp_path / "cases.csv"]), {"responses": tmp_path / name}, print)
    assert essentials(suite.read()) == CLEAN[::-1]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@given(st.lists(VALUES, min_size=1, max_size=4), st.sampled_from([None, 1]), st.integers(1, 9), st.booleans())
def test_json_reads_the_same_wherever_its_chunks_end(values, indent, chunk, wrapped):
    rows = [{"reference": "a", "response": "b", "extra": value} for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_scanner, "_CHUNK", chunk)
        cases = read(json.dumps({"n": -1.5e-30, "data": rows} if wrapped else rows, indent=indent), "data.json")
    assert [case.columns["extra"] for case in cases] == values


def test_a_bad_item_of_a_json_list_is_one_error_with_its_line():
    items = ['{"reference": 2.50,\n"response": NaN}', "7", '{"a": 1, "a": 2}', '{"a": %s}' % ("[" * 150 + "]" * 150)]
    cases = read("[\n" + ",\n".join([*items, json.dumps(ROWS[0])]) + "]", "data.json")
    assert essentials(cases[::4]) == [("1", ("2.50",), None), CLEAN[0]]
    assert [case.problem and case.problem.split(":")[1] for case in cases] == [None, "4", "5", "6", None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps(ROWS, indent=1)[:-2], "ends too soon"),
        ("a.json", '[\n{"reference": "a"},\n{"reference": oops}]', r"a.json:3: is not valid JSON"),
        ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "both `train` and `test`"),
        ("a.json", json.dumps({"train": ROWS, "test": [None, *ROWS]}), "both `train` and `test`"),
        ("a.json", '{"reference": ["a", "b"], "response": ["b"]}', "look like columns"),
        ("a.json", '{"reference": {"0": "a", "1": "b"}, "response": {"0": "a"}}', "look like columns"),
        ("a.json", "[" * 100_000, "nested over 100"),
        ("a.json", '[{"reference": "' + "x" * 11_000_000, "over 10,000,000 characters"),
        ("a.json", "[]", "has no rows"),
        ("a.jsonl", "".join(f'{{"c{n}": 1}}\n' for n in range(20_001)), "over 20,000 columns"),
        ("a.parquet", FILES["data.parquet"][:-20], "cannot be read as Parquet"),
        ("a.parquet", parquet({"reference": ["x" * 11_000_000]}), "over 10,000,000 bytes"),
        ("a.xlsx", FILES["data.xlsx"][:-50], "not an Excel workbook"),
        ("a.xlsx", edited(FILES["data.xlsx"], b"</sheetData>", b""), "damaged"),
        ("a.xlsx", edited(FILES["data.xlsx"], b"<sheetData>", b"<sheetData>" + b" " * 60_000_000), "unpacks to over"),
        ("a.xlsx", workbook([]), "has no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_or_outsized_file_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_parquet_values_become_text_as_a_person_would_write_them():
    midnight = datetime.datetime(2024, 3, 1)
    for column, text in [
        (pa.array([0.1], pa.float32()), "0.1"),
        (pa.array([42.0]), "42"),
        (pa.array([Decimal("2.50")]), "2.50"),
        (pa.array([midnight], pa.timestamp("ns")), "2024-03-01"),
        (pa.array([midnight.replace(hour=9)]), "2024-03-01 09:00:00"),
        (pa.array(["é".encode()]), "é"),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (pa.array([float("nan")]), None),
    ]:
        assert read(parquet({"reference": [["a", "b"]], "response": column}), "a.parquet")[0].response == text


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.1 + 0.2, "General", 0.3),
        (42.0, "0", 42),
        (0.15, "0%", "15%"),
        (0.1234, "0.0%", "12.34%"),
        (2.5, "0.00", "2.50"),
        (2.4, "0", 2.4),
        (7, "000", "007"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-$1,234.50"),
        (10, '_-* #,##0.00\\ [$€-407]_-;"-"', "10.00 €"),
        (1500, "0.00E+00", 1500),
        (1500, '#,##0,"k"', 1500),
    ],
)
def test_a_number_reads_as_its_cell_shows_it_but_is_never_rounded(value, number_format, expected):
    assert repr(shown(value, number_format)) == repr(expected)


def test_cells_of_a_workbook(capsys):
    rows = [["reference", "response"], [0.15, datetime.date(2024, 3, 1)], ["#N/A", "#N/A"], [], ["a_x000D_\nb", None]]
    cases = read(workbook([["notes"]], rows, formats=[("A2", "0%")]), "a.xlsx")
    assert essentials(cases) == [("1", ("15%",), "2024-03-01"), ("2", (), None), ("3", ("a\r\nb",), "")]
    assert cases[2].place.endswith("a.xlsx:5")
    assert "only the sheet `sheet1` is read, and not `sheet0`" in capsys.readouterr().out


DEEPEVAL = {"input": "Q", "actual_output": "B", "expected_output": "A", "retrieval_context": None, "context": ["C"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deepeval.json", json.dumps([DEEPEVAL | {"source_file": None}], indent=4)),
        ("deepeval.csv", "input,actual_output,expected_output,retrieval_context,context,source_file\r\nQ,B,A,,C,\r\n"),
        ("ragas.csv", "user_input,retrieved_contexts,reference_contexts,response,reference\nQ,['C'],['D'],B,A\n"),
        ("ragas-0.0.csv", "question,contexts,answer,ground_truths\nQ,['C'],B,['A']\n"),
        ("ragas-0.1.json", '{"question": ["Q"], "contexts": [["C"]], "answer": ["B"], "ground_truth": ["A"]}'),
        (
            "ragas-turns.jsonl",
            '{"user_input": [{"content": "Hi", "type": "ai"}, {"content": "Q", "type": "human"}], "response": "B", '
            '"reference": "A", "retrieved_contexts": ["C"]}',
        ),
        ("galileo.csv", 'input,output,generated_output,context,metadata\nQ,A,B,C,"{""k"": ""v""}"\n'),
        (
            "galileo.json",
            '{"input": "Q", "output": "A", "ground_truth": null, "generated_output": "B", "context": "C"}',
        ),
    ],
    ids=lambda value: value[:20],
)
def test_other_tools_exports(name, content):
    (case,) = read(content, name, metrics=["adherence", "context_adherence"])
    adherence, grounded = case.expectations
    assert (case.question, adherence.references, case.response, grounded.context) == ("Q", ("A",), "B", ("C",))


def test_an_empty_response_column_is_filled_only_when_that_is_what_the_user_means(tmp_path):
    goldens, crashed = "input,actual_output,expected_output\nQ,,A\n", "input,response,reference\nQ,,A\n"
    assert not read(goldens)[0].awaits_response
    (tmp_path / "offeval.yaml").write_text("command: cat\n")  # it is in the working folder, so it is read
    assert read(goldens)[0].awaits_response
    assert not read(crashed)[0].awaits_response
    assert read(crashed, command="cat")[0].awaits_response


def test_standard_input_on_the_command_line(offeval):
    def run(*arguments):
        with (offeval.folder / "data.csv").open() as file:
            command = [sys.executable, "-m", "offeval", *arguments]
            return subprocess.run(command, stdin=file, cwd=offeval.folder, capture_output=True, text=True)

    offeval.write("data.csv", "reference,response\na,\nb,c,d\n")
    assert "error: stdin:3: has 3 cells" in run("validate", "-").stdout
    assert "is an input of this run" in run("run", "-", "--output", "data.csv").stderr
    assert "already holds the dataset" in run("run", "-", "--responses", "-").stderr
    assert "0 passed, 1 failed, 1 error" in run("run", "-", "--no-cache").stdout
