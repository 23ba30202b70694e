"""Says whether a model's answers mean the same as your reference answers, on your own machine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offeval.api import adherence, assert_adheres, assert_similar, evaluate, similarity
    from offeval.core.errors import InputError, OffevalError, SetupError
    from offeval.core.results import CaseResult, CheckResult, Summary, Vote
    from offeval.evaluation import Evaluation

__version__ = "0.4.0"
__all__ = [
    "CaseResult",
    "CheckResult",
    "Evaluation",
    "InputError",
    "OffevalError",
    "SetupError",
    "Summary",
    "Vote",
    "adherence",
    "assert_adheres",
    "assert_similar",
    "evaluate",
    "similarity",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line does not wait for what it does not need.
    if name in __all__:
        for module in ("core.errors", "core.results", "api"):
            if hasattr(found := import_module(f"offeval.{module}"), name):
                return getattr(found, name)
    raise AttributeError(f"module 'offeval' has no attribute {name!r}")
