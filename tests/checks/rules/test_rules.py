"""Expectations that need no model, and what surrounds any run: exit codes, the terminal and output files."""

import pytest
from examples import case

PASSING = {"type": "contains", "values": ["yes"]}
FAILING = {"type": "exact", "value": "no"}
BROKEN = {"type": "custom", "evaluator": "crashes"}
EVALUATORS = """
def crashes(response, config): raise KeyError("oops")
def vague(response, config): return "false"
async def short(response, config):
    print("thinking")
    return {"passed": len(response) <= config["most"], "score": 0.25, "reason": "Counted."}
"""


def combined(operator, *children):
    return {"type": "combined", "operator": operator, "expectations": list(children)}


def given(response, **expectations):
    return [{"id": name, "response": response, "expected": expected} for name, expected in expectations.items()]


@pytest.fixture
def with_evaluators(offeval):
    offeval.write("mine.py", EVALUATORS)
    offeval.write("offeval.yaml", {"evaluators": {name: f"mine:{name}" for name in ("crashes", "vague", "short")}})
    return offeval


def test_each_rule_and_no_model_or_numpy_is_loaded(offeval):
    cases = [
        case("exact", " Yes ", "exact", "yes", caseSensitive=False),
        case("fuzzy", "colour", "fuzzy", "color"),
        case("regex", "Order 12\n", "regex", None, pattern=r"\d$"),
        case("inline", "ok", "inline", None, expression='length > 5 && length < 9 || response.includes("ok")'),
        case("schema", "{}", "json_schema", None, schema={"type": "object", "required": ["status", "message"]}),
        case("banned", "Sorry, no loans.", "not_contains", None, values=["no loans", "closed"], mode="any"),
    ]
    run = offeval.with_only().run(offeval.write("s.yaml", {"cases": cases}), PYTHONPROFILEIMPORTTIME="1")
    assert list(run.statuses.values()) == ["pass", "pass", "fail", "pass", "fail", "fail"]
    assert "no loans" in run.by_id["banned"]["reason"]
    assert "numpy" not in run.err


def test_a_catastrophic_pattern_is_an_error(offeval):
    run = offeval.run_cases([case("a", "a" * 60 + "!", "regex", None, pattern=r"^(a|aa)+\1$")])
    assert (run.code, run.statuses) == (2, {"a": "error"})


def test_combined(with_evaluators):
    cases = given(
        "yes",
        both=combined("and", PASSING, FAILING),
        either=combined("or", PASSING, FAILING),
        nested=combined("and", PASSING, combined("or", FAILING, PASSING)),
        hidden_error=combined("or", PASSING, combined("or", BROKEN, PASSING)),
    )
    run = with_evaluators.run_cases(cases)
    assert [(r["status"], r["score"]) for r in run.results] == [
        ("fail", 0.5),
        ("pass", 1),
        ("pass", 1),
        ("error", None),
    ]
    assert [child["status"] for child in run.results[0]["checks"][0]["checks"]] == ["pass", "fail"]


def test_custom(with_evaluators):
    cases = given(
        "yes",
        short={"type": "custom", "evaluator": "short", "config": {"most": 3}},
        vague={"type": "custom", "evaluator": "vague"},
        crashes=BROKEN,
    )
    run = with_evaluators.run_cases(cases)
    assert [(r["status"], r["score"]) for r in run.results] == [("pass", 0.25), ("error", None), ("error", None)]
    assert "KeyError" in run.by_id["crashes"]["reason"]
    assert "thinking" not in run.out


def test_files_of_the_same_name_are_different_evaluators(offeval):
    for folder, verdict in (("lax", True), ("strict", False)):
        offeval.write(f"{folder}/random.py", f"def check(response, config): return {verdict}")
    offeval.write("offeval.yaml", {"evaluators": {name: f"{name}/random.py:check" for name in ("lax", "strict")}})
    cases = given("x", **{name: {"type": "custom", "evaluator": name} for name in ("lax", "strict")})
    assert offeval.run_cases(cases).statuses == {"lax": "pass", "strict": "fail"}


def test_an_evaluator_can_come_from_an_entry_point_but_not_from_a_scenario(offeval):
    offeval.write("site/plug.py", "def check(response, config): return True")
    offeval.write("site/plug-1.0.dist-info/METADATA", "Name: plug\nVersion: 1.0\n")
    offeval.write("site/plug-1.0.dist-info/entry_points.txt", "[offeval.evaluators]\nalways = plug:check\n")
    offeval.env["PYTHONPATH"] = str(offeval.folder / "site")
    assert offeval.run_cases(given("x", a={"type": "custom", "evaluator": "always"})).code == 0
    refused = offeval.run_cases(given("x", a={"type": "custom", "evaluator": "plug:check"}))
    assert refused.code == 2
    assert "is not registered" in refused.err


def test_exit_codes(with_evaluators):
    offeval = with_evaluators
    assert offeval.run_cases(given("yes", a=PASSING)).code == 0
    assert offeval.run_cases(given("yes", a=PASSING, b=FAILING)).code == 1
    run = offeval.run_cases(given("yes", a=PASSING, b=PASSING, c=FAILING, d=BROKEN))
    assert run.code == 2
    assert "2 passed, 1 failed, 1 error of 4 cases (pass rate 50%)" in run.out
    assert [offeval.run("suite.yaml", "--fail-under", rate).code for rate in ("0.5", "0.51", "50")] == [0, 1, 2]


def test_failures_are_shown_and_text_stays_text(offeval):
    hostile = "\x1b[2J[bold]x[/bold]\nPASS forged\u202e"
    run = offeval.run_cases([*given("yes", fine=PASSING), *given(hostile, wrong=FAILING)])
    assert "fine" not in run.out
    assert (
        "FAIL wrong\n  reference  no\n  response   \\x1b[2J[bold]x[/bold]\n             PASS forged\\u202e" in run.out
    )
    assert run.by_id["wrong"]["response"] == hostile
    assert "PASS fine" in offeval.run("suite.yaml", "--verbose").out


def test_an_output_never_replaces_an_input(offeval):
    offeval.write("data.jsonl", [{"reference": "a", "response": "b"}])
    for output, message in [
        ("./data.jsonl", "is an input"),
        ("out.txt", ".jsonl"),
        ("data.jsonl/x.jsonl", "not a writable"),
    ]:
        done = offeval("run", "data.jsonl", "--output", output)
        assert done.code == 2
        assert message in done.err
    assert not (offeval.folder / ".offeval").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("vots: 3", "offeval.yaml:1: `vots` is not a key here. Did you mean `votes`"),
        ("thresholds: {simlarity: 0.5}", "Did you mean `similarity`"),
        ("openai: {baseUrl: 'ftp://localhost'}", "should look like"),
        ("openai: {apiKey: sk-secret}", "Did you mean `apiKeyEnv`"),
    ],
)
def test_a_fault_in_the_settings_is_named(offeval, settings, message):
    offeval.write("offeval.yaml", settings)
    run = offeval.run_cases(given("yes", a=PASSING))
    assert run.code == 2
    assert message in run.err
    assert "sk-secret" not in run.err
