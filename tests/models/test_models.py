import hashlib
import os
import shutil
import subprocess
import sys
import threading

import pytest
from examples import REFERENCE, case
from mock_server import Reply

from offeval.models.catalog import catalog, find_entry

EMBEDDER = find_entry("all-MiniLM-L6-v2")


@pytest.fixture
def empty(offeval):
    return offeval.with_only()


def visible(workspace):
    return sorted(path.name for path in (workspace.folder / "models").iterdir() if path.name != ".lock")


def hub(files):
    def answer(request):
        data = files(request.path.partition(f"{EMBEDDER.revision}/")[2])
        return Reply(data, headers={"X-Repo-Commit": EMBEDDER.revision, "ETag": hashlib.sha256(data).hexdigest()})

    return answer


def test_the_catalog_pins_every_file():
    assert [entry.name for entry in catalog() if entry.starter] == [
        EMBEDDER.name,
        "deberta-v3-large",
        "flan-t5-base",
    ]
    for entry in catalog():
        assert len(entry.revision) == 40
        assert all(len(record["sha256"]) == 64 and record["size"] for record in entry.files.values())


def test_a_refused_download_shows_how_to_add_the_file_by_hand(empty, server):
    server.answer = lambda request: Reply(status=403)
    done = empty("models", "pull", "Qwen3-4B-Instruct-2507", HF_ENDPOINT=server.root)
    assert done.code == 2
    assert "refused (HTTP 403)" in done.err
    assert "offeval models add Qwen3-4B-Instruct-2507-Q4_K_M.gguf" in done.err
    assert visible(empty) == []


def test_a_download_with_the_wrong_checksum_is_not_installed(empty, server):
    server.answer = hub(lambda name: b"something else")
    done = empty("models", "pull", EMBEDDER.name, HF_ENDPOINT=server.root)
    assert done.code == 2
    assert "SHA-256" in done.err
    assert visible(empty) == []


def test_a_killed_pull_installs_nothing_and_the_next_one_finishes(empty, server, installed):
    source, reached = installed(EMBEDDER.name).path, threading.Event()
    serve = hub(lambda name: (source / name).read_bytes() if name else b"")

    def stall(request):
        if request.path.endswith("tokenizer.json"):
            reached.set()
            return Reply(delay=5)
        return serve(request)

    server.answer = stall
    command = [sys.executable, "-m", "offeval", "models", "pull", EMBEDDER.name]
    with subprocess.Popen(command, env=os.environ | empty.env | {"HF_ENDPOINT": server.root}) as pull:
        assert reached.wait(60)
        pull.kill()
    assert "installed" not in empty("models", "list").out

    server.answer = serve
    assert empty("models", "pull", EMBEDDER.name, HF_ENDPOINT=server.root).code == 0
    assert visible(empty) == [EMBEDDER.name]
    assert (empty.folder / "models" / EMBEDDER.name / "onnx" / "model.onnx").exists()
    assert empty("models", "verify").out == f"{EMBEDDER.name}: ok\n"


def test_an_added_folder_is_exported_and_scores_as_its_original(offeval, installed):
    shutil.copytree(installed(EMBEDDER.name).path, offeval.folder / "mine")
    offeval.write("mine/NOTES.txt", "ours")
    offeval.with_only(EMBEDDER.name)
    assert offeval("models", "add", "mine", "--name", "my-embedder").code == 0
    shutil.rmtree(offeval.folder / "mine")
    cases = [
        case(n, "Laptops are lent.", "similarity", mode="embedding", embeddingModel=n)
        for n in ("my-embedder", EMBEDDER.name)
    ]
    ours, original = offeval.run_cases(cases).results
    assert ours["checks"][0]["model"] == "my-embedder"
    assert ours["score"] == pytest.approx(original["score"], abs=1e-5)


def test_an_added_gguf_is_listed_verified_and_not_replaced_by_accident(empty, installed):
    source = installed("smollm2-135m").path
    assert empty("models", "add", source, "--name", "mine").code == 0
    assert "--force" in empty("models", "add", source, "--name", "mine").err
    assert any(line.split()[:3] == ["mine", "judge", "installed"] for line in empty("models", "list").out.splitlines())

    with (empty.folder / "models" / "mine" / "model.gguf").open("r+b") as file:
        file.seek(-100, os.SEEK_END)
        file.write(b"damage")
        file.flush()
        checked = empty("models", "verify")
        assert checked.code == 2
        assert "has changed" in checked.err
        file.truncate(1000)
    assert "has changed" in empty.run_cases([case("a", REFERENCE)], "--judge", "mine").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["junk.gguf"], "cannot be loaded as a GGUF model"),
        (["junk.gguf", "--name", "../outside"], "cannot be called"),
        (["junk.gguf", "--name", "Qwen3-4B-Instruct-2507"], "is not the catalog's file"),
        (["."], "is not a sentence-transformers folder"),
        (["absent.gguf"], "does not exist"),
    ],
)
def test_what_is_not_a_model_is_not_added(empty, arguments, message):
    empty.write("junk.gguf", b"not a model")
    done = empty("models", "add", *arguments)
    assert done.code == 2
    assert message in done.err
    assert visible(empty) == []
