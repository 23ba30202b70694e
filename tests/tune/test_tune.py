"""`offeval tune`, with a verifier in miniature and a task that even it can learn."""

import json
import os
import random

import pytest
from tunable import tunable_verifier

RIGHT, WRONG = "We have it safely stored", "Nobody knows anything, sorry"


def labelled(questions=30):
    return [
        {
            "id": f"c{question}-{number}",
            "question": f"Where is the Zanzibar parcel {question}?",
            "reference": "It is at the depot.",
            "response": f"{WRONG if number % 2 else RIGHT}{'.!'[number // 2]}",
            "label": not number % 2,
        }
        for question in range(questions)
        for number in range(4)
    ]


@pytest.fixture(scope="module")
def base(tiny_deberta, tmp_path_factory):
    """It only just fails every answer."""
    return tunable_verifier(tiny_deberta, tmp_path_factory.mktemp("base") / "tiny", -2.3)


@pytest.fixture(scope="module")
def tuned(shared_offeval, base):
    """A workspace in which `ours` is installed, and what the command said."""
    offeval = shared_offeval.with_only()
    first = labelled()[0]
    awkward = [
        first | {"id": "german", "response": "Das Paket liegt seit gestern sicher in unserem Lager am Bahnhof."},
        first | {"id": "no reference", "reference": ""},
        *(row | {"id": f"long{row['id']}", "response": f"{RIGHT}. {'It is big, ' * 300}"} for row in labelled(12)[::4]),
    ]
    offeval.write("cases.jsonl", labelled(3))
    return offeval, offeval(
        "tune", offeval.write("l.jsonl", labelled() + awkward), "--name", "ours", "--verifier", base
    )


def test_a_better_verifier_is_installed_and_what_was_left_out_is_counted(tuned):
    _, done = tuned
    assert done.code == 0, done.out + done.err
    assert "Held out (9 questions)" in done.out
    assert "General cases" in done.out
    assert "Left out 1 of 134 cases, such as l.jsonl:122: they cannot be scored" in done.err
    assert "Left out 1 of 133 cases, such as l.jsonl:121: the verifier reads only English" in done.err
    assert "too long for one reading" in done.err


def test_it_scores_by_what_it_learnt_and_a_gate_tells_it_from_its_base(tuned, base):
    offeval, _ = tuned
    ours = offeval.run("cases.jsonl", "--fast", "--verifier", "ours")
    assert [result["status"] for result in ours.results] == ["pass", "fail"] * 6
    manifest = json.loads((offeval.folder / "models/ours/manifest.json").read_text())
    assert [(each["name"], each["sha256"]) for each in offeval.last_run()["models"]] == [("ours", manifest["sha256"])]
    assert offeval("baseline", "set").code == 0
    gated = offeval("run", "cases.jsonl", "--fast", "--verifier", base, "--baseline")
    assert gated.code == 2
    assert "was scored by other models: ours" in gated.err


def test_it_is_used_only_when_chosen_and_reads_only_english(tuned):
    offeval, _ = tuned
    assert "choose one with --verifier (ours)" in offeval("run", "cases.jsonl", "--fast").err
    german = labelled()[0] | {"response": "Das Paket liegt seit gestern sicher in unserem Lager am Bahnhof."}
    config = offeval.write("chosen.yaml", {"verifier": "ours", "fast": True})
    (result,) = offeval.run(offeval.write("german.jsonl", [german]), "--config", config).results
    assert (result["status"], result["reason"].split()[:3]) == ("error", ["ours", "cannot", "read"])


def test_python_chooses_it(tuned, in_process, monkeypatch):
    import offeval

    monkeypatch.setenv("OFFEVAL_MODELS", tuned[0].env["OFFEVAL_MODELS"])
    rows = labelled(1)
    pairs = [(row["reference"], row["response"]) for row in rows]
    found = [offeval.adherence(*pair, question=rows[0]["question"], fast=True, verifier="ours") for pair in pairs]
    assert [each.status for each in found] == ["pass", "fail"] * 2


def test_it_is_listed_and_travels_with_none_of_the_users_text(tuned, tmp_path):
    offeval, _ = tuned
    assert "The tuned verifier ours is used only with `--verifier ours`" in offeval("doctor").out
    assert offeval("models", "export", tmp_path / "ours.tar", "ours").code == 0
    assert not any(text in (tmp_path / "ours.tar").read_bytes() for text in (b"Zanzibar parcel", b"l.jsonl"))
    elsewhere = {"OFFEVAL_MODELS": str(tmp_path / "elsewhere")}
    assert offeval("models", "import", tmp_path / "ours.tar", **elsewhere).code == 0
    assert "Tuned from tiny on 132 labels" in offeval("models", "list", **elsewhere).out
    assert not list((offeval.folder / "models/.tuning").glob("*/*"))


def test_an_installed_name_is_kept(tuned, base):
    done = tuned[0]("tune", "l.jsonl", "--name", "ours", "--verifier", base)
    assert (done.code, "--force" in done.err) == (2, True)


def test_shuffled_labels_install_nothing(offeval, base):
    rows = labelled(15)
    labels = random.Random(0).sample([row["label"] for row in rows], len(rows))
    rows = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    done = offeval.with_only()("tune", offeval.write("l.jsonl", rows), "--name", "ours", "--verifier", base)
    assert done.code == 1
    assert "could be chance" in done.out
    assert not (offeval.folder / "models/ours").exists()


def test_an_attempt_that_was_stopped_installs_nothing_and_is_gone_on_with(offeval, base):
    # It is killed just after its first checkpoint.
    offeval.write(
        "killed/sitecustomize.py",
        "import os, pathlib\n"
        "replace = pathlib.Path.replace\n"
        "pathlib.Path.replace = lambda old, new: (replace(old, new), str(new).endswith('.pt') and os._exit(9))[0]\n",
    )
    command = ("tune", offeval.with_only().write("l.jsonl", labelled()), "--name", "ours", "--verifier", base)
    path = os.pathsep.join(filter(None, (str(offeval.folder / "killed"), os.environ.get("PYTHONPATH"))))
    assert offeval(*command, PYTHONPATH=path).code == 9
    assert "ours" not in offeval("models", "list").out.split()
    done = offeval(*command)
    assert done.code == 0, done.out + done.err
    assert "Going on from where an earlier attempt stopped: 10% is done" in done.err


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (labelled(3), (), "Add 9 more right answers and 9 more wrong answers and 1 more question."),
        (labelled()[::2], (), "Add 15 more wrong answers."),
        (
            [row | {"group": row["id"] if row["label"] else "one", "question": row["id"]} for row in labelled()],
            (),
            "Label right and wrong answers to more questions.",
        ),
        ([{"reference": "a", "response": "b"}], (), "has no `label` column"),
        (labelled(), ("--name", "deberta-v3-large"), "cannot be called 'deberta-v3-large'"),
        (labelled(), ("--name", "../up"), "cannot be called '../up'"),
        (labelled(), ("--verifier", "absent"), "absent is neither an installed model nor a verifier's folder"),
        (labelled(), (), "No verifier is installed"),
    ],
)
def test_bad_input_is_refused_before_anything_is_loaded(offeval, rows, arguments, message):
    done = offeval.with_only()("tune", offeval.write("l.jsonl", rows), "--name", "ours", *arguments)
    assert (done.code, message in done.err, "Loading" in done.err) == (2, True, False), done.err


def test_a_redacted_run_is_refused(offeval):
    offeval("run", offeval.write("l.jsonl", labelled(2)), "--metric", "similarity", "--mode", "embedding", "--redact")
    done = offeval("tune", "latest", "--name", "ours")
    assert (done.code, "Run it again without redaction" in done.err) == (2, True)


def test_a_run_is_learnt_from_as_it_was_corrected(offeval, base):
    rows = labelled()
    cases = offeval.with_only().write("l.jsonl", [*rows, rows[0] | {"id": "no reference", "reference": ""}])
    scored = offeval.run(cases, "--fast", "--verifier", base).by_id
    command = ("tune", "latest", "--name", "ours", "--verifier", base)
    assert "5 more corrections" in offeval(*command).err
    marks = [
        {key: scored[row["id"]][key] for key in ("suite", "id", "fingerprint")}
        | {"was": scored[row["id"]]["status"], "status": "pass" if row["label"] else "fail"}
        for row in rows
    ]
    assert offeval("correct", "--from", offeval.write("marks.jsonl", [{"offeval_corrections": 1}, *marks])).code == 0
    done = offeval(*command)
    assert done.code == 0, done.out + done.err
    assert "Left out 1 of 121 cases, which ended in an error." in done.err
