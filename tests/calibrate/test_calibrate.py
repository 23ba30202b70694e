"""`offeval calibrate`, on model-labelled answers."""

import json
from collections import Counter

import pandas
import pytest
from examples import REFERENCE, RIGHT, WRONG

import offeval as library
from offeval.inputs.settings.file import read_settings

COSINE = ("--metric", "similarity", "--mode", "embedding")
THINGS = ["canoe", "tent", "drill", "ladder", "camera", "violin", "trailer", "projector", "kayak", "tandem", "stove"]


def rows(things=THINGS):
    """Cosine parts these well."""
    return [
        {
            "question": f"Can I hire a {thing}?",
            "reference": f"You can hire a {thing} at the front desk.",
            "response": response,
            "label": label,
        }
        for thing in things
        for response, label in (
            (f"The front desk has a {thing} that you can hire.", True),
            ("Our soup of the day is tomato.", False),
        )
    ]


def awkward_rows():
    """Each is a way in which a status is not just a score against a threshold."""
    other = "The help desk lends out computers."
    cases = [
        ([REFERENCE], RIGHT["reworded"], True),
        ([REFERENCE], WRONG["negated"], False),
        ([REFERENCE], WRONG["number"], False),
        ([REFERENCE], "Laptops can be borrowed.", False),
        ([REFERENCE], "It is free, for a fortnight.", True),
        ([REFERENCE, "A laptop loan lasts 40 days."], WRONG["number"], True),  # the closest reference is contradicted
        (["Press the 🟢 button to start the pump."], "To start the pump, press the 🔴 button.", False),
        (["The pump starts at the 🟢 button.", "A button starts it."], "This pump starts at the 🔴 button.", False),
        ([other, "Die Ausleihe ist für alle Mitglieder kostenlos."], "Ask the help desk for a laptop.", True),
        ([REFERENCE], "", False),
        ([REFERENCE], None, False),
    ]
    return [{"references": each[0], "response": each[1], "label": each[2]} for each in cases]


def calibrated(offeval, data, *flags):
    finished = offeval("calibrate", offeval.write("labelled.jsonl", data), *flags, "--output", "found.json")
    return finished, json.loads((offeval.folder / "found.json").read_text())


def counts(data, statuses):
    names = {"pass": "passed", "fail": "failed", "error": "errors"}
    pairs = zip(data, statuses, strict=True)
    return Counter(f"{'right' if row['label'] else 'wrong'}_{names[status]}" for row, status in pairs)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--metric", "similarity"], {}),
        (["--metric", "adherence", "--votes", "2"], {"votes": 2}),
        (["--metric", "adherence", "--votes", "2", "--fast"], {"votes": 2, "fast": True}),
    ],
    ids=["similarity", "adherence", "fast"],
)
def test_what_it_predicts_at_every_threshold_is_what_a_run_gives(shared_offeval, monkeypatch, flags, options):
    data = awkward_rows()
    _, found = calibrated(shared_offeval, data, *flags)
    monkeypatch.chdir(shared_offeval.folder)
    monkeypatch.setenv("OFFEVAL_CACHE", shared_offeval.env["OFFEVAL_CACHE"])
    for check in found["measures"]:
        curve = [(point["threshold"], +Counter(point["agreement"]["counts"])) for point in check["curve"]]
        # Statuses only move one way, so the two sides of each change settle every threshold between.
        turns = {at + side for at in range(len(curve) - 1) if curve[at][1] != curve[at + 1][1] for side in (0, 1)}
        for threshold, predicted in (curve[at] for at in sorted({0, len(curve) - 1, *turns})):
            run = library.evaluate(
                "labelled.jsonl", metrics=check["metric"], mode=check["mode"], threshold=threshold, **options
            )
            assert counts(data, [result.status for result in run.results]) == predicted, (check["name"], threshold)
        assert check["vetoed"] == curve[0][1]["right_failed"] + curve[0][1]["wrong_failed"]
    if "similarity" in flags:
        cosine, guarded = found["measures"]
        # The empty response scores 0 by both. With the verifier, so does each that it finds a fault in.
        assert guarded["vetoed"] > cosine["vetoed"] == 1
        errors = [point["agreement"]["counts"]["wrong_errors"] for point in cosine["curve"]]
        assert (errors[0], max(errors), errors[-1]) == (2, 3, 1)  # one case passes, then is an error, then fails


def test_the_written_settings_give_the_predicted_run(offeval):
    data = rows()
    data[0]["label"] = False
    original = "# Ours.\nvotes: 5  # agreed in May\n"
    offeval.write("offeval.yaml", original)
    finished, found = calibrated(offeval, data, *COSINE, "--write", "--output", "found.html")
    assert finished.code == 0
    assert found["format"] == 1
    threshold = found["recommended"]["threshold"]
    assert f"Use cosine alone at threshold {threshold:g}." in finished.out
    assert "too few labels to rely on" in finished.out
    assert "PASS 1, labelled wrong (labelled.jsonl:1)" in finished.out
    assert "cosine alone" in (offeval.folder / "found.html").read_text()
    assert not (offeval.folder / ".offeval").exists()

    text = (offeval.folder / "offeval.yaml").read_text()
    assert text.startswith(original)
    assert "from labelled.jsonl: 10 right and 12 wrong answers in 11 groups" in text
    settings = read_settings(offeval.folder / "offeval.yaml")
    assert (settings.metrics, settings.mode) == (("similarity",), "embedding")
    assert settings.thresholds == {"similarity": threshold}
    run = offeval.run("labelled.jsonl")
    assert counts(data, run.statuses.values()) == {"right_passed": 10, "wrong_failed": 11, "wrong_passed": 1}


def test_the_threshold_in_force_stays_if_a_chosen_one_does_worse_on_new_rows(offeval):
    data = [row | {"response": row["reference"]} if row["label"] else row for row in rows()]
    data[1]["response"] = "There is no canoe here."  # a threshold chosen without this row would pass it
    finished, found = calibrated(offeval, data, *COSINE)
    assert "Use cosine alone at threshold 0.75, as it is set now." in finished.out
    assert found["measures"][0]["held_out"]["balanced_accuracy"]["value"] == 1


def test_a_limit_that_few_labels_cannot_show(offeval):
    finished, found = calibrated(offeval, rows(), *COSINE, "--max-false-pass", "0.02")
    assert finished.code == 0
    false_pass = found["measures"][0]["held_out"]["false_pass"]
    assert false_pass["value"] == 0 and false_pass["high"] > 0.2
    assert "do not show that false passes stay within 2%" in finished.out
    assert "at least 189 wrong answers" in finished.out


def test_a_limit_that_no_threshold_reaches(offeval):
    data = rows()
    data[1]["response"] = data[1]["reference"]
    finished, found = calibrated(offeval, data, *COSINE, "--max-false-pass", "0.02", "--write")
    assert (finished.code, found["recommended"]) == (1, None)
    assert "No threshold of any check keeps false passes to 2%" in finished.out
    assert not (offeval.folder / "offeval.yaml").exists()


def test_too_few_labels_and_checks_without_a_model(offeval):
    finished, found = calibrated(offeval.with_only("all-MiniLM-L6-v2"), rows(THINGS[:3]), "--write")
    assert (finished.code, found["too_few"], found["recommended"]) == (1, True, None)
    assert "too few labels to recommend" in finished.out
    assert "Not compared: similarity." in finished.out and "Not compared: adherence." in finished.out
    assert not (offeval.folder / "offeval.yaml").exists()


def test_spellings_of_labels_and_named_columns(offeval):
    spellings = ["TRUE", "False", "1", "0", "Yes", "nO", "pass", "FAIL", " Correct", "incorrect", "1.0", "0.0"]
    lines = [f"Q{n // 2},Topic {n // 3},The shop is open.,It is open.,{text}" for n, text in enumerate(spellings)]
    offeval.write("own.csv", "\n".join(["Asked,Topic,Key,Said,Verdict", *lines]))
    named = {"question": "Asked", "group": "topic", "reference": "Key", "response": "Said", "label": "verdict"}
    flags = [part for role, name in named.items() for part in (f"--{role}-column", name)]
    finished = offeval("calibrate", "own.csv", *COSINE, *flags)
    # Questions join rows in twos and topics in threes, which chains them in sixes.
    assert "6 right and 6 wrong answers in 2 groups" in finished.out


@pytest.mark.parametrize(("name", "writer"), [("own.parquet", "to_parquet"), ("own.xlsx", "to_excel")])
@pytest.mark.parametrize("kind", [bool, float])
def test_labels_in_typed_columns(offeval, name, writer, kind):
    getattr(pandas.DataFrame(rows()[1:6]).astype({"label": kind}), writer)(offeval.folder / name, index=False)
    assert "2 right and 3 wrong answers in 3 groups" in offeval("calibrate", name, *COSINE).out


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("reference,response,label\na,a,true\na,b,maybe\n", [], "bad.csv:3: the label `maybe` is neither"),
        ("reference,response,label\na,a,true\na,b,\n", [], "bad.csv:3: has no label"),
        ("reference,response\na,a\n", [], "has no `label` column"),
        ("reference,label\na,1\nb,0\n", [], "has no response column"),
        ("reference,response,label\na,a,1\nb,b,1\n", [], "too few labels: every answer is labelled right"),
        ("reference,response,label\na,a,1\na,b,0\n", ["--max-false-pass", "2"], "Write 2% as 0.02"),
        ("reference,response,label\na,a,1\na,b,0\n", ["--output", "bad.csv"], ".html, .json"),
        ("reference,response,label\na,a,1\na,b,0\n", ["--judge", "absent"], "absent"),
    ],
)
def test_bad_input(offeval, content, flags, message):
    finished = offeval("calibrate", offeval.write("bad.csv", content), *flags)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err


def test_redacted_disagreements_stay_text(offeval):
    data = rows()
    data[0] |= {"response": "\x1b[31mWrite to ana.reyes@example.org", "id": "\x1b[2J"}
    finished, found = calibrated(offeval, data, *COSINE, "--redact")
    assert "Write to [REDACTED]" in finished.out
    assert "\x1b" not in finished.out
    assert "reyes" not in finished.out + json.dumps(found) + offeval.everything_written()


def test_the_advice_does_not_blame_the_labels_when_nothing_could_be_scored(offeval):
    _, found = calibrated(offeval, rows(), "--metric", "correctness")
    assert found["verdict"].startswith("No case could be scored")


def test_the_advice_does_not_call_an_error_a_pass(offeval):
    data = rows()
    data[1]["response"] = None
    _, found = calibrated(offeval, data, *COSINE)
    assert "it passes or cannot score 9.1%" in found["verdict"]
    assert "One is labelled.jsonl:2: has no response" in found["notes"][-1]
