import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offeval.answers.comparison import compare
from offeval.answers.reasoning import split_reasoning
from offeval.answers.statements import statements
from offeval.text.relevance import words

MARKS = [
    "\n",
    "\n",
    "\r\n",
    "- ",
    "1. ",
    "## ",
    "#### ",
    "> ",
    "**",
    "`",
    "\n```\n",
    "|",
    "\n|a|b|\n|-|-|\n",
    "Banned:",
]
PARTS = [
    " cats ",
    " Dogs bark. ",
    " 18 ",
    "1/2",
    r"\boxed{",
    "}",
    '{"k": [1, {"m": 2}]}',
    "Answer: ",
    " B) ",
    "$",
    "√",
    "%",
]
TEXT = st.lists(st.sampled_from(MARKS + PARTS), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("response", "answer", "reasoning"),
    [
        ("<think>Hm.</think>\n18", "18", "Hm."),
        ("Hm.\n</think>\n18", "18", "Hm."),
        ("<think>Hm, 18", "", "Hm, 18"),
        ("Sure! <think>Maybe 18, or", "Sure!", "Maybe 18, or"),
        ("<think></think>", "", ""),
        ('<think>Hm.</think>{"note": "<thought>18</thought>"}', '{"note": "<thought>18</thought>"}', "Hm."),
        ("<think>a <reflection>b</reflection> c</think>18", "18", "a <reflection>b</reflection> c"),
        ("<think>a</think>18\n<think>b", "18", "a\n\nb"),
        ("[THINK]Hm.[/THINK]<answer>18</answer>", "18", "Hm."),
        ("<think>so it is </think> eighteen", "eighteen", "so it is"),
        ("<think>```</think>18", "18", "```"),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>18<|return|>",
            "18",
            "Hm.",
        ),
        ("<|channel|>analysis<|message|>Hm.", "", "Hm."),
        ("analysisHm.assistantfinal18", "18", "Hm."),
    ],
)
def test_reasoning_is_set_aside(response, answer, reasoning):
    assert split_reasoning(response) == (answer, reasoning)


@pytest.mark.parametrize(
    "response",
    [
        "Use `<think>` and `</think>`.",
        "It goes between <think> and </think> tags.",
        "End with </think>.",
        "```xml\n<reasoning>Why</reasoning>\n```",
    ],
)
def test_a_tag_that_is_talked_about_stays(response):
    assert split_reasoning(response) == (response, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| Plan | Price |\n|---|---|\n| **Basic** | $5 |", ["Plan: Basic; Price: $5"]),
        ("## Fees\r\n---\r\n- **Adults:** $18\r\n- 2*3*4", ["Fees: Adults: $18", "2*3*4"]),
        ("```It is not safe\nrm x\n```", ["```It is not safe", "rm x"]),
        ("Add.\n#### 18", ["Add.", "#### 18"]),
    ],
)
def test_statements(text, expected):
    assert [each.text for each in statements(text)] == expected


def test_each_item_of_a_reference_keeps_its_heading():
    facts = compare("", "Allowed:\n- Dogs\n- Bikes\n\n**Banned:**\n1. Petrol\n2. Fireworks\n\nAsk us.", "No.").facts
    expected = ["Allowed: Dogs", "Allowed: Bikes", "Banned: 1. Petrol", "Banned: 2. Fireworks", "Ask us."]
    assert [fact.text for fact in facts] == expected


@given(TEXT | st.text())
def test_no_word_is_lost(text):
    read = "".join(words(" ".join(each.text for each in statements(text))))
    assert all(word in read for word in words(text))
    assert all(text[: each.end].endswith(each.quote) for each in statements(text))


@given(TEXT, TEXT | st.sampled_from(["18", "1/2", "B", '{"k": [1, {"m": 2}]}']), TEXT | st.text())
def test_every_quote_is_the_users_own(question, reference, response):
    comparison = compare(f"{question}\nA) cats\nB) dogs", reference, response)
    assert all(each.quote in response for each in comparison.statements)
    assert all(f.quote in reference and (not f.exact or f.exact.evidence in response) for f in comparison.facts)


@given(TEXT)
def test_a_text_equals_itself(text):
    comparison = compare("", text, f"{text}\n")
    assert comparison.is_settled
    assert {fact.exact.status for fact in comparison.facts} == {"stated"}


@pytest.mark.parametrize(
    "unit", ["(", "`", " ", "1+", "red, blue and 5 kg. ", "<think>", r"\boxed{", '{"a":', "answer: "]
)
def test_a_long_text_is_read_in_seconds(unit):
    text = unit * (100_000 // len(unit))
    start = time.process_time()
    split_reasoning(text)
    for reference in ("1/2", '{"a": 1}', f"{text} more"):
        compare(text, reference, f'{text} x {{"a": 1}}')
    assert time.process_time() - start < 10
