"""A Python function as the model under test."""

import contextlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from offeval.backends.generation import Completion
from offeval.core.cases import Case
from offeval.core.errors import RequestError
from offeval.core.settings import Settings
from offeval.targets.base import OneByOne
from offeval.usercode import call, load_function


class FunctionProvider(OneByOne):
    """Calls `function(prompt)`, or `function(messages=[...])` if it has a parameter of that name."""

    def __init__(self, given: str | Callable[..., Any], settings: Settings, notice: Callable[[str], None]) -> None:
        super().__init__("python", given if isinstance(given, str) else _name_of(given), settings, notice)
        self._function = load_function(given, settings.code_folder) if isinstance(given, str) else given
        self._parameters: list[str] = []
        with contextlib.suppress(ValueError):  # a built-in may have no signature
            self._parameters = list(inspect.signature(self._function).parameters)

    def _ask(self, case: Case, timeout: float | None) -> Completion:
        arguments, keywords = [case.conversation], {}
        if "messages" in self._parameters:
            keywords = {"messages": [{"role": m.role, "content": m.content} for m in case.prompt]}
            arguments = [] if self._parameters[0] == "messages" else arguments
        elif case.system_prompt:
            self._notice(f"{self.model} is not given the system prompt. To get it, add a `messages` parameter.")
        response = call(self.model, lambda: self._function(*arguments, **keywords), timeout)
        if not isinstance(response, str):
            raise RequestError(f"{self.model} returned {type(response).__name__}. It should return text.")
        try:
            response.encode()
        except UnicodeEncodeError as error:
            raise RequestError(f"{self.model} returned a lone surrogate, which is not text.") from error
        return Completion(response, True)


def _name_of(function: Callable[..., Any]) -> str:
    """Never its `repr`, which may show the keys that it holds."""
    while isinstance(function, partial):
        function = function.func
    named = function if inspect.isroutine(function) else type(function)
    return str(getattr(named, "__qualname__", "function")).rpartition("<locals>.")[2]
