"""Times whole processes on the first rows of a JSONL dataset, beside a plain sentence-transformers script.

    python benchmarks/speed.py DATASET.jsonl [--rows 20 1500] [--repeats 3]

A row has `references` and `response`. Each figure is the median of alternating repeats, with a cold cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

from offeval.store.models import ModelStore

PEER = """
import json, sys
from sentence_transformers import CrossEncoder, SentenceTransformer
rows = [json.loads(line) for line in open("rows.jsonl")]
pairs = [(reference, row["response"]) for row in rows for reference in row["references"]]
texts = list(dict.fromkeys(text for pair in pairs for text in pair))
vectors = dict(zip(texts, SentenceTransformer(sys.argv[1]).encode(texts, normalize_embeddings=True)))
close = [pair for pair in pairs if vectors[pair[0]] @ vectors[pair[1]] >= 0.75]
if sys.argv[2:]:
    CrossEncoder(sys.argv[2]).predict(close + [pair[::-1] for pair in close])
"""
API = "import offeval; offeval.evaluate('rows.jsonl', metrics='similarity', mode='embedding', cache=False)"
RULE = {"response": "Order 12 is ready.", "expected": {"type": "regex", "pattern": r"\d+"}}


def commands() -> dict[str, list[str]]:
    store = ModelStore()
    embedder, checker = (str(store.get(name).path) for name in ("all-MiniLM-L6-v2", "nli-deberta-v3-base"))
    run = ["-m", "offeval", "run"]
    similarity = [*run, "rows.jsonl", "--metric", "similarity"]
    return {
        "Plain sentence-transformers": ["-c", PEER, embedder],
        "`--mode embedding`": [*similarity, "--mode", "embedding", "--no-cache"],
        "The same from Python": ["-c", API],
        "Plain, with its `CrossEncoder` on the pairs that pass": ["-c", PEER, embedder, checker],
        "Default similarity": similarity,
        "Default similarity again, cached": similarity,
        "A scenario of `regex` cases": [*run, "rules.yaml"],
    }


def time_each(folder: Path, repeat: int) -> dict[str, float]:
    seconds = {}
    env = os.environ | {"OFFEVAL_CACHE": str(folder / f"cache-{repeat}"), "HF_HUB_OFFLINE": "1"}
    for name, arguments in commands().items():
        started = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
        seconds[name] = time.perf_counter() - started
        if done.returncode and "pass rate" not in done.stdout:
            sys.exit(f"{name} failed:\n{done.stderr}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 1500])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    columns = []
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as name, arguments.dataset.open("rb") as source:
            folder = Path(name)
            (folder / "rows.jsonl").write_bytes(b"".join(islice(source, rows)))
            (folder / "rules.yaml").write_text(json.dumps({"cases": [{"id": n, **RULE} for n in range(rows)]}))
            repeats = [time_each(folder, repeat) for repeat in range(arguments.repeats)]
        columns.append({work: median(seconds[work] for seconds in repeats) for work in repeats[0]})
    print(f"| Work | {' | '.join(f'{rows:,} rows' for rows in arguments.rows)} |\n|---{'|---' * len(columns)}|")
    for work in columns[0]:
        print(f"| {work} | {' | '.join(f'{column[work]:.2f} s' for column in columns)} |")


if __name__ == "__main__":
    main()
