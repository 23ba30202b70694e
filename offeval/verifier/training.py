"""Trains the verifier's adapter and its head."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from offeval.backends.adapters import attach, learnt, restore
from offeval.backends.encoders import ADAPTER_FILE, TOKENIZER_FILE, VERIFIER_WINDOW
from offeval.backends.encoders.base import padded
from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.training import placed
from offeval.verifier import scores
from offeval.verifier.examples import Example
from offeval.verifier.findings import Findings, PlattScaling, findings_of, reading_of
from offeval.verifier.passes import Pass, passes

RANK = 16
ADAPTED_SHARE = 0.6
"""Of the layers, from the top. Those below need no backward pass."""
_CAUTIOUS = 0.5
"""An inference model is surer of itself than it should be of answers."""


@dataclass(frozen=True, slots=True)
class Item:
    """An example that fits one pass."""

    example: Example
    laid_out: Pass

    def __len__(self) -> int:
        return len(self.laid_out.tokens)

    @property
    def is_whole(self) -> bool:
        """A long example may fit only because what its texts share word for word was left out."""
        comparison, laid_out = self.example.comparison, self.laid_out
        return (len(laid_out.facts), len(laid_out.statements)) == (len(comparison.facts), len(comparison.statements))

    def findings(self, rows: NDArray[np.float32], calibration: PlattScaling) -> Findings:
        comparison = self.example.comparison
        return findings_of(comparison, reading_of(comparison, [(self.laid_out, rows)]), calibration)


def items_of(examples: Iterable[Example], folder: Path) -> list[Item]:
    """An example that takes several passes is left out, as its labels do not say which pass they hold for."""
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    laid_out = ((example, passes(example.comparison, tokenizer, VERIFIER_WINDOW)) for example in examples)
    return [Item(example, own[0]) for example, own in laid_out if len(own) == 1]


def untrained(folder: Path, device: str = "auto") -> SpanNetwork:
    """The base model with an empty adapter, and a head that starts as its own: entailed means stated."""
    network = SpanNetwork(folder)
    base = network.base
    depth, width = base.config.num_hidden_layers, base.config.hidden_size
    adapted = "|".join(map(str, range(depth - round(depth * ADAPTED_SHARE), depth)))
    attach(network, rf"layer\.({adapted})\.", RANK)
    labels = {name.lower(): row for row, name in base.config.id2label.items()}
    own = base.classifier.weight[[labels["entailment"], labels["neutral"], labels["contradiction"]]]
    with torch.no_grad():
        network.scores.weight.zero_()
        network.scores.bias.zero_()
        network.scores.weight[scores.STATUS, : 2 * width] = _CAUTIOUS * torch.cat([own, own], 1)
        network.scores.bias[scores.KEY] = 1
        network.scores.bias[scores.HINT_WEIGHTS] = torch.tensor([0.5, -0.5, -1.0, -1.0])
        network.scores.bias[scores.ROLE] = torch.tensor([4.0, 1.0, 0.0, 0.0])
        network.scores.bias[scores.OFF_TOPIC] = -3
    return placed(network, roughly=base.deberta, device=device)


def trainable(folder: Path, device: str) -> SpanNetwork:
    """A verifier as it is, with its own adapter and head ready to be trained further."""
    network = untrained(folder, device)
    restore(network, safetensors.torch.load_file(folder / ADAPTER_FILE))
    return network


def rows_of(network: SpanNetwork, items: Sequence[Item]) -> list[Tensor]:
    device = network.scores.weight.device
    arrays = padded([item.laid_out.tokens for item in items], network.base.config.pad_token_id)
    rows: Tensor = network(**{name: torch.from_numpy(array).to(device) for name, array in arrays.items()})
    return [own[: max(item.laid_out.tokens.type_ids) + 1] for item, own in zip(items, rows.cpu(), strict=True)]


def loss_of(item: Item, rows: Tensor, calibration: PlattScaling | None = None) -> Tensor:
    """With a `calibration` that is to be kept, the label is set against the very odds that scoring will give."""
    example, count = item.example, len(item.laid_out.statements)
    facts = example.comparison.facts
    of_statements, of_facts = rows[1 : 1 + count], rows[1 + count :]
    status = scores.status_logits(of_facts, facts, torch)
    key = scores.key_logits(of_facts[:, scores.KEY], facts, torch)
    odds = torch.cat(
        [scores.fact_odds(status, key, torch), scores.statement_odds(of_statements[:, scores.ROLE], torch)]
    )
    # The weakest finding decides. A smooth minimum lets a bare label teach the one that is likeliest at fault.
    weakest = -torch.logsumexp(-odds, 0)
    if calibration:  # scoring takes the true minimum, which lies further above the smooth one the longer the texts are
        weakest = calibration.slope * (weakest + (odds.min() - weakest).detach()) + calibration.shift
    loss = _binary(weakest, example.label)
    if example.roles:
        loss += 0.5 * cross_entropy(of_statements[:, scores.ROLE], torch.tensor(example.roles), reduction="sum")
    if not example.statuses:
        return loss
    statuses = torch.tensor(example.statuses)
    loss += cross_entropy(status, statuses, reduction="sum") / len(facts) ** 0.5
    if len(facts) > 1:
        loss += _binary(of_facts[:, scores.KEY], example.keys) / len(facts) ** 0.5
    if known := [position for position, statement in enumerate(example.evidence) if statement is not None]:
        pointers = scores.pointer_logits(of_facts[known], of_statements)
        loss += 0.2 * cross_entropy(pointers, torch.tensor([example.evidence[position] for position in known]))
    contradicted = of_facts[statuses == 2, scores.OTHER_VALUE]
    loss += 0.1 * _binary(contradicted, [example.is_other_value] * len(contradicted))
    return loss + 0.1 * _binary(rows[0, scores.OFF_TOPIC], example.is_off_topic)


def calibrated(odds: Sequence[float], labels: Sequence[bool]) -> PlattScaling:
    """Platt's scaling, from cases that the network has not seen. Right and wrong answers count equally."""
    found, signs = np.array(odds), np.where(labels, 1, -1)

    def loss(scaling: NDArray[np.float64]) -> float:
        losses = np.logaddexp(0, -signs * (scaling[0] * found + scaling[1]))
        return float(losses[signs > 0].mean() + losses[signs < 0].mean())

    return PlattScaling(*minimize(loss, [1.0, 0.0]).x.round(3).tolist())


def save(network: SpanNetwork, calibration: PlattScaling, path: Path) -> None:
    path.write_bytes(safetensors.torch.save(learnt(network), {"calibration": json.dumps(calibration)}))


def _binary(logits: Tensor, truths: object) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.tensor(truths, dtype=logits.dtype), reduction="sum")
