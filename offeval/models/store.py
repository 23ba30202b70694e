"""The model store: one folder for each installed model, described by its manifest."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from offeval.backends.encoders import ADAPTER_FILE, SHAPE_FILE, TOKENIZER_FILE
from offeval.core.errors import SetupError
from offeval.core.files import models_folder, sha256_of
from offeval.models.catalog import CatalogEntry, FileRecord, Role, adapter_of, entry_for_gguf, find_entry
from offeval.models.tuning import Tuning, read_tuning

FORMAT = 1
MANIFEST_FILE = "manifest.json"
GGUF_FILE = "model.gguf"
BFLOAT_FILE = "model.bf16.gguf"
ENCODER_FOLDER = "model"
EXPORT_FOLDER = "onnx"
VERIFIER_FILES = ("config.json", "model.safetensors", TOKENIZER_FILE, ADAPTER_FILE)
VALID_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class DamagedManifestError(SetupError):
    """Installing the model again repairs it."""


@dataclass(frozen=True, slots=True)
class LocalModel:
    name: str
    role: Role
    sha256: str
    """Of the GGUF file, or of the names and checksums of an encoder's own files."""
    path: Path
    """The GGUF file, or the folder of an embedder or a verifier."""
    export: Path | None = None
    bfloat_copy: Path | None = None
    files: Mapping[str, FileRecord] = field(default_factory=dict, compare=False)
    """Every file of an installed model, relative to its folder in the store."""

    @property
    def entry(self) -> CatalogEntry | None:
        return entry_for_gguf(self.sha256) or find_entry(self.name)

    @property
    def english_only(self) -> bool:
        """A verifier that is not the catalog's descends from one that was trained on English alone."""
        return self.entry.english_only if self.entry else self.role == "verifier"

    @property
    def tuning(self) -> Tuning | None:
        """None unless `offeval tune` made it."""
        return read_tuning(self.path) if self.role == "verifier" else None

    @property
    def is_outdated(self) -> bool:
        """Whether it is a verifier with another release's adapter. A judge's adapter is not kept in the store."""
        adapter = adapter_of(self.entry) if self.role == "verifier" else None
        own = self.files.get(f"{ENCODER_FOLDER}/{ADAPTER_FILE}")
        return adapter is not None and (own is None or own["sha256"] != adapter.sha256)

    @property
    def export_precision(self) -> str | None:
        """As the export states it. One from before integers were tried states none, and is in full precision."""
        if self.export is None:
            return None
        try:
            return str(json.loads((self.export / SHAPE_FILE).read_bytes())["precision"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @property
    def size(self) -> int:
        return sum(record["size"] for record in self.files.values())

    @property
    def repair(self) -> str:
        return repair_hint(self.name) if self.files else "Fetch it again."

    def was_replaced(self) -> bool:
        """Whether another process has since installed a different model under this name."""
        if not self.files:
            return False
        current = ModelStore(self.path.parents[1]).get(self.name)
        return current is None or current.sha256 != self.sha256


def repair_hint(name: str) -> str:
    command = f"pull {name}" if find_entry(name) else f"add PATH --name {name} --force"
    return f"Run `offeval models {command}` to repair it, or `offeval models import FILE`."


def content_hash(checksums: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(sorted(checksums.items())).encode()).hexdigest()


def identity_of(role: Role, files: Mapping[str, FileRecord]) -> str:
    """Exports and copies are left out: they vary with the machine that made them, and the model does not."""
    if role == "judge":
        return files[GGUF_FILE]["sha256"]
    prefix = f"{ENCODER_FOLDER}/"
    return content_hash(
        {name[len(prefix) :]: each["sha256"] for name, each in files.items() if name.startswith(prefix)}
    )


def is_verifier(folder: Path) -> bool:
    return all((folder / name).is_file() for name in VERIFIER_FILES)


def files_under(folder: Path) -> dict[str, Path]:
    """Every file below a folder by its relative name, less hidden ones such as `.git`."""
    named = ((path.relative_to(folder), path) for path in sorted(folder.rglob("*")) if path.is_file())
    return {name.as_posix(): path for name, path in named if not any(part[0] == "." for part in name.parts)}


class ModelStore:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or models_folder()

    def names(self) -> list[str]:
        folders = (manifest.parent.name for manifest in self.root.glob(f"*/{MANIFEST_FILE}"))
        return sorted(filter(VALID_NAME.fullmatch, folders), key=str.lower)

    def get(self, name: str) -> LocalModel | None:
        entry = find_entry(name)
        name = entry.name if entry else name
        folder = self.root / name
        if not VALID_NAME.fullmatch(name) or not (folder / MANIFEST_FILE).is_file():
            return None
        try:
            manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
            if manifest["format"] > FORMAT:
                raise SetupError(f"{folder}: was installed by a newer offeval. Upgrade offeval to use it.")
            files = manifest["files"]
            return LocalModel(
                name,
                manifest["role"],
                manifest["sha256"],
                path=folder / (GGUF_FILE if manifest["role"] == "judge" else ENCODER_FOLDER),
                export=folder / EXPORT_FOLDER if any(f.startswith(f"{EXPORT_FOLDER}/") for f in files) else None,
                bfloat_copy=folder / BFLOAT_FILE if BFLOAT_FILE in files else None,
                files=files,
            )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedManifestError(f"{folder / MANIFEST_FILE}: is damaged. {repair_hint(name)}") from error

    def require(self, name: str) -> LocalModel:
        if (model := self.get(name)) is None:
            raise SetupError(f"{name} is not installed. See `offeval models list`.")
        return model

    def usable(self, model: LocalModel) -> LocalModel:
        """Refuses a model whose files are missing or have changed in size."""
        if damage := self.damage(model, checksums=False):
            raise SetupError(f"{damage[0]}. {model.repair}")
        if model.is_outdated:
            raise SetupError(f"{model.name} was prepared by another release of offeval. {model.repair}")
        return model

    def sound(self, name: str) -> LocalModel | None:
        """The installed model, if every file of it has its checksum. One from a newer offeval is refused."""
        try:
            model = self.get(name)
        except DamagedManifestError:
            return None
        return model if model and not self.damage(model, checksums=True) else None

    def damage(self, model: LocalModel, *, checksums: bool) -> list[str]:
        """What is wrong with a model's files. Sizes take no time to check; checksums take seconds."""
        problems = []
        for name, record in model.files.items():
            path = self.root / model.name / name
            if not path.is_file():
                problems.append(f"{path} is missing")
            elif path.stat().st_size != record["size"] or (checksums and sha256_of(path) != record["sha256"]):
                problems.append(f"{path} has changed since it was installed")
        return problems
