"""Our conversions and exports against the libraries that define the models."""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest
import torch
from examples import REFERENCE, RIGHT, WRONG, case, long_text
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from offeval.answers.comparison import compare
from offeval.backends.encoders import export
from offeval.backends.encoders.base import Tokens
from offeval.backends.encoders.deberta import SpanNetwork
from offeval.backends.encoders.onnx import OnnxEncoder
from offeval.backends.encoders.pytorch import TorchVerifier
from offeval.backends.llama.context import BatchEntry, Context
from offeval.backends.llama.model import GgufModel
from offeval.core.cases import Message
from offeval.core.errors import SetupError
from offeval.models import encoders
from offeval.models.cache import Cache
from offeval.models.catalog import find_entry
from offeval.models.download import download
from offeval.models.install import Installer
from offeval.models.placement import Placement
from offeval.models.store import ModelStore
from offeval.models.verifier import Verifier
from offeval.verifier.findings import PlattScaling, findings_of, reading_of
from offeval.verifier.passes import passes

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
        context.encode([BatchEntry(token, position, (0,), True) for position, token in enumerate(tokens)])
        context.decode([BatchEntry(token, position, (0,), True) for position, token in enumerate(reply)])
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
        context.decode([BatchEntry(token, position, (0,), True) for position, token in enumerate(tokens)])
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


VERIFIER = "deberta-v3-large"


def laid_out(encoder, responses):
    comparisons = [compare("Can I borrow a laptop?", f"{REFERENCE} Bring your card.", text) for text in responses]
    return [(each, *passes(each, encoder.tokenizer, encoder.window)) for each in comparisons]


def test_the_verifier_in_integers_gives_the_chances_of_full_precision(installed):
    model = installed(VERIFIER)
    in_integers, defining = OnnxEncoder(model.export), TorchVerifier(model.path, "cpu")
    cases = laid_out(in_integers, [TEXTS[1], f"{long_text(150)} {REFERENCE}", *RIGHT.values(), *WRONG.values()])

    def chances(encoder):
        answers = zip(cases, encoder.run([one.tokens for _, one in cases]), strict=True)
        return [findings_of(c, reading_of(c, [(one, rows)]), PlattScaling()).chance for (c, one), rows in answers]

    assert in_integers.precision == "int8"
    assert chances(in_integers) == pytest.approx(chances(defining), abs=0.1)
    assert in_integers.run([Tokens((5,) * 2000, (0,) * 2000)]) == [None]


def test_a_case_gets_the_same_scores_whatever_else_is_in_the_batch(installed):
    encoder = OnnxEncoder(installed(VERIFIER).export)
    inputs = [one.tokens for _, one in laid_out(encoder, ["Yes.", "No.", "Never.", *WRONG.values()])]
    alone = [encoder.run([tokens])[0] for tokens in inputs]
    assert np.vstack(encoder.run(inputs)) == pytest.approx(np.vstack(alone), abs=2e-3)


def test_our_attention_is_the_librarys_with_padding_and_far_distances(tiny_deberta):
    network = SpanNetwork(tiny_deberta)
    ids = torch.randint(5, 100, (2, 600), generator=torch.Generator().manual_seed(0))
    mask = (torch.arange(600) < torch.tensor([[600], [40]])).long()
    states = []
    network.base.deberta.encoder.layer[-1].output.register_forward_hook(lambda *call: states.append(call[2]))
    with torch.no_grad():
        network(ids, mask, torch.zeros_like(ids))
        network.base.deberta(ids, mask)
    assert torch.allclose(states[0][mask == 1], states[1][mask == 1], atol=1e-4)


def test_answers_in_integers_are_recalled_where_the_gpu_cannot_be_used(installed, monkeypatch):
    monkeypatch.setattr(encoders, "expected_torch_gpu", lambda: "cuda")
    monkeypatch.setattr(encoders, "torch_gpu", lambda: None)
    cache, writes = Cache(None, print), []
    for _ in range(2):
        Verifier(installed(VERIFIER), cache, Placement(True, None, print)).verify([compare("", REFERENCE, "No.")])
        writes.append(cache.writes)
    assert writes == [1, 1]


def test_pull_gives_a_verifier_this_releases_adapter_without_downloading(installed, offeval, tmp_path, monkeypatch):
    store = ModelStore(tmp_path / "store")
    old = store.root / VERIFIER
    shutil.copytree(installed(VERIFIER).path.parent, old, copy_function=os.symlink)
    manifest, adapter = json.loads((old / "manifest.json").read_bytes()), b"another release's"
    manifest["files"]["model/adapter.safetensors"] = {"size": 17, "sha256": hashlib.sha256(adapter).hexdigest()}
    for file, content in {"manifest.json": json.dumps(manifest).encode(), "model/adapter.safetensors": adapter}.items():
        (old / file).unlink()
        (old / file).write_bytes(content)
    (old / "model" / "Thumbs.db").write_text("no part of the model")
    offeval.env["OFFEVAL_MODELS"] = str(store.root)
    refused = offeval.run_cases([case("a", RIGHT["reworded"])], "--fast")
    assert (refused.code, f"offeval models pull {VERIFIER}" in refused.err) == (2, True)

    monkeypatch.setattr(export, "export_onnx", lambda *_: "it takes a minute, and `make test` has just made one")
    said = []
    Installer(store, said.append).pull(find_entry(VERIFIER))
    assert not any("Downloading" in line for line in said)
    assert store.usable(store.sound(VERIFIER)).sha256 == installed(VERIFIER).sha256
    shutil.rmtree(store.root)
