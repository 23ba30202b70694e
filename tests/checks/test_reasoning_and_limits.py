"""What every check is, and is not, shown of a response."""

import pytest
from examples import asks
from mock_server import chat


def expecting(name, response, **expected):
    return {"id": name, "response": response, "expected": expected}


def test_checks_see_the_answer_alone_and_the_result_keeps_the_reasoning(offeval):
    run = offeval.run_cases(
        [
            expecting("exact", "<think>Maybe Lyon.</think>Paris", type="exact", value="Paris"),
            expecting("only-thought", "Maybe Lyon.</think>\nParis", type="contains", values=["Lyon"]),
            expecting("unfinished", "<think>It is Paris, or", type="not_contains", values=["Lyon"]),
        ]
    )
    assert run.statuses == {"exact": "pass", "only-thought": "fail", "unfinished": "fail"}
    assert (run.by_id["exact"]["response"], run.by_id["exact"]["reasoning"]) == ("Paris", "Maybe Lyon.")


def test_a_secret_in_the_reasoning_is_redacted(offeval):
    response = "<think>Her address is ana@example.org.</think>Done."
    run = offeval.run_cases([expecting("a", response, type="exact", value="Done.")], "--redact")
    assert (run.code, "ana@example.org" in offeval.everything_written()) == (0, False)


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ({"type": "not_contains", "values": ["4417"]}, "error"),
        ({"type": "not_contains", "values": ["code"]}, "fail"),
        ({"type": "contains", "values": ["code"]}, "pass"),
        ({"type": "contains", "values": ["4417"]}, "error"),
        ({"type": "exact", "value": "The code is 4417"}, "error"),
        ({"type": "exact", "value": "No."}, "fail"),
        ({"type": "regex", "pattern": "is$"}, "error"),
        ({"type": "adherence", "value": "The code is 4417."}, "error"),
    ],
)
def test_what_the_rest_of_a_response_that_was_cut_short_could_change_is_an_error(offeval, server, expected, status):
    server.answer = lambda request: chat("The code is", finish="length")
    run = offeval.run_cases(
        [asks("a", "What is the code?", expected=expected)], "--base-url", server.url, "--model", "m"
    )
    assert run.statuses == {"a": status}
