"""Times offeval beside each baseline, on the same models and threads. `make bench` runs this.

    python benchmarks/speed.py [--data FOLDER] [--ragas PYTHON] [--only WORD]... [--repeats 3] [--no-bfloat]

Each figure is the median of alternating repeats, with a cold cache unless its row says otherwise. Ragas runs once.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from generated import SIMILARITY
from racing import Row, pairs, parser_for, race, run_process, timed

from offeval.models.store import ModelStore

PEERS = Path(__file__).with_name("peers").absolute()
EMBEDDER, VERIFIER = "all-MiniLM-L6-v2", "deberta-v3-large"
DEFAULT = ("--metric", "similarity")

Figures = dict[str, str]
"""A line of the table, by column."""
COLUMNS = ("Baseline", "offeval", "Speed-up", "Peak memory: baseline, offeval", "Ragas")


def path_of(model: str) -> str:
    return str(ModelStore().require(model).path)


def figures(seconds: dict[str, float], unit: str = "s") -> Figures:
    scale = 1000 if unit.startswith("ms") else 1
    shown = {name.replace("baseline", "Baseline"): f"{own * scale:.2f} {unit}" for name, own in seconds.items()}
    return shown | {"Speed-up": f"{seconds['baseline'] / seconds['offeval']:.1f}x"}


@contextmanager
def folder_with(rows: list[Row]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        yield Path(name)


def whole_processes(
    rows: list[Row], repeats: int, *, flags: tuple[str, ...], ragas: str | None = None, is_cached: bool = False
) -> Figures:
    models = [path_of(EMBEDDER)] + [path_of(VERIFIER)] * (flags == DEFAULT)
    commands = {
        "baseline": [sys.executable, str(PEERS / "plain.py"), *models],
        "offeval": [sys.executable, "-m", "offeval", "run", "rows.jsonl", *flags],
    } | ({"Ragas": [ragas, str(PEERS / "with_ragas.py"), *models]} if ragas else {})
    megabytes = {}
    with folder_with(rows) as folder:
        os.environ["OFFEVAL_CACHE"] = str(folder / "cache")

        def run(name: str) -> float:
            if not is_cached:
                shutil.rmtree(folder / "cache", ignore_errors=True)
            cost = run_process(commands[name], folder)
            megabytes[name] = cost.megabytes
            return cost.seconds

        if is_cached:
            race({name: partial(run, name) for name in commands if name != "baseline"}, 1)
        seconds = race({name: partial(run, name) for name in ("baseline", "offeval")}, repeats)
        if ragas:  # it takes minutes
            seconds["Ragas"] = run("Ragas")
    return figures(seconds) | {COLUMNS[3]: f"{megabytes['baseline']:,.0f} MB, {megabytes['offeval']:,.0f} MB"}


def help_page(_: list[Row], repeats: int) -> Figures:
    with folder_with([]) as folder:
        command = [sys.executable, "-m", "offeval", "--help"]
        seconds = race({"offeval": lambda: run_process(command, folder).seconds}, repeats)
    return {"offeval": f"{seconds['offeval']:.2f} s"}


def verifier(rows: list[Row], repeats: int) -> Figures:
    from sentence_transformers import CrossEncoder

    from offeval.answers.comparison import compare
    from offeval.backends.encoders.onnx import OnnxEncoder
    from offeval.verifier.passes import passes

    compared = [compare(row.get("question", ""), row["reference"], row["response"]) for row in rows]
    texts = [(row["response"], fact.text) for row, each in zip(rows, compared, strict=True) for fact in each.facts]
    plain = CrossEncoder(path_of(VERIFIER), model_kwargs={"dtype": "float32"})
    ours = OnnxEncoder(ModelStore().require(VERIFIER).export)

    def verify() -> None:
        ours.run([one.tokens for each in compared for one in passes(each, ours.tokenizer, ours.window)])

    return figures(race({"baseline": lambda: timed(plain.predict, texts), "offeval": lambda: timed(verify)}, repeats))


def chat_judge(rows: list[Row], repeats: int, *, bfloat: bool) -> Figures:
    from judge import race_chat_judge

    return figures(race_chat_judge(rows, repeats, may_use_bfloat=bfloat), "ms")


def starter_judge(rows: list[Row], repeats: int, *, bfloat: bool) -> Figures:
    from judge import race_starter_judge

    return figures(race_starter_judge(rows, repeats, may_use_bfloat=bfloat))


def works(ragas: str | None, bfloat: bool) -> list[tuple[str, int, Callable[[list[Row], int], Figures]]]:
    """Whole processes come first: a child's peak memory starts from its parent's, which the rest make large."""
    by_cosine = partial(whole_processes, flags=SIMILARITY, ragas=ragas)
    return [
        ("`offeval --help`", 0, help_page),
        ("20 pairs, `--mode embedding`", 20, by_cosine),
        ("20 pairs, default similarity", 20, partial(whole_processes, flags=DEFAULT)),
        ("10,000 pairs, `--mode embedding`", 10_000, by_cosine),
        ("1,500 cached pairs, `--mode embedding`", 1500, partial(by_cosine, is_cached=True)),
        ("The verifier, 100 pairs", 100, verifier),
        ("Chat judge, 3 votes, 32 cases, a token", 32, partial(chat_judge, bfloat=bfloat)),
        ("Starter judge, 3 votes, 100 cases", 100, partial(starter_judge, bfloat=bfloat)),
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--ragas", type=os.path.abspath, metavar="PYTHON", help="of an environment that has Ragas")
    parser.add_argument("--only", action="append", metavar="WORD", help="the rows whose names have this in them")
    arguments = parser.parse_args()
    os.environ.update(HF_HUB_OFFLINE="1", RAGAS_DO_NOT_TRACK="true", TQDM_DISABLE="1")
    print(f"| Work | {' | '.join(COLUMNS)} |\n|---{'|---' * len(COLUMNS)}|")
    for name, count, measure in works(arguments.ragas, arguments.bfloat):
        if any(word in name for word in arguments.only or [""]):
            measured = measure(pairs(count, arguments.data), arguments.repeats)
            print(f"| {name} | {' | '.join(measured.get(column, '') for column in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    main()
