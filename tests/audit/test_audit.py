"""`offeval audit`."""

import json
from collections import defaultdict

import numpy as np
import pytest
from examples import case, long_text

from offeval.vectors.close_pairs import APPROXIMATE_FROM, close_pairs

SOUND = {
    "returns": ("How long is the returns period?", "You can return items within 30 days."),
    "helmet": ("How much does a helmet cost?", "A helmet costs $25."),
    "dogs": ("Can I bring my dog?", "Dogs are allowed in the shop."),
    "opens": ("When does the shop open?", "At 9 am."),
    "closes": ("When does the shop close?", "At 6 pm."),
    "2018": ("Who won the club race in 2018?", "Ines Duarte"),
    "2019": ("Who won the club race in 2019?", "Tom Okafor"),
    "out": ("How long is the ride from Ely to March?", "50 minutes"),
    "back": ("How long is the ride from March to Ely?", "65 minutes"),
    "founder": ("Who founded the shop?", "Ines Duarte"),
    "parking": ("Where do I leave my car?", "There is a free car park behind the workshop."),
}
PLANTED = {
    "returns-again": ("how long is the returns period", "You can return items within 90 days."),
    "dogs-again": ("Am I allowed to bring my dog?", "Dogs are not allowed in the shop."),
    "opens-again": ("WHEN does the shop open ?", "at 9 am"),
    "helmet-again": ("What is the price of a helmet?", "Helmets are $25 each."),
    "blank": ("Do you sell locks?", " "),
    "essay": ("What is there to see nearby?", long_text(300)),
    "pasted": ("Do you mend punctures?", "There is a free car park behind the workshop."),
}


def rows(pairs):
    return [{"id": name, "question": question, "reference": text} for name, (question, text) in pairs.items()]


def audited(offeval, path, *flags):
    """The finished command, its document, and the ids of each finding by kind."""
    finished = offeval("audit", path, *flags, "--output", "found.json")
    document = json.loads((offeval.folder / "found.json").read_text())
    found = defaultdict(set)
    for finding in document["findings"]:
        found[finding["kind"]].add(tuple(sorted(each["id"] for each in finding["cases"])))
    return finished, document, found


def test_planted_faults_are_found_and_nothing_else(shared_offeval):
    path = shared_offeval.write("planted.jsonl", rows(SOUND | PLANTED))
    finished, document, found = audited(shared_offeval, path, "--output", "found.jsonl")
    assert found == {
        "conflict": {("returns", "returns-again"), ("dogs", "dogs-again")},
        "duplicate": {("opens", "opens-again"), ("helmet", "helmet-again")},
        "empty": {("blank",)},
        "overlong": {("essay",)},
        "shared": {("parking", "pasted")},
    }
    assert (finished.code, document["format"]) == (1, 1)
    assert "returns-again (planted.jsonl:12)" in finished.out
    assert "Findings: 2 conflict, 2 duplicate, 1 empty, 1 overlong, 1 shared." in finished.out
    assert len((shared_offeval.folder / "found.jsonl").read_text().splitlines()) == 7
    assert shared_offeval("audit", path, "--fail-on", "mismatch").code == 0


def test_a_sound_set_passes_only_if_every_close_pair_was_checked(shared_offeval):
    path = shared_offeval.write("sound.jsonl", rows(SOUND))
    finished, document, found = audited(shared_offeval, path)
    assert (finished.code, found) == (0, {})
    assert document["coverage"]["checked"] == 2  # the years are told apart without the model
    bounded, document, _ = audited(shared_offeval, path, "--max-checks", "0")
    assert bounded.code == 2
    assert "Close pairs not checked: 2. They are beyond the limit of 0 pairs." in bounded.out
    assert "contradiction" not in [model["role"] for model in document["models"]]


def test_pairs_that_no_model_can_read_are_not_called_clean(offeval):
    path = offeval.write("zh.jsonl", rows({"a": ("运费是多少？", "免费送货。"), "b": ("运费是多少？", "不免费送货。")}))
    finished = offeval("audit", path)
    assert (finished.code, "cannot read" in finished.out) == (2, True)
    finished = offeval.with_only("all-MiniLM-L6-v2")("audit", offeval.write("sound.jsonl", rows(SOUND)))
    assert (finished.code, "offeval models pull" in finished.out) == (2, True)


def test_scenario_files_are_compared_with_each_other(offeval):
    question, secret = "Whom do I write to?", "ana.reyes@example.org"
    cases = [
        case("write", None, value=f"\x1b[31mWrite to {secret} within 30 days.", prompt=question),
        case("rule", "x", "regex", None, pattern="x"),
    ]
    offeval.write("suite/a.yaml", {"redaction": {"enabled": True}, "cases": cases})
    late = f"Write to {secret} within 90 days."
    offeval.write("suite/b.yaml", {"cases": [case("late", None, "similarity", late, question)]})
    elsewhere = case("bank", None, value="Write within 7 days.", prompt=question)
    offeval.write("suite/c.yaml", {"setup": {"systemPrompt": "You work for a bank."}, "cases": [elsewhere]})
    finished, document, found = audited(offeval, "suite")
    assert found == {"conflict": {("late", "write")}}
    assert (document["cases"], document["without_reference"]) == (4, 1)
    assert "\x1b" not in finished.out
    assert "reyes" not in finished.out + json.dumps(document) + offeval.everything_written()
    assert not list(offeval.folder.glob("cache/*"))


def test_references_without_questions_and_a_narrow_set(offeval):
    texts = [f"The {day} tour leaves from the harbour." for day in ("Monday", "Tuesday", "Friday", "Sunday")] + [
        "The harbour tour takes 40 minutes.",
        "The harbour tour takes 90 minutes.",
        "Tickets for the harbour tour are sold on board.",
        "Tickets for the harbour tour are sold aboard.",
    ]
    finished, document, found = audited(offeval, offeval.write("bare.csv", "\n".join(["reference", *texts])))
    assert found["duplicate"] == {("7", "8")}
    assert ("5", "6") in found["mismatch"]
    assert "conflict" not in found
    assert document["breadth"]["verdict"] == "narrow"
    assert "The topics are narrow" in finished.out


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ('{"question": "Why?"}\n', [], "is the reference"),
        ('{"reference": "a"}\n', ["--fail-on", "conflicts"], "Did you mean `conflict`?"),
        ('{"reference": "a"}\n', ["--output", "bad.jsonl"], "would be replaced"),
        ('{"reference": "a"}\n{"reference": \n', [], "UNREADABLE bad.jsonl:2"),
    ],
)
def test_bad_input(offeval, content, flags, message):
    finished = offeval("audit", offeval.write("bad.jsonl", content), *flags)
    assert finished.code == 2
    assert message in finished.err + finished.out


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_approximate_search_finds_planted_twins(monkeypatch, platform):
    monkeypatch.setattr("sys.platform", platform)
    random = np.random.default_rng(0)
    vectors = random.normal(size=(APPROXIMATE_FROM, 96)).astype(np.float32)
    vectors[100:200] = vectors[:100] + 0.3 * random.normal(size=(100, 96))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = set(close_pairs(vectors, 0.8))
    assert found <= {(row, row + 100) for row in range(100)}
    assert len(found) >= 97


def test_faults_planted_in_real_references(offeval, outside_data):
    with (outside_data / "data" / "evouna-nq.jsonl").open(encoding="utf-8") as file:
        by_group = {row["group"]: row for row in map(json.loads, file)}
    real = [
        {"id": name, "question": row["question"], "references": row["references"]} for name, row in by_group.items()
    ]
    real = real[:300]
    people = [row for row in real if row["question"].startswith("who ")][:8]
    years = [row for row in real if all(text.isdigit() and len(text) == 4 for text in row["references"])][:4]
    copied = [row for row in real if row["question"].startswith(("where ", "what "))][:8]

    def planted(originals, references):
        wordings = (lambda asked: f"{asked.capitalize()}?", lambda asked: f"Can you tell me {asked}?")
        return [
            {"id": f"{row['id']}+", "question": wordings[n % 2](row["question"]), "references": references(row)}
            for n, row in enumerate(originals)
        ]

    extra = planted(people, lambda _: ["Harriet Vance"]) + planted(years, lambda _: ["1311"])
    extra += planted(copied, lambda row: row["references"])
    finished, document, found = audited(offeval, offeval.write("nq.jsonl", real + extra))

    def pairs(originals):
        return {(row["id"], f"{row['id']}+") for row in originals}

    assert finished.code == 1
    assert len(found["duplicate"] & pairs(copied)) >= len(copied) - 1
    assert len((found["conflict"] | found["mismatch"]) & pairs(people + years)) >= len(people + years) - 1
    assert len(found["conflict"] & pairs(people + years)) >= 10
    assert len(found["conflict"] - pairs(people + years)) <= 1
    assert document["breadth"]["verdict"] == "broad"
