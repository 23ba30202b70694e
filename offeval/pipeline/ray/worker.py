"""What runs on the cluster: an actor that holds the models, and scores the batches that Ray Data gives it."""

import contextlib
import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from offeval import __version__
from offeval.core.cases import Suite
from offeval.core.errors import OffevalError, SetupError
from offeval.core.files import cache_folder, models_folder
from offeval.core.results import ModelUse
from offeval.core.settings import Settings
from offeval.corrections.store import Corrections
from offeval.pipeline.flow import BatchRunner, ScoredBatch
from offeval.pipeline.pacing import Batch


@dataclass(frozen=True, slots=True)
class Assignment:
    """What every worker is told about the run. It holds no key: a worker reads those from its own environment."""

    suites: list[Suite]
    settings: Settings
    models: list[ModelUse]
    version: str
    working_folder: str
    folders: Mapping[str, str]
    corrections: Corrections

    @classmethod
    def of(cls, suites: Sequence[Suite], settings: Settings, models: list[ModelUse], corrections: Corrections) -> Self:
        outlines = [replace(suite, read=().__iter__) for suite in suites]  # only the driver reads the input
        folders = {"OFFEVAL_MODELS": str(models_folder()), "OFFEVAL_CACHE": str(cache_folder())}
        return cls(outlines, settings, models, __version__, str(Path.cwd()), folders, corrections)


@dataclass(frozen=True, slots=True)
class WorkerAnswer:
    start: int
    """Of the batch."""
    answer: ScoredBatch | OffevalError
    notices: list[str]


class Worker:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._runner: BatchRunner | None = None
        self._notices: list[str] = []

    def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
        batch: Batch = pickle.loads(row["batch"])
        answer: ScoredBatch | OffevalError
        try:
            self._runner = self._runner or self._set_up()
            answer = self._runner.score(batch)
        except OffevalError as error:  # sent as a value, so that Ray neither wraps it nor tries again
            answer = SetupError(f"On a Ray worker: {error}")
        notices = self._notices.copy()
        self._notices.clear()
        return {"reply": pickle.dumps(WorkerAnswer(batch.start, answer, list(dict.fromkeys(notices))))}

    def _set_up(self) -> BatchRunner:
        assignment = self._assignment
        if assignment.version != __version__:
            raise SetupError(f"offeval is {__version__}, not {assignment.version}. Install the same on every machine.")
        # The driver's folders serve wherever this machine has them too.
        with contextlib.suppress(OSError):
            os.chdir(assignment.working_folder)
        for variable, folder in assignment.folders.items():
            if Path(folder).is_dir():
                os.environ.setdefault(variable, folder)
        runner = BatchRunner(assignment.suites, assignment.settings, self._notices.append, assignment.corrections)
        here, wanted = ({(m.name, m.sha256) for m in each} for each in (runner.models_at_hand(), assignment.models))
        if here != wanted:
            names = ", ".join(sorted({name for name, _ in here ^ wanted}))
            raise SetupError(
                f"the models differ from this machine's ({names}). Give every machine the same with `offeval models "
                "export` and `import`."
            )
        return runner
