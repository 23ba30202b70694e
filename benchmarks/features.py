"""Times each feature as a whole process: at a usual size and at ten times that, with short and with long texts.

    python benchmarks/features.py [--only NAME]... [--judge] [--scale 1] [--keep FOLDER]

A short text is one sentence, and a long one about 2,000 characters. The rows repeat 30 pairs of texts, which are
cached beforehand, so that the models do not hide the rest; speed.py and judge.py time the models. Memory is that of the
largest process, in the largest of the four runs.
"""

import argparse
import os
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from feature_inputs import EXPECTATIONS, PAIRS, make
from generated import SIMILARITY
from racing import Cost, run_process


class Feature(NamedTuple):
    name: str
    command: str
    """Python's arguments."""
    cases: int = 1000
    is_cached: bool = False
    """Whether the models' answers are put in the cache first."""


def offeval(name: str, arguments: str, cases: int = 1000, *, is_cached: bool = True) -> Feature:
    return Feature(name, f"-m offeval {arguments}", cases, is_cached)


def python(name: str, code: str, path: str, cases: int = 1000) -> Feature:
    lines = f"import json, sys, offeval\npath = sys.argv[1]\n{code}"
    return Feature(name, shlex.join(["-c", lines, path]), cases, is_cached=True)


COSINE = " ".join(SIMILARITY)
RUN = f"run data.jsonl {COSINE}"
RULES = [kind for kind in EXPECTATIONS if kind not in ("similarity", "llm_grader")]
EACH_ROW = "for row in map(json.loads, open(path)): "
FEATURES = [
    *(offeval(f"`{kind}`", f"run {kind}.yaml", 500, is_cached=False) for kind in RULES),
    offeval("`contains`, with `--redact`", "run contains.yaml --redact", 500, is_cached=False),
    offeval("`similarity`", "run similarity.yaml", 500),
    offeval("`validate` a scenario", "validate combined.yaml", 500, is_cached=False),
    *(
        offeval(f"`validate` a `.{kind}`", f"validate data.{kind}", is_cached=False)
        for kind in ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")
    ),
    offeval("`run` a dataset by cosine", RUN),
    *(
        offeval(f"with `--output .{kind}`", f"{RUN} --output out.{kind}")
        for kind in ("jsonl", "csv", "parquet", "xml", "md", "html")
    ),
    offeval("with `--responses`", f"run prompts.jsonl {COSINE} --responses data.csv"),
    offeval("with `--function`", f"run prompts.jsonl {COSINE} --function user_code:answer"),
    offeval("with `--baseline`", f"{RUN} --baseline offeval-baselines/default.jsonl"),
    offeval("with `--resume`", f"{RUN} --resume"),
    offeval("with `--ray`", f"{RUN} --ray"),
    offeval("`compare`", "compare before.jsonl after.jsonl --output changes.html"),
    offeval("`report`", "report before.jsonl"),
    offeval("`calibrate` similarity", "calibrate data.jsonl --metric similarity", 200),
    offeval("`audit`, uncached", "audit data.jsonl --no-cache", 200, is_cached=False),
    python("Python: `evaluate` a scenario", "offeval.evaluate(path)", "combined.yaml", 500),
    python(
        "Python: `evaluate` a DataFrame",
        "import pandas; frame = pandas.read_json(path, lines=True)\n"
        "offeval.evaluate(frame, metrics=['similarity'], mode='embedding').to_pandas()",
        "data.jsonl",
    ),
    python(
        "Python: `similarity` in a loop",
        EACH_ROW + "offeval.similarity(row['reference'], row['response'])",
        "data.jsonl",
        50,
    ),
    Feature("pytest: `combined`", "-m pytest -q combined.yaml", 200),
    Feature("pytest: `similarity`", "-m pytest -q similarity.yaml", 200, is_cached=True),
]
JUDGED = [
    offeval(name, f"run {arguments} --no-cache", 2, is_cached=False)
    for name, arguments in {
        "`adherence`": "data.jsonl",
        "`llm_grader`": "llm_grader.yaml",
        "`context_adherence`": "documents.jsonl --metric context_adherence",
        "`similarity`, `mode: llm`": "data.jsonl --metric similarity --mode llm",
    }.items()
]
WARM_UP = offeval("warming the cache", "calibrate data.jsonl --metric similarity", PAIRS)


def measure(feature: Feature, root: Path, cases: int, is_long: bool) -> Cost:
    folder, arguments = root / f"{'long' if is_long else 'short'}-{cases}", shlex.split(feature.command)
    # A child's peak memory starts from its parent's, so this process must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(make, folder, [each for each in arguments if "\n" not in each], cases, is_long).result()
    return run_process([sys.executable, *arguments], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", metavar="NAME", help="the rows whose names have this in them")
    parser.add_argument("--judge", action="store_true", help="time the expectations that need a judge instead")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of cases")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the inputs there, to profile a command")
    arguments = parser.parse_args()
    offered = JUDGED if arguments.judge else FEATURES
    chosen = [each for each in offered if any(name in each.name for name in arguments.only or [""])]
    if not chosen:
        parser.error(f"--only matches none of: {'; '.join(each.name for each in offered)}")
    with tempfile.TemporaryDirectory() as name:
        root = (arguments.keep or Path(name)).absolute()
        os.environ["OFFEVAL_CACHE"] = str(root / "cache")
        if any(feature.is_cached for feature in chosen):
            for is_long in (False, True):
                measure(WARM_UP, root, WARM_UP.cases, is_long)
        print("| Feature | Cases | Short | Short, 10x | Long | Long, 10x | Peak memory |\n|" + "---|" * 7)
        for feature in chosen:
            cases = max(1, round(feature.cases * arguments.scale))
            costs = [
                measure(feature, root, cases * times, is_long) for is_long, times in product((False, True), (1, 10))
            ]
            times = [f"{cost.seconds:.1f} s" for cost in costs]
            peak = max(cost.megabytes for cost in costs)
            print(f"| {feature.name} | {cases:,} | {' | '.join(times)} | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
