"""Problems that the user can fix. Each message says what happened, where, and what to do."""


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
