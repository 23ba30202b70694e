"""Carries installed models to another machine: exports them to one tar file, and checks and imports such a file.

The archive holds `index.json`, with the size and SHA-256 of every other file, and a folder for each model as the
store keeps it.
"""

import gzip
import hashlib
import io
import json
import shutil
import tarfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, BinaryIO, cast, get_args

from offeval.backends.encoders import ADAPTER_FILE
from offeval.core.errors import InputError, SetupError
from offeval.core.files import replacing
from offeval.models.catalog import FileRecord, Role, find_entry
from offeval.models.install import locked_workspace, put_in_place, require_room
from offeval.models.store import (
    ENCODER_FOLDER,
    GGUF_FILE,
    MANIFEST_FILE,
    VALID_NAME,
    LocalModel,
    ModelStore,
    identity_of,
)

FORMAT = 1
INDEX_FILE = "index.json"
LICENCE_FILE = "LICENCE.txt"
COPY_BYTES = 1 << 20
_LICENCE_TEXTS = Path(__file__).with_name("licences")
MAX_ENTRIES = 10_000
_MAX_INDEX_BYTES = 10_000_000
_UNREADABLE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)


class HashingReader:
    """Checks the very bytes that are copied, in the one pass that copies them."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def read(self, size: int = -1, /) -> bytes:
        data = self._file.read(size)
        self.digest.update(data)
        return data


def export_models(store: ModelStore, models: Sequence[LocalModel], path: Path) -> None:
    _check_destination(store, path)
    written = {}
    for model in models:
        store.usable(model)
        written[f"{model.name}/{MANIFEST_FILE}"] = (store.root / model.name / MANIFEST_FILE).read_bytes()
        written[f"{model.name}/{LICENCE_FILE}"] = _licence(model).encode()
    files = {
        name: FileRecord(size=len(data), sha256=hashlib.sha256(data).hexdigest()) for name, data in written.items()
    }
    files |= {f"{model.name}/{name}": record for model in models for name, record in model.files.items()}
    index = json.dumps({"format": FORMAT, "files": files}, indent=1).encode()

    with replacing(path) as draft, _open(draft, compressed=path.suffix in (".gz", ".tgz")) as archive:
        archive.copybufsize = COPY_BYTES  # type: ignore[attr-defined]
        for name, data in {INDEX_FILE: index, **written}.items():
            archive.addfile(_header(name, len(data)), io.BytesIO(data))
        for model in models:
            for name, record in model.files.items():
                source = store.root / model.name / name
                with source.open("rb") as file:
                    reader = HashingReader(file)
                    archive.addfile(_header(f"{model.name}/{name}", record["size"]), reader)
                if reader.digest.hexdigest() != record["sha256"]:
                    raise SetupError(f"{source} has changed since it was installed. {model.repair}")


def _check_destination(store: ModelStore, path: Path) -> None:
    if find_entry(str(path)) or str(path) in store.names():
        raise InputError(f"{path} is a model. Name the file first: offeval models export models.tar {path}")
    if path.resolve().is_relative_to(store.root.resolve()):
        raise InputError(f"{path}: is inside the model store. Write the archive elsewhere.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or tarfile.is_tarfile(path))):
        raise InputError(f"{path}: exists and is not an archive, so it is not replaced. Name another file.")


def _open(path: Path, *, compressed: bool) -> tarfile.TarFile:
    # Weights hardly shrink, so they are compressed only when the name promises it, and then quickly.
    return tarfile.open(path, "w:gz", compresslevel=1) if compressed else tarfile.open(path, "w")


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


def _licence(model: LocalModel) -> str:
    tuning = model.tuning
    entry = find_entry(tuning.origin if tuning else model.name)
    if entry is None:
        return (
            f"{model.name} was added by hand, and offeval does not know its licence. Any licence file that it came "
            "with is in the folder `model`; a GGUF file can name its own in `general.license`.\n"
        )
    changes = "converted to GGUF" if entry.is_converted else "unchanged"
    if entry.role == "verifier":
        changes += ", beside offeval's adapter (Apache-2.0)" + ", trained further by `offeval tune`" * bool(tuning)
    return (
        f"{model.name}\nSource: https://huggingface.co/{entry.source}/tree/{entry.revision}\n"
        f"Weights: {changes}{', and also exported to ONNX' if model.export else ''}\nLicence: {entry.licence}\n\n"
        + (_LICENCE_TEXTS / f"{entry.licence}.txt").read_text("utf-8")
    )


class _RejectedError(Exception):
    """What is wrong with the archive."""


def import_models(store: ModelStore, path: Path, say: Callable[[str], None], *, replace: bool = False) -> None:
    try:
        with tarfile.open(path) as archive:
            members = _members(archive)
            files = _index(archive, members)
            with locked_workspace(store, say) as workspace:
                staged = ModelStore(workspace / "staged")
                require_room(store, sum(member.size for member in members.values()), "imported")
                for name, member in members.items():
                    _extract(archive.extractfile(member), name, files[name], staged.root)
                names = dict.fromkeys(name.partition("/")[0] for name in files)
                models = [_checked_model(staged, name, files) for name in names]
                new = [model for model in models if _is_needed(store, model, say, replace=replace)]
                for model in new:
                    put_in_place(staged.root / model.name, store.root / model.name, workspace)
                    say(f"Installed {model.name} ({model.role}) in {store.root / model.name}")
    except (_RejectedError, *_UNREADABLE) as error:
        fault = error if isinstance(error, _RejectedError) else "is damaged, cut short, or not a tar archive"
        raise InputError(
            f"{path}: {fault}. Nothing was imported. Copy it again, or make it again with `offeval models export`."
        ) from error


def _members(archive: tarfile.TarFile) -> dict[str, tarfile.TarInfo]:
    members = {}
    for count, member in enumerate(archive):
        name = member.name
        if count >= MAX_ENTRIES:
            raise _RejectedError(f"has more than {MAX_ENTRIES:,} entries")
        if not _stays_inside(name):
            raise _RejectedError(f"has the path {name!r}, which could lead outside the model store")
        if member.isdir():
            continue
        if not member.isfile():
            raise _RejectedError(f"has {name!r}, a link or special file that could lead outside the model store")
        if name in members:
            raise _RejectedError(f"has {name!r} twice")
        members[name] = member
    return members


def _stays_inside(name: str) -> bool:
    """On Windows too, where a backslash parts a path and a colon names a drive. The store's own files are hidden."""
    return not set(name) & set("\\:\0") and all(part and part[0] != "." for part in name.split("/"))


def _index(archive: tarfile.TarFile, members: dict[str, tarfile.TarInfo]) -> dict[str, FileRecord]:
    """Takes the index from among the members, and checks that the rest are the files that it lists."""
    member = members.pop(INDEX_FILE, None)
    if member is None or member.size > _MAX_INDEX_BYTES:
        raise _RejectedError("is not an archive of offeval's models")
    try:
        index = json.load(cast(IO[bytes], archive.extractfile(member)))
        if index["format"] > FORMAT:
            raise SetupError(f"{archive.name!s}: was written by a newer offeval. Upgrade offeval to import it.")
        files = {name: FileRecord(size=each["size"], sha256=each["sha256"]) for name, each in index["files"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise _RejectedError(f"is damaged: {INDEX_FILE} cannot be read") from error
    if missing := files.keys() - members.keys():
        raise _RejectedError(f"is damaged or cut short: {min(missing)!r} is missing")
    if unlisted := members.keys() - files.keys():
        raise _RejectedError(f"has {min(unlisted)!r}, which its index does not list")
    if not files:
        raise _RejectedError("holds no model")
    return files


def _extract(source: IO[bytes] | None, name: str, record: FileRecord, root: Path) -> None:
    target, reader = root / name, HashingReader(cast(BinaryIO, source))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            shutil.copyfileobj(reader, file, COPY_BYTES)
    except (FileExistsError, NotADirectoryError) as error:
        raise _RejectedError(f"has {name!r}, which collides with another of its paths") from error
    if FileRecord(size=target.stat().st_size, sha256=reader.digest.hexdigest()) != record:
        raise _RejectedError(f"is damaged: {name!r} does not match its SHA-256")


def _checked_model(staged: ModelStore, name: str, files: Mapping[str, FileRecord]) -> LocalModel:
    """Runs believe a manifest, and cache answers under its hash, so it must describe just the files that came."""
    own = {path.partition("/")[2]: record for path, record in files.items() if path.startswith(f"{name}/")}
    own = {path: record for path, record in own.items() if path not in (MANIFEST_FILE, LICENCE_FILE)}
    try:
        model = staged.get(name) if VALID_NAME.fullmatch(name) else None
    except SetupError as error:
        raise _RejectedError(f"has a manifest for {name} that is damaged, or is from a newer offeval") from error
    if model is None or model.name != name or model.role not in get_args(Role) or not model.path.exists():
        raise _RejectedError(f"has {name!r}, which is not a model")
    if model.files != own or (model.role == "judge" and GGUF_FILE not in own):
        raise _RejectedError(f"has a manifest for {name} that does not describe its files")
    if model.sha256 != identity_of(model.role, own):
        raise _RejectedError(f"has a manifest for {name} with another model's hash")
    if not _agrees_with_catalog(model):
        raise _RejectedError(f"has a model called {name} that is not the catalog's {name}")
    return model


def _agrees_with_catalog(model: LocalModel) -> bool:
    entry = find_entry(model.name)
    if entry is None:
        return True
    if entry.role != model.role:
        return False
    if entry.role != "judge":
        # The catalog lists the base model's files. An adapter of another release is replaced by `pull`.
        own = {name: record for name, record in model.files.items() if name != f"{ENCODER_FOLDER}/{ADAPTER_FILE}"}
        listed = {f"{ENCODER_FOLDER}/{name}": record for name, record in entry.files.items()}
        return identity_of(entry.role, own if entry.adapter else model.files) == identity_of(entry.role, listed)
    # A GGUF file that `pull` writes can vary with the library that wrote it. One that does vary takes the exam.
    return entry.is_converted or model.files[GGUF_FILE] in entry.files.values()


def _is_needed(store: ModelStore, model: LocalModel, say: Callable[[str], None], *, replace: bool) -> bool:
    if replace:
        return True
    installed = store.sound(model.name)
    if installed and installed.sha256 != model.sha256:
        raise InputError(
            f"Another model called {model.name} is installed, so nothing was imported. Give --force to replace it."
        )
    if installed:
        say(f"{model.name} is already installed.")
    return installed is None
