"""The verifier that is being tuned. It is measured as `--fast` scores, by the same network before and after."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.backends.encoders.base import Encoder
from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.encoders.pytorch import TorchVerifier
from offeval.backends.training import Trainer
from offeval.checks.batch import check_cases
from offeval.core.errors import SetupError, describe
from offeval.core.results import Status
from offeval.core.settings import Settings
from offeval.models.cache import Cache
from offeval.models.placement import Placement
from offeval.models.readability import Readability
from offeval.models.selection import Models
from offeval.models.store import LocalModel, content_hash
from offeval.models.verifier import Verifier
from offeval.reports.progress import progress
from offeval.tune.cases import LabelledCase
from offeval.tune.plan import Plan, Weighted
from offeval.tune.results import Agreement
from offeval.verifier.training import loss_of, rows_of, save, trainable

_CASES_AT_ONCE = 16


class _InTraining(Verifier):
    def __init__(self, base: LocalModel, network: SpanNetwork, cache: Cache, notice: Callable[[str], None]) -> None:
        device = network.scores.weight.device.type
        # Its precision is not that of any run, so its answers are cached apart.
        identity = content_hash({"training": base.sha256, device: str(next(network.base.deberta.parameters()).dtype)})
        super().__init__(replace(base, sha256=identity, export=None), cache, Placement(False, None, notice))
        self._encoder = TorchVerifier(base.path, device, network=network)

    def _runtime(self) -> Encoder:
        return self._encoder


class _VerifierAlone(Models):
    def __init__(self, verifier: Verifier, notice: Callable[[str], None]) -> None:
        super().__init__(Settings(fast=True, cache=False), notice)
        self._verifier = verifier

    def verifier(self) -> Verifier:
        return self._verifier

    def judge(self, named: str | None = None) -> None:
        return None


class Trainee:
    def __init__(self, base: LocalModel, models: Models) -> None:
        try:
            self._network = trainable(base.path, models.settings.device)
        except Exception as error:  # the library raises many kinds for a folder that it cannot load
            raise SetupError(f"{base.path}: cannot be tuned ({describe(error)}). {base.repair}") from error
        self._notice = models.notice
        self._verifier = _InTraining(base, self._network, models.cache, models.notice)
        self._calibration = self._verifier.calibration

    def cannot_read(self, labelled: LabelledCase) -> bool:
        texts = [labelled.task.response, *labelled.task.references]
        return Readability(self._verifier, texts).unreadable(*texts) is not None

    def agreement(self, cases: Sequence[LabelledCase]) -> Agreement:
        models = _VerifierAlone(self._verifier, self._notice)
        statuses: list[Status] = []
        with progress(len(cases)) as advance:
            for start in range(0, len(cases), _CASES_AT_ONCE):
                results = check_cases([each.case for each in cases[start : start + _CASES_AT_ONCE]], models)
                statuses += (result.status for result in results)
                advance(len(results))
        return Agreement.of([each.is_right for each in cases], statuses)

    def train(self, plan: Plan, checkpoint: Path) -> None:
        self._verifier.cache = Cache(None, self._notice)  # what was cached holds only for the weights as they were
        trainer = Trainer(self._network, checkpoint, lambda _: None)
        left = sum(trainer.items_left(*each) for each in plan.passes)
        if left < plan.total:
            self._notice(f"Going on from where an earlier attempt stopped: {1 - left / plan.total:.0%} is done.")
        one_at_a_time = threading.Lock()  # each core works on a batch of its own
        with progress(left, "Training", "Trained on") as advance:

            def loss(batch: list[Weighted]) -> Any:
                answered = zip(batch, rows_of(self._network, [each.item for each in batch]), strict=True)
                summed = sum(each.weight * loss_of(each.item, rows, self._calibration) for each, rows in answered)
                with one_at_a_time:
                    advance(len(batch))
                return summed

            for stage, examples in plan.passes:
                trainer.train(stage, examples, loss)

    def save(self, path: Path) -> None:
        save(self._network, self._calibration, path)
