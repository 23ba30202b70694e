"""The training loop that every adapter shares. It uses a GPU if there is one, and goes on from where it was stopped."""

import math
import random
import time
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

Item = TypeVar("Item", bound=Sized)
Answer = TypeVar("Answer")
Network = TypeVar("Network", bound=nn.Module)

_BATCH_TOKENS = 640
_BATCHES_IN_A_STEP = 4
_SORTED_TOGETHER = 500
_WARM_UP_STEPS = 12
_SECONDS_BETWEEN_CHECKPOINTS = 60


@dataclass(frozen=True, slots=True)
class Stage:
    """One pass over some examples."""

    name: str
    first_rate: float
    last_rate: float


def placed(network: Network, roughly: nn.Module, device: str = "auto") -> Network:
    """On the best device, with the frozen weights of the part `roughly` in bfloat16 where that is quicker."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if (
        torch.cuda.is_bf16_supported()
        if device == "cuda"
        else device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    ):
        for weights in (*roughly.parameters(), *roughly.buffers()):
            if weights.is_floating_point() and not weights.requires_grad:
                weights.data = weights.data.bfloat16()
    return network.to(device)


def batches_of(items: Sequence[Item]) -> list[list[Item]]:
    """Of similar lengths, so that little is padding."""
    batches: list[list[Item]] = []
    for item in sorted(items, key=len):
        if not batches or (len(batches[-1]) + 1) * len(item) > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(item)
    return batches


def _steps_of(stage: Stage, items: Sequence[Item]) -> list[list[list[Item]]]:
    shuffler = random.Random(stage.name)
    batches = []
    for start in range(0, len(items), _SORTED_TOGETHER):
        own = batches_of(items[start : start + _SORTED_TOGETHER])
        batches += shuffler.sample(own, len(own))
    return [batches[start : start + _BATCHES_IN_A_STEP] for start in range(0, len(batches), _BATCHES_IN_A_STEP)]


class Trainer:
    def __init__(self, network: nn.Module, checkpoint: Path, say: Callable[[str], None]) -> None:
        self._weights = {name: weights for name, weights in network.named_parameters() if weights.requires_grad}
        self._optimiser = torch.optim.AdamW(self._weights.values(), betas=(0.9, 0.98), fused=True)
        self._checkpoint = checkpoint
        self._say = say
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._steps_done: dict[str, int] = {}
        self._finished: list[str] = []
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location="cpu")
            network.load_state_dict(saved["weights"], strict=False)
            self._optimiser.load_state_dict(saved["optimiser"])
            self._steps_done = saved["steps"]
            self._finished = saved["finished"]

    def has_finished(self, stage: Stage) -> bool:
        return stage.name in self._finished

    def items_left(self, stage: Stage, items: Sequence[Item]) -> int:
        steps = _steps_of(stage, items)[self._steps_done.get(stage.name, 0) :]
        return sum(len(batch) for batches in steps for batch in batches)

    def train(self, stage: Stage, items: Sequence[Item], loss_of: Callable[[list[Item]], Tensor]) -> None:
        """Items stay roughly in their order. `loss_of` gives the sum of a batch's losses."""
        steps = _steps_of(stage, items)
        first = self._steps_done.get(stage.name, 0)
        started = saved = time.monotonic()
        losses: list[float] = []
        for number in range(first, len(steps)):
            rate = stage.first_rate + (stage.last_rate - stage.first_rate) * number / len(steps)
            rate *= min(1, (1 + sum(self._steps_done.values())) / _WARM_UP_STEPS)
            losses.append(self._step(steps[number], loss_of, rate, len(items) / len(steps)))
            self._steps_done[stage.name] = done = number + 1
            self._finished += [stage.name] * (done == len(steps))
            if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS or done == len(steps):
                self._save()
                saved = time.monotonic()
                left = (saved - started) / (done - first) * (len(steps) - done) / 60
                loss = sum(losses) / len(losses)
                self._say(f"{stage.name}: step {done} of {len(steps)}, loss {loss:.3f}, {left:.0f} min left")
                losses.clear()

    def _step(
        self, batches: list[list[Item]], loss_of: Callable[[list[Item]], Tensor], rate: float, size: float
    ) -> float:
        weights = list(self._weights.values())

        def learn(batch: list[Item]) -> tuple[float, Sequence[Tensor]]:
            loss = loss_of(batch) / size  # by the usual size, so that a short example weighs as much as a long one
            return loss.item(), torch.autograd.grad(loss, weights, materialize_grads=True)

        losses, gradients = zip(*self._map(learn, batches), strict=True)
        for own, parts in zip(weights, zip(*gradients, strict=True), strict=True):
            own.grad = torch.stack(parts).sum(0)
        nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        return float(sum(losses))

    def _map(self, work: Callable[[list[Item]], Answer], batches: list[list[Item]]) -> list[Answer]:
        """A core gets through more with a batch of its own than with a share of every batch."""
        threads = torch.get_num_threads()
        workers = math.gcd(threads, _BATCHES_IN_A_STEP) if next(iter(self._weights.values())).is_cpu else 1
        if workers not in self._pools:
            self._pools[workers] = ThreadPoolExecutor(workers)
        torch.set_num_threads(threads // workers)  # each worker takes this up as it starts
        try:
            return list(self._pools[workers].map(work, batches))
        finally:
            torch.set_num_threads(threads)

    def _save(self) -> None:
        draft = self._checkpoint.with_suffix(".draft")
        progress = {"steps": self._steps_done, "finished": self._finished}
        torch.save({"weights": self._weights, "optimiser": self._optimiser.state_dict(), **progress}, draft)
        draft.replace(self._checkpoint)
