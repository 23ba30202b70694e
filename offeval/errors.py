"""Problems that the user can fix. Each message says what happened, where, and what to do."""


class OffevalError(Exception):
    """Base of every error that offeval shows without a traceback."""


class InputError(OffevalError):
    """A file, flag or argument cannot be used as it is."""


class SetupError(OffevalError):
    """A model, device or folder that the run needs is missing or damaged."""
