"""The GPU's code, on the CPU: torch has half precision there too. Only the driver and its faults are faked."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from examples import REFERENCE, RIGHT, WRONG, case, long_text
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import offeval as api
from offeval.backends import devices
from offeval.backends.devices import Gpu
from offeval.backends.encoders import pytorch
from offeval.backends.encoders.base import Encoder, padded
from offeval.backends.encoders.half import TOLERANCE, largest_error
from offeval.backends.encoders.outputs import unit_rows
from offeval.backends.encoders.pytorch import TorchEmbedder
from offeval.core.errors import SetupError
from offeval.models import base, encoders, placement

EMBEDDER = "all-MiniLM-L6-v2"
TEXTS = [REFERENCE, *RIGHT.values(), *WRONG.values(), "Yes", long_text(30)]
ROWS = [{"reference": REFERENCE, "response": text} for text in TEXTS]
ON_NO_GPU = pytest.mark.skipif(devices.present_gpu() is not None, reason="this machine has a real GPU")


@pytest.fixture
def encoder(installed):
    return TorchEmbedder(installed(EMBEDDER).path, "cpu", half=True)


def after_each_batch(encoder, change):
    """`change` is given the batch's vectors, and whether they were computed in half precision."""

    def hook(module, inputs, output):
        output["sentence_embedding"] = change(output["sentence_embedding"], torch.is_autocast_enabled("cpu"))

    encoder.model.register_forward_hook(hook)


def cosines(rows):
    return unit_rows(np.array(rows)) @ unit_rows(np.array(rows)).T


def test_half_precision_is_used_and_keeps_the_tolerance(encoder):
    difference = np.abs(cosines(encoder.run(TEXTS)) - cosines(encoder.by_library(TEXTS).numpy())).max()
    assert encoder.precision == "fp16"
    assert 1e-6 < difference < TOLERANCE


def unsupported(vectors):
    raise RuntimeError("not implemented for 'Half'")


@pytest.mark.parametrize(
    ("fault", "notice"),
    [
        (lambda vectors: vectors.index_fill(0, torch.tensor([3]), torch.inf), "gave invalid numbers"),
        (lambda vectors: vectors + 0.001, "off by more than 0.005"),
        (unsupported, "not implemented"),
    ],
)
def test_half_precision_that_goes_wrong_is_done_again_in_full(encoder, fault, notice):
    exact = encoder.by_library(TEXTS)
    after_each_batch(encoder, lambda vectors, is_half: fault(vectors) if is_half else vectors)
    for _ in range(2):
        assert np.array(encoder.run(TEXTS)) == pytest.approx(exact, abs=1e-5)
    assert encoder.precision == "fp32"
    (said,) = encoder.notices
    assert notice in said


@given(st.integers(0, 2**32 - 1), st.floats(1e-4, 0.3))
def test_no_cosine_is_further_off_than_the_guard_says(seed, noise):
    chance = np.random.default_rng(seed)
    exact = chance.normal(size=(6, 3)).astype(np.float32)
    rough = (exact + chance.normal(size=exact.shape) * noise).astype(np.float32)
    assert np.abs(cosines(rough) - cosines(exact)).max() <= largest_error("embedder", rough, exact) + 1e-6


def test_texts_are_tokenised_once_and_while_the_model_works(installed, monkeypatch):
    monkeypatch.setattr(pytorch, "_READ_AHEAD", 6)
    encoder = TorchEmbedder(installed(EMBEDDER).path, "cpu")
    exact, tokenize, seen, is_working = encoder.by_library(TEXTS), encoder._tokenize, [], threading.Event()
    all_tokenised = threading.Event()

    def watched(items):
        assert not seen or is_working.wait(60)
        seen.extend(items)
        if len(seen) == len(TEXTS):
            all_tokenised.set()
        return tokenize(items)

    def stall(vectors, _):
        is_working.set()
        assert all_tokenised.wait(60)
        return vectors

    after_each_batch(encoder, stall)
    monkeypatch.setattr(encoder, "_tokenize", watched)
    monkeypatch.setattr(encoder.model, "preprocess", None)
    assert np.array(encoder.run(TEXTS)) == pytest.approx(exact, abs=1e-5)
    assert sorted(seen) == sorted(TEXTS)


def test_a_model_with_a_prompt_keeps_it(installed, tmp_path):
    for path in installed(EMBEDDER).path.iterdir():
        if path.name != "config_sentence_transformers.json":
            (tmp_path / path.name).symlink_to(path)
    (tmp_path / "config_sentence_transformers.json").write_text(
        '{"prompts": {"query": "query: "}, "default_prompt_name": "query"}'
    )
    encoder = TorchEmbedder(tmp_path, "cpu")
    assert encoder.run([REFERENCE])[0] == pytest.approx(
        encoder.model.encode(f"query: {REFERENCE}", prompt=""), abs=1e-5
    )


class Cramped(Encoder):
    """Answers each text with its number of tokens, and has room for only so many."""

    def __init__(self, tokenizer, room, **options):
        super().__init__(tokenizer, window=20, padding_id=0, **options)
        self.room = room

    def _forward(self, items, encodings):
        mask = padded(encodings, self.padding_id)["attention_mask"]
        assert mask.size <= self.batch_tokens or len(items) == 1
        if mask.size > self.room:
            raise MemoryError
        return mask.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def tokenizer(installed):
    return Tokenizer.from_file(str(installed(EMBEDDER).path / "tokenizer.json"))


@given(st.lists(st.integers(0, 25)), st.integers(20, 300), st.integers(1, 300), st.none() | st.integers(1, 9))
def test_every_text_gets_its_own_row_however_it_is_batched(tokenizer, words, room, budget, read_ahead):
    rows = Cramped(tokenizer, room, batch_tokens=budget, read_ahead=read_ahead).run(["oak " * n for n in words])
    assert [row if row is None else row[0] for row in rows] == [n + 2 if n <= 18 else None for n in words]


@pytest.fixture
def pretend_gpu(in_process, monkeypatch, caplog):
    """A card that torch seems to use. Gives the faults to make of each batch, and of loading."""
    faults = {"batch": lambda vectors, _: vectors, "load": lambda: None}

    def on_the_cpu(folder, task, device, *, half):
        if device == "cuda":
            faults["load"]()
        encoder = TorchEmbedder(folder, "cpu", half=half)
        after_each_batch(encoder, lambda vectors, is_half: faults["batch"](vectors, is_half))
        return encoder

    for module in (devices, base, placement):
        monkeypatch.setattr(module, "present_gpu", lambda: Gpu("cuda", "Test card", 13))
    monkeypatch.setattr(devices, "torch_cuda_version", lambda: "13.0")
    monkeypatch.setattr(encoders, "torch_gpu", lambda: "cuda")
    monkeypatch.setattr(pytorch, "load_encoder", on_the_cpu)
    monkeypatch.setattr(placement, "GPU_FROM_CASES", 2)
    monkeypatch.setattr(base, "_loaded", {})
    caplog.set_level("INFO", "offeval")
    return faults


def scored(device, rows=ROWS, **options):
    run = api.evaluate(rows, metrics="similarity", mode="embedding", device=device, **options)
    return [result.score for result in run.results], run.models[0].device


def test_half_precision_answers_serve_gpu_runs_only(pretend_gpu):
    half, device = scored("cuda")
    assert device == "cuda"
    assert scored("cuda") == scored("auto") == (half, "cache")
    full, device = scored("cpu")
    assert device == "cpu"
    assert full != half
    assert full == pytest.approx(half, abs=TOLERANCE)
    assert scored("cuda") == (full, "cache")


def out_of_memory():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def test_a_run_goes_on_with_smaller_batches_after_running_out_of_memory(pretend_gpu, caplog):
    pretend_gpu["batch"] = lambda vectors, _: out_of_memory() if len(vectors) > 4 else vectors
    scores, device = scored("cuda", cache=False)
    assert device == "cuda"
    assert scores == pytest.approx(scored("cpu")[0], abs=TOLERANCE)
    assert caplog.text.count("smaller batches") == 1

    pretend_gpu["batch"] = lambda vectors, _: out_of_memory()
    with pytest.raises(SetupError, match=r"even with one text at a time.*--device cpu"):
        scored("cuda", cache=False)


def test_a_full_card_is_left_for_the_cpu_unless_it_was_named(pretend_gpu, caplog):
    pretend_gpu["load"] = out_of_memory
    with pytest.raises(SetupError, match=r"could not be loaded on the GPU \(CUDA out of memory.*--device cpu"):
        scored("cuda")
    assert scored("auto", cache=False)[1] == "cpu"
    assert "so it runs on the CPU" in caplog.text
    with pytest.raises(SetupError, match="cannot run on cuda"):
        scored("cuda")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """Settings under which NVIDIA's driver seems to be installed, with one card."""
    folder = tmp_path_factory.mktemp("driver")
    source = """
        #include <stdlib.h>
        #include <string.h>
        int cuInit(int flags) { return getenv("NO_CARD") ? 100 : 0; }
        int cuDeviceGet(int *card, int number) { *card = number; return 0; }
        int cuDeviceGetName(char *name, int room, int card) { strcpy(name, "Test card"); return 0; }
        int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
    """
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"], input=source.encode(), check=True
    )
    return {"LD_LIBRARY_PATH": str(folder)}


def torch_for(offeval, cuda):
    """Settings under which torch says that it was built for this CUDA, and cannot be imported."""
    offeval.write("site/torch/__init__.py", "raise SystemExit('torch was imported')")
    offeval.write("site/torch/version.py", f"cuda = {cuda!r}")
    return {"PYTHONPATH": str(offeval.folder / "site")}


@ON_NO_GPU
def test_a_gpu_that_the_judge_cannot_use_is_named_with_the_fix(offeval, driver):
    suite = offeval.write("suite.yaml", {"cases": [case("a", RIGHT["reworded"], votes=1)]})
    run = offeval.run(suite, **driver)
    assert run.code == 0
    assert "flan-t5-base runs on the CPU although there is a GPU (Test card)" in run.err
    assert all(fix in run.err for fix in ("make install-gpu", "--fast", "judge server"))
    refused = offeval.run(suite, "--device", "cuda", **driver)
    assert refused.code == 2
    assert "llama-cpp-python was not built for it" in refused.err


@ON_NO_GPU
def test_a_cached_gpu_run_does_not_import_torch(offeval, driver):
    arguments = offeval.write("rows.jsonl", ROWS[:2]), "--metric", "similarity", "--mode", "embedding"
    first = offeval.run(*arguments)
    again = offeval.run(*arguments, "--device", "cuda", **driver, **torch_for(offeval, "12.6"))
    assert again.code == 0
    assert again.results == first.results


@ON_NO_GPU
def test_the_doctor_says_why_a_gpu_is_idle(offeval, driver):
    report = offeval("doctor", **driver, **torch_for(offeval, None))
    assert report.code == 0
    assert all(text in report.out for text in ("GPU: Test card", "torch was built without CUDA", "make install-gpu"))
    assert "GPU: none" in offeval("doctor", NO_CARD="1", **driver).out

    offeval.write("offeval.yaml", {"device": "cuda"})
    report = offeval("doctor", **driver, **torch_for(offeval, "13.0"))
    assert report.code == 2
    assert "built for CUDA 13.0, and the driver is for CUDA 12" in report.out


@pytest.mark.slow
def test_the_gpu_check_runs_on_the_cpu(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks" / "gpu.py"
    command = [sys.executable, script, "--device", "cpu", "--texts", "10", "--repeats", "1", "--embedder-only"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "(half precision) | ok" in done.stdout
    assert "Texts a second" in done.stdout
