"""Writes installed models to one tar file, to carry to another machine.

The archive holds `index.json`, with the size and SHA-256 of every other file, and a folder for each model as the
store keeps it.
"""

import hashlib
import io
import json
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from offeval.errors import InputError, SetupError
from offeval.store.catalog import FileRecord, find_entry
from offeval.store.files import replacing
from offeval.store.models import MANIFEST_FILE, LocalModel, ModelStore

FORMAT = 1
INDEX_FILE = "index.json"
LICENCE_FILE = "LICENCE.txt"
COPY_BYTES = 1 << 20
_LICENCE_TEXTS = Path(__file__).with_name("licences")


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
    papers = {}
    for model in models:
        store.usable(model)
        papers[f"{model.name}/{MANIFEST_FILE}"] = (store.root / model.name / MANIFEST_FILE).read_bytes()
        papers[f"{model.name}/{LICENCE_FILE}"] = _licence(model).encode()
    files = {name: FileRecord(size=len(data), sha256=hashlib.sha256(data).hexdigest()) for name, data in papers.items()}
    files |= {f"{model.name}/{name}": record for model in models for name, record in model.files.items()}
    index = json.dumps({"format": FORMAT, "files": files}, indent=1).encode()

    with replacing(path) as draft, _open(draft, compressed=path.suffix in (".gz", ".tgz")) as archive:
        archive.copybufsize = COPY_BYTES  # type: ignore[attr-defined]
        for name, data in {INDEX_FILE: index, **papers}.items():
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
    entry = find_entry(model.name)
    if entry is None:
        return (
            f"{model.name} was added by hand, and offeval does not know its licence. Any licence file that it came "
            "with is in the folder `model`; a GGUF file can name its own in `general.license`.\n"
        )
    changes = "converted to GGUF" if entry.is_converted else "unchanged"
    if entry.role == "verifier":
        changes += ", beside offeval's adapter (Apache-2.0)"
    return (
        f"{entry.name}\nSource: https://huggingface.co/{entry.source}/tree/{entry.revision}\n"
        f"Weights: {changes}{', and also exported to ONNX' if model.export else ''}\nLicence: {entry.licence}\n\n"
        + (_LICENCE_TEXTS / f"{entry.licence}.txt").read_text("utf-8")
    )
