"""What `offeval tune` does: splits the labels, measures, trains, measures again, and installs what is better."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from offeval import __version__
from offeval.backends.encoders import ADAPTER_FILE
from offeval.core.errors import InputError, SetupError
from offeval.core.settings import Settings
from offeval.models.install import Installer, check_name, require_room, require_unused
from offeval.models.selection import Models
from offeval.models.store import VERIFIER_FILES, LocalModel, ModelStore, content_hash
from offeval.models.tuning import TUNING_FILE, Tuning
from offeval.reports.wording import plural
from offeval.tune.cases import LabelledCase, general_cases, without
from offeval.tune.results import Change, Outcome
from offeval.tune.split import Split, split

_ROOM = 3
"""Installing takes this many times the base model's weights: a copy, the export, and the export's draft."""


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    may_replace: bool
    source: str
    is_run: bool

    def split(self, cases: Sequence[LabelledCase]) -> Split:
        return split(cases, self.source, needs_corrections=self.is_run)


def tune(
    request: Request,
    cases: Sequence[LabelledCase],
    settings: Settings,
    notice: Callable[[str], None],
    report: Callable[[Outcome], None],
) -> bool:
    """Whether it was installed. `report` is given the figures first, as installing takes minutes and may fail."""
    store = ModelStore()
    check_name(request.name, subject="A verifier")
    if not request.may_replace:
        require_unused(store, request.name)
    cases = without(cases, lambda each: each.is_error, "they cannot be scored (see `offeval run`)", notice)
    request.split(cases)  # too few labels are refused before anything slow
    with contextlib.closing(Models(settings, notice)) as models:
        if (verifier := models.verifier()) is None:
            raise SetupError(models.missing("verifier"))
        base = verifier.model
        with _workspace(store, request.name) as workspace:
            files = {name: base.path / name for name in VERIFIER_FILES}
            require_room(store, _ROOM * sum(path.stat().st_size for path in files.values()), "tuned")
            outcome = _trained(request, cases, base, models, workspace)
            report(outcome)
            if not outcome.faults:
                files |= {name: workspace / name for name in (ADAPTER_FILE, TUNING_FILE)}
                Installer(store, notice).add_verifier(request.name, files, replace=request.may_replace)
    return not outcome.faults


def _trained(
    request: Request, cases: Sequence[LabelledCase], base: LocalModel, models: Models, workspace: Path
) -> Outcome:
    """Leaves the new files in `workspace`. The network is freed on return, which makes room for the export."""
    notice = models.notice
    notice(f"Loading {base.name}.")
    from offeval.tune.plan import plan  # these import torch
    from offeval.tune.trainee import Trainee

    trainee = Trainee(base, models)
    cases = without(cases, trainee.cannot_read, "the verifier reads only English", notice)
    training, held_out, questions = request.split(cases)
    planned, general = plan(training, base.path, request.source, notice), general_cases()

    measured = f"{len(held_out):,} held-out cases ({plural(questions, 'question')}) and {len(general):,} general ones"
    notice(f"Step 1 of 3: measuring {base.name} on {measured}.")
    before = trainee.agreement(held_out), trainee.agreement(general)
    times = {1: "once", 2: "twice"}.get(len(planned.passes), f"{len(planned.passes)} times")
    notice(f"Step 2 of 3: training on {planned.cases:,} cases {times}: {planned.total:,} with general examples.")
    identity = content_hash({"base": base.sha256, "plan": planned.digest, "offeval": __version__})
    trainee.train(planned, workspace / f"{identity[:16]}.pt")
    notice("Step 3 of 3: measuring again.")
    changes = (Change(old, trainee.agreement(own)) for old, own in zip(before, (held_out, general), strict=True))
    outcome = Outcome(base.name, next(changes), next(changes), questions)

    trainee.save(workspace / ADAPTER_FILE)
    origin = earlier.origin if (earlier := base.tuning) else base.name
    Tuning(origin, len(cases), *(round(each.balanced_accuracy, 4) for each in outcome.held_out)).write(workspace)
    return outcome


@contextlib.contextmanager
def _workspace(store: ModelStore, name: str) -> Iterator[Path]:
    """A hidden folder of the store. It outlasts only an attempt that was cut short, for the sake of its checkpoint."""
    workspace = store.root / ".tuning" / name
    workspace.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(workspace.with_name(f".{name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another offeval is tuning {name}. Wait for it, or give another --name.") from error
    try:
        workspace.mkdir(mode=0o700, exist_ok=True)
        yield workspace
        shutil.rmtree(workspace)
    finally:
        lock.release()
