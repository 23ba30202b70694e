"""`offeval models export` and `import`."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from examples import RIGHT, case
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.core.errors import OffevalError, SetupError
from offeval.core.settings import Choice, Settings
from offeval.models import base
from offeval.models.archive import _LICENCE_TEXTS, export_models, import_models
from offeval.models.catalog import catalog
from offeval.models.selection import Models
from offeval.models.store import ModelStore

EMBEDDER = "all-MiniLM-L6-v2"


def record(data):
    return {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def judge(name, weights=b"weights", **manifest):
    """The files of a tiny model. Moving one does not load it."""
    described = {"format": 1, "role": "judge", "sha256": record(weights)["sha256"]}
    described |= {"files": {"model.gguf": record(weights)}} | manifest
    return {f"{name}/manifest.json": json.dumps(described).encode(), f"{name}/model.gguf": weights}


def archive(files, *headers, listed=None, version=1):
    index = {"format": version, "files": {name: record(data) for name, data in (listed or files).items()}}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, data in {"index.json": json.dumps(index).encode(), **files}.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
        for header in headers:
            tar.addfile(header)
    return buffer.getvalue()


def special(name, kind, target=""):
    header = tarfile.TarInfo(name)
    header.type, header.linkname = kind, target
    return header


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def empty(offeval):
    return offeval.with_only()


def test_a_model_arrives_with_its_licence_and_scores_the_same(offeval):
    cases = [case("a", RIGHT["reworded"], "similarity", mode="embedding")]
    before = offeval.run_cases(cases, "--no-cache")
    assert offeval("models", "export", "models.tar", EMBEDDER).code == 0
    assert offeval.with_only()("models", "import", "models.tar").code == 0
    assert offeval("models", "verify").out == f"{EMBEDDER}: ok\n"
    assert offeval.run_cases(cases, "--no-cache").results == before.results
    licence = (offeval.folder / "models" / EMBEDDER / "LICENCE.txt").read_text()
    assert "sentence-transformers/all-MiniLM-L6-v2" in licence
    assert "TERMS AND CONDITIONS" in licence


def test_the_catalogs_verifier_arrives_with_its_adapter(offeval, installed):
    verifier = installed("deberta-v3-large")
    assert offeval("models", "export", "models.tar", verifier.name).code == 0
    imported = offeval.with_only()("models", "import", "models.tar")
    (offeval.folder / "models.tar").unlink()  # it is large, and pytest keeps its folders
    assert imported.code == 0, imported.err
    arrived = ModelStore(offeval.folder / "models").get(verifier.name)
    assert (arrived.sha256, arrived.files) == (verifier.sha256, verifier.files)
    assert "model/adapter.safetensors" in arrived.files
    shutil.rmtree(offeval.folder / "models")


def test_every_licence_in_the_catalog_has_its_text():
    assert {entry.licence for entry in catalog()} == {path.stem for path in _LICENCE_TEXTS.iterdir()}


GOOD = judge("first") | judge("second")
REJECTED = {
    "not a tar": (b"not an archive", "not a tar archive"),
    "empty": (b"", "not a tar archive"),
    "no index": (archive({})[1024:], "not an archive of offeval's models"),
    "newer": (archive(GOOD, version=2), "newer offeval"),
    "newer model": (archive(judge("a", format=2)), "newer offeval"),
    "changed": (archive(GOOD | {"second/model.gguf": b"weighte"}, listed=GOOD), "does not match its SHA-256"),
    "missing": (archive(judge("first"), listed=GOOD), "is missing"),
    "unlisted": (archive(GOOD | {"first/more": b""}, listed=GOOD), "does not list"),
    "twice": (archive(GOOD, special("first/model.gguf", tarfile.REGTYPE)), "twice"),
    "collision": (archive(GOOD | {"first/model.gguf/x": b""}), "collides"),
    "undescribed": (archive(GOOD | {"first/onnx/model.onnx": b""}), "does not describe its files"),
    "manifest's path": (archive(judge("a", files={"../../x": record(b"")})), "does not describe its files"),
    "borrowed hash": (archive(judge("a", sha256="0" * 64)), "another model's hash"),
    "borrowed name": (archive(judge("Qwen3-4B-Instruct-2507")), "is not the catalog's"),
    "borrowed role": (archive(judge(EMBEDDER)), "is not the catalog's"),
    "no manifest": (archive({"loose": b""}), "is not a model"),
    "symbolic link": (archive(GOOD, special("first/out", tarfile.SYMTYPE, "../..")), "a link"),
    "hard link": (archive(GOOD, special("first/out", tarfile.LNKTYPE, "../../models.tar")), "a link"),
    "pipe": (archive(GOOD, special("first/pipe", tarfile.FIFOTYPE)), "special file"),
} | {
    path: (archive(GOOD | {path: b"x"}), "outside the model store")
    for path in ("../x", "first/../../../../x", "{here}/x", "first\\..\\..\\x", "C:/x", ".marks-1/hash/paper")
}


@pytest.mark.parametrize("name", REJECTED)
def test_a_bad_archive_changes_nothing(tmp_path, name):
    data, message = REJECTED[name]
    if name.startswith("{here}"):
        data = archive(GOOD | {name.format(here=tmp_path): b"x"})
    (tmp_path / "models.tar").write_bytes(data)
    with pytest.raises(OffevalError, match=message):
        import_models(ModelStore(tmp_path / "models"), tmp_path / "models.tar", print)
    assert list(contents(tmp_path)) == ["models.tar"]


@settings(max_examples=200)
@given(st.booleans(), st.booleans(), st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_an_archive_that_is_cut_or_changed_anywhere_imports_whole_or_not_at_all(
    tmp_path_factory, compressed, cut, where, flip
):
    folder = tmp_path_factory.mktemp("damage")
    source, target, path = ModelStore(folder / "a"), ModelStore(folder / "b"), folder / f"m.tar{'.gz' * compressed}"
    path.write_bytes(archive(GOOD))
    import_models(source, path, print)
    export_models(source, [source.get("first"), source.get("second")], path)
    data = bytearray(path.read_bytes())
    place = int(where * len(data.rstrip(b"\0")))
    data[place] ^= flip
    path.write_bytes(data[:place] if cut else data)
    try:
        import_models(target, path, print)
    except OffevalError:
        assert contents(target.root) == {}
    else:
        assert contents(target.root).items() >= GOOD.items()


def test_a_rejection_is_a_short_message(empty):
    done = empty("models", "import", empty.write("models.tar", archive(GOOD)[:2000]))
    assert done.code == 2
    assert done.err.startswith("Error: models.tar: is damaged")
    assert empty("models", "import", "absent.tar").code == 2


def test_an_import_repairs_a_model_but_replaces_another_only_by_force(empty):
    weights = empty.folder / "models" / "first" / "model.gguf"
    assert empty("models", "import", empty.write("old.tar", archive(judge("first")))).code == 0
    assert "already installed" in empty("models", "import", "old.tar").err
    weights.write_bytes(b"damaged")
    assert empty("models", "import", "old.tar").code == 0

    refused = empty("models", "import", empty.write("new.tar", archive(judge("added") | judge("first", b"new"))))
    assert (refused.code, weights.read_bytes()) == (2, b"weights")
    assert ModelStore(empty.folder / "models").names() == ["first"]
    assert empty("models", "import", "new.tar", "--force").code == 0
    assert weights.read_bytes() == b"new"


def test_an_import_that_would_fill_the_disk_is_refused(tmp_path, monkeypatch):
    (tmp_path / "models.tar").write_bytes(archive(GOOD))
    usage = shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SetupError, match="OFFEVAL_MODELS"):
        import_models(ModelStore(tmp_path / "models"), tmp_path / "models.tar", print)


def test_an_export_carries_no_damage_and_overwrites_nothing_else(empty):
    assert "No model is installed" in empty("models", "export", "out.tar").err
    empty("models", "import", empty.write("in.tar", archive(GOOD)))
    for file, message in {
        empty.write("notes.txt", "mine"): "is not replaced",
        "models/first/model.gguf": "inside the model store",
        "first": "Name the file first",
    }.items():
        assert message in empty("models", "export", file).err
    empty.write("models/second/model.gguf", b"weighte")
    before = contents(empty.folder)
    assert "has changed" in empty("models", "export", "in.tar").err
    assert contents(empty.folder) == before


def test_imports_at_once_wait_their_turn_while_the_store_is_read(empty):
    empty("models", "import", empty.write("0.tar", archive(judge("shared"))))
    command = [sys.executable, "-m", "offeval", "models", "import"]
    files = [empty.write(f"{n}.tar", archive(judge("shared") | judge("new") | judge(f"own-{n}"))) for n in (1, 2)]
    options = {"cwd": empty.folder, "env": os.environ | empty.env, "stderr": subprocess.PIPE, "text": True}
    with FileLock(empty.folder / "models" / ".lock"):
        imports = [subprocess.Popen([*command, file], **options) for file in files]
        assert all("Waiting" in each.stderr.readline() for each in imports)
        assert empty("models", "export", "out.tar").code == 0
    said = "".join(each.communicate()[1] for each in imports)
    assert said.count("Installed new") == 1
    assert empty("models", "verify").out.split() == ["new:", "ok", "own-1:", "ok", "own-2:", "ok", "shared:", "ok"]


@pytest.fixture
def own_embedder(tmp_path, monkeypatch, installed, in_process):
    """The folder of a model whose files are links to the starter embedder's."""
    folder = tmp_path / "models" / "mine"
    shutil.copytree(installed(EMBEDDER).path.parent, folder, copy_function=os.symlink)
    monkeypatch.setenv("OFFEVAL_MODELS", str(folder.parent))
    monkeypatch.setattr(base, "_loaded", {})
    return folder


def rewrite(path, change):
    data = change(path.read_bytes())
    path.unlink()  # a link to the real store
    path.write_bytes(data)


def test_a_model_that_is_replaced_during_a_run_is_not_taken_for_the_old_one(own_embedder):
    embedder = Models(Settings(embedder=Choice("mine"), device="cpu"), print).embedder()
    rewrite(own_embedder / "manifest.json", lambda data: data.replace(embedder.use.sha256.encode(), b"0" * 64))
    with pytest.raises(SetupError, match="was replaced"):
        embedder.embed(["Yes"])


def test_an_export_that_this_runtime_cannot_load_gives_way_to_the_original_weights(own_embedder):
    rewrite(own_embedder / "onnx" / "model.onnx", lambda data: data.replace(b"BiasGelu", b"NewerOps"))
    notices = []
    embedder = Models(Settings(embedder=Choice("mine"), device="cpu"), notices.append).embedder()
    same, reworded = embedder.embed(["Helmets are included.", "A helmet is included."])
    assert same.vector @ reworded.vector > 0.8
    assert "--name mine --force" in notices[0]
