"""Times adherence beside another release of offeval: whole processes, on the same cases, with cold caches.

    python benchmarks/against_release.py "OTHER_COMMAND" FILE.jsonl [--cases 100] [--repeats 1]

OTHER_COMMAND starts that release with its own models, as in "env OFFEVAL_MODELS=old-models old/bin/offeval".
"""

import argparse
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

from racing import race, run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=shlex.split)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    commands = {"other": arguments.other, "this": [sys.executable, "-m", "offeval"]}
    megabytes = {}

    def run(name: str, flags: list[str], folder: Path) -> float:
        cost = run_process([*commands[name], "run", "rows.jsonl", "--no-cache", "--fail-under", "0", *flags], folder)
        megabytes[name] = cost.megabytes
        return cost.seconds

    print("| Mode | The other release | This one | Speed-up | Peak memory: other, this |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        lines = arguments.file.read_bytes().splitlines(keepends=True)
        Path(folder, "rows.jsonl").write_bytes(b"".join(lines[: arguments.cases]))
        for mode, flags in (("Default", []), ("`--fast`", ["--fast"])):
            other, this = race({n: partial(run, n, flags, Path(folder)) for n in commands}, arguments.repeats).values()
            memory = ", ".join(f"{megabytes[name]:,.0f} MB" for name in commands)
            print(f"| {mode} | {other:.1f} s | {this:.1f} s | {other / this:.1f}x | {memory} |", flush=True)


if __name__ == "__main__":
    main()
