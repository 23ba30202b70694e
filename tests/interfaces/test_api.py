import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from doc_examples import blocks
from examples import REFERENCE, RIGHT, WRONG

import offeval

pytestmark = pytest.mark.usefixtures("in_process")
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("check", [offeval.similarity, offeval.adherence])
def test_a_result_is_true_only_if_it_passed(check):
    assert check(REFERENCE, RIGHT["reworded"])
    wrong = check([REFERENCE], WRONG["negated"])
    assert (bool(wrong), wrong.status) == (False, "fail")
    error = check("", "Anything")
    assert (bool(error), error.status, error.score) == (False, "error", None)


def test_rows_and_files_give_the_same_results():
    rows = [{"reference": REFERENCE, "response": text} for text in (RIGHT["reworded"], WRONG["number"], None)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    from_rows = offeval.evaluate(iter(rows), metrics="similarity")
    assert not Path(".offeval").exists()
    from_file = offeval.evaluate("rows.jsonl", metrics=["similarity"], save=True)
    assert [r.status for r in from_rows.results] == ["pass", "fail", "error"]
    assert [r.score for r in from_rows.results] == [r.score for r in from_file.results]
    assert from_rows.summary.pass_rate == pytest.approx(1 / 3)
    assert from_rows.summary.mean_score == pytest.approx(sum(r.score for r in from_rows.results[:2]) / 2)
    assert not from_rows
    assert Path(".offeval/runs", from_file.run_id, "run.json").exists()


CHEAP = {"metrics": "similarity", "mode": "embedding"}


def test_a_data_frame_comes_back_with_its_index_and_types():
    import numpy as np
    import pandas as pd

    frame = pd.DataFrame(
        {
            "references": [np.array(["Paris", "Lutetia"]), ["42"], ["Rome"], ["Oslo"]],
            "response": ["Paris", 42.0, np.nan, pd.NA],
            "asked": pd.to_datetime(["2024-03-01", None, "2024-03-02", "2024-03-03"]),
            "status": [1, 2, 3, 4],
        },
        index=[9, 7, 7, 1],
    )
    evaluation = offeval.evaluate(frame, **CHEAP)
    assert [result.response for result in evaluation.results] == ["Paris", "42", None, None]
    assert evaluation.results[1].columns["asked"] is None
    back = evaluation.to_pandas()
    assert list(back["status"]) == ["pass", "pass", "error", "error"]
    assert list(back["input_status"]) == [1, 2, 3, 4]
    assert list(back["score"].isna()) == [False, False, True, True]
    pd.testing.assert_series_equal(back["asked"], frame["asked"])


def test_redaction_holds_in_a_data_frame():
    import pandas as pd

    frame = pd.DataFrame({"id": ["a"], "reference": ["Yes"], "response": ["Yes"], "who": [Path("kim@example.org")]})
    back = offeval.evaluate(frame.set_index("id"), redact=True, **CHEAP).to_pandas()
    assert (back["id"][0], back["who"][0]) == ("a", "[REDACTED]")


def test_a_hugging_face_dataset_comes_back_as_one():
    import datasets

    columns = {"ground_truth": ["Paris", "Paris"], "answer": ["Paris", "Bananas"], "weight": [1, 2]}
    dataset = datasets.Dataset.from_dict(columns)
    evaluation = offeval.evaluate(dataset, **CHEAP)
    back = evaluation.to_dataset()
    assert (list(back["status"]), list(back["weight"])) == (["pass", "fail"], [1, 2])
    for same in (dataset.with_format("numpy"), dataset.to_iterable_dataset(), dataset.data.table, columns):
        assert offeval.evaluate(same, **CHEAP).to_rows() == evaluation.to_rows()
    with pytest.raises(offeval.InputError, match=r"dataset\['test'\]"):
        offeval.evaluate(datasets.DatasetDict(test=dataset))


@pytest.mark.parametrize(
    ("check", "options"), [(offeval.assert_similar, {}), (offeval.assert_adheres, {"votes": 1, "question": "Cost?"})]
)
def test_an_assertion_shows_both_texts_and_an_error_is_not_a_failure(check, options):
    assert check(REFERENCE, REFERENCE, **options).passed
    with pytest.raises(AssertionError) as failure:
        check(REFERENCE, WRONG["negated"], **options)
    assert f"reference  {REFERENCE}\n  response   {WRONG['negated']}\n" in str(failure.value)
    with pytest.raises(offeval.OffevalError, match="reference is empty"):
        check("", "Anything", **options)


def test_the_examples_in_the_docs():
    names = {}
    for block in blocks("docs/how-to/python.md", "python") + blocks("docs/how-to/pytest.md", "python"):
        exec(block, names)
    names["test_opening_time"]()
    assert names["evaluation"].passed


def test_threads_can_share_the_models():
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda text: offeval.adherence(REFERENCE, text, votes=1), [REFERENCE, WRONG["negated"]])
    assert [result.status for result in results] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"treshold": 0.5}, "Did you mean `threshold`"), ({"votes": 0}, "whole number"), ({"mode": "fast"}, "auto")],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(offeval.InputError, match=message):
        offeval.evaluate([{"reference": "a", "response": "b"}], **options)


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path / "site"], check=True)
    # Without the `site` module, the editable install of the checkout is out of reach.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    for arguments in (["init"], ["run", "scenarios"]):
        done = subprocess.run(
            [sys.executable, "-S", "-m", "offeval", *arguments], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + done.stdout
    assert "2 passed" in done.stdout
