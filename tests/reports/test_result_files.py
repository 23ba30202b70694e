import csv
import json

import pyarrow.parquet as pq
import pytest
from examples import case
from hypothesis import given
from hypothesis import strategies as st

from offeval.history.runs import Run, open_run
from offeval.reports.registry import write_output
from offeval.text.csv_escaping import neutralised, restored

ROWS = [
    {"id": "=1+1", "reference": "Paris", "response": "Paris", "score": 3, "mixed": 1, "cost": 1, "=head": "@SUM(A1)"},
    {"id": "b", "reference": "Paris", "response": ' =cmd|"x"\r\né', "score": -5, "mixed": "one", "cost": 0.5},
    {"id": "c", "reference": "Paris", "late": {"a": [1]}, "huge": 2**70, "names": ["x", "y"]},
]
CHEAP = ("--metric", "similarity", "--mode", "embedding")


@pytest.fixture(scope="module")
def written(shared_offeval):
    data = shared_offeval.write("data.jsonl", ROWS)
    return shared_offeval.run(data, *CHEAP, "--output", "out.csv", "--output", "deep/out.parquet")


def test_csv_has_every_column_in_input_order_and_no_formula(shared_offeval, written):
    with (shared_offeval.folder / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["id"], row["status"]) for row in rows] == [("'=1+1", "pass"), ("b", "fail"), ("c", "error")]
    assert [row["input_score"] for row in rows] == ["3", "-5", ""]
    assert (rows[0]["'=head"], rows[1]["response"]) == ("'@SUM(A1)", "'" + ROWS[1]["response"])
    assert (float(rows[1]["similarity_score"]), rows[2]["score"]) == (written.results[1]["score"], "")
    assert json.loads(rows[2]["late"]) == {"a": [1]}


def test_parquet_keeps_types_and_text(shared_offeval, written):
    table = pq.read_table(shared_offeval.folder / "deep/out.parquet").to_pydict()
    for key in ("id", "status", "score", "reason", "response", "reference", "input_score", "cost", "names"):
        assert table[key] == [result.get(key) for result in written.results]
    assert (table["mixed"], table["huge"][2]) == (["1", "one", None], str(2**70))
    assert list(map(json.loads, table["checks"])) == [result["checks"] for result in written.results]


@pytest.mark.parametrize("name", ["out.csv", "deep/out.parquet"])
def test_an_output_serves_as_recorded_responses(shared_offeval, written, name):
    again = shared_offeval.run("data.jsonl", *CHEAP, "--responses", name)
    assert [(r["response"], r["status"]) for r in again.results] == [
        (r["response"], r["status"]) for r in written.results
    ]


def test_redaction_holds_in_every_table_and_its_output_is_not_scored_again(offeval):
    suite = offeval.write("suite.yaml", {"cases": [case("a", "Ask kim@example.org", "exact", "Ask kim@example.org")]})
    assert offeval("run", suite, "--redact", "-o", "out.csv", "-o", "out.parquet").code == 0
    assert "kim@" not in (offeval.folder / "out.csv").read_text() + str(
        pq.read_table(offeval.folder / "out.parquet").to_pylist()
    )
    assert "only a redacted one" in offeval("run", suite, "--responses", "out.csv").out


@given(st.text("='+-@ \t\r1.a", max_size=6))
def test_no_cell_begins_a_formula_and_none_is_changed_for_good(text):
    cell = neutralised(text)
    assert restored(cell) == text
    if cell.lstrip().startswith(("=", "+", "-", "@")):
        assert float(cell) <= 0


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    record = dict.fromkeys(("id", "status", "reason", "suite", "question", "tags", "origin", "redacted", "score"))
    record |= {"response": "\ud83d", "checks": [], "columns": {}}
    write_output(tmp_path / name, Run("run", tmp_path, None, [record].__iter__))
    before = (tmp_path / name).read_bytes()

    def records():
        yield record
        if len(list(tmp_path.iterdir())) > 1:  # once the draft exists
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_output(tmp_path / name, Run("run", tmp_path, None, records))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_an_input_that_the_tags_leave_out_is_not_replaced(offeval):
    offeval.write("a.csv", "reference,response,tags\nParis,Paris,smoke\n")
    offeval.write("b.csv", "reference,response,tags\nRome,Rome,slow\n")
    refused = offeval("run", "a.csv", "b.csv", "--tags", "smoke", *CHEAP, "-o", "b.csv")
    assert (refused.code, "is an input of this run" in refused.err) == (2, True)
    assert "Rome" in (offeval.folder / "b.csv").read_text()


@pytest.mark.parametrize("name", ["first.csv", "first.jsonl", "first.parquet"])
def test_the_users_own_columns_in_an_output_are_not_taken_for_what_was_scored(offeval, name):
    offeval.write("data.csv", "key,ID,reference,Response,prediction,new\nk,9,Paris,Paris,Paris,It will rain\n")
    columns = ("--id-column", "key", "--response-column", "new")
    assert offeval("run", "data.csv", *CHEAP, *columns, "-o", name).code == 1
    (again,) = offeval.run("data.csv", *CHEAP, *columns, "--responses", name).results
    assert (again["response"], again["status"]) == ("It will rain", "fail")


def test_recorded_responses_under_two_spellings_of_one_name_are_refused(offeval):
    offeval.write("recorded.csv", "id,response,Response\na,No.,Yes.\n")
    refused = offeval.run_cases([case("a", "Yes.", "exact", "Yes.")], "--responses", "recorded.csv")
    assert (refused.code, "recorded.csv:2: has both `response` and `Response`" in refused.err) == (2, True)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_columns_named_like_our_later_keys_are_read_back_as_the_users(offeval, suffix):
    own = {"input_tokens": 5, "tokens": 9, "input_seconds": 2, "conversation_turns": 3, "given_passages": "two"}
    rows = offeval.write("rows.jsonl", [{"response": "a", "__expected": "a", **own}])
    (result,) = offeval.run(rows, "--output", f"all.{suffix}").results
    del result["fingerprint"]  # as 0.3.0 wrote it
    older = {
        key: cell for key, cell in result.items() if key not in ("input_conversation_turns", "input_given_passages")
    }
    for name in (f"all.{suffix}", offeval.write("older.jsonl", [older | own])):
        (record,) = open_run(name).records()
        assert own.items() <= record["columns"].items()
