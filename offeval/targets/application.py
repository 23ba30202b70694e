"""The user's own application as the model under test: a Python function or a command."""

import contextlib
import inspect
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import psutil

from offeval.backends.generation import Sample
from offeval.cases import Case
from offeval.errors import RequestError, SetupError
from offeval.settings import Settings
from offeval.targets.base import OneByOne
from offeval.usercode import call, load_function


class FunctionProvider(OneByOne):
    """Calls `function(prompt)`, or `function(messages=[...])` if it has a parameter of that name."""

    def __init__(self, reference: str, settings: Settings, notice: Callable[[str], None]) -> None:
        super().__init__("python", reference, settings)
        self._notice = notice
        self._function = load_function(reference, settings.code_folder)
        self._parameters: list[str] = []
        with contextlib.suppress(ValueError):  # a built-in may have no signature
            self._parameters = list(inspect.signature(self._function).parameters)

    def _ask(self, case: Case, timeout: float | None) -> Sample:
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
        return Sample(response, True)


class CommandProvider(OneByOne):
    """Writes the prompt to a command's standard input and reads its standard output. No shell sees either."""

    def __init__(self, command: str, settings: Settings) -> None:
        try:
            self._arguments = shlex.split(command, posix=os.name != "nt")
        except ValueError as error:
            raise SetupError(f"the command cannot be read ({error}). Check its quotes.") from error
        program = self._arguments[0] if self._arguments else ""
        if not shutil.which(program):
            raise SetupError(f"the command `{program}` was not found, or is not executable. Check its path.")
        # Only the program is recorded: its arguments may hold a secret.
        super().__init__("command", Path(program).name, settings)

    def _ask(self, case: Case, timeout: float | None) -> Sample:
        environment = os.environ | {"OFFEVAL_SYSTEM_PROMPT": case.system_prompt}
        pipe = subprocess.PIPE
        try:
            with subprocess.Popen(self._arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as process:
                try:
                    output, errors = process.communicate(case.conversation.encode(), timeout)
                finally:
                    _stop(process)
            text = output.decode()
        except subprocess.TimeoutExpired as error:
            raise RequestError(f"{self.model} timed out after {timeout:g} s.") from error
        except UnicodeDecodeError as error:
            raise RequestError(f"{self.model} printed something that is not UTF-8 text.") from error
        except (OSError, ValueError) as error:
            raise RequestError(f"{self.model} could not be run ({error}).") from error
        if process.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise RequestError(f"{self.model} exited with status {process.returncode}. {last_line}".strip())
        return Sample(text.removesuffix("\n").removesuffix("\r"), True)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a command that is still running, and whatever it started."""
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
        process.kill()
