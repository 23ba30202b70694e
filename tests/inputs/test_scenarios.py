import json

import jsonschema
import pytest
import yaml
from examples import asks, case
from hypothesis import given
from hypothesis import strategies as st

from offeval.core.errors import InputError
from offeval.inputs.loading import from_paths, load
from offeval.inputs.yaml.tree import load_yaml, typed


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("scenarios") / "s.yaml"


@pytest.fixture(scope="module")
def read(file):
    def cases(content, notices=None, **options):
        file.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")
        suites, _ = load(from_paths([file]), options, ([] if notices is None else notices).append)
        return list(suites[0].read())

    return cases


def expecting(expected, more=""):
    return f"cases:\n  - id: a\n    response: x\n    expected: {expected}\n{more}"


@pytest.mark.parametrize("text", ["no", "007", "N/A", "1.50", "true", "2024-01-01", "12:30", "1e3", "0x1F"])
def test_text_stays_as_typed(read, text):
    (only,) = read(f"cases:\n- id: {text}\n  response: {text}\n  expected:\n    type: adherence\n    value: {text}\n")
    assert (only.id, only.response, only.expectations[0].references) == (text, text, (text,))


def test_a_schema_is_read_as_yaml_1_2(read):
    (only,) = read(expecting('{type: json_schema, schema: {enum: [no, 010, 1e3, true, null, "5", 1_000]}}'))
    assert only.expectations[0].definition == {"enum": ["no", 10, 1000.0, True, None, "5", "1_000"]}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text(st.characters(max_codepoint=0xD7FF), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc<", max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_json_reads_as_itself(file, value):
    file.write_text(json.dumps(value))
    assert typed(load_yaml(file)) == value


@given(st.text("cases:id- \n\t[]{}&*!'\"#|,?\x01", max_size=40))
def test_any_text_gives_a_message_that_names_the_file(read, text):
    with pytest.raises(InputError, match=r"s\.yaml:\d+: "):
        read(text)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
NESTED = "{type: combined, operator: and, expectations: [" * 10_000 + "{type: exact, value: x}" + "]}" * 10_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            expecting("{type: similarity, value: x, treshold: 0.9}"),
            ":4: `treshold` is not a key here. Did you mean `threshold`",
        ),
        (expecting("{type: similarity, value: x}", "    threshold: 0.9"), ":5: `threshold` belongs inside"),
        (expecting("{type: simlarity, value: x}"), "Did you mean `similarity`"),
        (expecting("{type: similarity, value: x, threshold: 75}"), "`threshold` should be less than or equal to 1"),
        (expecting("{type: similarity, value: x, threshold: nan}"), "`threshold` should be a finite number"),
        (expecting("{type: adherence}"), "needs `value`"),
        (expecting("{type: adherence, value: {a: b}}"), "`value` should be"),
        (expecting("{type: adherence, value: x, votes: 0}"), "`votes` should be greater"),
        (expecting("{type: exact, value: x, value: y}"), "repeats the key `value`"),
        (expecting("{type: regex, pattern: '(open'}"), ":4: "),
        (expecting("{type: inline, expression: 'output.includes(\"x\")'}"), "response"),
        (expecting("{type: json_schema, schema: {$ref: 'http://localhost/schema'}}"), "ref"),
        (expecting("{type: combined, operator: and, expectations: []}"), "should not be empty"),
        (expecting("{type: exact, value: x}", "---\nname: b"), "second YAML document"),
        (expecting("&loop {type: combined, operator: and, expectations: [*loop]}"), "no finished anchor"),
        ("cases:\n  - id: a\n    prompt: hi\n", "needs `expected`"),
        (expecting("{type: contains, values: ['${UNSET:-}']}"), "comes out empty"),
        (expecting("{type: exact, value: x}", "providerConfig: {baseURL: x}"), "Did you mean `baseUrl`"),
        (expecting("{type: exact, value: x}", "redacton: {enabled: true}"), "Did you mean `redaction`"),
        ("name: é\n" + expecting("{type: exact, value: x}", "    prompt: Order #12 is late"), ":6: has a `#`"),
        ("cases: []", "at least one case"),
        pytest.param(BOMB, "aliases expand", id="alias bomb"),
        pytest.param(expecting(NESTED), "nested more than 100", id="10,000 nested"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError) as raised:
        read(content)
    assert message in str(raised.value)


def test_keys_that_artemiskit_ignores_get_a_notice_with_the_right_key(read):
    notices = []
    (only,) = read(expecting("{type: exact, value: X, ignoreCase: true}", "system_prompt: hi"), notices)
    assert only.expectations[0].case_sensitive
    assert ["systemPrompt" in notices[0], "caseSensitive" in notices[1]] == [True, True]


def test_substitution(read, monkeypatch):
    monkeypatch.setenv("SHOP", "{{city}} Books")
    (only,) = read(
        """
        variables: {city: Leeds, price: 1.0, open: true, nested: "{{!city}}"}
        setup: {systemPrompt: "You work in {{city}}."}
        cases:
          - id: a
            variables: {city: York}
            prompt: [{role: user, content: "${SHOP} {{price}} {{open}} {{nested}} {{!other}} ${unset} ${UNSET:-x:-y}"}]
            response: "${SHOP} {{city}}"
            expected: {type: contains, values: ["{{city}}"]}
        """
    )
    assert [m.content for m in only.prompt] == ["You work in York.", "York Books 1 true {{city}} {{other}} ${unset} x"]
    assert only.response == "${SHOP} {{city}}"
    assert only.expectations[0].values == ("York",)


def test_flags_fill_in_only_what_a_case_leaves_open(read):
    cases = [case("own", "x", "similarity", threshold=0.6, mode="llm"), case("open", "x", "similarity")]
    read_cases = read({"cases": cases}, threshold=0, mode="embedding")
    assert [(c.expectations[0].threshold, c.expectations[0].mode) for c in read_cases] == [
        (0.6, "llm"),
        (0, "embedding"),
    ]
    with pytest.raises(InputError, match=r"similarity=0\.8"):
        read({"cases": [*cases, case("other", "x")]}, threshold=0.8)


def test_folders_globs_and_tags(offeval):
    for name, tags in [("s/a.yaml", ["smoke"]), ("s/deep/b.yml", []), ("s/node_modules/c.yaml", []), ("s/d.yaml", [])]:
        offeval.write(name, {"tags": tags, "cases": [case(name, "x", "exact", "x")]})
    offeval.write("s/offeval.yaml", "votes: 5")
    assert list(offeval.run("s").statuses) == ["s/a.yaml", "s/d.yaml", "s/deep/b.yml"]
    assert list(offeval.run("s/**/*.yaml", "s/a.yaml", "--tags", "smoke,other").statuses) == ["s/a.yaml"]
    assert offeval.run("s", "--tags", "nothing").code == 2


def test_validate_takes_the_column_flags_that_its_message_names(offeval):
    (offeval.folder / "data.csv").write_text("Model answer,response\nOpen at nine.,We open at nine.\n")
    assert "--reference-column" in offeval("validate", "data.csv").out
    assert offeval("validate", "data.csv", "--reference-column", "Model answer").code == 0


def test_validate_lists_every_problem_and_loads_no_model(offeval):
    cases = [
        case("a", "x", votes=0),
        case("b", "x", prompt="{{who}}"),
        case("b", "x", value=""),
        case("c", "x", "nope"),
    ]
    offeval.write("bad.yaml", {"temperature": 9, "cases": cases})
    offeval.write("worse.yaml", "cases: [")
    done = offeval.with_only()("validate", "bad.yaml", "worse.yaml")
    assert done.code == 2
    for part in ["bad.yaml:1: `temperature`", "`votes`", "{{who}}", "also used", "is empty", "`nope`", "worse.yaml:"]:
        assert part in done.out


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_only_run_refuses_a_provider_that_is_unconfigured_or_unsupported(offeval, provider):
    run = offeval.run_cases([asks("a", "Hi")], provider=provider, model="m")
    assert run.code == 2
    assert "--provider" in run.err
    assert "--responses" in run.err
    checked = offeval("validate", "suite.yaml")
    assert checked.code == 0
    assert provider in checked.out


def test_init_writes_a_suite_that_fits_the_schema_and_keeps_what_exists(offeval):
    assert offeval("init").code == 0
    assert yaml.safe_load((offeval.folder / "offeval.yaml").read_text()) == {"judge": "flan-t5-base"}
    schema = json.loads(offeval("schema").out)
    jsonschema.validate(yaml.safe_load((offeval.folder / "scenarios/example.yaml").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"cases": [case("a", "x", treshold=1)]}, schema)
    offeval.write("offeval.yaml", "votes: 5")
    offeval("init")
    assert (offeval.folder / "offeval.yaml").read_text() == "votes: 5"
