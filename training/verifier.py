"""Trains the verifier's adapter, and keeps what it found in each example before it had learnt from it."""

import json
from pathlib import Path

import data
import numpy as np
import torch
from numpy.typing import NDArray
from recipe import ROUNDS

from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.training import Trainer, batches_of
from offeval.verifier.examples import example_of
from offeval.verifier.findings import PlattScaling
from offeval.verifier.training import Item, calibrated, items_of, loss_of, rows_of, save, untrained

UNSEEN = "unseen.jsonl"
REVISED_SHARE = 0.4


def train(base: Path, public: Path, work: Path) -> SpanNetwork:
    torch.manual_seed(0)
    network = untrained(base)
    trainer = Trainer(network, work / "verifier.pt", lambda line: print(line, flush=True))
    with (work / UNSEEN).open("ab", buffering=0) as unseen:

        def loss(batch: list[Item]) -> torch.Tensor:
            answered = list(zip(batch, rows_of(network, batch), strict=True))
            records = [{"id": item.example.id, "rows": r.double().round(decimals=3).tolist()} for item, r in answered]
            unseen.write("".join(f"{json.dumps(record)}\n" for record in records).encode())
            return torch.stack([loss_of(item, rows) for item, rows in answered]).sum()

        for each in ROUNDS:
            if not trainer.has_finished(each.stage):
                rows = each.rows(public, _hardest(data.own(each.revised), base, work))
                trainer.train(each.stage, items_of(map(example_of, rows), base), loss)
    return network


def first_answers(work: Path) -> dict[str, NDArray[np.float32]]:
    """The network's rows for each example when it first met it, by id, in the order of meeting."""
    answers: dict[str, NDArray[np.float32]] = {}
    for record in data.read(work / UNSEEN):
        answers.setdefault(record["id"], np.array(record["rows"], np.float32))
    return answers


def _hardest(rows: list[data.Row], base: Path, work: Path) -> list[data.Row]:
    answers = first_answers(work)
    items = items_of(map(example_of, rows), base)
    losses = {item.example.id: float(loss_of(item, torch.from_numpy(answers[item.example.id]))) for item in items}
    return sorted(rows, key=lambda row: -losses.get(row["id"], 0))[: round(len(rows) * REVISED_SHARE)]


def calibrate_and_save(network: SpanNetwork, base: Path, target: Path) -> PlattScaling:
    rows = data.own(dict.fromkeys(name for each in ROUNDS for name in each.own), set_aside=True)
    items = [item for item in items_of(map(example_of, rows), base) if not item.example.comparison.is_settled]
    odds, labels = [], []
    with torch.inference_mode():
        for batch in batches_of(items):
            for item, own in zip(batch, rows_of(network, batch), strict=True):
                odds.append(item.findings(own.numpy(), PlattScaling()).odds)
                labels.append(item.example.label)
    calibration = calibrated(odds, labels)
    agreeing = np.mean((calibration.slope * np.array(odds) + calibration.shift >= 0) == labels)
    print(f"{calibration} agrees with {agreeing:.3f} of the {len(labels)} labels that were set aside", flush=True)
    save(network, calibration, target)
    return calibration
