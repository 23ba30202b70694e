import pytest
from examples import REFERENCE, case

from offeval.checks.registry import CHECKS, find_check
from offeval.core.results import ModelUse
from offeval.core.settings import Settings
from offeval.judges import exam
from offeval.models.base import CachedModel
from offeval.models.catalog import find_entry
from offeval.models.selection import Models


@pytest.mark.parametrize("name", ["flan-t5-base", "smollm2-135m"])
def test_the_catalogs_marks_are_for_todays_prompts_and_files(name, installed):
    entry = find_entry(name)
    assert entry.gguf_sha256 == installed(name).sha256
    exams = [name for name in CHECKS if getattr(find_check(name), "asks", None) == name]
    assert set(entry.marks) == set(map(exam.exam_name, exams))
    assert all(len(exam.exam_cases(name)) == exam.CASES for name in exams)


def test_only_the_kind_of_question_that_a_judge_failed_is_an_error(offeval):
    cases = [
        case("true", "Paris", "correctness", None, "Capital of France?", votes=1),
        case("same", REFERENCE, votes=1),
    ]
    run = offeval.run_cases(cases)
    assert run.statuses == {"true": "error", "same": "pass"}
    assert "offeval models pull Qwen3-4B-Instruct-2507" in run.by_id["true"]["reason"]
    assert len(offeval.run("suite.yaml", "--trust-judge").by_id["true"]["checks"][0]["votes"]) == 1


def test_the_test_model_may_not_judge_or_rate(offeval):
    run = offeval.run_cases(
        [case("a", REFERENCE), case("b", REFERENCE, "similarity", mode="llm")], "--judge", "smollm2-135m"
    )
    assert run.statuses == {"a": "error", "b": "error"}
    assert "offeval models pull flan-t5-base" in run.by_id["a"]["reason"]


def test_an_unknown_judge_sits_once_and_saying_yes_to_everything_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFEVAL_MODELS", str(tmp_path))
    models, exams = Models(Settings(cache=False), print), []
    judge = CachedModel(ModelUse("mine", "judge", "ab" * 32, "cpu"), "", models.cache)

    def always_yes():
        exams.append("adherence")
        return sum(case.status == "pass" for case in exam.exam_cases("adherence"))

    for _ in range(2):
        assert "got 8 of 16" in exam.disqualification(judge, "adherence", always_yes, models)
    assert len(exams) == 1
    assert [path.read_text() for path in tmp_path.glob("**/adherence/*")] == ["8\n"]
