"""Prepares a downloaded model, or one from the user's disk, and puts it into the store.

A model is prepared in a hidden folder and then renamed, so it is whole or absent.
"""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from offeval.backends.encoders import ADAPTER_FILE
from offeval.backends.llama.shards import join_shards, model_name, shards_of
from offeval.core.errors import InputError, OffevalError, SetupError
from offeval.core.files import sha256_of
from offeval.models.catalog import CatalogEntry, FileRecord, Role, adapter_of, catalog, find_entry
from offeval.models.download import download
from offeval.models.store import (
    BFLOAT_FILE,
    ENCODER_FOLDER,
    EXPORT_FOLDER,
    FORMAT,
    GGUF_FILE,
    MANIFEST_FILE,
    VALID_NAME,
    LocalModel,
    ModelStore,
    files_under,
    identity_of,
    is_verifier,
)

# Model repositories often carry the same weights again for other runtimes.
_OTHER_RUNTIMES = ("onnx/", "openvino/", "tf_model", "flax_model", "rust_model")


class Installer:
    def __init__(self, store: ModelStore, say: Callable[[str], None]) -> None:
        self._store = store
        self._say = say

    def pull(self, entry: CatalogEntry) -> None:
        with locked_workspace(self._store, self._say) as workspace:
            if model := self._store.sound(entry.name):
                if model.is_outdated or _could_be_quicker(model, entry):
                    self._install(workspace, entry.name, entry.role, _own_files(model), entry)
                else:
                    self._say(f"{entry.name} is already installed.")
                return
            self._say(f"Downloading {entry.name} ({entry.size / 1e6:,.0f} MB, {entry.licence}) from {entry.source}")
            download(entry, workspace / "download")
            files = {name: workspace / "download" / name for name in entry.files}
            if wrong := _first_mismatch(entry, files):
                raise SetupError(
                    f"{entry.name}: the downloaded {wrong} does not match the catalog's SHA-256, so nothing was "
                    f"installed. Run `offeval models pull {entry.name}` again."
                )
            self._install(workspace, entry.name, entry.role, files, entry)

    def add(self, path: Path, name: str | None = None, *, replace: bool = False) -> str:
        """Installs a copy of a GGUF file or a model folder, and returns its name."""
        if not path.exists():
            raise InputError(f"{path}: does not exist. Give a GGUF file or a sentence-transformers folder.")
        entry = find_entry(name) if name else _recognise(path)
        if entry:
            name, role = entry.name, entry.role
            files = {file: path / file if path.is_dir() else path for file in entry.files}
            if wrong := _first_mismatch(entry, files):
                raise InputError(
                    f"{path}: {wrong} is missing or is not the catalog's file for {name}. Fetch it again from "
                    f"{entry.source} at revision {entry.revision}, or add this model under another --name."
                )
        else:
            name, role = name or (path.resolve().name if path.is_dir() else model_name(path)), _role_of(path)
            check_name(name, subject=f"{path}:")
            files = files_under(path) if path.is_dir() else {shard.name: shard for shard in shards_of(path)}
            files = {file: source for file, source in files.items() if not file.startswith(_OTHER_RUNTIMES)}
        with locked_workspace(self._store, self._say) as workspace:
            if not (replace or entry):
                require_unused(self._store, name)
            try:
                self._install(workspace, name, role, files, entry)
            except (OSError, OffevalError) as error:
                # The message would name the hidden copy, which the user has never seen.
                cause = str(error).replace(f"{workspace / 'staged' / GGUF_FILE}: ", "")
                raise InputError(f"{path}: was not added: {cause}") from error
        return name

    def add_verifier(self, name: str, files: Mapping[str, Path], *, replace: bool) -> None:
        """From files that lie in several places, as a base model's weights and a new adapter do."""
        with locked_workspace(self._store, self._say) as workspace:
            if not replace:
                require_unused(self._store, name)
            self._install(workspace, name, "verifier", files, None)

    def _install(
        self, workspace: Path, name: str, role: Role, files: Mapping[str, Path], entry: CatalogEntry | None
    ) -> None:
        staged = workspace / "staged"
        staged.mkdir()
        if role == "judge":
            self._prepare_judge(name, files, staged, entry)
        else:
            adapter = adapter_of(entry)
            for file, source in {**files, **({ADAPTER_FILE: adapter.path} if adapter else {})}.items():
                _place(source, staged / ENCODER_FOLDER / file)
            self._export(name, role, staged)

        records = {
            file: FileRecord(size=path.stat().st_size, sha256=sha256_of(path))
            for file, path in files_under(staged).items()
        }
        identity = identity_of(role, records)
        origin = {"source": entry.source, "revision": entry.revision, "licence": entry.licence} if entry else {}
        manifest = {"format": FORMAT, "name": name, "role": role, "sha256": identity, **origin, "files": records}
        (staged / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")

        target = self._store.root / name
        put_in_place(staged, target, workspace)
        self._say(f"Installed {name} ({role}) in {target}")

    def _prepare_judge(self, name: str, files: Mapping[str, Path], staged: Path, entry: CatalogEntry | None) -> None:
        from offeval.backends.llama.bfloat import write_copy
        from offeval.backends.llama.model import GgufModel

        if "config.json" in files:
            from offeval.backends.llama.convert import write_gguf

            self._say(f"Writing {name} as a GGUF file")
            write_gguf(files["config.json"].parent, staged / GGUF_FILE)
        elif len(files) > 1:
            join_shards(list(files.values()), staged / GGUF_FILE)
        else:
            _place(next(iter(files.values())), staged / GGUF_FILE)
        GgufModel(staged / GGUF_FILE)  # refuses a file that could never judge
        if entry and _gains_from_bfloat(entry):
            self._say(f"Copying {name} to bfloat16, which this processor runs more quickly")
            write_copy(staged / GGUF_FILE, staged / BFLOAT_FILE)

    def _export(self, name: str, role: Role, staged: Path) -> None:
        assert role in ("embedder", "verifier")
        self._say(f"Exporting {name} to ONNX, so that runs start quickly (a minute or two)")
        from offeval.backends.encoders.export import export_onnx

        try:
            problem = export_onnx(staged / ENCODER_FOLDER, role, staged / EXPORT_FOLDER)
        except Exception as error:  # the library raises many kinds for a folder that it cannot load
            cause = str(error).partition("\n")[0]
            raise SetupError(f"{name} cannot be loaded ({cause}).") from error
        if problem:
            self._say(f"{name} has no ONNX export ({problem}). It works, but takes seconds longer to start.")


def check_name(name: str, subject: str) -> None:
    if not VALID_NAME.fullmatch(name) or find_entry(name):
        raise InputError(
            f"{subject} cannot be called {name!r}. Give a --name of letters, digits, '.', '_' and '-' "
            "that no catalog model has."
        )


def require_unused(store: ModelStore, name: str) -> None:
    if (store.root / name).exists():
        raise InputError(f"A model called {name} is installed. Give another --name, or --force to replace it.")


def require_room(store: ModelStore, size: int, done: str) -> None:
    if (free := shutil.disk_usage(store.root).free) < size:
        raise SetupError(
            f"{store.root}: has {free / 1e6:,.0f} MB free, and the models need {size / 1e6:,.0f} MB. Nothing was "
            f"{done}. Free some space, or set OFFEVAL_MODELS to a folder on another disk."
        )


@contextmanager
def locked_workspace(store: ModelStore, say: Callable[[str], None]) -> Iterator[Path]:
    """An empty folder in the store, which one process has at a time. Runs read the store without waiting."""
    store.root.mkdir(parents=True, exist_ok=True)
    workspace = store.root / ".installing"
    lock = FileLock(store.root / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another offeval to finish installing in {store.root}")
        lock.acquire()
    try:
        shutil.rmtree(workspace, ignore_errors=True)  # left by an install that was killed
        workspace.mkdir()
        yield workspace
    finally:
        shutil.rmtree(workspace, ignore_errors=True)
        lock.release()


def put_in_place(staged: Path, target: Path, workspace: Path) -> None:
    if target.exists() or target.is_symlink():
        target.rename(workspace / f"replaced-{target.name}")
    staged.rename(target)


def _gains_from_bfloat(entry: CatalogEntry) -> bool:
    """The judges that we convert are small and in Q8_0."""
    from offeval.backends.llama.bfloat import is_native

    return entry.is_converted and is_native()


def _could_be_quicker(model: LocalModel, entry: CatalogEntry) -> bool:
    """As when it was prepared on another machine, or by an earlier release."""
    return model.role == "judge" and model.bfloat_copy is None and _gains_from_bfloat(entry)


def _own_files(model: LocalModel) -> dict[str, Path]:
    """By the manifest, since a stray file in the folder would change the model's hash."""
    if model.role == "judge":
        return {GGUF_FILE: model.path}
    prefix = f"{ENCODER_FOLDER}/"
    names = (file.removeprefix(prefix) for file in model.files if file.startswith(prefix))
    return {name: model.path / name for name in names}


def _place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _first_mismatch(entry: CatalogEntry, files: Mapping[str, Path]) -> str | None:
    for name, path in files.items():
        record = entry.files[name]
        if not path.is_file() or path.stat().st_size != record["size"] or sha256_of(path) != record["sha256"]:
            return name
    return None


def _recognise(path: Path) -> CatalogEntry | None:
    """The catalog model that was fetched by hand to this path, if its files are exactly the catalog's."""
    for entry in catalog():
        if _first_mismatch(entry, {file: path / file if path.is_dir() else path for file in entry.files}) is None:
            return entry
    return None


def _role_of(path: Path) -> Role:
    if path.is_file():
        return "judge"
    if (path / "modules.json").is_file():
        return "embedder"
    if is_verifier(path):
        return "verifier"
    raise InputError(
        f"{path}: is not a sentence-transformers folder (it has no modules.json). For a judge, give a GGUF file."
    )
