"""An application given to `evaluate` as an object, and how the evaluation shows itself."""

import asyncio
import threading
from functools import partial
from itertools import cycle
from pathlib import Path

import pandas as pd
import pytest

import offeval

pytestmark = pytest.mark.usefixtures("in_process")
ROWS = [{"id": "a", "question": "hi", "reference": "HI"}]
EXACT = {"type": "exact"}


class Application:
    def __init__(self):
        self.key, self.lock = "hunter2", threading.Lock()  # a lock cannot be copied

    def __repr__(self):
        return f"Application({self.key})"

    def answer(self, prompt):
        return prompt.upper()

    async def __call__(self, messages):
        return messages[-1]["content"].upper()


async def later(prompt, key=None):
    await asyncio.sleep(0)
    return prompt.upper()


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda prompt: prompt.upper(), "<lambda>"),
        (later, "later"),
        (partial(later, key="hunter2"), "later"),
        (Application().answer, "Application.answer"),
        (Application(), "Application"),
        (str.upper, "str.upper"),
    ],
)
def test_any_callable_answers_and_nothing_that_it_holds_is_saved(function, name):
    evaluation = offeval.evaluate(ROWS, function=function, metrics=EXACT, save=True)
    assert (evaluation.passed, evaluation.results[0].origin.model) == (True, name)
    folder = Path(".offeval/runs", evaluation.run_id)
    assert "hunter2" not in "".join(path.read_text() for path in folder.iterdir())
    assert '"function": true' in (folder / "run.json").read_text()


def test_it_works_inside_a_running_loop_as_in_a_notebook():
    async def cell():
        return offeval.evaluate(ROWS, function=later, metrics=EXACT)

    assert asyncio.run(cell())


@pytest.mark.parametrize(
    ("options", "said"),
    [({"resume": True}, "by name"), ({"ray": "local"}, "by name"), ({"function": 3}, "not a value of type int")],
)
def test_what_cannot_work_is_refused(options, said):
    with pytest.raises(offeval.OffevalError, match=said):
        offeval.evaluate(ROWS, metrics=EXACT, **{"function": later} | options)


def test_repeats_with_expectations_as_metrics():
    answers = cycle(["a refund", "no", "a refund", "a refund"])
    frame = pd.DataFrame({"question": ["one", "two"], "seconds": [7, 8]}, index=["x", "y"])
    metrics = [{"type": "contains", "values": ["refund"]}]
    evaluation = offeval.evaluate(frame, function=lambda _: next(answers), metrics=metrics, repeat=2)
    assert [(case.id, case.pass_rate, case.flaky) for case in evaluation.cases] == [("1", 0.5, True), ("2", 1, False)]
    assert evaluation.flaky == evaluation.cases[:1]
    assert repr(evaluation) == (
        "<Evaluation: 3 passed, 1 failed, 0 errors of 4 attempts at 2 cases (pass rate 75%), 1 flaky>"
    )
    table = evaluation.to_pandas()
    assert (list(table.index), list(table["repeat"])) == (["x", "x", "y", "y"], [1, 2, 1, 2])
    assert list(table["input_seconds"]) == [7, 7, 8, 8]
    assert list(table["seconds"]) == [result.seconds for result in evaluation.results]


def test_the_settings_repeat_leaves_a_pair_alone():
    Path("offeval.yaml").write_text("repeat: 3")
    assert offeval.assert_similar("open daily", "open daily", mode="embedding")
    with pytest.raises(offeval.OffevalError, match="no model to ask again"):
        offeval.assert_similar("open daily", "open daily", mode="embedding", repeat=2)


def test_a_notebook_gets_escaped_html_of_bounded_size():
    rows = [{"id": f"<i>{n}", "reference": "x", "response": "<script>" * 500} for n in range(300)]
    evaluation = offeval.evaluate(rows, metrics=EXACT)
    html = evaluation._repr_html_()
    assert "<script" not in html
    assert "<i>" not in html
    assert all(text in html for text in ("&lt;i&gt;0", "300 failed", "290 more"))
    assert len(html) < 20_000
    assert len(repr(evaluation)) < 100
