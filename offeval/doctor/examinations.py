"""What the doctor examines: packages, devices, the disk, models, and what could reach the network."""

import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Literal

from offeval import __version__
from offeval.backends.devices import compute_threads, present_gpu, torch_gpu
from offeval.backends.endpoint import key_for
from offeval.backends.transport import host_of, is_loopback
from offeval.core.errors import SetupError
from offeval.core.files import RUNS_FOLDER, cache_folder, models_folder
from offeval.core.settings import Connection, Settings
from offeval.judges.exam import CASES, PASS_MARK, recall_mark
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.placement import GPU_BUILD, GPU_FROM_CASES, gpu_problem
from offeval.models.selection import Models
from offeval.models.store import ModelStore

LOW_DISK_BYTES = 500_000_000
_ASK_LLAMA = "from offeval.backends.llama.model import offload_device; print(offload_device() or 'cpu')"
_REBUILD_LLAMA = "pip install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"
_WITH_NO_NETWORK = "With no network, use `offeval models import FILE`."


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """One line of the report."""

    level: Literal["ok", "note", "problem"]
    """A problem stops some run. A note is worth knowing, and stops none."""
    text: str
    """A problem's ends with its fix."""


def examine_packages() -> Iterator[Diagnosis]:
    yield Diagnosis("ok", f"offeval {__version__}, Python {platform.python_version()}, {platform.platform()}")
    lines = (line for found in metadata.distributions(name="offeval") for line in found.requires or ())
    required = dict.fromkeys(re.split(r"[^\w.-]", line)[0] for line in lines if ";" not in line)
    if missing := [name for name in required if not any(metadata.distributions(name=name))]:
        yield Diagnosis("problem", f"Some packages are missing. Run `pip install {' '.join(missing)}`.")


def examine_devices(settings: Settings) -> Iterator[Diagnosis]:
    gpu = present_gpu()
    cores = f"{compute_threads()} core{'s' * (compute_threads() > 1)}"
    yield Diagnosis("ok", f"CPU: {cores}. GPU: {gpu.name if gpu else 'none'}")
    wanted = settings.device
    if wanted in ("cuda", "mps") and (gpu is None or gpu.device != wanted):
        yield Diagnosis("problem", f"The settings ask for {wanted}, and there is no such device. Set `device: auto`.")

    usable: dict[Role, str] = {}
    # In another process, because a build for another processor ends the one that starts it.
    llama = subprocess.run([sys.executable, "-P", "-c", _ASK_LLAMA], capture_output=True, text=True, errors="replace")
    if llama.returncode:
        yield Diagnosis("problem", f"No judge can run: {_llama_fault(llama)}. Run `{_REBUILD_LLAMA}`, or use a bundle.")
    else:
        usable["judge"] = llama.stdout.split()[-1]
    usable["embedder"] = (wanted != "cpu" and torch_gpu()) or "cpu"

    for role, device in usable.items():
        subject = "The judge runs" if role == "judge" else "The embedder and the verifier run"
        if wanted == "cpu" or (device == "cpu" and gpu is None):
            yield Diagnosis("ok", f"{subject} on the CPU")
        elif gpu and device == "cpu":
            level: Literal["note", "problem"] = "problem" if wanted == gpu.device else "note"
            yield Diagnosis(level, f"{subject} only on the CPU: {gpu_problem(role, gpu)}. {GPU_BUILD}.")
        else:
            when = f", from {GPU_FROM_CASES} cases" if wanted == "auto" and role != "judge" else ""
            yield Diagnosis("ok", f"{subject} on {device}{when}")


def _llama_fault(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode == -signal.SIGILL:
        return "llama-cpp-python was compiled for another processor"
    lines = done.stderr.strip().splitlines()
    return f"llama-cpp-python does not start ({lines[-1] if lines else f'status {done.returncode}'})"


def examine_disk() -> Iterator[Diagnosis]:
    yield _examine_folder("Models", models_folder(), "set OFFEVAL_MODELS to another folder", runs_write=False)
    yield _examine_folder("Cache", cache_folder(), "set OFFEVAL_CACHE to another folder", runs_write=True)
    yield _examine_folder("Runs", RUNS_FOLDER.absolute(), "work in another folder", runs_write=True)


def _examine_folder(purpose: str, folder: Path, move: str, *, runs_write: bool) -> Diagnosis:
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    where = f"{purpose}: {folder}"
    if not os.path.isdir(nearest):  # noqa: PTH112  (Path.is_dir raises where permission is lacking)
        return Diagnosis("problem", f"{where} cannot be used, as {nearest} is not a folder. Remove that, or {move}.")
    if not os.access(nearest, os.R_OK | os.X_OK):
        return Diagnosis("problem", f"{where} cannot be read. Change its permissions, or {move}.")
    level: Literal["note", "problem"] = "problem" if runs_write else "note"
    if not os.access(nearest, os.W_OK):
        return Diagnosis(level, f"{where} cannot be written to. Change its permissions, or {move}.")
    free = shutil.disk_usage(nearest).free
    if free < LOW_DISK_BYTES:
        return Diagnosis(level, f"{where} has only {free / 1e6:,.0f} MB free. Free some space, or {move}.")
    return Diagnosis("ok", f"{where} ({free / 1e9:,.1f} GB free)")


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
    for model in (store.require(name) for name in store.names() if not _fault(store, name)):
        if model.tuning and model.name != settings.verifier:
            yield Diagnosis("note", f"The tuned verifier {model.name} is used only with `--verifier {model.name}`.")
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


def examine_network(settings: Settings) -> Iterator[Diagnosis]:
    servers = [(f"providers.{name}", "prompts", connection) for name, connection in settings.providers.items()]
    if settings.openai:
        servers.append(("openai", "questions, references and responses", settings.openai.connection))
    if settings.offline:
        yield Diagnosis("ok", "A run contacts no other machine: `offline` is set")
    elif all(is_loopback(url) for _, _, each in servers for url in (each.base_url, each.proxy) if url):
        yield Diagnosis("ok", "A run contacts no other machine, unless --base-url or --ray names one")
    for key, sent, connection in servers:
        yield from _examine_server(key, sent, connection, offline=settings.offline)

    code = {"function": settings.function, "command": settings.command, "evaluators": settings.evaluators}
    if named := [f"`{key}`" for key, value in code.items() if value]:
        yield Diagnosis(
            "note", f"Your own code ({', '.join(named)}) can reach whatever it likes, even under `offline`."
        )
    hub = "the host in HF_ENDPOINT" if os.environ.get("HF_ENDPOINT") else "huggingface.co"
    yield Diagnosis("note", f"`offeval models pull` downloads from {hub}. There is no telemetry or update check.")


def _examine_server(key: str, sent: str, connection: Connection, *, offline: bool) -> Iterator[Diagnosis]:
    host = host_of(connection.base_url)  # the rest of an address can hold a secret
    if connection.proxy:
        yield Diagnosis("note", f"`{key}` is reached through the proxy {host_of(connection.proxy)}")
    if is_loopback(connection.base_url):
        yield Diagnosis("ok", f"`{key}` names a server on this machine ({host})")
    elif offline:
        yield Diagnosis("ok", f"`{key}` names {host}, which `offline` forbids")
        return
    else:
        plain = ", unencrypted" if connection.base_url.lower().startswith("http:") else ""
        yield Diagnosis("note", f"`{key}` lets a run send {sent} to {host}{plain}. `offline: true` forbids that.")
    try:
        key_for(connection)
    except SetupError as error:
        yield Diagnosis("problem", str(error))
