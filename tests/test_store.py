import sys

import numpy as np
import pytest
from examples import REFERENCE, RIGHT, case

from offeval.store import reference_index
from offeval.store.cache import Cache, key_of

CASES = [
    case("right", RIGHT["reworded"], "similarity", mode="embedding"),
    case("mixed-up", REFERENCE, "similarity", "Parking is free on Sundays.", mode="embedding"),
]


def test_a_run_is_saved_with_its_format_and_provenance(offeval, installed):
    run = offeval.run_cases(CASES, "--threshold", "0.8")
    saved = offeval.last_run()
    assert (saved["format"], saved["status"]) == (1, "finished")
    assert saved["models"] == [
        {
            "name": "all-MiniLM-L6-v2",
            "role": "embedder",
            "sha256": installed("all-MiniLM-L6-v2").sha256,
            "device": "cpu",
        }
    ]
    assert saved["settings"]["thresholds"] == {"similarity": 0.8}
    assert saved["summary"]["failed"] == 1
    assert saved["prompt_versions"]["adherence"] >= 1
    assert run.results[1]["reason"] in (offeval.folder / ".offeval/runs" / saved["id"] / "results.jsonl").read_text()


def test_a_damaged_cache_and_index_are_rebuilt(offeval):
    first = offeval.run_cases(CASES)
    (index,) = offeval.folder.glob("cache/**/*.faiss")
    sound = index.read_bytes()
    index.write_bytes(sound[:100] + b"\x7f" * 400 + sound[500:])
    offeval.write("cache/cache-1.sqlite", b"not a database" * 1000)
    assert offeval.run("suite.yaml").results == first.results
    assert index.read_bytes() == sound


def test_a_cache_that_cannot_be_written_costs_only_time(offeval):
    offeval.write("cache", "a file, not a folder")
    run = offeval.run_cases(CASES)
    assert run.statuses == {"right": "pass", "mixed-up": "fail"}
    assert "OFFEVAL_CACHE" in run.err


def test_a_changed_value_is_not_trusted(tmp_path):
    cache, key = Cache(tmp_path, print), key_of("kind", "text")
    cache.put({key: b"the true answer"})
    assert cache.get([key]) == {key: b"the true answer"}
    cache.close()
    database = tmp_path / "cache-1.sqlite"
    database.write_bytes(database.read_bytes().replace(b"true", b"fake"))
    assert cache.get([key]) == {}


def test_each_distinct_text_is_embedded_once(in_process, monkeypatch):
    import offeval
    from offeval.toolkit.encoders import LocalEmbedder

    embedded, compute = [], LocalEmbedder._compute
    monkeypatch.setattr(LocalEmbedder, "_compute", lambda self, texts: embedded.extend(texts) or compute(self, texts))
    rows = [{"reference": f"Answer {n % 7}", "response": f"Answer {n % 5}"} for n in range(3000)]
    offeval.evaluate(rows, metrics="similarity", mode="embedding", cache=False)
    assert sorted(embedded) == [f"Answer {n}" for n in range(7)]


@pytest.mark.parametrize("way", ["flat", "quantised", "own process"])
def test_the_index_finds_the_nearest_reference_and_is_kept(way, tmp_path, monkeypatch):
    if way == "quantised":
        monkeypatch.setattr(reference_index, "QUANTISED_FROM", 10)
    if way == "own process":
        monkeypatch.setattr(sys, "platform", "darwin")
    vectors = np.random.default_rng(0).normal(size=(600, 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    path = tmp_path / "índice" / "a.faiss"
    for blocks in (np.split(vectors, 3), []):
        assert reference_index.nearest(path, 600, blocks, vectors[[5, 599]])[:, 0].tolist() == [5, 599]
