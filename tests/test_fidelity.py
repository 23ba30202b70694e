"""Our conversions and exports against the libraries that define the models."""

import numpy as np
import pytest
import torch
from examples import REFERENCE, RIGHT, WRONG, case, long_text
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from offeval.backends.encoders.onnx import OnnxEncoder
from offeval.backends.encoders.pytorch import TorchEncoder
from offeval.backends.llama.context import Context, Entry
from offeval.backends.llama.model import GgufModel
from offeval.cases import Message
from offeval.errors import SetupError
from offeval.store.catalog import find_entry
from offeval.store.download import download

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
    pairs = [(REFERENCE, text) for text in [TEXTS[1], TEXTS[3], RIGHT["reworded"], WRONG["negated"]]]
    expected = CrossEncoder(str(model.path)).predict(pairs)
    for encoder in (OnnxEncoder(model.export), TorchEncoder(model.path, "contradiction", "cpu")):
        assert np.array(encoder.run(pairs)) == pytest.approx(expected, abs=1e-3)
        assert encoder.run([(long_text(600), REFERENCE)]) == [None]
