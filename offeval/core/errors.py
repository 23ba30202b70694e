"""Problems that the user can fix. Each message says what happened, where, and what to do."""

import textwrap

_QUOTED_CHARACTERS = 300


class OffevalError(Exception):
    """Base of every error that offeval shows without a traceback."""


class InputError(OffevalError):
    """A file, flag or argument cannot be used as it is."""


class SetupError(OffevalError):
    """A model, device or folder that the run needs is missing or damaged."""


class RequestError(OffevalError):
    """One call to a server or to the user's code failed. It costs the cases that needed it, not the run."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(RequestError):
    """A server has never answered, so every other call would fail too."""


class TooLongError(RequestError):
    """A server refused a text for its length, or read only part of it."""


class OutOfTokensError(RequestError):
    """A model reached its limit on tokens before the first word of its reply."""


class CannotMatchError(Exception):
    """A pattern or a schema could not be applied to a text, which has so neither passed nor failed."""


def excerpt(text: str) -> str:
    """Another program's message, on one short line. No word is cut: half a secret would get past redaction."""
    start = text.lstrip()[: 10 * _QUOTED_CHARACTERS].encode(errors="replace").decode()
    return textwrap.shorten(start, _QUOTED_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def describe(error: BaseException) -> str:
    return excerpt(f"{type(error).__name__}: {error}".removesuffix(": "))
