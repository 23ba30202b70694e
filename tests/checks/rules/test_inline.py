import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.checks.rules.base import Match
from offeval.checks.rules.inline import Inline, parse_expression
from offeval.core.errors import CannotMatchError

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

ORDER = '{"id": 1, "code": "1", "paid": true, "note": null, "lines": [{"price": 2.5}], "length": 7}'


@pytest.mark.parametrize(
    ("expression", "passing", "failing"),
    [
        ('response.includes("Tea")', "Tea?", "tea"),
        ("! response.includes ( 'tea' )", "Tea", "tea"),
        ('response.startsWith("a")', "ab", " ab"),
        ('response.endsWith("b")', "ab", "ab\n"),
        ('response.toLowerCase().includes("TEA")', "tEa", "t"),
        ('response.includes("a && b || c")', "a && b || c", "a"),
        ('response.includes("it\'s") && length > 4', "it's so", "it's"),
        ("response.includes(\"a')", "a", "b"),
        ('response.includes(""id": 1")', '{"id": 1}', "id: 1"),
        (r'response.includes("a\nb")', r"a\nb", "a\nb"),
        (r'response.includes("a\" && b") && length > 0', r"a\" && b", 'a" && b'),
        ("response.match(/^(yes|no)$/i)", "No", "nope"),
        ("!response.match(/\\d/)", "one", "1"),
        ("response.match(/^(a||b)&&$/) && length == 3", "a&&", "&&"),
        ("response.match(/\"[/)]/) && response.match(/'/) || length == 0", "\")'", '")'),
        ("response.match(/https://a/) && length > 9", "https://a.b", "https://a"),
        ("length==2", "😀", "a"),
        ("length <= 1", "a", "a "),
        ("words.length == 2", " a\ufeffb\x1cc ", "a"),
        ("lines.length >= 2", "a\r\n\nb", "a\rb\n \n"),
        ("json != null", "0", "null"),
        ("json != null", " {} ", "```json\n{}\n```"),
        ("json != null", "false", "NaN"),
        ("response == expected", "tea", "tea "),
        ("response.trim() == expected", " tea ", "Tea"),
    ],
)
def test_forms(expression, passing, failing):
    assert Inline(expression=expression, value="tea").match(passing).passed
    assert not Inline(expression=expression, value="tea").match(failing).passed


@pytest.mark.parametrize(
    ("expression", "passed"),
    [
        ("json.id == 1.0", True),
        ("json.id == true", False),
        ('json.id == "1"', False),
        ("json.code == 1", False),
        ("json.paid == 1", False),
        ('json.paid == "true"', True),
        ("json.note == null", True),
        ("json.missing == null", True),
        ("json.missing.deeper != null", False),
        ('json.missing != "x"', True),
        ("json.missing < 1", False),
        ("json.lines.0.price > 2.4", True),
        ("json.lines.00 != null", False),
        ("json.lines.1 != null", False),
        ("json.lines.length == 1", True),
        ("json.length == 7", True),
        ("json.code.length == 1", False),
        ("json.code > 0", False),
        ("json.paid > 0", False),
        ('json.id > "-5"', True),
        ('json.id < "0x10"', True),
        ('json.id < "1_0"', False),
        ('json.id < "inf"', False),
        ("json.id >= true", True),
        ("json.id > null", True),
    ],
)
def test_json_fields(expression, passed):
    assert Inline(expression=expression).match(ORDER).passed is passed


@pytest.mark.parametrize("response", ["prose", "null"])
def test_a_json_field_without_json_fails_the_whole_expression(response):
    assert Inline(expression="length > 0 || json.a != 1").match(response) == Match(
        False, 0, "`json.a != 1` needs the whole response to be JSON other than null."
    )


def test_the_json_test_alone_is_an_ordinary_form():
    assert Inline(expression="json != null || length > 0").match("prose").passed


def test_deep_json_is_not_a_verdict():
    with pytest.raises(CannotMatchError, match="nested"):
        Inline(expression="json.a == null").match("[" * 5000 + "]" * 5000)


def test_reason_names_the_forms_that_decided():
    assert Inline(expression="length > 1 && length > 5").match("abc") == Match(
        False, 0.5, "The response does not satisfy `length > 5`."
    )
    assert Inline(expression="length > 1 || length > 5").match("abc").reason == "The response satisfies `length > 1`."


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ('length > 1 && output.includes("a")', '`output.includes("a")` is not a recognised form. Write `response.`'),
        ("response.length > 5", "Write `length` instead"),
        ("output.length > 5", "Write `length`"),
        (" ", "is empty"),
        ("length > 1 &&", "each side"),
        ("(length > 1 || length < 1)", "no parentheses"),
        ("json.a === 1", "Write == or !="),
        ('!response.startsWith("a")', "can be negated"),
        ('response.contains("a")', "response.includes"),
        ('response.includes("")', "at least one character"),
        ('!response.includes("a") & !response.includes("b")', "Join forms with"),
        ('json.a != "x" and json.b != "y"', "Join forms with"),
        ("!response.match(/a/) and !response.match(/b/)", "no opening"),
        ("response.match(/a/v)", "gimsuy"),
        ("response.match(/[a/)", "never closed"),
        ("json!=null", "exactly that spacing"),
        ("json.a > -1", "unsigned number"),
        ("length > 1.5", "whole number"),
        ("response==expected", "exactly that spacing"),
        ("response == expected", "Add `value`"),
        ("isPolite()", "The forms are"),
        pytest.param("length > 1 && " * 1000, "10,000 characters", id="long"),
    ],
)
def test_refused(expression, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        parse_expression(expression, has_value=False)


TRUTH = {
    'response.includes("&&")': True,
    "response.includes('||')": False,
    "response.match(/'|\"||&&/)": True,
    "!response.match(/[/&]&&*/)": False,
    "length == 4": True,
    "json != null": False,
}


@quick
@given(st.lists(st.lists(st.sampled_from(list(TRUTH)), min_size=1, max_size=3), min_size=1, max_size=3))
def test_and_binds_tighter_than_or(alternatives):
    match = Inline(expression="||".join(" && ".join(forms) for forms in alternatives)).match("a&&b")
    results = [[TRUTH[form] for form in forms] for forms in alternatives]
    assert match.passed == any(all(each) for each in results)
    assert match.score == max(sum(each) / len(each) for each in results)


@quick
@given(
    st.lists(st.sampled_from([*TRUTH, *"\"'/\\()[! 1\n", "&&", "||", "json.a", "==", "response.match(/"]), max_size=6)
)
def test_any_expression_is_scored_or_refused(tokens):
    with contextlib.suppress(ValueError):
        assert 0 <= Inline(expression="".join(tokens)).match(ORDER).score <= 1
