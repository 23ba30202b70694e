"""The installed models, and the one that a run would use for each role."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from offeval.core.errors import SetupError
from offeval.core.settings import Settings
from offeval.doctor.diagnosis import Diagnosis
from offeval.judges.exam import CASES, PASS_MARK, recall_mark
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.selection import Models
from offeval.models.store import ModelStore

_WITH_NO_NETWORK = "With no network, use `offeval models import FILE`."


def examine_models(settings: Settings) -> Iterator[Diagnosis]:
    notices: list[str] = []
    models = Models(replace(settings, device="cpu"), notices.append)  # devices are examined by themselves
    choosers: dict[Role, Callable[[], CachedModel | None]] = {
        "embedder": models.embedder,
        "verifier": models.verifier,
        "judge": models.judge,
    }
    try:
        diagnoses = [_examine_role(role, choose, models) for role, choose in choosers.items()]
    finally:
        models.close()
    store = ModelStore()
    diagnoses += (Diagnosis("problem", fault) for name in store.names() if (fault := _fault(store, name)))
    yield from dict.fromkeys(diagnoses)
    yield from (Diagnosis("note", notice) for notice in dict.fromkeys(notices))
    if store.names():
        yield Diagnosis("note", "Only the sizes of files were checked. `offeval models verify` checks their contents.")


def _examine_role(role: Role, choose: Callable[[], CachedModel | None], models: Models) -> Diagnosis:
    try:
        model = choose()
        if model is None:
            return Diagnosis("problem", f"{models.missing(role)} {_WITH_NO_NETWORK}")
    except SetupError as error:
        return Diagnosis("problem", str(error))
    if model.use.sha256 is None:
        return Diagnosis("ok", f"{role}: {model.name}, on a server")
    mark = recall_mark(model.use.sha256, "adherence")
    if mark is not None and mark < PASS_MARK:
        return Diagnosis(
            "problem",
            f"The judge {model.name} got {mark} of {CASES} easy cases right in its exam, so its verdicts are refused. "
            "Set `judge` in offeval.yaml to another.",
        )
    return Diagnosis("ok", f"{role}: {model.name}")


def _fault(store: ModelStore, name: str) -> str | None:
    try:
        store.usable(store.require(name))
    except SetupError as error:
        return str(error)
    return None
