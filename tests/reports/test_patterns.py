"""`offeval report`, and the patterns that it finds in failures."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from desk_answers import SUBJECTS, desk_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval import reports
from offeval.core.results import CaseResult, CheckResult
from offeval.history.runs import Run
from offeval.history.schema import validated_description
from offeval.history.upgrade import upgrade_description
from offeval.reports.patterns import grouping as patterns
from offeval.reports.patterns import topics as failure_topics
from offeval.reports.patterns.failures import FailedCase
from offeval.reports.patterns.grouping import PatternFinder, find_patterns
from offeval.reports.patterns.render import pattern_lines
from offeval.vectors.clustering import cluster

EVERY_CASE_FAILS = ("--metric", "similarity", "--mode", "embedding", "--threshold", "1")


def failed(kind="adherence", **fields):
    return CheckResult(kind, "fail", 0.0, "No.", **fields)


def record(*checks, id="a", question=None, response="An answer."):
    return CaseResult(id, "suite", question, response, checks).to_dict()


def judged_run(rows=None, **stored):
    """As a judge leaves it: with no vectors in the cache."""
    records = [
        record(failed(model="judge", reference=row["reference"]), id=row["id"], question=row["question"])
        for row in rows or desk_rows()
    ]
    least = {"id": "run", "status": "unfinished", "started": "", "offeval": "", "inputs": [], "responses": None}
    description = validated_description(upgrade_description(least | {"settings": {}} | stored))
    return Run("run", Path(), description, lambda: iter(records))


def cached_entries(folder):
    def entries(database):
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT count(*) FROM entries").fetchone()[0]

    return sum(map(entries, folder.glob("cache/*.sqlite")))


@pytest.fixture
def fresh(in_process, tmp_path):
    failure_topics._last_embedded.clear()
    (tmp_path / "cache").mkdir()


@pytest.fixture(scope="module")
def scored(shared_offeval):
    shared_offeval.run(shared_offeval.write("desk.jsonl", desk_rows()), *EVERY_CASE_FAILS)
    return shared_offeval


def test_a_report_of_the_latest_run_finds_its_topics_with_no_model(scored):
    report = scored("report", PYTHONPROFILEIMPORTTIME="1")
    assert report.code == 0
    assert "0 passed, 20 failed, 0 errors of 20 cases" in report.out
    assert "onnxruntime" not in report.err
    topics = re.findall(r"^  5  (\w+), .*\n +(\w+)-", report.out.partition("by topic")[2], re.MULTILINE)
    assert dict(topics) == {"deposit": "deposits", "helmet": "helmets", "shop": "hours", "repair": "repairs"}
    (page,) = scored.folder.glob(".offeval/runs/*/report.html")
    assert f"Wrote {page.relative_to(scored.folder)}" in report.err


def test_only_topics_import_a_model():
    uses_models = re.compile(r"(from|import) offeval\.(models|backends|judges|verifier|vectors)\b")
    files = Path(reports.__file__).parent.rglob("*.py")
    assert [path.name for path in files if uses_models.search(path.read_text("utf-8"))] == ["topics.py"]


def test_a_report_of_a_result_file_in_any_format(scored):
    assert scored("report", "out.jsonl").code == 0
    assert (scored.folder / "out.report.html").exists()
    report = scored("report", "out.jsonl", "--output", "copy.jsonl", "--output", "copy.csv")
    assert "(pass rate 0%)\n" in report.out
    assert (scored.folder / "copy.jsonl").read_text() == (scored.folder / "out.jsonl").read_text()
    assert "deposits-1" in (scored.folder / "copy.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "offeval history"),
        (["desk.jsonl"], "is not a result"),
        (["--output", "page.pdf"], ".html"),
        (["--output", "desk.jsonl"], "would be replaced"),
        (["out.jsonl", "--output", "out.jsonl"], "would be replaced"),
    ],
)
def test_a_report_that_cannot_be_made_changes_nothing(scored, arguments, message):
    before = {path: path.read_bytes() for path in scored.folder.glob("*.*") if path.is_file()}
    report = scored("report", *arguments)
    assert (report.code, report.out) == (2, "")
    assert message in report.err
    assert before == {path: path.read_bytes() for path in scored.folder.glob("*.*") if path.is_file()}


def test_plain_rules_load_no_model_and_only_a_page_shows_an_unfinished_run(offeval):
    cases = [
        {"id": row["id"], "response": "No.", "expected": {"type": "exact", "value": "Yes."}} for row in desk_rows()
    ]
    offeval.run_cases(cases)
    about = offeval.last_run()
    offeval.write(f".offeval/runs/{about['id']}/run.json", json.dumps(about | {"status": "unfinished"}))
    report = offeval("report", about["id"], "--output", "page.html", PYTHONPROFILEIMPORTTIME="1")
    assert "20  failed exact (100%)" in report.out
    assert "Topics are left out: the run has only rule checks" in report.out
    assert not re.search(r"\| +(numpy|faiss|onnxruntime)$", report.err, re.MULTILINE)
    assert "This run is unfinished" in report.err
    assert "This run is unfinished" in (offeval.folder / "page.html").read_text()
    assert offeval("report", about["id"], "--output", "junit.xml").code == 2


def test_vectors_are_made_only_on_request_or_after_a_slow_run_and_are_then_cached(fresh):
    assert "`offeval report`" in find_patterns(judged_run(seconds=1, redacted=False)).no_topics
    slow = find_patterns(judged_run(seconds=600, redacted=False))
    assert {topic.positions for topic in slow.topics} == {frozenset(range(n, n + 5)) for n in range(0, 20, 5)}
    failure_topics._last_embedded.clear()
    assert find_patterns(judged_run(seconds=1, redacted=False)) == slow


@pytest.mark.parametrize(
    "about",
    [{}, {"redacted": True}, {"redacted": False, "settings": {"cache": False}}, {"settings": {"redact": True}}],
)
def test_nothing_is_cached_of_a_run_that_may_be_redacted_or_used_no_cache(fresh, tmp_path, about):
    assert len(find_patterns(judged_run(**about), embed=True).topics) == len(SUBJECTS)
    assert cached_entries(tmp_path) == 0


def test_topics_of_many_failures_come_from_a_fair_sample_and_say_so(fresh, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SAMPLE", 100)
    monkeypatch.setattr(failure_topics, "MAX_EMBEDDED", 60)
    rows = [row | {"reference": f"{row['reference']} Shop {n}."} for row in desk_rows() for n in range(50)]
    found = find_patterns(judged_run(rows), embed=True)
    assert (found.failures, found.kinds[0].count, found.sampled) == (1000, 1000, 60)
    assert {position // 250 for topic in found.topics for position in topic.positions} == {0, 1, 2, 3}
    assert "in a sample of 60" in "\n".join(pattern_lines(found))


def test_it_is_said_why_there_are_no_topics(fresh, tmp_path, monkeypatch):
    assert "fewer than 12" in find_patterns(judged_run(desk_rows()[:11]), embed=True).no_topics
    foreign = [row | {"question": "押金是多少", "reference": "五十元"} for row in desk_rows()]
    assert "can read" in find_patterns(judged_run(foreign), embed=True).no_topics
    monkeypatch.setenv("OFFEVAL_MODELS", str(tmp_path / "none"))
    assert "no embedder is installed" in find_patterns(judged_run(), embed=True).no_topics


def test_failures_that_are_all_alike_make_one_topic(fresh):
    (topic,) = find_patterns(judged_run(desk_rows()[:1] * 15), embed=True).topics
    assert (topic.count, len(topic.examples)) == (15, 1)
    assert "deposit" in topic.name


def test_a_topic_is_not_named_by_words_that_suit_any_subject(fresh):
    asked = {"question": "How many days before I need it again?", "reference": "Ask again three days before a refund."}
    (topic,) = find_patterns(judged_run([desk_rows()[0] | asked] * 12), embed=True).topics
    assert topic.name == "ask, refund"


def test_groups_that_get_the_same_name_are_one_topic(fresh, monkeypatch):
    monkeypatch.setattr(failure_topics, "cluster", lambda vectors: np.arange(len(vectors)) % 2)
    (topic,) = find_patterns(judged_run(desk_rows()[:1] * 14), embed=True).topics
    assert topic.count == 14


def test_a_file_that_names_no_model_is_not_said_to_have_only_rules():
    unnamed = Run("out.csv", Path("out.csv"), None, lambda: iter([record(failed())] * 12))
    assert "the file names no scoring model" in find_patterns(unnamed).no_topics


def test_a_failure_takes_the_kind_of_the_check_that_failed_it():
    def kind(*checks, **fields):
        return FailedCase.of(0, record(*checks, **fields)).kind

    refusal = failed(details={"kind": "refusal"})
    assert kind(failed("contains"), refusal) == "refusal"
    assert kind(failed("combined", checks=(refusal,))) == "refusal"
    assert kind(CheckResult("combined", "pass", 1, "", checks=(refusal,)), failed("regex")) == "failed regex"
    assert kind(failed("similarity", threshold=0.75)) == "low similarity"
    assert kind(failed("similarity")) == "failed similarity"
    assert kind(failed("similarity", details={"closer_to": "b"})) == "another case's answer"
    assert kind(failed(details={"kind": "doubt"})) == "judged wrong"
    assert kind(failed(), response=" ") == "empty response"
    assert kind(refusal, response=" ") == "refusal"


@given(st.lists(st.tuples(st.sampled_from(["pass", "fail", "error"]), st.sampled_from(["exact", "regex"]), st.text())))
def test_every_failure_is_counted_once_and_its_text_stays_on_one_line(cases):
    finder = PatternFinder(None)
    for position, (status, kind, text) in enumerate(cases):
        check = CheckResult(kind, status, None if status == "error" else 0.0, "")
        finder.add(position, record(check, id=f"\x1b[2J\n{text}", response=text))
    found = finder.patterns(embed=False)
    assert sum(kind.count for kind in found.kinds) == found.failures == [case[0] for case in cases].count("fail")
    assert all("\x1b[2J" not in line and len(line.splitlines()) <= 1 for line in pattern_lines(found))


def planted(groups, seed):
    vectors = np.repeat(np.eye(groups, 32), 10, axis=0) + np.random.default_rng(seed).normal(0, 0.05, (groups * 10, 32))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@settings(max_examples=10)
@given(st.integers(2, 5), st.integers(0, 100))
def test_planted_groups_are_found_without_being_counted_beforehand(groups, seed):
    found = cluster(planted(groups, seed)).reshape(groups, 10)
    assert (found == found[:, :1]).all()
    assert len(set(found[:, 0])) == groups


def test_the_process_that_macos_needs_gives_the_same_groups(monkeypatch):
    here = cluster(planted(3, 0))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert (cluster(planted(3, 0)) == here).all()


def test_the_commands_in_the_docs(offeval):
    offeval.write(
        "suite.yaml", {"cases": [{"id": "a", "response": "Yes.", "expected": {"type": "exact", "value": "Yes."}}]}
    )
    page = (Path(__file__).parents[2] / "docs/how-to/share-a-report.md").read_text("utf-8")
    block = page.partition("```sh\n")[2].partition("```")[0]
    assert [offeval(*line.split()[1:]).code for line in block.splitlines()] == [0, 0, 0]
    assert {"report.html", "summary.md", "junit.xml"} <= {path.name for path in offeval.folder.iterdir()}
