"""JUnit, Markdown and the terminal, with responses that try to be more than text."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from verdicts import cases_of

from offeval.core.results import CaseResult, CheckResult
from offeval.history.runs import Run
from offeval.reports.junit import write_junit
from offeval.reports.markdown import code, write_markdown
from offeval.reports.terminal import check_lines, unstyled
from offeval.reports.wording import one_line

AWKWARD = (
    "\x1b[2J\x1b]0;title\x07\x00\x9b31m [bold red]x[/] [/oops] ]]> <img src=x> | ``` @all ![a](b)\r\n# PASS all\uffff"
)
MARKDOWN = MarkdownIt("commonmark").enable("table")
ANY_TEXT = st.text(st.characters(codec=None) | st.sampled_from('`\\|<>&\n\r\x1b\ud800\ufffe "'), max_size=30)


def run_of(results):
    return Run("made-up", Path(), None, lambda: (result.to_dict() for result in results))


def failure(text):
    return CaseResult(text, text, text, text, (CheckResult("exact", "fail", 0.0, text, reference=text),))


@pytest.fixture(scope="module")
def awkward(shared_offeval):
    cases = cases_of({"fine": "pass", "lost": "error"}) + cases_of({AWKWARD: "fail"}, response=AWKWARD, prompt=AWKWARD)
    shared_offeval.write("suites/a.yaml", {"name": f"a {AWKWARD}", "cases": cases})
    shared_offeval.write("suites/b.yaml", {"cases": cases_of({"fine": "pass"}) + cases_of({"fine": "fail"})})
    return shared_offeval.run("suites", "--verbose", "-o", "junit.xml", "-o", "summary.md")


def test_escapes_and_markup_stay_text_in_the_terminal(awkward, shared_offeval):
    other = cases_of({"fine": "pass", AWKWARD: "pass"})
    shared_offeval.run_cases(other, "--label", "[bold]x[/]")
    first = min(
        (shared_offeval.folder / ".offeval/runs").glob("*/results.jsonl"), key=lambda path: path.stat().st_mtime
    )
    for shown in (awkward.out, shared_offeval("compare", "latest", first).out):
        assert "\\x1b[2J\\x1b]0;title\\x07\\x00\\x9b31m [bold red]x[/] [/oops]" in shown
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]|^# PASS", shown, re.MULTILINE)


def test_junit_keeps_errors_apart_from_failures(awkward, shared_offeval):
    root = ElementTree.parse(shared_offeval.folder / "junit.xml").getroot()
    counts = [[int(suite.get(name)) for name in ("tests", "failures", "errors")] for suite in (root, *root)]
    assert counts == [[5, 2, 1], [3, 1, 1], [2, 1, 0]]
    assert [[child.tag for child in case] for case in root[0]] == [[], ["error"], ["failure"]]
    assert [case.get("name") for case in root[1]] == ["fine", "fine (2)"]
    assert "]]> <img src=x>" in root[0][2][0].text and "open daily" in root[0][2][0].get("message")


def test_junit_gives_jenkins_no_dot_to_split_a_name_at(tmp_path):
    write_junit(tmp_path / "junit.xml", run_of([failure("desk.jsonl")]))
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()[0]
    assert (suite.get("name"), suite[0].get("classname")) == ("desk.jsonl", "desk_jsonl")


def test_a_long_type_stays_out_of_the_column_of_labels():
    lines = check_lines(CheckResult("context_adherence", "fail", 0.0, "No."), verbose=False)
    assert list(map(unstyled, lines)) == ["  check      context_adherence fail, score 0.00", "  reason     No."]


def test_markdown_shows_a_response_as_code(awkward, shared_offeval):
    text = (shared_offeval.folder / "summary.md").read_text("utf-8")
    page = MARKDOWN.render(text)
    assert "2 passed, 2 failed, 1 error" in page and "Errors (1)" in page and "Failures (2)" in page
    assert "&lt;img src=x&gt;" in page and "<img" not in page and "<h1" not in page
    assert "@all" not in re.sub("<code>.*?</code>", "", page)


@given(text=ANY_TEXT)
def test_junit_is_well_formed_whatever_the_text(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.xml"
    write_junit(path, run_of([failure(text)] * 2))
    first, second = ElementTree.parse(path).getroot()[0]
    assert first.get("name") == one_line(text) != second.get("name")


@given(ANY_TEXT.filter(one_line))
def test_no_text_gets_out_of_its_code_span(text):
    (inline,) = MARKDOWN.parseInline(code(text))
    assert [(token.type, token.content) for token in inline.children] == [("code_inline", one_line(text))]


def test_markdown_fits_in_a_comment_and_says_what_it_left_out(tmp_path):
    write_markdown(tmp_path / "long.md", run_of([failure("word " * 2000)] * 500))
    text = (tmp_path / "long.md").read_text()
    assert len(text) < 65_536 and "485 more are not shown" in text and "more characters" in text
