"""Every option, declared once for the command line, `offeval.yaml` and Python.

A new one is an entry of `Options`, and a field of the same name in `Settings`. `--help` waits for this module, so it
imports nothing slow.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

from offeval.checks.registry import METRICS
from offeval.core.choices import MAX_REPEAT, MAX_VOTES, VOTES, Device, Mode
from offeval.inputs.settings.values import (
    checked_address,
    checked_choice,
    checked_encoding,
    checked_share,
    checked_variable_name,
    checked_whole,
)

MAX_MILLISECONDS = 86_400_000
MAX_RETRIES = 20

_METRIC_NAMES = ", ".join(METRICS).replace("adherence", "adherence (the default)", 1)


class Option(NamedTuple):
    help: str
    metavar: str | None = None
    between: tuple[int, int] | None = None
    validator: Callable[[Any], Any] | None = None
    """It raises ValueError, with the fix. Without one, the type and the range decide."""
    in_file: bool = False
    """Whether `offeval.yaml` has it too."""
    flag: str | None = None
    """If it is not spelt as the name is. One that starts with `--no-` gives False."""
    type: Any = None
    """Of the flag's value and the file's. By default, the first that the annotation allows."""

    def checked(self, value: Any) -> Any:
        if self.validator:
            return self.validator(value)
        if get_origin(self.type) is Literal:
            return checked_choice(value, get_args(self.type))
        if self.between:
            return checked_whole(value, *self.between)
        return str(value) if self.type is Path else self.type(value)


class Options(TypedDict, total=False):
    """Each is the flag of the same name. None means that it was not given."""

    metrics: Annotated[
        str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None,
        Option(f"For datasets; repeatable: {_METRIC_NAMES}.", "NAME", in_file=True, flag="--metric", type=list[str]),
    ]
    mode: Annotated[
        Mode | None,
        Option(
            "How similarity is measured, where a case does not say. auto (the default) fails contradictions.",
            in_file=True,
        ),
    ]
    threshold: Annotated[
        float | Mapping[str, float] | None,
        Option(
            "The score that passes, where a case sets none. With several checks: similarity=0.8.", "X", type=list[str]
        ),
    ]
    votes: Annotated[
        int | None,
        Option(f"The judge's votes, where a case sets none. Default: {VOTES}.", "N", (1, MAX_VOTES), in_file=True),
    ]
    fast: Annotated[bool | None, Option("Score adherence by the verifier alone, without votes.", in_file=True)]
    judge: Annotated[
        str | Path | None, Option("Default: the best catalog judge installed.", "NAME|FILE.gguf", in_file=True)
    ]
    trust_judge: Annotated[bool | None, Option("Use a judge that failed its exam.")]
    embedder: Annotated[str | Path | None, Option("Default: all-MiniLM-L6-v2.", "NAME|FOLDER", in_file=True)]
    verifier: Annotated[
        str | Path | None,
        Option("Such as one that `offeval tune` made. Default: deberta-v3-large.", "NAME|FOLDER", in_file=True),
    ]
    device: Annotated[Device | None, Option("Where models run. Default: auto.", in_file=True)]
    responses: Annotated[Path | str | None, Option("Recorded responses, joined by id.", "FILE")]
    cache: Annotated[bool | None, Option("Neither read nor write the cache.", flag="--no-cache")]
    resume: Annotated[bool | None, Option("Finish the latest unfinished run of this input.")]
    ray: Annotated[str | None, Option("Score on Ray: on this machine, or a cluster.", "[ADDRESS]")]
    label: Annotated[str | None, Option("A name for this run in `offeval history`.", "TEXT")]
    fail_under: Annotated[
        float | None, Option("Exit 0 at this pass rate (0 to 1).", "RATE", (0, 1), checked_share, in_file=True)
    ]
    tags: Annotated[
        str | Sequence[str] | None, Option("Run the cases that have any of these tags.", "T", type=list[str])
    ]
    config: Annotated[Path | str | None, Option("The settings file. Default: ./offeval.yaml.", "FILE")]
    redact: Annotated[bool | None, Option("Hide secrets in everything that is written.")]
    offline: Annotated[bool | None, Option("Contact no other machine, whatever the settings say.", in_file=True)]

    provider: Annotated[
        str | None,
        Option("Who answers: gguf, openai, azure-openai, ollama, python or command.", "NAME", in_file=True),
    ]
    model: Annotated[str | Path | None, Option("The model under test.", "NAME|FILE", in_file=True)]
    base_url: Annotated[str | None, Option("Its OpenAI-compatible server.", "URL", validator=checked_address)]
    api_key_env: Annotated[
        str | None, Option("The variable with that server's key.", "NAME", validator=checked_variable_name)
    ]
    function: Annotated[
        str | Callable[..., Any] | None, Option("A Python function to test.", "MODULE:NAME", in_file=True)
    ]
    command: Annotated[str | None, Option("A command to test. It reads the prompt from standard input.", in_file=True)]
    concurrency: Annotated[
        int | None, Option("Calls at once. Default: 4 to a server, else 1.", "N", (1, 256), in_file=True)
    ]
    timeout: Annotated[
        float | None,
        Option("For each attempt, where a case sets none.", "MS", (1, MAX_MILLISECONDS), in_file=True, type=int),
    ]
    retries: Annotated[
        int | None, Option("Further attempts, where a case sets none.", "N", (0, MAX_RETRIES), in_file=True)
    ]
    max_tokens: Annotated[int | None, Option("The limit on a generated response.", "N", (1, 1_000_000))]
    repeat: Annotated[
        int | None, Option("Ask N times, and report which cases are flaky.", "N", (1, MAX_REPEAT), in_file=True)
    ]

    encoding: Annotated[
        str | None,
        Option(
            "Of the datasets. Default: UTF-8, UTF-16 or Windows-1252, as found.", "NAME", validator=checked_encoding
        ),
    ]
    columns: Annotated[
        Mapping[str, str] | None, Option("The dataset's column for this role.", "NAME", in_file=True, type=str)
    ]


def _declared(annotation: Any) -> Option:
    allowed = get_args(annotation)[0]
    option: Option = annotation.__metadata__[0]
    return option._replace(type=option.type or get_args(allowed)[0])


OPTIONS = {name: _declared(annotation) for name, annotation in Options.__annotations__.items()}


def flag_of(name: str) -> str:
    return OPTIONS[name].flag or f"--{name.replace('_', '-')}"
