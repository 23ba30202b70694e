"""The installed models, and the one that a run would use for each role."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from offeval.checks.exam import CASES, PASS_MARK
from offeval.checks.versions import PROMPT_VERSIONS
from offeval.diagnosis.finding import Finding
from offeval.errors import SetupError
from offeval.settings import Settings
from offeval.store import marks
from offeval.store.catalog import Role
from offeval.store.models import ModelStore
from offeval.toolkit.base import CachedModel
from offeval.toolkit.toolkit import Toolkit

_WITH_NO_NETWORK = "With no network, use `offeval models import FILE`."


def examine_models(settings: Settings) -> Iterator[Finding]:
    notices: list[str] = []
    toolkit = Toolkit(replace(settings, device="cpu"), notices.append)  # devices are examined by themselves
    choosers: dict[Role, Callable[[], CachedModel | None]] = {
        "embedder": toolkit.embedder,
        "verifier": toolkit.verifier,
        "judge": toolkit.judge,
    }
    try:
        findings = [_examine_role(role, choose, toolkit) for role, choose in choosers.items()]
    finally:
        toolkit.close()
    store = ModelStore()
    findings += (Finding("problem", fault) for name in store.names() if (fault := _fault(store, name)))
    yield from dict.fromkeys(findings)
    yield from (Finding("note", notice) for notice in dict.fromkeys(notices))
    if store.names():
        yield Finding("note", "Only the sizes of files were checked. `offeval models verify` checks their contents.")


def _examine_role(role: Role, choose: Callable[[], CachedModel | None], toolkit: Toolkit) -> Finding:
    try:
        model = choose()
        if model is None:
            return Finding("problem", f"{toolkit.missing(role)} {_WITH_NO_NETWORK}")
    except SetupError as error:
        return Finding("problem", str(error))
    if model.use.sha256 is None:
        return Finding("ok", f"{role}: {model.name}, on a server")
    mark = marks.recall(model.use.sha256, f"adherence/{PROMPT_VERSIONS['adherence']}")
    if mark is not None and mark < PASS_MARK:
        return Finding(
            "problem",
            f"The judge {model.name} got {mark} of {CASES} easy cases right in its exam, so its verdicts are refused. "
            "Set `judge` in offeval.yaml to another.",
        )
    return Finding("ok", f"{role}: {model.name}")


def _fault(store: ModelStore, name: str) -> str | None:
    try:
        store.usable(store.require(name))
    except SetupError as error:
        return str(error)
    return None
