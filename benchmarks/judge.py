"""Times a chat judge's votes beside a loop over `Llama.create_completion`, for each generated token.

    python benchmarks/judge.py [--data FOLDER] [--cases 32] [--tokens 48] [--repeats 3] [--no-bfloat]

Both have the same model, prompts, sampling and threads. The loop has the Q8_0 file, its quickest, and offeval whichever
it would use in a run. Only offeval goes on to read a verdict after each explanation.
"""

import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from unittest.mock import patch

from llama_cpp import Llama
from racing import Row, pairs, parser_for, race, timed

from offeval.backends.devices import compute_threads
from offeval.backends.generation import Job
from offeval.backends.llama import reply as guessing
from offeval.backends.llama.bfloat import quickest_file
from offeval.backends.llama.engine import Engine
from offeval.backends.llama.model import GgufModel
from offeval.backends.llama.reply import TOP_K
from offeval.judges import chat as chat_prompts
from offeval.judges import t5 as t5_prompts
from offeval.judges.requests import JudgeRequest
from offeval.models.catalog import find_entry
from offeval.models.install import Installer
from offeval.models.store import ModelStore

CHAT_JUDGE = "smollm2-135m"
VOTES = 3
TOKENS = 48


def engine_for(name: str, *, may_use_bfloat: bool = True) -> Engine:
    store = ModelStore()
    if store.get(name) is None:
        Installer(store, lambda news: print(news, file=sys.stderr)).pull(find_entry(name))
    model = store.require(name)
    return Engine(GgufModel(quickest_file(model.path, model.bfloat_copy if may_use_bfloat else None, use_gpu=False)))


def seeded_requests(rows: list[Row]) -> list[tuple[JudgeRequest, tuple[int, ...]]]:
    """Each with the seeds of its votes."""
    return [
        (
            JudgeRequest("adherence", row["response"], row["reference"], row["question"]),
            tuple(range(VOTES * n, VOTES * (n + 1))),
        )
        for n, row in enumerate(rows)
    ]


def race_chat_judge(
    rows: list[Row], repeats: int, tokens: int = TOKENS, *, may_use_bfloat: bool = True
) -> dict[str, float]:
    engine = engine_for(CHAT_JUDGE, may_use_bfloat=may_use_bfloat)
    model, threads = engine.model, compute_threads()
    plain = Llama(
        str(ModelStore().require(CHAT_JUDGE).path),
        n_ctx=2048,
        n_threads=threads,
        n_threads_batch=threads,
        verbose=False,
    )
    jobs = [
        replace(chat_prompts.vote_job(chat_prompts.prompts_for(request, engine.window)[0], seeds), max_tokens=tokens)
        for request, seeds in seeded_requests(rows)
    ]

    def complete(job: Job, seed: int) -> str:
        sampling = {"temperature": job.temperature, "top_k": TOP_K, "top_p": 1, "min_p": 0, "seed": seed}
        reply = plain.create_completion(model.prompt_tokens(job.messages), max_tokens=tokens, **sampling)
        return reply["choices"][0]["text"]

    def seconds_a_token(texts: Iterable[str]) -> float:
        started = time.perf_counter()
        written = sum(len(model.tokenize(text)) for text in texts)
        return (time.perf_counter() - started) / written

    def in_a_loop() -> Iterable[str]:
        yield from (complete(job, seed) for job in jobs for seed in job.seeds)

    def together() -> Iterable[str]:
        yield from (vote.text for votes in engine.run(jobs) for vote in votes)

    return race(
        {"baseline": lambda: seconds_a_token(in_a_loop()), "offeval": lambda: seconds_a_token(together())}, repeats
    )


def race_starter_judge(rows: list[Row], repeats: int, *, may_use_bfloat: bool = True) -> dict[str, float]:
    engine = engine_for("flan-t5-base", may_use_bfloat=may_use_bfloat)
    plain = engine_for("flan-t5-base", may_use_bfloat=False)
    jobs = [
        t5_prompts.vote_job(t5_prompts.prompts_for(t5_prompts.prepared(request), engine.window)[0], seeds)
        for request, seeds in seeded_requests(rows)
    ]

    @patch.object(guessing, "MAX_GUESSES", 0)  # a token a pass, as a plain loop over llama.cpp would go
    def one_at_a_time() -> None:
        for job in jobs:
            for number, seed in enumerate(job.seeds):
                plain.run([replace(job, seeds=(seed,), openings=(job.openings[number % len(job.openings)],))])

    return race({"baseline": lambda: timed(one_at_a_time), "offeval": lambda: timed(engine.run, jobs)}, repeats)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--cases", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=TOKENS, help="the most in one explanation")
    arguments = parser.parse_args()
    rows = pairs(arguments.cases, arguments.data)
    seconds = race_chat_judge(rows, arguments.repeats, arguments.tokens, may_use_bfloat=arguments.bfloat)
    print(f"Llama.create_completion: {1 / seconds['baseline']:.1f} tokens a second")
    print(f"offeval: {1 / seconds['offeval']:.1f} tokens a second")
    print(f"speedup: {seconds['baseline'] / seconds['offeval']:.2f}")


if __name__ == "__main__":
    main()
