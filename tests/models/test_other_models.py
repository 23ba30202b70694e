"""Models that users bring, as their makers publish them."""

import json

import gguf
import pytest
from examples import REFERENCE, RIGHT, case
from sentence_transformers import SentenceTransformer

from offeval.backends.llama.model import GgufModel
from offeval.models.embedder import similarity_prompt
from offeval.models.store import ModelStore


@pytest.fixture
def shards(installed, tmp_path):
    reader = gguf.GGUFReader(installed("smollm2-135m").path)
    writer = gguf.GGUFWriter(tmp_path / "smol.gguf", "llama", split_max_tensors=100)
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            writer.add_key_value(name, field.contents(), *field.types[:2])
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(tmp_path.glob("smol-*.gguf"))


def test_a_split_gguf_is_added_whole_and_a_missing_part_is_named(offeval, installed, shards):
    offeval.with_only()
    assert (len(shards), offeval("models", "add", shards[1]).code) == (3, 0)
    joined = ModelStore(offeval.folder / "models").require("smol")
    assert GgufModel(joined.path).tokenize(REFERENCE) == GgufModel(installed("smollm2-135m").path).tokenize(REFERENCE)
    shards[2].unlink()
    refused = offeval("models", "add", shards[0], "--name", "other")
    assert (refused.code, shards[2].name in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "settings", "prompt"),
    [
        ("multilingual-e5-large", {}, "query: "),
        ("e5-small-v2", {}, "query: "),
        ("multilingual-e5-large-instruct", {}, ""),
        ("mine", {"prompts": {"query": "search: ", "STS": "task: sentence similarity | query: "}}, "task: sentence"),
        ("mine", {"prompts": {"query": "search: "}}, ""),
        ("e5-small-v2", {"prompts": {"query": "query: "}, "default_prompt_name": "query"}, ""),
    ],
)
def test_an_embedders_prompt(tmp_path, name, settings, prompt):
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(settings))
    assert similarity_prompt(name, tmp_path)[:14] == prompt


def test_the_prompt_comes_before_both_texts(offeval, installed):
    folder, named = installed("all-MiniLM-L6-v2").path, offeval.folder / "e5-small-v2"
    named.mkdir()
    for file in folder.iterdir():
        (named / file.name).symlink_to(file)
    run = offeval.run_cases([case("a", RIGHT["reworded"], "similarity", mode="embedding")], "--embedder", named)
    vectors = SentenceTransformer(str(folder)).encode([REFERENCE, RIGHT["reworded"]], prompt="query: ")
    assert run.results[0]["score"] == pytest.approx(vectors[0] @ vectors[1], abs=1e-4)
