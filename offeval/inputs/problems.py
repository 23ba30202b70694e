"""Collects what is wrong with the inputs, so that the user hears of everything at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

from offeval.core.errors import InputError

if TYPE_CHECKING:
    from offeval.core.cases import Redaction

Severity = Literal["error", "invalid", "notice"]
"""An `invalid` input can still be run, but `offeval validate` rejects it."""

_MAX_SHOWN = 20


class Problem(NamedTuple):
    severity: Severity
    message: str


class Problems:
    def __init__(self) -> None:
        self.found: list[Problem] = []
        self.redactions: dict[Redaction, None] = {}
        """Those that the inputs have asked for so far. They apply to the messages too, which may quote the inputs."""

    def redact_with(self, redaction: "Redaction | None") -> None:
        if redaction:
            self.redactions[redaction] = None

    def add(self, severity: Severity, place: str, message: str) -> None:
        self.found.append(Problem(severity, f"{place}: {message}"))

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found.append(Problem("error", str(error)))

    def messages(self, *severities: Severity) -> list[str]:
        return list(dict.fromkeys(problem.message for problem in self.found if problem.severity in severities))

    def raise_errors(self) -> None:
        if errors := self.messages("error"):
            if len(errors) > _MAX_SHOWN:
                errors[_MAX_SHOWN:] = [f"... and {len(errors) - _MAX_SHOWN} more, which `offeval validate` lists."]
            raise InputError("\n".join(errors))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    import difflib  # `--help` loads this module

    options = list(choices)
    by_spelling = {option.lower(): option for option in options}
    near = difflib.get_close_matches(word[:100].lower(), by_spelling, n=1, cutoff=0.75)
    return f"Did you mean `{by_spelling[near[0]]}`?" if near else f"Use one of: {', '.join(options)}."
