import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from examples import REFERENCE, RIGHT, WRONG

import offeval

pytestmark = pytest.mark.usefixtures("in_process")
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("measure", [offeval.similarity, offeval.adherence])
def test_a_result_is_true_only_if_it_passed(measure):
    assert measure(REFERENCE, RIGHT["reworded"])
    wrong = measure([REFERENCE], WRONG["negated"])
    assert (bool(wrong), wrong.status) == (False, "fail")
    error = measure("", "Anything")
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
