"""The trends that `offeval history` draws."""


def test_each_metric_has_a_trend_of_its_own(offeval):
    offeval.write("desk.jsonl", [{"reference": "Yes.", "response": ""}])  # an empty response loads no model
    for metric in ("similarity", "adherence") * 2:
        offeval("run", "desk.jsonl", "--metric", metric)
    assert offeval("history").out.splitlines()[-2:] == [
        "Trend of desk.jsonl by similarity: ▁▁ 0% to 0% over 2 runs",
        "Trend of desk.jsonl by adherence: ▁▁ 0% to 0% over 2 runs",
    ]
