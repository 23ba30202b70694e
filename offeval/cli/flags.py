"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from offeval.core.errors import InputError

Threshold = Annotated[
    list[str] | None,
    Option(metavar="X", help="The score that passes, where a case sets none. With several measures: similarity=0.8."),
]
Mode = Annotated[
    Literal["auto", "embedding", "llm"] | None,
    Option(help="How similarity is measured, where a case does not say. auto (the default) fails contradictions."),
]
Votes = Annotated[int | None, Option(metavar="N", help="The judge's votes, where a case sets none. Default: 3.")]
Fast = Annotated[bool, Option("--fast", help="Score adherence by the verifier alone, without votes.")]
Judge = Annotated[str | None, Option(metavar="NAME|FILE.gguf", help="Default: the best catalog judge installed.")]
Embedder = Annotated[str | None, Option(metavar="NAME|FOLDER", help="Default: all-MiniLM-L6-v2.")]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"] | None, Option(help="Where models run. Default: auto.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
TrustJudge = Annotated[bool, Option("--trust-judge", help="Use a judge that failed its exam.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="The settings file. Default: ./offeval.yaml.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of the datasets. Default: UTF-8, UTF-16 or Windows-1252, as found.")
]
Offline = Annotated[bool, Option("--offline", help="Contact no other machine, whatever the settings say.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every case, whole, with every vote.")]
Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        metavar="NAME",
        help="For datasets; repeatable: adherence (the default), similarity, correctness, context_adherence, "
        "instruction_adherence.",
    ),
]


def parse_thresholds(given: list[str] | None) -> float | dict[str, float] | None:
    from offeval.inputs.settings.values import checked_share

    if not given:
        return None
    pairs = [text.rpartition("=") for text in given]
    try:
        thresholds = {name: checked_share(value) for name, _, value in pairs}
    except ValueError as error:
        raise InputError(f"--threshold: {error}") from error
    if "" in thresholds and len(given) > 1:
        raise InputError("--threshold: to give several, name the measure of each, as in similarity=0.8.")
    return thresholds.get("", thresholds)


Column = Annotated[str | None, Option(metavar="NAME", help="The dataset's column for this role.")]


def named_columns(*names: str | None) -> dict[str, str]:
    roles = ("id", "question", "reference", "response", "context")
    return {role: name for role, name in zip(roles, names, strict=True) if name}
