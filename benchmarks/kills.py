"""Kills a run at random moments, resumes it each time, and compares its results with an unbroken run's.

    python benchmarks/kills.py [--rows 30000] [--kills 20] [--seed 0] [-- FLAGS FOR offeval run, such as --no-cache]

Each kill comes at a random time after the run has saved a random number of rows; one in five comes while it starts.
It exits with 1 unless every kill hit the one run, and that has every row once, with the same status and cosine.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generated import SIMILARITY, write_rows

TOLERANCE = 0.005


def start(folder: Path, flags: list[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "offeval", "run", "../rows.jsonl", *SIMILARITY, "--output", "out.jsonl", *flags]
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("ab") as log:
        env = os.environ | {"OFFEVAL_CACHE": str(folder / "cache")}
        return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=log)


def finish(folder: Path, flags: list[str]) -> list[dict]:
    if start(folder, flags).wait() not in (0, 1):
        sys.exit((folder / "log").read_text("utf-8"))
    return [json.loads(line) for line in (folder / "out.jsonl").read_bytes().splitlines()]


def saved_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob(".offeval/runs/*/results.jsonl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("flags", nargs="*")
    arguments = parser.parse_args()
    chance, resuming = random.Random(arguments.seed), ["--resume", *arguments.flags]
    with tempfile.TemporaryDirectory() as name:
        whole, broken = Path(name, "whole"), Path(name, "broken")
        write_rows(Path(name, "rows.jsonl"), arguments.rows)
        started = time.perf_counter()
        expected = finish(whole, arguments.flags)
        longest_wait = min(3, (time.perf_counter() - started) / (3 * arguments.kills))
        kills = 0
        for mark in sorted(chance.uniform(0, 0.7) * saved_bytes(whole) for _ in range(arguments.kills)):
            process = start(broken, resuming)
            is_at_start = chance.random() < 0.2
            while not is_at_start and process.poll() is None and saved_bytes(broken) < mark:
                time.sleep(0.01)
            time.sleep(chance.uniform(0, longest_wait))
            kills += process.poll() is None
            process.kill()
            process.wait()
        results = finish(broken, resuming)
        runs = len(list(broken.glob(".offeval/runs/*/run.json")))
    same_rows = [(row["id"], row["status"]) for row in results] == [(row["id"], row["status"]) for row in expected]
    gap = max(abs(ours["score"] - theirs["score"]) for ours, theirs in zip(results, expected, strict=False))
    print(f"Kills: {kills}. Runs: {runs}. Rows: {len(results):,}.")
    print(f"Same ids and statuses: {same_rows}. Largest difference in cosine: {gap:.6f}.")
    sys.exit(not (same_rows and gap <= TOLERANCE and kills == arguments.kills and runs == 1))


if __name__ == "__main__":
    main()
