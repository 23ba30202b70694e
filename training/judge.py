"""Trains the starter judge's adapter to read the texts with the findings, say what decides the case, and vote.

The findings are those that the verifier gave for each example before it had learnt from it. So they are wrong as
often as they will be in use, and the judge learns how far to trust them.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import torch
import transformers
from recipe import ROUNDS
from verifier import first_answers

from offeval.backends.adapters import attach, learnt
from offeval.backends.training import Stage, Trainer, placed
from offeval.judges import starter as starter_prompts
from offeval.judges.starter import Layout
from offeval.verifier.examples import ADDS, AGAINST, DECLINES, Example, example_of
from offeval.verifier.findings import STATUSES, Findings, PlattScaling
from offeval.verifier.training import items_of

EXAMPLES = 3200
WITHOUT_FINDINGS = 0.15
"""The share that are shown with no findings, so that the judge also learns to read the texts."""
RANK = 8
WINDOW = 512
_ADAPTED = r"^(encoder\.block\.([6-9]|1[01])|decoder\.block\.\d+)\..*\.[qkvo]$"
_SAYS = {
    "contradiction": "{statement} goes against the reference",
    "added condition": "{statement} adds a condition or promise that the reference lacks",
    "refusal": "{statement} gives no clear answer",
}
_ROLES = {AGAINST: "contradiction", ADDS: "added condition", DECLINES: "refusal"}


@dataclass(frozen=True)
class Lesson:
    prompt: list[int]
    reply: list[int]

    def __len__(self) -> int:
        return len(self.prompt) + len(self.reply)


def train(base: Path, verifier_base: Path, public: Path, work: Path, calibration: PlattScaling, target: Path) -> None:
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    shuffler = random.Random(0)
    lessons = []
    for example, findings in list(_unseen(verifier_base, public, work, calibration))[-EXAMPLES:]:
        shown = starter_prompts.layout(findings, WINDOW, with_findings=shuffler.random() > WITHOUT_FINDINGS)
        if sentence := explanation(example, findings, shown):
            verdict = starter_prompts.CUE + starter_prompts.CHOICES[not example.label]
            reply = f"{starter_prompts.OPENING} {sentence}.{verdict}"
            lessons.append(Lesson(tokenizer.encode(shown.text), tokenizer.encode(reply)))
    shuffler.shuffle(lessons)

    network = transformers.T5ForConditionalGeneration.from_pretrained(base).eval().requires_grad_(False)
    attach(network, _ADAPTED, RANK)
    network = placed(network, roughly=network)

    def loss(batch: list[Lesson]) -> torch.Tensor:
        prompts, replies = (
            torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in texts], True, filler).to(network.device)
            for texts, filler in (([each.prompt for each in batch], 0), ([each.reply for each in batch], -100))
        )
        logits = network(input_ids=prompts, attention_mask=prompts != 0, labels=replies, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), replies.flatten(), reduction="sum")

    trainer = Trainer(network, work / "judge.pt", lambda line: print(line, flush=True))
    trainer.train(Stage("judge", 2e-3, 1e-4), lessons, loss)
    _write(learnt(network), network.config.num_layers, target)


def _unseen(base: Path, public: Path, work: Path, calibration: PlattScaling) -> Iterator[tuple[Example, Findings]]:
    first_seen = first_answers(work)
    rows = {row["id"]: row for each in ROUNDS for row in each.rows(public)}
    latest = [rows[name] for name in first_seen if name in rows][-2 * EXAMPLES :]
    for item in items_of(map(example_of, latest), base):
        answer = first_seen[item.example.id]
        if len(answer) == 1 + max(item.laid_out.tokens.type_ids):  # unless the reading has changed since
            yield item.example, item.findings(answer, calibration)


def explanation(example: Example, findings: Findings, shown: Layout) -> str | None:
    """True of the texts, by the example's own labels. None if those do not say enough, or what decides is not shown."""
    facts, statements = shown.facts, shown.statements
    if example.statuses:
        statuses = [STATUSES[status] for status in example.statuses]
        keys, evidence = example.keys, example.evidence
    elif len(facts) == 1 and (findings.odds >= 0) == example.label:  # a bare label vouches only for agreeing findings
        statuses, keys, evidence = [findings.facts[0].status], (True,), (None,)
    else:
        return None

    def statement_for(at: int) -> str | None:
        own = evidence[at]
        return statements.get(findings.facts[at].statement if own is None else own)

    if example.label:
        at = next((at for at in facts if keys[at]), None)
        if at is None or not statement_for(at):
            return None
        if sum(keys) == 1:
            return f"gives the key fact {facts[at]} in {statement_for(at)}"
        return f"gives every key fact, starting with {facts[at]}"

    def by_doubt(positions: Iterator[int]) -> list[int]:
        return sorted(positions, key=lambda at: findings.facts[at].odds)

    for at in by_doubt(at for at in facts if statuses[at] == "contradicted"):
        if statement_for(at):
            return f"fails: {statement_for(at)} conflicts with {facts[at]}"
    for at, label in statements.items():
        if example.roles and example.roles[at] in _ROLES:
            return f"fails: {_SAYS[_ROLES[example.roles[at]]].format(statement=label)}"
    missing = by_doubt(at for at in facts if keys[at] and statuses[at] == "missing")
    return f"fails: it does not fully state {facts[missing[0]]}" if missing else None


def _write(adapter: dict[str, torch.Tensor], layers: int, target: Path) -> None:
    """As llama.cpp loads a LoRA adapter. With an alpha of 0, it scales nothing."""
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.T5])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.T5, layers)
    for name, weights in adapter.items():
        layer, _, factor = name.rpartition(".")
        writer.add_tensor(f"{names.get_name(layer)}.weight.{factor}", weights.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
