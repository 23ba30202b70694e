"""How often each check agrees with the labels of each `.jsonl` set in some folders.

    python benchmarks/agreement.py FOLDER... [--per-label 50] [--both-halves] [--no-cache] [--check adherence ...]

An error counts as a disagreement. The models' raw outputs stay in offeval's cache; the checks share them, so true
times need `--no-cache`.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from labelled import Row, sample

import offeval
from offeval.judges import starter
from offeval.text.relevance import words

Verdicts = list[bool | None]
Check = Callable[[list[Row], bool], Verdicts]
"""Is given the rows, and whether the cache may be used."""
RESAMPLES = 2000
GENERATOR = np.random.default_rng(0)


def contains(row: Row) -> bool:
    response = f" {' '.join(words(row['response']))} "
    return any(f" {' '.join(words(reference))} " in response for reference in row["references"])


def token_f1(row: Row) -> bool:
    response = Counter(words(row["response"]))
    references = [Counter(words(reference)) for reference in row["references"]]
    return any(4 * (response & other).total() >= response.total() + other.total() for other in references)  # F1 >= 0.5


def by_offeval(**options: Any) -> Check:
    def verdicts(rows: list[Row], cache: bool) -> Verdicts:
        results = offeval.evaluate(rows, cache=cache, **options).results
        return [None if result.status == "error" else result.passed for result in results]

    return verdicts


def without_findings(rows: list[Row], cache: bool) -> Verdicts:
    with patch.object(starter, "prompt_for", partial(starter.prompt_for, with_findings=False)):
        return CHECKS["adherence"](rows, cache)


CHECKS: dict[str, Check] = {
    "containment": lambda rows, _: [contains(row) for row in rows],
    "token-f1": lambda rows, _: [token_f1(row) for row in rows],
    "cosine": by_offeval(metrics="similarity", mode="embedding"),
    "similarity": by_offeval(metrics="similarity"),
    "adherence": by_offeval(metrics="adherence"),
    "fast": by_offeval(metrics="adherence", fast=True),
    "judge-alone": without_findings,
}


def accuracies(rows: list[Row], verdicts: Verdicts) -> np.ndarray:
    """The agreement on right and on wrong answers: as measured, then in each bootstrap resample."""
    by_label = []
    for label in (True, False):
        agreed = np.array(
            [verdict == label for row, verdict in zip(rows, verdicts, strict=True) if row["label"] == label]
        )
        by_label.append([agreed.mean(), *GENERATOR.choice(agreed, (RESAMPLES, len(agreed))).mean(axis=1)])
    return np.array(by_label)


def line(check: str, name: str, agreement: np.ndarray, errors: int, seconds: float) -> str:
    balanced = agreement.mean(axis=0)
    low, high = np.percentile(balanced[1:], [2.5, 97.5])
    right_failed, wrong_passed = 1 - agreement[:, 0]
    return (
        f"| {check} | {name} | {balanced[0]:.3f} ({low:.2f}-{high:.2f}) | {wrong_passed:.0%} | {right_failed:.0%} "
        f"| {errors} | {seconds:.3f} |"
    )


def by_kind(rows: list[Row], verdicts: Verdicts) -> str:
    cases = Counter(row.get("kind") for row in rows)
    agreed = Counter(row.get("kind") for row, verdict in zip(rows, verdicts, strict=True) if verdict == row["label"])
    return ", ".join(f"{kind} {agreed[kind]}/{count}" for kind, count in sorted(cases.items(), key=str))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--per-label", type=int, default=50, help="right answers from each set, and as many wrong ones")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--both-halves", dest="half", action="store_const", const=None)
    parser.add_argument("--set", action="append", help="the name of a file, without .jsonl. Default: all")
    parser.add_argument("--by-kind", action="store_true", help="also give the agreement on each `kind` of case")
    parser.add_argument("--no-cache", action="store_true")
    parser.add_argument("--check", "--measure", action="append", choices=CHECKS)
    arguments = parser.parse_args()
    found = (path for folder in arguments.folders for path in sorted(folder.glob("*.jsonl")))
    paths = [path for path in found if path.stem in (arguments.set or [path.stem])]
    if not paths:
        parser.error("no .jsonl file was found")
    sets = {path.stem: sample(path, arguments.half, arguments.per_label) for path in paths}

    print("| Check | Set | Balanced accuracy (95% interval) | Wrong passed | Right failed | Errors | Seconds a case |")
    print("|---|---|---|---|---|---|---|")
    for check in arguments.check or CHECKS:
        measured = []
        for name, rows in sets.items():
            started = time.perf_counter()
            verdicts = CHECKS[check](rows, not arguments.no_cache)
            measured.append(
                (accuracies(rows, verdicts), verdicts.count(None), (time.perf_counter() - started) / len(rows))
            )
            print(line(check, name, *measured[-1]), flush=True)
            if arguments.by_kind:
                print(f"| | | {by_kind(rows, verdicts)} | | | | |", flush=True)
        agreements, errors, seconds = zip(*measured, strict=True)
        print(line(check, "mean", np.mean(agreements, axis=0), sum(errors), float(np.mean(seconds))), flush=True)


if __name__ == "__main__":
    main()
