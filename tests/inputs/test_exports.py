"""Other tools' files, conversations, and fields that are named with dots."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import essentials, read

from offeval.core.errors import InputError
from offeval.inputs.fields import field_at
from offeval.inputs.labels import read_labels
from offeval.inputs.loading import from_paths, from_rows, load

SAMPLES = Path(__file__).with_name("exports")
WHO, IDA, POOL = "Who wrote Salt Road?", "Ida Marsh wrote it.", "When does the pool open?"
USER, ASSISTANT = {"role": "user", "content": "Q"}, {"role": "assistant", "content": "B"}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "find", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "found"}
COMPLETION = {"object": "chat.completion", "model": "m", "choices": [{"index": 0, "message": ASSISTANT}]}
RESPONSE = {
    "object": "response",
    "text": {"format": {"type": "text"}},
    "output": [
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "status": "completed"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "B"}]},
    ],
}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read_rows(*rows, **options):
    return read(lines(*rows), "data.jsonl", **options)


def as_csv(row, spell):
    table = io.StringIO()
    csv.writer(table).writerows([row, [cell if isinstance(cell, str) else spell(cell) for cell in row.values()]])
    return table.getvalue()


def turns(case):
    return [(message.role, message.content) for message in case.prompt]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("inspect.jsonl", [("1", WHO, ("Ida Marsh", "I. K. Tolliver"), IDA), ("2", WHO, ("Ida Marsh",), IDA)]),
        ("langsmith.jsonl", [("1", POOL, ("The pool opens at 7 am.",), "It opens at seven in the morning.")]),
        ("lm-eval-samples.jsonl", [("0", WHO, ("Ida Marsh",), IDA)]),
        ("mlflow.jsonl", [("1", POOL, ("The pool opens at 7 am.",), "It opens at 7 am.")]),
        ("openai-chat.jsonl", [("1", WHO, ("Ida Marsh",), IDA)]),
        ("openai-evals.jsonl", [("1", "What is 5 plus 3?", ("8",), "8"), ("2", "What is 5 plus 4?", ("9",), "8")]),
        (
            "pandas-lists.csv",
            [
                ("a", None, ("Paris", "City of Light"), "Paris"),
                ("b", None, ("Mark Twain", "Samuel Clemens"), "Samuel Clemens"),
            ],
        ),
        (
            "ragas-multi-turn.jsonl",
            [("1", "And how much is it?", ("The Summit plan costs $40 a month.",), "It is $40 a month.")],
        ),
    ],
)
def test_the_samples_need_no_flags(name, expected):
    cases = read((SAMPLES / name).read_bytes(), name)
    assert [(case.id, case.question, case.expectations[0].references, case.response) for case in cases] == expected
    assert not any(case.problem or case.response in case.conversation for case in cases)


SHAPES = {
    "chat": ("1", {"messages": [USER, ASSISTANT], "reference": "A"}),
    "chat, with its first prompt": ("1", {"prompt": "Q", "messages": [USER, ASSISTANT], "answer": "A"}),
    "sharegpt": ("1", {"conversations": [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "B"}], "gold": "A"}),
    "gemini": ("1", {"input": [USER, {"role": "model", "parts": [{"text": "B"}]}], "reference": "A"}),
    "databricks": (
        "r",
        {"request_id": "r", "request": {"messages": [USER]}, "response": "B", "expected_response": "A"},
    ),
    "evals": ("1", {"item": {"input": "Q", "ground_truth": "A"}, "sample": {"output_text": "B"}}),
    "evals run": (
        "5",
        {
            "id": "outputitem_1",
            "datasource_item_id": 5,
            "datasource_item": {"ticket": "Q", "answer": "A"},
            "sample": {"input": [USER], "output": [ASSISTANT]},
        },
    ),
    "mlflow": (
        "1",
        {"inputs": {"messages": [USER]}, "outputs": COMPLETION, "expectations": {"expected_response": "A"}},
    ),
    "mlflow, responses": ("1", {"inputs": {"input": [USER]}, "outputs": RESPONSE, "expectations": {"ideal": "A"}}),
    "mlflow 2": ("1", {"inputs": "Q", "predictions": "B", "ground_truth": "A"}),
    "langsmith frame": (
        "e",
        {"inputs.text": "Q", "outputs.output": "B", "reference.label": "A", "example_id": "e", "id": "run"},
    ),
    "langsmith, nested": ("1", {"inputs": {"text": "Q"}, "outputs": {"text": "B"}, "reference": {"text": "A"}}),
    "langgraph": (
        "1",
        {
            "inputs": {"messages": [[{"type": "constructor", "id": ["HumanMessage"], "kwargs": {"content": "Q"}}]]},
            "outputs": {"messages": [USER, CALL, RESULT, {"type": "ai", "content": "B"}]},
            "reference_outputs": {"output": {"type": "ai", "data": {"content": "A"}}},
        },
    ),
    "lm-eval": (
        "3",
        {"doc_id": 3, "doc": {"x": "A"}, "target": "A", "arguments": [["Q", {}]], "filtered_resps": ["B"]},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("data.jsonl", lines),
        ("data.json", lambda row: json.dumps(row, indent=1)),
        ("data.json", lambda row: json.dumps({"version": 1, "examples": [row]}, indent=1)),
        ("data.csv", lambda row: as_csv(row, json.dumps)),
        ("data.csv", lambda row: "My export\n" + as_csv(row, repr)),
    ],
    ids=["lines", "object", "list", "csv", "pandas"],
)
def test_each_shape_in_each_format(shape, name, write):
    case_id, row = SHAPES[shape]
    (case,) = read(write(row), name)
    assert (essentials([case]), turns(case), case.problem) == ([(case_id, ("A",), "B")], [("user", "Q")], None)


def test_an_inspect_log():
    sample = {"id": "s", "epoch": 1, "input": "Q", "target": "A", "messages": [USER, ASSISTANT]}
    done, failed = {"model": "m", "choices": [{"message": ASSISTANT}]}, {"model": "", "choices": [], "completion": ""}
    samples = [sample | {"output": done}, sample | {"id": "t", "output": failed}]
    log = {"version": 2, "eval": {"task": "t"}, "samples": samples, "reductions": [{"scorer": "x", "samples": []}]}
    assert essentials(read(json.dumps(log, indent=2), "log.json")) == [("s", ("A",), "B"), ("t", ("A",), None)]


def test_mlflow_has_a_response_or_facts_in_each_row_and_its_tags_select():
    row = {"inputs": {"question": "Q"}, "outputs": "B", "tags": {"team": "x"}}
    first, second = read_rows(
        row | {"expectations": {"expected_response": "A"}},
        row | {"expectations": {"expected_facts": ["F", "G"]}},
        row | {"expectations": {}, "tags": {"team": "y"}},
        tags=["team=x"],
    )
    assert first.expectations[0].references == ("A",)
    assert [fact.text for fact in second.expectations[0].facts] == ["F", "G"]


@pytest.mark.parametrize(
    "row",
    [
        {"inputs": {"question": "Q"}, "outputs": {"answer": "B", "documents": [{"page_content": "C"}]}, "gold": "A"},
        {
            "request": "Q",
            "response": "B",
            "expected_facts": ["A"],
            "retrieved_context": [{"content": "C", "doc_uri": ""}],
        },
    ],
)
def test_passages(row):
    for cases in (
        read_rows(row, metrics=["context_adherence"]),
        read(as_csv(row, repr), metrics=["context_adherence"]),
    ):
        assert (cases[0].expectations[0].context, cases[0].response) == (("C",), "B")


def test_the_outputs_of_a_langsmith_dataset_are_references_and_await_a_response():
    (case,) = read_rows({"inputs": {"question": "Q"}, "outputs": {"answer": "A"}})
    assert essentials([case]) == [("1", ("A",), None)]
    assert case.awaits_response


def test_plain_names_go_before_a_tools():
    row = {"question": "Q", "reference": "A", "response": "B", "inputs": {"question": "x"}, "outputs": {"a": 1, "b": 2}}
    (case,) = read_rows(row | {"messages": 4})
    assert (essentials([case]), case.question, case.columns["inputs"]) == ([("1", ("A",), "B")], "Q", row["inputs"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"inputs": "Q", "outputs": {"a": "x", "b": "y"}, "gold": "A"}, "`outputs.a` and `outputs.b` could both be"),
        ({"inputs": "Q", "outputs": "B", "expectations": {"guidelines": ["Be brief"]}}, "is the reference"),
        ({"doc_id": 0, "target": "1", "filtered_resps": [["-2.0", "False"], ["-0.2", "True"]]}, "log-likelihoods"),
        ({"messages": [USER, ASSISTANT]}, "give --reference-column messages"),
        ({"messages": [USER, ASSISTANT], "answer": "B"}, "`answer` only repeats"),
        ({"inputs": "Q", "outputs": {"text": "B"}, "output": "B"}, "`output` only repeats"),
    ],
)
def test_what_is_ambiguous_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        read_rows(row)


def test_a_conversation_with_tools_reasoning_and_parts():
    parts = [{"type": "thinking", "thinking": "A?"}, {"type": "text", "text": "B"}, {"type": "text", "text": "C"}]
    messages = [
        {"role": "developer", "content": "S"},
        {"role": "Human", "content": [{"type": "text", "text": "Q"}, {"type": "image_url", "image_url": {}}]},
        CALL,
        RESULT,
        {"role": "assistant", "content": [{"type": "tool_use", "name": "add", "input": {"a": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "2"}]}]},
        {"role": "ai", "content": parts},
    ]
    (case,) = read_rows({"messages": messages, "reference": "A"})
    assert (case.response, case.question, case.problem) == ("B\nC", "Q\n[image]", None)
    assert turns(case) == [
        ("system", "S"),
        ("user", "Q\n[image]"),
        ("assistant", "[calls find({})]"),
        ("tool", "found"),
        ("assistant", '[calls add({"a": 1})]'),
        ("tool", "2"),
    ]
    assert "not text" in read_rows({"messages": messages[:2], "reference": "A"})[0].problem


@pytest.mark.parametrize(
    ("ending", "cause"),
    [([USER], "not the assistant's"), ([USER, CALL], "a call to a tool"), ([USER, CALL, RESULT], "a tool's result")],
)
def test_an_earlier_answer_never_stands_in_for_the_last(ending, cause):
    rows = [{"messages": [USER, ASSISTANT, *more], "reference": "B."} for more in (ending, [])]
    unfinished, finished = read_rows(*rows)
    assert (unfinished.response, finished.response) == (None, "B")
    assert cause in unfinished.problem
    assert [case.problem for case in read_rows(*rows, responses="id,response\n1,x\n2,y\n")] == [None, None]


def test_a_turn_that_cannot_be_read_costs_its_row():
    first, second = read_rows(*({"messages": [turn, ASSISTANT], "reference": "A"} for turn in ({"role": "user"}, USER)))
    assert "turn 1 of `messages` is not a message" in first.problem
    assert (second.response, second.problem) == ("B", None)


def test_a_refusal_is_a_response():
    refusal = {"role": "assistant", "content": None, "refusal": "No."}
    assert read_rows({"messages": [USER, refusal], "reference": "A"})[0].response == "No."


def test_conversations_that_all_end_on_the_user_await_a_response():
    (case,) = read_rows({"messages": [USER, ASSISTANT, USER], "reference": "A"})
    assert case.awaits_response
    assert len(case.prompt) == 3


@pytest.mark.parametrize("column", ["messages", "messages.-1.content", "messages.1"])
def test_a_last_turn_that_is_the_reference_is_neither_response_nor_prompt(column):
    (case,) = read_rows({"messages": [USER, ASSISTANT]}, columns={"reference": column})
    assert (essentials([case]), turns(case)) == ([("1", ("B",), None)], [("user", "Q")])


def test_a_model_under_test_is_not_shown_the_recorded_answer():
    (case,) = read_rows({"messages": [USER, ASSISTANT], "reference": "A"}, provider="openai", model="m")
    assert (case.awaits_response, turns(case)) == (True, [("user", "Q")])


@pytest.mark.parametrize(
    "answer",
    [
        json.dumps([ASSISTANT]),
        {"role": "admin", "content": "x"},
        {"choices": ["a"]},
        {"type": "model", "value": "x"},
        CALL,
    ],
)
def test_an_answer_that_is_json_stays_whole(answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    assert read_rows({"reference": "A", "response": answer})[0].response == text


def test_dots_name_any_field_and_a_real_column_wins():
    row = {"meta": {"key": 7, "q": "Q"}, "a": {"b": "nested"}, "a.b": "A", "out": [{"x.y": ["no", "B"]}]}
    columns = {"id": "meta.key", "question": "Meta.q", "reference": "a.b", "response": "out.0.x.y.-1"}
    first, second = read_rows(row | {"out": []}, row | {"meta": {"key": 8}}, columns=columns)
    assert essentials([first, second]) == [("7", ("A",), None), ("8", ("A",), "B")]
    assert (first.question, first.columns["meta"]) == ("Q", row["meta"])
    with pytest.raises(InputError, match=r"no column `meta.kye`.*Did you mean `meta.key`"):
        read_rows(row, columns={"id": "meta.kye"})


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"k": {"id": "a"}, "out": {"text": "B"}}, {"id": "k.id", "response": "out.text"}),
        ({"id": "a", "messages": [USER, ASSISTANT]}, {}),
        ({"id": "a", "output": COMPLETION}, {}),
        ({"id": "run", "example_id": "a", "inputs": {"question": "Q"}, "outputs": {"answer": "B"}}, {}),
        ({"id": "batch_1", "custom_id": "a", "response": {"status_code": 200, "body": COMPLETION}}, {}),
    ],
)
def test_recorded_responses_may_be_nested(row, columns, tmp_path):
    (tmp_path / "new.jsonl").write_text(lines(row))
    dataset = lines({"id": "a", "k": {"id": "a"}, "question": "Q", "reference": "A"})
    (tmp_path / "data.jsonl").write_text(dataset)
    (suite,), _ = load(from_paths(["data.jsonl"]), {"responses": "new.jsonl", "columns": columns}, print)
    assert essentials(suite.read()) == [("a", ("A",), "B")]


def test_promptfoo_takes_any_column_that_begins_as_an_assertion_and_a_recorded_output(offeval):
    table = "__providerOutput,__expected,__expected_tone\nHello there,icontains:hello,contains:please\n"
    assert offeval.run(offeval.write("tests.csv", table)).results[0]["status"] == "fail"


def test_secrets_in_a_chat_log_and_in_tags_are_redacted(offeval):
    messages = [{"role": "user", "content": "I am ida@example.com"}, {"role": "ai", "content": "Hi ida@example.com"}]
    row = {
        "inputs": {"messages": messages, "password": "hunter2x"},
        "tags": {"password": "swordfish9"},
        "__expected": "A",
    }
    run = offeval.run(offeval.write("log.jsonl", [row | {"outputs": "B"}]), "--redact")
    assert run.results[0]["response"] == "B"
    assert not any(secret in offeval.everything_written() for secret in ("ida@example", "hunter2x", "swordfish9"))


def test_a_label_may_be_nested():
    rows = [{"reference": "A", "response": "B", "review": {"ok": ok}} for ok in (True, False)]
    (suite,), _ = load(from_rows(rows), {}, print)
    assert read_labels(suite, "review.ok").is_right == [True, False]


KEYS = st.sampled_from(
    "role type content text data messages choices message inputs outputs item tool_calls function id kwargs".split()  # noqa: SIM905
)
WORDS = st.sampled_from(["user", "assistant", "tool_result", "tool_use", "constructor", "[{", "", None, 1])
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
MESSAGES = st.lists(st.fixed_dictionaries({"role": WORDS, "content": VALUES}, optional={"type": VALUES}), max_size=3)


@given(st.dictionaries(KEYS | st.just("response"), VALUES | MESSAGES, max_size=4))
def test_any_nesting_gives_cases_or_a_message(row):
    try:
        assert len(read_rows(row | {"reference": "A"})) == 1
    except InputError as error:
        assert "data.jsonl" in str(error)


@given(st.lists(st.text("ab_", min_size=1) | st.integers(0, 2), max_size=4), st.sampled_from([json.dumps, repr, None]))
def test_a_path_finds_what_was_put_there(path, spell):
    value = "found"
    for step in reversed(path):
        value = {step: value} if isinstance(step, str) else [None] * step + [value]
    cell = spell(value) if spell and path else value
    assert field_at({"top": cell}, ".".join(map(str, ["top", *path]))) == "found"


def test_a_runs_own_responses_go_before_the_nested_field_that_it_carried_through(offeval):
    offeval.write("app.py", "def answer(prompt):\n    return 'new'\n")
    offeval.write("rows.jsonl", [{"question": "Q", "__expected": "old", "call": {"text": "old"}}])
    named = ("rows.jsonl", "--response-column", "call.text")
    offeval("run", *named, "--function", "app:answer", "--output", "live.jsonl")
    (result,) = offeval.run(*named, "--responses", "live.jsonl").results
    assert (result["response"], result["status"]) == ("new", "fail")


def test_redaction_hides_a_secret_in_an_earlier_turn_and_in_its_role(offeval):
    turns = [USER | {"content": "I am on 415-555-2671."}, {"role": "jo@example.com", "content": "Hm."}, USER, ASSISTANT]
    (result,) = offeval.run(offeval.write("chat.jsonl", [{"messages": turns, "__expected": "B"}]), "--redact").results
    assert [turn["role"] for turn in result["conversation_turns"]] == ["user", "[REDACTED]", "user"]
    assert not any(secret in offeval.everything_written() for secret in ("jo@", "555-2671"))
