"""Files that could be read as something that they do not say."""

import gzip
import io
import json
import sys

import pytest
from reading import essentials, read

from offeval.core.errors import InputError
from offeval.inputs.formats import decoding
from offeval.inputs.loading import from_paths, from_rows, load


def references(cell, response="x", column="reference"):
    (case,) = read(json.dumps({column: cell, "response": response}), "d.jsonl")
    return case.problem or case.expectations[0].references


@pytest.mark.parametrize("column", ["reference", "ground_truth", "references"])
@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("['Oslo', 'Tiger City']", ("Oslo", "Tiger City")),
        ("['Oslo', None, nan]", ("Oslo",)),
        ("['two', 2, 2.50]", ("two", "2", "2.50")),
        ("[np.str_('Oslo'), np.str_(\"it's Oslo\"), np.int64(3)]", ("Oslo", "it's Oslo", "3")),
        ("['a'\n 'b']", ("a", "b")),
        ('["[1, 2]"]', ("[1, 2]",)),
        ("[sic] as in [1]", ("[sic] as in [1]",)),
    ],
)
def test_a_spelt_list_of_references_is_its_items(column, cell, items):
    assert references(cell, column=column) == items


def test_a_list_that_may_be_the_answer_itself():
    assert "could be one answer or several" in references("[1, 2]", "1")
    assert references("[1, 2]", "1", "references") == ("1", "2")
    assert references("['a', 'b']", "['a']") == ("['a', 'b']",)
    assert references('[{"a": 1}]') == ('[{"a": 1}]',)


@pytest.mark.parametrize(
    "cell",
    [
        {"text": ["Oslo", "in Oslo"], "answer_start": [3, 0]},
        [{"text": "Oslo", "answer_start": 3}, {"text": "in Oslo", "answer_start": 0}],
        '{"answer_start": [3, 0], "text": ["Oslo", "in Oslo"]}',
        "{'text': array(['Oslo', 'in Oslo'], dtype=object), 'answer_start': array([3, 0], dtype=int32)}",
    ],
)
def test_squads_answers_are_their_texts(cell):
    assert references(cell, column="answers") == ("Oslo", "in Oslo")


def test_ideal_is_the_reference_and_output_the_response():
    assert essentials(read("input,output,ideal\n5+3,8,8\n5+4,8,9\n")) == [("1", ("8",), "8"), ("2", ("9",), "8")]


def test_class_labels_are_their_names(tmp_path):
    import datasets

    from offeval.inputs.formats.frames import items_of

    label = datasets.ClassLabel(names=["sad", "glad"])
    features = datasets.Features({"target": label, "response": datasets.Value("string"), "tags": [label]})
    data = datasets.Dataset.from_dict({"target": [1, -1], "response": ["glad"] * 2, "tags": [[0], []]}, features)
    data.to_parquet(tmp_path / "d.parquet")
    for reader in (from_rows(items_of(data)), from_paths([tmp_path / "d.parquet"])):
        (suite,), _ = load(reader, {}, print)
        assert [(c.expectations[0].references, c.tags) for c in suite.read()] == [(("glad",), ("sad",)), ((), ())]


@pytest.mark.parametrize(
    "header", ["question,response,reference", '\ufeff"Response",question,reference,id', "input,prediction,gold"]
)
def test_a_second_header_that_differs_is_refused(header):
    with pytest.raises(InputError, match=r"data\.csv:3: is a second header"):
        read(f"question,reference,response\nq,a,b\n{header}\nq,d,c\n")


def test_rows_that_only_resemble_a_header_or_repeat_it():
    content = "question,A,B,C,answer\nWhich vitamin?,B,A,C,A\nQuestion,a,b,c,Answer\nWhich key?,A,B,C,C\n"
    assert [case.question for case in read(content)] == ["Which vitamin?", "Which key?"]


@pytest.mark.parametrize(
    "rows", ['1,a,"Well\n2,b,x\n\n3,c,12"\n4,d,y\n', '1,"Well,x\r\n2,12",y\r\n', '1,a,"Well\n2,b,It is 12"\n']
)
def test_a_quote_that_swallows_whole_rows_is_refused(rows):
    with pytest.raises(InputError, match=r"data\.csv:2: a quote opens a cell"):
        read(f"id,reference,response\n{rows}")


def test_a_cell_of_several_lines_is_no_swallowed_row():
    cases = read('reference,response\n"one\ntwo",x\na,"Hello\nThanks, Kim"\nb,"x,y\n1,2"\n')
    assert [case.response for case in cases] == ["x", "Hello\nThanks, Kim", "x,y\n1,2"]


def test_a_row_that_lacks_a_cell_is_a_bad_row():
    cases = read("question,reference,response,note,\nOslo,Oslo,Oslo\nq,a,b,\n")
    assert "data.csv:2: has 3 cells" in cases[0].problem
    assert cases[1].problem is None


TEXT = "reference\tresponse\r\nLe café coûte 3 €.\tIt’s “très” cher.\r\n"
CASES = [("1", ("Le café coûte 3 €.",), "It’s “très” cher.")]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("d.txt", TEXT.encode("utf-16"), "utf-16"),
        ("d.csv", TEXT.replace("\t", ";").encode("cp1252"), "cp1252"),
        ("d.csv.gz", gzip.compress(TEXT.encode("cp1252")), "cp1252"),
        ("d.jsonl.GZ", gzip.compress(json.dumps({"gold": CASES[0][1], "response": CASES[0][2]}).encode()), None),
    ],
    ids=range(4),
)
def test_excels_encodings_and_gzip_are_read_from_a_file_and_a_pipe(name, content, named, capsys, monkeypatch):
    assert essentials(read(content, name)) == CASES
    said = capsys.readouterr().out
    assert f"is read as {named}" in said if named else "is read as" not in said
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    (suite,), _ = load(from_paths(["-"]), {}, print)
    assert essentials(suite.read()) == CASES


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["café", "£5", "Größe ½"])
def test_one_late_character_decides_the_encoding(encoding, word, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", 64)
    content = "reference,response\n" + "a,b\n" * 26 + f"x,{word}\n"
    assert read(content.encode(encoding))[-1].response == word


def test_a_named_encoding_overrides_and_spares_responses_in_utf8():
    content = "id,reference\n1,Москва\n".encode("cp1251")
    assert essentials(read(content, encoding="cp1251", responses="id,response\n1,Рим\n")) == [("1", ("Москва",), "Рим")]
    with pytest.raises(InputError, match="--encoding: `klingon` is not an encoding"):
        read(content, encoding="klingon")
    with pytest.raises(InputError, match="is not ascii text"):
        read(content, encoding="ascii")


def test_a_gzip_file_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match=r"d\.csv\.gz: .* cut short"):
        read(gzip.compress(TEXT.encode())[:-6], "d.csv.gz")


@pytest.mark.parametrize("ids", [("", "", ""), ("id,", "1,", "2,")])
def test_a_response_to_another_question_is_not_joined(ids):
    responses = "{}question,response\n{}Open?,yes\n{}Free?,no\n".format(*ids)
    assert [c.response for c in read("input,reference\nopen ?,yes\nFree?,no\n", responses=responses)] == ["yes", "no"]
    for case in read("input,reference\nFree?,no\nOpen?,yes\n", responses=responses):
        assert (case.response, "answers another question" in case.problem) == (None, True)


def test_a_redacted_question_is_matched_by_what_is_left():
    responses = "question,response\nIs [REDACTED] mine?,yes\nIs [REDACTED] mine?,no\n"
    cases = read("question,reference\nIs kim@example.org mine?,a\nIs it yours?,b\n", responses=responses)
    assert [case.response for case in cases] == ["yes", None]
