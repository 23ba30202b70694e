"""Inputs on which a run could exit 0 without having checked what it was asked to."""

import os
from pathlib import Path

import pytest
import yaml
from examples import case
from reading import read

import offeval as api
from offeval.checks.rules.json_schema import JsonSchema
from offeval.core.errors import InputError
from offeval.inputs.loading import from_paths, load

pytestmark = pytest.mark.usefixtures("in_process")


def json_schema(response, schema):
    return JsonSchema(definition=schema).match(response)


def banning(value, **head):
    return yaml.safe_dump({**head, "cases": [case("a", "x", "not_contains", None, "Hi", values=[value])]})


@pytest.mark.parametrize(
    ("content", "left"),
    [
        (banning("${NO_SUCH_CODE}"), "${NO_SUCH_CODE}"),
        (banning("{{cdoe}}", variables={"code": 7}), "{{cdoe}}"),
        (banning("{{ code }}", variables={"code": 7}), "{{ code }}"),
        (banning("{{code}}", variables={"code": "${no_such_code}"}), "${no_such_code}"),
        (banning("7", setup={"systemPrompt": "Hide ${NO_SUCH_CODE}."}), "${NO_SUCH_CODE}"),
        (banning("7", redaction={"enabled": True, "patterns": ["${NO_SUCH_CODE}"]}), "${NO_SUCH_CODE}"),
        (banning("7", setup={"systemPrompt": "Hide {{cdoe}}."}), "{{cdoe}}"),
    ],
)
def test_a_placeholder_with_no_value_is_refused(content, left):
    with pytest.raises(InputError, match=r"s\.yaml:\d+: ") as raised:
        read(content, "s.yaml")
    assert f"`{left}` has no value" in str(raised.value)
    assert f"`{left[:2]}!{left[2:]}`" in str(raised.value)


def test_an_escaped_placeholder_is_the_text_itself():
    (only,) = read(banning("${!PATH} ${!A:-b} {{!code}} ${{code}}", variables={"code": 7}), "s.yaml")
    assert only.expectations[0].values == ("${PATH} ${A:-b} {{code}} $7",)


def test_a_case_that_is_not_run_needs_no_values():
    cases = [case("a", "x", "exact", "${NO_SUCH_CODE}"), case("b", "x", "exact", "x") | {"tags": "Smoke, fast"}]
    assert [each.id for each in read(yaml.safe_dump({"cases": cases}), "s.yaml", tags="smoke")] == ["b"]


def test_a_model_that_a_flag_names_is_asked_in_spite_of_recorded_responses():
    Path("regressed_app.py").write_text("def answer(prompt):\n    return 'Lyon'\n")
    Path("d.csv").write_text("question,reference,response\nCapital?,Paris,Paris\n")
    Path("s.yaml").write_text(yaml.safe_dump({"cases": [case("a", "Paris", "exact", "Paris", "Capital?")]}))
    for path, metrics in (("d.csv", [{"type": "exact"}]), ("s.yaml", None)):
        assert api.evaluate(path, metrics=metrics).passed
        (result,) = api.evaluate(path, metrics=metrics, function="regressed_app:answer").results
        assert (result.response, result.status) == ("Lyon", "fail")
    assert read("question,reference,response\nq,a,b\n", model="m")[0].awaits_response
    with pytest.raises(InputError, match="--responses and the model under test"):
        api.evaluate("s.yaml", responses="d.csv", function="regressed_app:answer")


@pytest.mark.parametrize("threshold", [0.99, {"fuzzy": 0.99}])
def test_the_run_says_how_many_cases_keep_their_own_threshold(threshold, capsys):
    cases = [case(str(n), "x", "fuzzy", threshold=own) for n, own in enumerate([0.5, 0.6, None, 0.99])]
    read(yaml.safe_dump({"cases": cases}), "s.yaml", threshold=threshold)
    assert "--threshold: 2 of 4 cases keep their own" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"requried": ["a"]}, "Write `required`"),
        ({"properties": {"a": {"min_length": 1}}}, "Write `minLength`"),
        ({"items": {"tpye": "string"}}, "Write `type`"),
        ({"additionalProperty": False}, "Write `additionalProperties`"),
        ({"max": 3}, "checks nothing"),
        ({"format": "datetime"}, "Write `date-time`"),
        ({"dependencies": {"a": ["b"]}}, "draft ignores `dependencies`"),
    ],
)
def test_a_slip_in_a_schema_is_refused(schema, message):
    with pytest.raises(ValueError, match=message):
        JsonSchema.validate({"definition": schema})


def test_annotations_and_property_names_are_no_slips():
    notes = ["title", "description", "$comment", "default", "example", "name", "nullable", "note", "x-tpye", "unit"]
    schema = dict.fromkeys(notes, "a") | {"format": "int64", "properties": {"requried": {"const": {"tpye": 1}}}}
    assert json_schema('{"requried": {"tpye": 1}}', schema).passed


@pytest.mark.parametrize(
    ("name", "good"),
    [
        ("date-time", "2025-03-04T09:30:00Z"),
        ("time", "09:30:00+01:00"),
        ("duration", "P3DT4H"),
        ("hostname", "localhost"),
        ("idn-hostname", "bücher.example"),
        ("uri", "https://example.org/a?b"),
        ("uri-reference", "../a"),
        ("iri", "https://example.org/bücher"),
        ("iri-reference", "bücher"),
        ("json-pointer", "/a/0"),
        ("relative-json-pointer", "1/a"),
        ("uri-template", "/a/{b}"),
        ("regex", "^a+$"),
    ],
)
def test_standard_formats_are_checked(name, good):
    assert json_schema(f'"{good}"', {"format": name}).passed
    assert not json_schema('"next Tuesday ({"', {"format": name}).passed
    for odd in ("", "P", "P1e999999999D", "PT1.2.3S", "{", "\\u0000", "\\ud800", "9" * 5000):
        assert json_schema(f'"{odd}"', {"format": name}).score in (0, 1)


@pytest.mark.parametrize("cell", ["smoke, billing", "billing;smoke", "Smoke", " smoke ", "[billing, smoke]", "a|smoke"])
def test_tags_are_split_and_match_in_any_case(cell):
    cases = read(f'id,reference,tags\n1,a,"{cell}"\n2,b,smoked\n', tags="smoke")
    assert [each.id for each in cases] == ["1"]


def test_every_scenario_of_a_folder_runs_or_is_named():
    for name in ("s/coverage/a.yaml", "s/build/b.yaml", "elsewhere/c.yaml", "s/.old/d.yaml", "s/node_modules/e.yaml"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(banning("y"))
    Path("s/rows.csv").touch()
    Path("s/linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../s")
    notices = []
    suites, _ = load(from_paths(["s"]), {}, notices.append)
    assert [suite.source for suite in suites] == ["s/build/b.yaml", "s/coverage/a.yaml", "s/linked/c.yaml"]
    assert notices == ["Skipped: s/.old, s/node_modules, s/rows.csv. To run one, name it."]
    os.renames("elsewhere", "moved")
    with pytest.raises(InputError, match="s/linked: is a link that leads nowhere"):
        load(from_paths(["s"]), {}, print)


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ("not-icontains: a full refund", "Store credit.", "A Full Refund"),
        ("icontains:welcome", "Welcome!", "Go away"),
        ("contains: $5 (net)", "It is $5 (net).", "It is $5 (NET)."),
        ("not-contains: Paris", "paris", "In\nParis"),
        ("contains-all: a, b", "a b", "a"),
        ("icontains-any: a, b", "B", "c"),
        ("not-contains-any: a, b", "c", "b"),
        ("not-icontains-all: a, b", "A", "A B"),
        ("starts-with: Yes", "Yes, it is", "Well, Yes"),
        ("regex: ^\\d+$", "12", "12a"),
        ("not-regex: ^\\d|x", "a1", "1a"),
        ("not-equals: no", "no way", "no"),
        ("is-json", "{}", "{"),
        ("note: {{ city }}", "note: Oslo", "Oslo"),
    ],
)
def test_promptfoos_assertions_are_run(assertion, passing, failing):
    rows = [{"city": "Oslo", "output": text, "__expected": assertion} for text in (passing, failing)]
    assert [result.status for result in api.evaluate(rows).results] == ["pass", "fail"]


def test_each_of_a_rows_assertions_must_hold_and_a_row_needs_one():
    Path("d.csv").write_text(
        "response,__expected1,__expected2\nab,contains:a,contains:b\na,contains:a,contains:b\na,,\n"
    )
    assert [result.status for result in api.evaluate("d.csv").results] == ["pass", "fail", "error"]


def test_assertions_that_need_a_model_are_known_before_the_run():
    Path("d.csv").write_text("response,__expected\na,a\na,similar(0.9): b\na,llm-rubric: Is kind\n")
    (suite,), _ = load(from_paths(["d.csv"]), {}, print)
    _, similar, rubric = (example.expectations[0] for example in suite.examples)
    assert (similar.references, similar.threshold, rubric.rubric) == (("b",), 0.9, "Is kind")


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"__expected": "javascript: output.length < 9"}, "`javascript`"),
        ({"__expected": "not-similar: a"}, "`not-similar`"),
        ({"__expected": "is-refusal"}, "`is-refusal`"),
        ({"__expected": "not-icontains:"}, "empty value"),
        ({"__expected": "not-icontains: {{cdoe}}"}, "cdoe"),
        ({"__expected": "a", "__threshold": 0.5}, "`__threshold`"),
    ],
)
def test_other_assertions_are_refused_by_name(cells, named):
    with pytest.raises(InputError, match=f"rows:1: .*{named}"):
        api.evaluate([{"response": "a", **cells}])


def test_metrics_can_be_expectations():
    pairs = [(["Oslo", "Bergen"], "bergen"), ("Oslo", "Rome"), ("Secret", "secret"), ("", "")]
    rows = [{"reference": reference, "response": response} for reference, response in pairs]
    metrics = [{"type": "exact", "caseSensitive": False}, {"type": "not_contains", "values": ["secret"]}]
    assert [r.status for r in api.evaluate(rows, metrics=metrics).results] == ["pass", "fail", "fail", "error"]
    assert api.evaluate([{"response": "12"}], metrics={"type": "json_schema", "schema": {"maximum": 12}})
    (only,) = read("gold,response\na,b\n", metrics=["similarity", {"type": "adherence", "strict": True}])
    named, strict = only.expectations
    assert (strict.strict, strict.references, named.references) == (True, ("a",), ("a",))


@pytest.mark.parametrize(
    ("metric", "message"),
    [({"type": "fuzzy", "treshold": 1}, "metrics:1: .*Did you mean `threshold`"), ({}, "needs `type`"), (7, "give")],
)
def test_a_faulty_metric_gets_a_message(metric, message):
    with pytest.raises(InputError, match=message):
        api.evaluate([{"reference": "a", "response": "a"}], metrics=[metric])


def test_a_baseline_is_neither_shrunk_nor_overwritten(offeval):
    cases = [case("a", "é", "exact", "é") | {"tags": ["smoke"]}, case("b", "x", "exact", "x")]
    offeval.run_cases(cases, "--output", "out.csv")
    assert (offeval.folder / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert offeval("baseline", "set").code == 0
    path = offeval.folder / "offeval-baselines/default.jsonl"
    (offeval.folder / "copy.jsonl").write_bytes(before := path.read_bytes())
    assert offeval.run("suite.yaml", "--tags", "smoke", "--responses", "out.csv").statuses == {"a": "pass"}
    for arguments, message in [
        (("baseline", "set"), "--tags"),
        (("baseline", "set", "out.jsonl"), "would lose 1 of its cases"),
        (("run", "suite.yaml", "--output", path), "names a baseline"),
        (("run", "suite.yaml", "--output", "copy.jsonl"), "names a baseline"),
    ]:
        refused = offeval(*arguments)
        assert (refused.code, message in refused.err) == (2, True)
    assert path.read_bytes() == before
    assert offeval("baseline", "set", "--name", "smoke").code == 0
