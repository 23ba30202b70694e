from examples import case

SECRET = "Write to quentin.marlowe@example.org or ring 415-555-0134."


def test_nothing_that_is_written_holds_a_secret_and_verdicts_do_not_change(offeval):
    other = SECRET.replace("Write", "Never write")
    cases = [
        case("judged", SECRET, value=SECRET, prompt=SECRET),
        case("quoted", other, "similarity", SECRET),
        case("rule", SECRET, "not_contains", None, values=["quentin.marlowe@example.org"]),
        case("quentin.marlowe@example.org", None, "exact", SECRET, SECRET),
    ]
    run = offeval.run_cases(cases, "--verbose", redaction={"enabled": True})
    assert list(run.statuses.values()) == ["pass", "fail", "fail", "error"]
    assert run.results[0]["response"] == "Write to [REDACTED] or ring [REDACTED]."
    written = (offeval.everything_written() + run.out + run.err).lower()
    assert not any(piece in written for piece in ("marlowe", "quentin", "0134"))


def test_a_case_block_replaces_the_scenarios_and_the_flag_beats_both(offeval):
    cases = [case(name, "code ZX9 sent", "exact", "x") for name in ("inherits", "off", "own")]
    cases[1]["redaction"] = {"enabled": False, "replacement": "#"}
    cases[2]["redaction"] = {"enabled": True, "replacement": "#"}
    run = offeval.run_cases(cases, redaction={"enabled": True, "patterns": [r"ZX\d"]})
    assert [r["response"] for r in run.results] == ["code [REDACTED] sent", "code ZX9 sent", "code # sent"]
    assert offeval.run("suite.yaml", "--redact").results[1]["response"] == "code # sent"


def test_a_scenario_adds_to_the_redaction_of_the_settings_and_cannot_undo_it(offeval):
    offeval.write("offeval.yaml", {"redaction": {"enabled": True, "patterns": ["secrets"]}})
    run = offeval.run_cases(
        [case("a", "ZX9 password: hunter2x", "not_contains", None, values=["hunter2x"])],
        redaction={"patterns": ["ZX9"]},
    )
    assert run.results[0]["response"] == "[REDACTED] [REDACTED]"
    assert "hunter2x" not in offeval.everything_written()


def test_a_datasets_other_columns_are_redacted(offeval):
    rows = [{"reference": SECRET, "response": "Hello", "customer": {"phone": 4155550134}}]
    run = offeval.run(offeval.write("data.jsonl", rows), "--redact", "--metric", "similarity")
    assert run.results[0]["customer"] == {"phone": "[REDACTED]"}
    assert "marlowe" not in offeval.everything_written()


def test_a_redacted_response_is_not_scored_again_as_if_it_were_the_original(offeval):
    offeval.run_cases([case("a", SECRET, "not_contains", None, values=["@"])], "--redact")
    (offeval.folder / "out.jsonl").rename(offeval.folder / "first.jsonl")
    assert offeval.run("suite.yaml", "--responses", "first.jsonl").statuses == {"a": "error"}
