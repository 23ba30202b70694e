"""Times `offeval tune`, and measures what it gains on questions that it was never given.

    python benchmarks/tune.py LABELLED.jsonl [--labels 300] [--cases 300] [--shuffle] [--verifier NAME]

The labels are drawn from half of the file's questions, and the cases from the others. The command runs with a cold
cache, in a temporary store, which needs about 3 GB in the temporary folder. --shuffle shuffles the labels that it is
given, and nothing should then be installed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from labelled import Row, sample
from racing import run_process

from offeval.core.files import models_folder

OFFEVAL = [sys.executable, "-m", "offeval"]


def halves(path: Path) -> tuple[list[Row], list[Row]]:
    """Questions take turns. The halves of `sample` would not do: a set kept from our adapters may lie in only one."""
    rows = sample(path, None, sys.maxsize)
    random.Random(1).shuffle(rows)

    def group_of(row: Row) -> str:
        return str(row.get("group") or row.get("question") or row["id"])

    given = set(sorted(set(map(group_of, rows)))[::2])
    return [row for row in rows if group_of(row) in given], [row for row in rows if group_of(row) not in given]


def write(path: Path, rows: list[Row]) -> None:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def balanced_accuracy(folder: Path, rows: list[Row], verifier: str) -> float:
    """An error agrees with neither label."""
    output = folder / f"{verifier}.jsonl"
    command = [*OFFEVAL, "run", "cases.jsonl", "--fast", "--verifier", verifier, "--output", str(output)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not output.exists():
        sys.exit(done.stderr)
    statuses = [json.loads(line)["status"] for line in output.read_bytes().splitlines()]
    pairs = list(zip((row["label"] for row in rows), statuses, strict=True))
    agreeing = ((True, "pass"), (False, "fail"))
    return sum(pairs.count(pair) / sum(row["label"] == pair[0] for row in rows) for pair in agreeing) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--cases", type=int, default=300, help="at most; half are right answers")
    parser.add_argument("--shuffle", action="store_true")
    parser.add_argument("--verifier", default="deberta-v3-large", help="the installed one to start from")
    arguments = parser.parse_args()
    given, others = halves(arguments.data)
    labelled = given[: arguments.labels]
    if arguments.shuffle:
        labels = random.Random(2).sample([row["label"] for row in labelled], len(labelled))
        labelled = [row | {"label": label} for row, label in zip(labelled, labels, strict=True)]
    cases = [row for kind in (True, False) for row in [r for r in others if r["label"] == kind][: arguments.cases // 2]]

    with tempfile.TemporaryDirectory() as name:
        folder, base = Path(name), arguments.verifier
        (folder / "models").mkdir()
        (folder / "models" / base).symlink_to(models_folder() / base)
        os.environ.update(OFFEVAL_MODELS=str(folder / "models"), OFFEVAL_CACHE=str(folder / "cache"))
        write(folder / "labels.jsonl", labelled)
        write(folder / "cases.jsonl", cases)
        command = [*OFFEVAL, "tune", "labels.jsonl", "--name", "tuned", "--verifier", base]
        seconds, megabytes = run_process(command, folder, shows_output=True)
        before = balanced_accuracy(folder, cases, base)
        outcome = "not installed | "
        if (folder / "models" / "tuned").exists():
            after = balanced_accuracy(folder, cases, "tuned")
            outcome = f"{after:.3f} | {100 * (after - before):+.1f}"
    print("\n| Labels | Minutes | Peak memory | Other cases | Before | After | Points |\n|---|---|---|---|---|---|---|")
    print(f"| {len(labelled)} | {seconds / 60:.1f} | {megabytes:,.0f} MB | {len(cases)} | {before:.3f} | {outcome} |")


if __name__ == "__main__":
    main()
