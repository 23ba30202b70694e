"""The plugin, through a real pytest in a user's folder."""

import os
import subprocess
import sys
from xml.etree import ElementTree

from examples import REFERENCE, RIGHT, asks, case

from offeval import pytest_plugin
from offeval.inputs.scenarios.schema import scenario_schema

# Logs the size of each batch.
CONFTEST = """
from offeval.pipeline.flow import Pipeline

def log(name, text):
    with open(name, "a") as file:
        print(text, file=file)

def counted(self, *arguments, run=Pipeline.run, **options):
    log("batches", self.total)
    return run(self, *arguments, **options)

Pipeline.run = counted
"""
APPLICATION = """
def answer(prompt):
    with open("calls", "a") as file:
        print(prompt, file=file)
    return prompt
"""


def run_pytest(workspace, *arguments):
    plugins = ["-p", "offeval.pytest_plugin", *(["-p", "xdist.plugin"] if "-n" in arguments else [])]
    env = os.environ | workspace.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *plugins, *arguments]
    return subprocess.run(command, cwd=workspace.folder, env=env, capture_output=True, text=True)


def lines(workspace, name):
    return (workspace.folder / name).read_text().split()


def asking(workspace, count, wrong=()):
    workspace.write("conftest.py", CONFTEST)
    workspace.write("app.py", APPLICATION)
    workspace.write("offeval.yaml", {"function": "app:answer"})
    cases = [asks(f"c{n}", f"p{n}", "no" if n in wrong else f"p{n}", tags=["odd"] * (n % 2)) for n in range(count)]
    workspace.write("suite.yaml", {"cases": cases})


def test_each_case_is_a_test_and_errors_are_apart_from_failures(offeval):
    cases = [
        case("right", RIGHT["reworded"], "similarity", mode="embedding"),
        case("wrong", "\x1b[2JBananas.", "similarity", mode="embedding"),
        case("unscorable", "x" * 200_001, "similarity", mode="embedding"),
    ]
    offeval.write("conftest.py", CONFTEST)
    offeval.write("scenarios/suite.yaml", {"cases": cases})
    done = run_pytest(offeval, "--strict-markers", "-W", "error", "--junitxml", "out.xml")
    assert (done.returncode, lines(offeval, "batches")) == (1, ["3"]), done.stdout
    tests = ElementTree.parse(offeval.folder / "out.xml").iter("testcase")
    outcomes = {test.get("name"): [part.tag for part in test if part.tag != "properties"] for test in tests}
    assert outcomes == {"right": [], "wrong": ["failure"], "unscorable": ["error"]}
    for text in (f"reference  {REFERENCE}", "(threshold 0.75)", "scenarios/suite.yaml::wrong", "embedder: all-Mini"):
        assert text in done.stdout
    assert "\x1b" not in done.stdout


def test_only_selected_cases_reach_the_model(offeval):
    asking(offeval, 6)
    assert "2 passed, 4 deselected" in run_pytest(offeval, "-k", "odd and not c3").stdout
    assert (lines(offeval, "calls"), lines(offeval, "batches")) == (["p1", "p5"], ["2"])


def test_stopping_at_the_first_failure_wastes_at_most_a_batch(offeval):
    asking(offeval, 200, wrong=[1])
    assert "1 failed, 1 passed" in run_pytest(offeval, "-x").stdout
    assert len(lines(offeval, "batches")) == 1
    assert len(lines(offeval, "calls")) < 100


def test_under_xdist_each_case_is_scored_once_and_in_batches(offeval):
    asking(offeval, 80, wrong=[70])
    assert "1 failed, 79 passed" in run_pytest(offeval, "-n", "2").stdout
    assert sorted(lines(offeval, "calls")) == sorted(f"p{n}" for n in range(80))
    assert len(lines(offeval, "batches")) < 40


def test_a_project_that_does_not_use_it_pays_nothing(offeval):
    offeval.write("compose.yaml", "services: {web: {type: exact}}\n")
    offeval.write("test_data.yml", "cases:\n- input: 1\n  expected: {type: int}\n")
    offeval.write("broken.yaml", b"\xff{{{")
    offeval.write(
        "test_own.py",
        "import sys\ndef test_imports():\n"
        "    ours = {m for m in sys.modules if m.startswith('offeval.')}\n"
        "    assert ours == {'offeval.pytest_plugin', 'offeval.checks', 'offeval.checks.registry'}\n",
    )
    done = run_pytest(offeval)
    assert (done.returncode, "1 passed" in done.stdout, "= offeval =" in done.stdout) == (0, True, False), done.stdout


def test_faults_in_a_scenario_or_the_set_up_are_errors_with_the_command_line_s_message(offeval):
    offeval.write("evals/typo.yaml", {"cases": [case("a", "x", "exactly")]})
    offeval.write("evals/no-judge.yaml", {"cases": [case("kim@example.org", "x", model="missing.gguf")]})
    offeval.write("other/skipped.yaml", {"cases": [case("a", "x", "exact", "x")]})
    offeval.write("pytest.ini", "[pytest]\noffeval_scenarios = evals/*\n")
    offeval.write("secret.yaml", {"redaction": {"enabled": True}})
    done = run_pytest(offeval, "--continue-on-collection-errors", "--offeval-config=secret.yaml")
    assert " 2 errors in " in done.stdout and "passed" not in done.stdout
    assert "evals/typo.yaml:" in done.stdout and "missing.gguf" in done.stdout
    assert "Traceback" not in done.stdout and "kim@" not in done.stdout


def test_every_type_of_expectation_marks_a_file_as_a_scenario():
    fields = [section.get("properties", {}).get("type", {}) for section in scenario_schema()["$defs"].values()]
    types = {name for field in fields for name in field.get("enum", [field.get("const")]) if name}
    assert len(types) >= 15
    assert {name for name in types if not pytest_plugin._has_our_types(f"type: {name}".encode())} == set()


def test_a_repeated_case_is_one_test_that_says_how_often_it_passed(offeval):
    offeval.write("app.py", "turns = iter('yyyyny')\ndef answer(prompt):\n    return next(turns)\n")
    offeval.write("offeval.yaml", {"function": "app:answer"})
    offeval.write("live.yaml", {"cases": [asks("steady", "a", "y"), asks("shaky", "b", "y")]})
    offeval.write("recorded.yaml", {"cases": [asks("kept", "c", "y", response="y")]})
    done = run_pytest(offeval, "--offeval-repeat", "3")
    for said in ("1 failed, 2 passed", "Flaky: passed 2 of 3 attempts.", "shaky (attempt 2)", "scored once"):
        assert said in done.stdout
