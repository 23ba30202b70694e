"""Times `offeval audit` on a large made-up set, and counts the planted faults that it finds.

    python benchmarks/audit.py DATASET.jsonl [--references 100000] [--planted 100]

The questions are random strings of the words in the dataset's `question` column. Half of the planted cases are
duplicates and half are conflicts. All are reworded, so that only the vector search can find them.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def made_up(vocabulary: list[str], count: int, planted: int) -> list[dict[str, str]]:
    draw = random.Random(0)
    rows = []
    for number in range(count - planted):
        subject = "the {} {} of the {} {}".format(*draw.sample(vocabulary, 4))
        question, reference = f"How long does {subject} last?", f"{subject} lasts {draw.randrange(10, 50)} days."
        rows.append({"id": str(number), "question": question, "reference": reference.capitalize()})
    for number, row in enumerate(draw.sample(rows, planted)):
        kind = ("duplicate", "conflict")[number % 2]
        question = (
            f"Can you tell me {row['question'].replace('How long does', 'how long').replace(' last?', ' lasts?')}"
        )
        reference = row["reference"] if kind == "duplicate" else f"{row['reference'].rsplit(' ', 2)[0]} 90 days."
        rows.append({"id": f"{kind} of {row['id']}", "question": question, "reference": reference})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--references", type=int, default=100_000)
    parser.add_argument("--planted", type=int, default=100)
    arguments = parser.parse_args()
    with arguments.dataset.open(encoding="utf-8") as file:
        words = {word for line in file for word in json.loads(line)["question"].split()}
    vocabulary = sorted(word for word in words if word.isascii() and word.isalpha() and len(word) > 3)
    rows = made_up(vocabulary, arguments.references, arguments.planted)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "set.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        command = [sys.executable, "-m", "offeval", "audit", "set.jsonl", "--output", "audit.json"]
        for cache in ("cold", "warm"):
            started = time.perf_counter()
            env = os.environ | {"OFFEVAL_CACHE": str(folder / "cache")}
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            if not (folder / "audit.json").exists():
                sys.exit(done.stderr)
            print(f"{len(rows):,} references, {cache} cache: {time.perf_counter() - started:.1f} s")
        audit = json.loads((folder / "audit.json").read_text())

    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"Peak memory: {peak:,.0f} MB. Coverage: {audit['coverage']}")
    for kind in ("duplicate", "conflict"):
        pairs = [sorted(case["id"] for case in each["cases"]) for each in audit["findings"] if each["kind"] == kind]
        found = sum(pair[1] == f"{kind} of {pair[0]}" for pair in pairs)
        planted = sum(row["id"].startswith(kind) for row in rows)
        print(f"{kind}: {found} of {planted} planted were found, and {len(pairs) - found} others")


if __name__ == "__main__":
    main()
