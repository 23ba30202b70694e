"""Our conversions and exports against the libraries that define the models."""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest
import torch
from examples import REFERENCE, RIGHT, WRONG, case, long_text
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from offeval.backends.encoders import deberta, export
from offeval.backends.encoders.onnx import OnnxEncoder
from offeval.backends.encoders.pytorch import TorchEncoder
from offeval.backends.llama.context import Context, Entry
from offeval.backends.llama.model import GgufModel
from offeval.cases import Message
from offeval.errors import SetupError
from offeval.store.cache import Cache
from offeval.store.catalog import find_entry
from offeval.store.download import download
from offeval.store.install import Installer
from offeval.store.models import ModelStore
from offeval.toolkit import encoders
from offeval.toolkit.placement import Placement

TEXTS = [
    "What is the capital of Portugal?",
    "It costs $1,250.50, or €9 a day; that's 12% more!",
    "Naïve café owners  don't\tlike\nline breaks.",
    long_text(100),
]


@pytest.fixture
def checkpoint(request):
    """The original weights, which the store does not keep. pytest's cache does."""

    def fetch(name):
        entry, folder = find_entry(name), request.config.cache.mkdir(name)
        if not all((folder / file).exists() for file in entry.files):
            try:
                download(entry, folder)
            except SetupError:
                pytest.skip(f"the original weights of {name} cannot be downloaded")
        return folder

    return fetch


def assert_same_distribution(ours, theirs):
    """As near as 8-bit weights allow."""
    assert np.corrcoef(ours, theirs.numpy())[0, 1] > 0.99
    assert (torch.tensor(ours).softmax(-1) - theirs.softmax(-1)).abs().sum() / 2 < 0.1


def test_the_t5_conversion_gives_the_original_tokens_and_logits(installed, checkpoint):
    folder, model = checkpoint("flan-t5-base"), GgufModel(installed("flan-t5-base").path)
    tokenizer, original = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    for text in TEXTS:
        tokens = model.prompt_tokens([Message("user", text)])
        assert tokens == tokenizer(text).input_ids
        reply = [model.decoder_start(), *tokens[:3]]
        context = Context(model, cells=512, sequences=1)
        context.encode([Entry(token, position, (0,), True) for position, token in enumerate(tokens)])
        context.decode([Entry(token, position, (0,), True) for position, token in enumerate(reply)])
        with torch.no_grad():
            logits = original(input_ids=torch.tensor([tokens]), decoder_input_ids=torch.tensor([reply])).logits
        assert_same_distribution(context.logits(len(reply) - 1), logits[0, -1])


def test_the_llama_conversion_gives_the_original_tokens_and_logits(installed, checkpoint):
    folder, model = checkpoint("smollm2-135m"), GgufModel(installed("smollm2-135m").path)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    original = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for text in [*TEXTS, "雨 🎉 {x < 3}"]:
        tokens = model.prompt_tokens([Message("user", text)])
        chat = [{"role": "user", "content": text}]
        assert tokens == tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        context = Context(model, cells=512, sequences=1)
        context.decode([Entry(token, position, (0,), True) for position, token in enumerate(tokens)])
        with torch.no_grad():
            assert_same_distribution(context.logits(len(tokens) - 1), original(torch.tensor([tokens])).logits[0, -1])


@pytest.mark.parametrize("path", ["export", "folder"])
def test_embedding_mode_gives_the_cosine_of_sentence_transformers(offeval, installed, path):
    folder = installed("all-MiniLM-L6-v2").path
    responses = [*TEXTS, *RIGHT.values(), *WRONG.values()]
    cases = [case(str(n), text, "similarity", mode="embedding") for n, text in enumerate(responses)]
    run = offeval.run_cases(cases, *(["--embedder", folder] if path == "folder" else []))
    vectors = SentenceTransformer(str(folder)).encode([REFERENCE, *responses], normalize_embeddings=True)
    expected = np.maximum(0, vectors[1:] @ vectors[0])
    assert [result["score"] for result in run.results] == pytest.approx(expected, abs=1e-4)


def test_both_contradiction_paths_give_the_logits_of_sentence_transformers(installed):
    model = installed("nli-deberta-v3-base")
    pairs = [(REFERENCE, text) for text in [TEXTS[1], TEXTS[3], long_text(300), *RIGHT.values(), *WRONG.values()]]
    expected = CrossEncoder(str(model.path)).predict(pairs)
    in_integers, defining = OnnxEncoder(model.export), TorchEncoder(model.path, "contradiction", "cpu")
    assert np.array(defining.run(pairs)) == pytest.approx(expected, abs=1e-3)
    rough = np.array(in_integers.run(pairs))
    assert in_integers.precision == "int8"
    assert np.abs(rough - expected).mean() < 0.1
    assert list(rough.argmax(axis=1)) == list(expected.argmax(axis=1))
    for encoder in (in_integers, defining):
        assert encoder.run([(long_text(600), REFERENCE)]) == [None]


def test_a_pair_gets_the_same_logits_whatever_else_is_in_the_batch(installed):
    encoder = OnnxEncoder(installed("nli-deberta-v3-base").export)
    pairs = [(REFERENCE, text) for text in ["Yes.", "No.", "Never.", *TEXTS[:3], *WRONG.values()]]
    assert np.array(encoder.run(pairs)) == pytest.approx(np.array([encoder.run([p])[0] for p in pairs]), abs=2e-3)


def test_the_shortened_deberta_is_the_librarys_with_padding_and_far_distances(installed):
    library = CrossEncoder(str(installed("nli-deberta-v3-base").path))
    tokens = library.tokenizer([REFERENCE] * 2, [long_text(200), "No."], padding=True, return_tensors="pt")
    with torch.no_grad():
        assert torch.allclose(deberta.logits(library.model, **tokens), library.model(**tokens).logits, atol=1e-3)


def test_answers_in_integers_are_recalled_where_the_gpu_cannot_be_used(installed, monkeypatch):
    monkeypatch.setattr(encoders, "expected_torch_gpu", lambda: "cuda")
    monkeypatch.setattr(encoders, "torch_gpu", lambda: None)
    cache, writes = Cache(None, print), []
    for _ in range(2):
        model = encoders.Entailment(installed("nli-deberta-v3-base"), cache, Placement(True, None, print))
        model.relate([(REFERENCE, "No.")])
        writes.append(cache.writes)
    assert writes == [1, 1]


@pytest.fixture
def store_without_integers(installed, tmp_path):
    """Its contradiction model has an export that states no precision, as release 0.2 wrote it."""
    store = tmp_path / "store"
    old = store / "nli-deberta-v3-base"
    shutil.copytree(installed(old.name).path.parent, old, copy_function=os.symlink)
    manifest, shape = json.loads((old / "manifest.json").read_bytes()), b'{"window": 512, "padding_id": 0}'
    manifest["files"]["onnx/shape.json"] = {"size": len(shape), "sha256": hashlib.sha256(shape).hexdigest()}
    for file, content in {"manifest.json": json.dumps(manifest).encode(), "onnx/shape.json": shape}.items():
        (old / file).unlink()
        (old / file).write_bytes(content)
    yield store
    shutil.rmtree(store)


def test_pull_replaces_an_export_in_full_precision_without_downloading(installed, offeval, store_without_integers):
    name, store = "nli-deberta-v3-base", store_without_integers
    (store / name / "model" / "Thumbs.db").write_text("no part of the model")
    run = offeval("models", "pull", name, OFFEVAL_MODELS=str(store), HF_HUB_OFFLINE="1")
    assert (run.code, "Downloading" in run.err) == (0, False)
    renewed = ModelStore(store).sound(name)
    assert (renewed.export_precision, renewed.sha256) == ("int8", installed(name).sha256)
    assert len({path.stat().st_mode for path in renewed.export.iterdir()}) == 1


def test_where_integers_fail_pull_keeps_full_precision_and_does_not_try_again(store_without_integers, monkeypatch):
    def unsupported(*arguments):
        raise RuntimeError("no kernel for MatMulIntegerToFloat")

    monkeypatch.setattr(export, "quantize", unsupported)
    name, store, said = "nli-deberta-v3-base", ModelStore(store_without_integers), []
    for _ in range(2):
        Installer(store, said.append).pull(find_entry(name))
    assert said[-1] == f"{name} is already installed."
    assert store.get(name).export_precision == "fp32"
    assert {path.name for path in (store.root / name).iterdir()} == {"manifest.json", "model", "onnx"}
