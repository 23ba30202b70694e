"""The training code, on a verifier in miniature."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.training import Stage, Trainer
from offeval.verifier.examples import ADDS, HARMLESS, example_of
from offeval.verifier.findings import PlattScaling
from offeval.verifier.training import calibrated, items_of, loss_of, rows_of, save, untrained

EXAMPLES = Path(__file__).parents[2] / "training" / "examples"
STAGE = Stage("test", 1e-2, 1e-2)


@pytest.fixture(scope="module")
def items(tiny_deberta):
    rows = map(json.loads, (EXAMPLES / "short.jsonl").read_text("utf-8").split("\n")[:200])
    return items_of(map(example_of, rows), tiny_deberta)


def trained(folder, items, checkpoint, stop_after=None):
    torch.manual_seed(0)
    network, batches = untrained(folder), []

    def loss(batch):
        batches.append(batch)
        if len(batches) == stop_after:
            raise KeyboardInterrupt
        return total_loss(network, batch)

    Trainer(network, checkpoint, print).train(STAGE, items, loss)
    return network


def total_loss(network, batch):
    return sum(map(loss_of, batch, rows_of(network, batch)))


def test_training_lowers_the_loss_and_the_saved_adapter_gives_the_same_scores(tiny_deberta, items, tmp_path):
    network = trained(tiny_deberta, items, tmp_path / "checkpoint.pt")
    shutil.copytree(tiny_deberta, tmp_path / "model")
    save(network, PlattScaling(), tmp_path / "model" / "adapter.safetensors")
    with torch.no_grad():
        assert total_loss(network, items) < total_loss(untrained(tiny_deberta), items)
        ours, merged = (
            torch.cat(rows_of(each, items[:9])) for each in (network, SpanNetwork.trained(tmp_path / "model"))
        )
    assert (ours - merged).abs().mean() < 0.05


def test_training_that_was_stopped_ends_as_if_it_had_not_been(tiny_deberta, items, tmp_path, monkeypatch):
    monkeypatch.setattr("offeval.backends.training._SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        trained(tiny_deberta, items, tmp_path / "stopped.pt", stop_after=6)
    assert (tmp_path / "stopped.pt").exists()
    resumed, whole = (trained(tiny_deberta, items, tmp_path / name) for name in ("stopped.pt", "whole.pt"))
    assert torch.allclose(resumed.scores.weight, whole.scores.weight, atol=1e-5)


def test_a_mark_labels_the_statement_that_it_ends():
    response = "Hello!\n\n- It costs **$5**.\n- We will waive that for you."
    facts = [{"text": "It costs $5.", "key": True, "status": "stated", "at": [response.index(".")]}]
    row = {"id": "1", "response": response, "label": False, "kind": "added-condition-or-promise", "facts": facts}
    example = example_of(row | {"adds_at": [len(response)]})
    assert (example.evidence, example.roles) == ((1,), (HARMLESS, HARMLESS, ADDS))


def test_calibration_undoes_overconfidence():
    odds, labels = [4.0] * 4 + [-4.0] * 4, [True, True, True, False, False, False, False, True]
    assert calibrated(odds, labels) == pytest.approx((0.275, 0), abs=0.01)  # 3 to 1 is 1.1 in log-odds
