"""Times `offeval run --metric similarity --mode embedding` on generated short rows, and finds its peak memory.

    python benchmarks/scale.py [--rows 100000 1000000] [--distinct TEXTS] [-- FLAGS FOR offeval run]

Each size is one whole process, with a cold cache and a .jsonl output. Every text is distinct unless --distinct limits
them. A million distinct rows need about 6 GB in the temporary folder.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from generated import SIMILARITY, write_rows
from racing import Cost, run_process


def measure(folder: Path, rows: int, flags: list[str]) -> Cost:
    command = [sys.executable, "-m", "offeval", "run", "rows.jsonl", *SIMILARITY, "--output", "out.jsonl", *flags]
    os.environ["OFFEVAL_CACHE"] = str(folder / "cache")
    cost = run_process(command, folder)
    with (folder / "out.jsonl").open("rb") as output:
        if sum(1 for _ in output) != rows:
            sys.exit("The output does not have every row once.")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--distinct", type=int, metavar="TEXTS", help="at the largest size; the others in proportion")
    parser.add_argument("flags", nargs="*")
    arguments = parser.parse_args()
    print("| Rows | Distinct texts | Seconds | Times the first | Peak memory |\n|---|---|---|---|---|", flush=True)
    first = None
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as name:
            wanted = arguments.distinct and max(2, arguments.distinct * rows // max(arguments.rows))
            distinct = write_rows(Path(name, "rows.jsonl"), rows, wanted)
            seconds, megabytes = measure(Path(name), rows, arguments.flags)
        first = first or seconds
        print(f"| {rows:,} | {distinct:,} | {seconds:,.1f} | {seconds / first:.1f} | {megabytes:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
