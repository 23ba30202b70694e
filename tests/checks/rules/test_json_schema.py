import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.checks.rules import schema_validation
from offeval.checks.rules.base import Match
from offeval.checks.rules.json_schema import JsonSchema
from offeval.core.errors import CannotMatchError
from offeval.text.javascript import patterns

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "https://json-schema.org/draft-07/schema"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
DIGIT_KEYS = {"patternProperties": {r"^(?<n>\d)$": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("response", "document"),
    [
        ("\ufeff [1] \n", [1]),
        ("Here:\n```json\n[1]\n```\nand ```[2]```", [1]),
        ("```JSON\r\n[1]\r\n```", [1]),
        ("```json5\n1\n```", 1),
        ("```js [1]```", [1]),
        ("```json 1```", 1),
        ("```true```", True),
        ('{"a": "```json\\n1\\n```"}', {"a": "```json\n1\n```"}),
    ],
)
def test_finds_the_json(response, document):
    assert JsonSchema(definition={"const": document}).match(response) == Match(True, 1, "The JSON fits the schema.")


@pytest.mark.parametrize(
    "response", ["", "Sure: {}", "NaN", "[-Infinity]", "[1,]", "{} // ok", "{'a': 1}", "```json\n{}", "```Error 404```"]
)
def test_not_json(response):
    match = JsonSchema(definition={}).match(response)
    assert (match.passed, match.score) == (False, 0)
    assert match.reason.endswith("is not valid JSON.")


@pytest.mark.parametrize(
    ("schema", "passing", "failing"),
    [
        ({"type": "object", "required": ["status", "message"]}, {"status": 1, "message": None}, {}),
        ({"type": "integer"}, 1.0, True),
        ({"enum": [1, "a"]}, 1, True),
        ({"const": 2**53 + 1}, 2**53 + 1, 2**53),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"format": "date"}, "2024-02-29", "2023-02-29"),
        ({"format": "regex"}, "(?<n>a)", "(?P<n>a)"),
        ({"pattern": r"^\d+$"}, "12", "12\n"),
        ({"pattern": r"^\p{Lu}.$"}, "É😀", "é😀"),
        ({"pattern": r"^a\-b$"}, "a-b", "ab"),
        (DIGIT_KEYS, {"1": 1, "\u0663": "x"}, {"1": "x"}),
        ({**DIGIT_KEYS, "additionalProperties": False}, {"1": 1}, {"1\n": 1}),
        ({"allOf": [DIGIT_KEYS], "unevaluatedProperties": False}, {"1": 1}, {"\u0663": 1}),
        ({"patternProperties": {"a": {"minimum": 1}, "^a": {"maximum": 2}}}, {"a": 1}, {"a": 0}),
        ({"patternProperties": {"a": {"type": "null"}}, "items": {"$ref": "#/patternProperties/a"}}, [None], [1]),
        ({"$schema": DRAFT_7, "pattern": "^a$", "items": {"$ref": "#"}}, [["a"]], [["a\n"]]),
        ({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "additionalProperties": False}, 2, 1),
        ({"$schema": DRAFT_7, "dependencies": {"a": ["b"], "c": DIGIT_KEYS}}, {"c": 1, "1": 1}, {"c": 1, "1": ""}),
        (
            {"$schema": DRAFT_2019, "$recursiveAnchor": True, "type": "array", "items": {"$recursiveRef": "#"}},
            [[]],
            [1],
        ),
        ({"$ref": "#/parts/id", "parts": {"id": DIGIT_KEYS}}, {"1": 1}, {"1": ""}),
        ({"$ref": "#id", "$defs": {"a": {"$anchor": "id", "type": "null"}}}, None, 1),
        ({"$id": "urn:a", "$ref": "urn:b", "$defs": {"b": {"$id": "urn:b", "type": "null"}}}, None, 1),
        ({"properties": {"$ref": {"const": {"$ref": "x"}}, "pattern": False}}, {"$ref": {"$ref": "x"}}, {"pattern": 1}),
    ],
)
def test_keywords(schema, passing, failing):
    before = json.dumps(schema)
    assert JsonSchema(definition=schema).match(json.dumps(passing)).passed
    assert not JsonSchema(definition=schema).match(json.dumps(failing)).passed
    assert json.dumps(schema) == before


@pytest.mark.parametrize(
    ("schema", "response", "problem"),
    [
        ({"required": ["a", "b", "c"]}, '{"b": 1}', '$ lacks "a", "c"'),
        ({"properties": {"a": {"items": {"maximum": 5}}}}, '{"a": [1, 9]}', "$.a[1] fails `maximum: 5`"),
        ({"additionalProperties": {"type": "null"}}, '{"pin": "1"}', "$.* is a string, but its type must be null"),
        ({"additionalProperties": False}, '{"pin": 1}', "$ has properties that `additionalProperties` does not allow"),
        ({"anyOf": [{"type": "null"}]}, "1", "$ fails `anyOf`"),
        (False, "1", "$ holds a value where the schema allows none"),
    ],
)
def test_reason_locates_the_problem_without_quoting_the_response(schema, response, problem):
    assert JsonSchema(definition=schema).match(response) == Match(
        False, 0, f"The JSON does not fit the schema: {problem}."
    )


def containing_itself():
    schema = {}
    schema["not"] = schema["items"] = schema
    return schema


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, "not valid at $.type"),
        ({"properties": {"a": {"required": True}}}, "not valid at $.properties.a.required"),
        ({"$ref": "#/parts/a", "parts": {"a": {"allOf": 1}}}, "not valid at $.allOf"),
        ({"$ref": "#/title", "title": "a"}, "not valid"),
        ({"maximum": math.nan}, ".nan"),
        ({"$schema": "urn:mine"}, "not supported"),
        ({"items": {"$schema": DRAFT_4}}, "mixes dialects"),
        ({"items": {"$ref": "other.json"}}, "nothing is fetched"),
        ({"items": {"$ref": "urn:example:other"}}, "nothing is fetched"),
        ({"$ref": "#/$defs/missing"}, "points at nothing"),
        ({"$ref": "#/allOf/first", "allOf": [{}]}, "points at nothing"),
        ({"$ref": "#"}, "leads back to itself"),
        ({"anyOf": [{}, {"$ref": "#/$defs/a"}], "$defs": {"a": {"not": {"$ref": "#"}}}}, "leads back to itself"),
        (containing_itself(), "nested more than"),
        ({"items": {"pattern": "(?P<n>a)"}}, "Python's syntax"),
        ({"pattern": r"\p{L}\-"}, "not a valid escape"),
        ({"patternProperties": {"[": {}}}, "never closed"),
        ({"$schema": DRAFT_4, "properties": {"a": {"$ref": 1}}}, "points at nothing"),
    ],
)
def test_refused(schema, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        JsonSchema.validate({"definition": schema})


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json_is_not_a_verdict(depth):
    with pytest.raises(CannotMatchError, match="nested more than 100"):
        JsonSchema(definition={}).match("[" * depth + "]" * depth)


@pytest.mark.parametrize("number", ["1e999", pytest.param("9" * 5000, id="long")])
def test_a_huge_number_is_not_a_verdict(number):
    with pytest.raises(CannotMatchError, match="too large"):
        JsonSchema(definition={"multipleOf": 3}).match(number)


def test_a_long_chain_of_references_is_not_a_verdict():
    links = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(20)}
    schema = {"$ref": "#/$defs/0", "$defs": {**links, "20": {"type": "array", "items": {"$ref": "#"}}}}
    with pytest.raises(CannotMatchError, match="too deeply"):
        JsonSchema(definition=schema).match("[" * 90 + "]" * 90)


@pytest.mark.parametrize(
    "schema", [{"not": {"propertyNames": {"pattern": "^(a|aa)+$"}}}, {"patternProperties": {"^(a|aa)+$": {}}}]
)
def test_patterns_have_a_time_limit(schema, monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.02)
    with pytest.raises(CannotMatchError, match="The pattern"):
        JsonSchema(definition=schema).match(json.dumps({"a" * 80 + "!": 1}))


def test_branching_references_have_a_time_limit(monkeypatch):
    monkeypatch.setattr(schema_validation, "TIME_LIMIT_SECONDS", 0.02)
    with pytest.raises(CannotMatchError, match="Checking the schema took over"):
        JsonSchema(definition={"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}).match(
            "[" * 40 + "]" * 40
        )


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\\n😀', max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(documents, st.sampled_from(["{}", "```{}```", "Done.\n```json\n{}\n```", "```c++\n{}```!"]))
def test_any_document_is_read_back_unchanged(document, wrapping):
    assert JsonSchema(definition={"const": document}).match(wrapping.format(json.dumps(document))).passed
