import os
import sqlite3
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from crashes import SIMILARITY
from examples import REFERENCE, RIGHT, case
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.models.cache import Cache, key_of
from offeval.vectors import reference_index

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
    from offeval.models.embedder import LocalEmbedder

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
    # More than a pipe holds goes each way, and the index on disk leaves the references unread.
    many = np.tile(vectors, (4, 1))
    assert reference_index.nearest(path, 600, np.split(vectors, 3), many)[:, 0].tolist() == list(range(600)) * 4


def filled(cache, numbers):
    entries = {key_of(str(number)): bytes(1500) for number in numbers}
    cache.put(entries)
    return list(entries)


def folder_size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("from_the_first_release", [False, True])
def test_a_full_cache_loses_its_oldest_entries_and_indexes(from_the_first_release, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFEVAL_CACHE_SIZE", "2MB")
    if from_the_first_release:
        with closing(sqlite3.connect(tmp_path / "cache-1.sqlite")) as old:
            old.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
                "CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
            )
    indexes = [reference_index.index_path(tmp_path, name) for name in ("old", "new")]
    for age, index in enumerate(indexes):
        index.parent.mkdir(exist_ok=True)
        index.write_bytes(bytes(400_000))
        os.utime(index, (age, age))
    with closing(Cache(tmp_path, pytest.fail)) as cache:
        batches = [filled(cache, range(start, start + 300)) for start in range(0, 3000, 300)]
        assert (len(cache.get(batches[0])), len(cache.get(batches[-1]))) == (0, 300)
    assert [index.exists() for index in indexes] == [False, True]
    assert 1_500_000 < folder_size(tmp_path) <= 2_000_000


def test_a_cache_too_small_for_the_run_changes_no_result(offeval):
    rows = [{"reference": f"Locker {n}", "response": f"Locker {n}"} for n in range(900)]
    run = offeval.run(offeval.write("rows.jsonl", rows), *SIMILARITY, OFFEVAL_CACHE_SIZE="1MB")
    assert (run.code, len(run.results)) == (0, 900)
    assert folder_size(offeval.folder / "cache") <= 1_000_000


def test_cache_info_and_clear(offeval):
    assert "Entries  0" in offeval("cache", "info").out
    assert offeval("cache", "clear").code == 0
    assert not (offeval.folder / "cache").exists()
    offeval.run_cases(CASES)
    offeval.write("cache/notes.txt", "mine")
    info = offeval("cache", "info", OFFEVAL_CACHE_SIZE="1.5 gb").out
    assert ("Entries  0" in info, "Indexes  1" in info, "1,500.0 MB" in info) == (False, True, True)
    with closing(Cache(offeval.folder / "cache", pytest.fail)) as in_use:
        keys = filled(in_use, range(1000))
        assert offeval("cache", "clear").code == 0
        assert in_use.get(keys) == {}
        assert folder_size(offeval.folder / "cache") < 200_000
        assert len(in_use.get(filled(in_use, range(5)))) == 5
    assert not list(offeval.folder.glob("cache/**/*.faiss"))
    assert (offeval.folder / "cache/notes.txt").read_text() == "mine"
    refused = offeval("cache", "info", OFFEVAL_CACHE_SIZE="lots")
    assert (refused.code, "OFFEVAL_CACHE_SIZE" in refused.err) == (2, True)


def test_many_writers_share_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFEVAL_CACHE_SIZE", "1MB")
    notices, together = [], threading.Barrier(6)

    def write(writer):
        together.wait()
        with closing(Cache(tmp_path, notices.append)) as cache:
            for turn in range(10):
                entries = {key_of(f"{writer} {turn} {n}"): bytes([writer, turn, n]) * 500 for n in range(40)}
                cache.put(entries)
                assert cache.get(list(entries)).items() <= entries.items()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert notices == []
    assert Cache(tmp_path, pytest.fail).count() > 100


@settings(max_examples=40)
@given(st.integers(0, 40_000), st.binary(min_size=1, max_size=60))
def test_no_damage_gives_a_wrong_answer_or_a_crash(offset, noise):
    entries = {key_of(str(n)): b"answer %d" % n * 20 for n in range(60)}
    with tempfile.TemporaryDirectory() as folder, closing(Cache(Path(folder), print)) as cache:
        cache.put(entries)
        cache.close()
        with Path(folder, "cache-1.sqlite").open("r+b") as database:
            database.seek(offset)
            database.write(noise)
        assert cache.get(list(entries)).items() <= entries.items()
        for _ in range(2):  # the first may be the one that finds the damage
            cache.put(entries)
        assert cache.get(list(entries)) == entries
