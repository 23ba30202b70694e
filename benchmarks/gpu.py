"""Checks a GPU against the CPU, then times it against plain `SentenceTransformer.encode` on the same card.

    python benchmarks/gpu.py [--device cuda] [--texts 50000]

It exits with 1 if a check fails. `--device cpu` tries the script itself: the GPU's code, half precision included,
then runs on the CPU, and no speed is required.
"""

import argparse
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from sentence_transformers import SentenceTransformer

import offeval
from offeval.answers.comparison import compare
from offeval.backends.devices import present_gpu
from offeval.backends.encoders.half import TOLERANCE, largest_error
from offeval.backends.encoders.outputs import unit_rows
from offeval.backends.encoders.pytorch import load_encoder
from offeval.core.settings import Settings
from offeval.models.selection import Models
from offeval.models.store import LocalModel, ModelStore
from offeval.verifier.passes import passes

SPEED_UP = 2
TEXTS_PER_CALL = 2048  # what a run gives the embedder at a time: 1,024 rows
ROWS = [
    {"reference": "Helmets are included with every bike.", "response": response}
    for response in ("Every bike comes with a helmet included.", "Helmets are not included with any bike.")
]
Line = tuple[str, str, bool]


def sample_texts(count: int) -> list[str]:
    """Distinct texts of one to three sentences from the project's docs."""
    pages = " ".join(page.read_text("utf-8") for page in sorted(Path(__file__).parents[1].glob("docs/**/*.md")))
    sentences = re.findall(r"[A-Z][a-z ,']{25,150}\.", " ".join(pages.split()))
    chance = random.Random(0)
    return [f"{n}. {' '.join(chance.sample(sentences, chance.randint(1, 3)))}" for n in range(count)]


def agreement(model: LocalModel, device: str, texts: list[str]) -> Line:
    """Compares the cosine of every two texts, or what the verifier finds in pairs of them."""
    is_embedder = model.role == "embedder"
    encoder, on_cpu = (
        load_encoder(model.path, model.role, device, half=True),
        load_encoder(model.path, model.role, "cpu"),
    )
    items = texts
    if not is_embedder:
        pairs = (compare("What does the manual say?", texts[n - 1], text) for n, text in enumerate(texts))
        items = [each.tokens for pair in pairs for each in passes(pair, encoder.tokenizer, encoder.window)]
    ours, exact = (np.vstack(each.run(items)) for each in (encoder, on_cpu))
    if is_embedder:
        error = float(np.abs(unit_rows(ours) @ unit_rows(ours).T - unit_rows(exact) @ unit_rows(exact).T).max())
    else:
        error = largest_error(model.role, ours, exact)
    precision = "half precision" if encoder.precision == "fp16" else f"it {'; '.join(encoder.notices)}"
    quantity = "cosine" if is_embedder else "probability"
    return (
        f"{model.name}: largest {quantity} error, {len(items):,} inputs",
        f"{error:.5f} ({precision})",
        error <= TOLERANCE,
    )


def whole_run(device: str) -> Iterator[Line]:
    run = offeval.evaluate(ROWS, metrics=["similarity", "adherence"], device=device, cache=False)
    statuses = [[check.status for check in result.checks] for result in run.results]
    yield "Both checks on a right and a wrong answer", str(statuses), statuses == [["pass"] * 2, ["fail"] * 2]
    for model in run.models:
        yield f"{model.name}: device", model.device, model.device == device


def speed(model: LocalModel, device: str, texts: list[str], repeats: int) -> Iterator[Line]:
    plain = SentenceTransformer(str(model.path), device=device, local_files_only=True)

    def ours(some: list[str]) -> None:  # with the work that a run adds: cache keys, checks and storing
        with closing(Models(Settings(device=device, cache=False), print, len(some))) as models:
            for start in range(0, len(some), TEXTS_PER_CALL):
                models.embedder(model.name).embed(some[start : start + TEXTS_PER_CALL])

    def rate(work: Callable[[list[str]], object]) -> float:
        work(texts[:64])  # loads the model, and wakes the card
        started = time.perf_counter()
        work(texts)  # both return arrays on the CPU, so the GPU has finished
        return len(texts) / (time.perf_counter() - started)

    rates = [(rate(plain.encode), rate(ours)) for _ in range(repeats)]
    theirs, own = (median(column) for column in zip(*rates, strict=True))
    yield (
        f"Texts a second, against plain `encode`, {len(texts):,} texts",
        f"{own:,.0f} against {theirs:,.0f}: {own / theirs:.2f}x",
        device == "cpu" or own >= SPEED_UP * theirs,
    )


def checks(arguments: argparse.Namespace) -> Iterator[Line]:
    store, device, texts = ModelStore(), arguments.device, sample_texts(arguments.texts)
    embedder = store.require("all-MiniLM-L6-v2")
    Models(Settings(device=device), print).embedder(embedder.name)  # refuses a device that is not there
    yield agreement(embedder, device, texts[:2000])
    if not arguments.embedder_only:
        yield agreement(store.require("deberta-v3-large"), device, texts[: max(10, min(200, len(texts) // 10))])
        yield from whole_run(device)
    yield from speed(embedder, device, texts, arguments.repeats)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    gpu = present_gpu()
    parser.add_argument("--device", choices=["cuda", "mps", "cpu"], default=gpu.device if gpu else "cuda")
    parser.add_argument("--texts", type=int, help="default: 50,000, or 200 on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--embedder-only", action="store_true", help="leave out the verifier and the judge")
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    arguments.texts = arguments.texts or (200 if on_cpu else 50_000)
    print(f"| Check | {gpu.name if gpu and not on_cpu else arguments.device} | |\n|---|---|---|")
    passed = True
    for name, result, is_met in checks(arguments):
        print(f"| {name} | {result} | {'ok' if is_met else 'FAILED'} |", flush=True)
        passed &= is_met
    return 0 if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except offeval.OffevalError as error:
        sys.exit(f"Error: {error}")
