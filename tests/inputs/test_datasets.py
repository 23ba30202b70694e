import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import essentials, read

from offeval.core.errors import InputError
from offeval.inputs.columns import map_columns

CLEAN = 'id,reference,response\n007,no,N/A\n2,"a, b","x\ny"\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        'id,reference,response\r\n007,no,N/A\r\n2,"a, b","x\ny"',
        'ID;Ground Truth;Actual_Output\n007;no;N/A\n2;a, b;"x\ny"\n',
        'id\treference\tresponse\n007\tno\tN/A\n2\ta, b\t"x\ny"\n',
        'id|reference|response\n007|no|N/A\n2|a, b|"x\ny"\n',
        'id, reference, response\n007, no, N/A\n2, "a, b", "x\ny"\n',
        "Results for March, final,,\n,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        'id,reference,response,,\n\n007,no,N/A,,\n,,,,\nid,reference,response,,\n2,"a, b","x\ny",,\n\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert essentials(read(content)) == [("007", ("no",), "N/A"), ("2", ("a, b",), "x\ny")]


TEXT = st.text(st.characters(codec="utf-8"), min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_csv_and_jsonl(pairs, separator):
    expected = [(str(n), (reference,), response) for n, (reference, response) in enumerate(pairs, 1)]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("reference", "response"), *pairs])
    assert essentials(read(table.getvalue())) == expected
    lines = (json.dumps({"reference": a, "response": b}, ensure_ascii=False) + "\n" for a, b in pairs)
    assert essentials(read("".join(lines), "data.jsonl")) == expected


@given(
    st.binary(max_size=60) | st.text('idrefnc,;"\n\r{}[]: \\u\0', max_size=60),
    st.sampled_from(["a.csv", "a.jsonl", "a.json", "a.parquet", "a.xlsx"]),
)
def test_any_bytes_give_cases_or_a_message_that_names_the_file(content, name):
    try:
        assert all(case.id for case in read(content, name))
    except InputError as error:
        assert name in str(error)


def test_json_values_become_text_as_written():
    content = (
        '{"id": 7, "reference": 2.50, "response": true, "cost": 1.5}\n{"reference": [1, "one"], "response": {"a": 1}}'
    )
    cases = read(content, "data.jsonl")
    assert essentials(cases) == [("7", ("2.50",), "true"), ("2", ("1", "one"), '{"a": 1}')]
    assert cases[0].columns["cost"] == 1.5


@pytest.mark.parametrize("cell", ['"[""a"", ""b c""]"', "\"['a', 'b c']\"", "['a' 'b c']"])
def test_a_list_of_references_in_a_cell(cell):
    assert essentials(read(f"references,response\n{cell},x\n")) == [("1", ("a", "b c"), "x")]


@pytest.mark.parametrize(
    "line",
    [
        "{broken",
        "[1]",
        '{"response": "\\ud83d"}',
        '{"response": "a", "response": "b"}',
        '{"a":' + "[" * 5000,
        "[" * 200 + "]" * 200,
    ],
)
def test_a_bad_row_is_one_error_with_its_line(line):
    good = '{"reference": "a", "response": "b"}\n'
    problems = [case.problem for case in read(f"{good}\n{line}\n{good}", "data.jsonl")]
    assert problems[0] is problems[2] is None
    assert "data.jsonl:3: " in problems[1]


@pytest.mark.parametrize("line", ['b,"never closed', 'b,"say "hi" now"', 'b,"x"y'])
def test_a_misplaced_quote_costs_one_row(line):
    cases = read(f'reference,response\na,"1\n1"\n{line}\nc,3\nd,"4, 4"\n')
    assert [case.response for case in cases] == ["1\n1", None, "3", "4, 4"]
    assert "data.csv:4: has a quote" in cases[1].problem
    assert cases[3].place.endswith(":6")


def test_repeated_ids_are_noticed_and_all_scored(capsys):
    assert len(read("ID,reference,response\na,1,1\nb,2,2\na,3,3\n")) == 3
    assert "data.csv:4: repeats the id" in capsys.readouterr().out


def test_an_unquoted_comma_is_an_error_and_not_a_shorter_response():
    assert "data.csv:2: has 3 cells" in read("reference,response\nyes,yes, but no\n")[0].problem


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("reference,response\n", "has no rows"),
        ("foo,bar\n1,2\n", "--reference-column"),
        ("reference,gold,response\na,b,c\n", "could both be the reference"),
        ("output,answer\na,b\n", "could both be the reference"),
        ("reference,response,response\na,b,c\n", "two columns called"),
        ("ground_truth,output\na,a\nb,b\n", "only repeats"),
        ('reference,response\na,"open\nand "so" on"\nb,c\n', "data.csv:2: has a quote"),
    ],
)
def test_a_file_that_is_ambiguous_or_broken_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("columns", "reference", "response"),
    [
        (["input", "output", "generated_output"], "output", "generated_output"),
        (["ground_truth", "answer"], "ground_truth", "answer"),
        (["input", "output"], "output", None),
        (["Expected Output", "actualOutput", "answer"], "Expected Output", "actualOutput"),
    ],
)
def test_output_and_answer_take_the_role_that_is_left(columns, reference, response):
    mapping = map_columns("data", columns, {})
    assert (mapping["reference"], mapping.get("response")) == (reference, response)


def test_a_row_of_familiar_words_is_not_the_header():
    cases = read(
        "question,Key,Mine\nWhat does stdin carry?,input,output\n", columns={"reference": "Key", "response": "Mine"}
    )
    assert essentials(cases) == [("1", ("input",), "output")]


def test_plain_tsv_has_no_quoting():
    assert read('reference\tresponse\nHamlet\t"Hamlet" it is\n', "data.tsv")[0].response == '"Hamlet" it is'


def test_responses_without_ids_must_line_up():
    assert read("reference\na\nb\n", responses="response\nx\ny\n")[1].response == "y"
    with pytest.raises(InputError, match="no `id` column"):
        read("id,reference\n2,a\n1,b\n", responses="case,response\n2,x\n1,y\n")


def test_named_columns_override():
    cases = read("Title\nkey,mine,response\na,b,c\n", columns={"reference": "KEY", "response": "mine"})
    assert essentials(cases) == [("1", ("a",), "b")]


def test_responses_are_joined_by_id_and_a_gap_is_an_error():
    cases = read("id,reference,response\na,1,old\nb,2,old\nc,3,old\n", responses="id,answer\nb,new\nc,x\nc,y\n")
    assert [case.response for case in cases] == [None, "new", None]
    assert "has no response for `a`" in cases[0].problem
    assert "cannot tell which" in cases[2].problem


def test_responses_for_a_repeated_id_are_taken_in_order():
    cases = read("id,reference\na,1\nb,2\na,3\n", responses="id,response\na,x\na,z\nb,y\nq,w\n")
    assert [case.response for case in cases] == ["x", "y", "z"]


def test_other_columns_are_carried_to_the_output_and_the_label_is_never_read(offeval):
    rows = [{"reference": "Paris", "response": "Paris", "label": False, "score": 3, "team": "maps"}]
    run = offeval.run(offeval.write("data.jsonl", rows), "--metric", "similarity", "--mode", "embedding")
    assert {"status": "pass", "score": 1, "input_score": 3, "label": False, "team": "maps"}.items() <= run.results[
        0
    ].items()
    assert run.err.count("reference=reference") == 1
