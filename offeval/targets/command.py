"""A command as the model under test."""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import IO

import mslex
import psutil

from offeval.backends.generation import Completion
from offeval.core.cases import Case
from offeval.core.errors import RequestError, SetupError, excerpt
from offeval.core.settings import Settings
from offeval.core.threads import OverrunError, in_background, result_within
from offeval.targets.base import OneByOne

_MAX_OUTPUT_BYTES = 20_000_000
_CHUNK_BYTES = 1 << 16


class CommandProvider(OneByOne):
    """Writes the prompt to a command's standard input and reads its standard output. No shell sees either."""

    def __init__(self, command: str, settings: Settings, notice: Callable[[str], None]) -> None:
        program, *arguments = split_command(command, windows=os.name == "nt") or [""]
        if not (found := shutil.which(program)):
            raise SetupError(f"the command `{program}` was not found, or is not executable. Check its path.")
        self._arguments = [found, *arguments]
        # Only the program is recorded: its arguments may hold a secret.
        super().__init__("command", Path(program).name, settings, notice)

    def _ask(self, case: Case, timeout: float | None) -> Completion:
        environment = os.environ | {"OFFEVAL_SYSTEM_PROMPT": case.system_prompt}
        pipe = subprocess.PIPE
        try:
            prompt = case.conversation.encode()
            process = subprocess.Popen(self._arguments, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
            try:
                text = result_within(in_background(lambda: self._converse(process, prompt)), timeout).decode()
            finally:
                _stop(process)
        except OverrunError:
            raise RequestError(f"{self.model} timed out after {timeout:g} s.") from None
        except UnicodeDecodeError as error:
            raise RequestError(f"{self.model} printed something that is not UTF-8 text.") from error
        except (OSError, ValueError) as error:
            raise RequestError(f"{self.model} could not be run ({error}).") from error
        return Completion(text.removesuffix("\n").removesuffix("\r"), True)

    def _converse(self, process: subprocess.Popen[bytes], prompt: bytes) -> bytes:
        """`Popen.communicate` would keep all that is printed, with no limit."""
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        assert stdin and stdout and stderr
        in_background(lambda: _write(stdin, prompt))
        complaint = in_background(lambda: _last_line(stderr))
        output = bytearray()
        with stdout:
            while chunk := stdout.read(_CHUNK_BYTES):
                output += chunk
                if len(output) > _MAX_OUTPUT_BYTES:
                    raise RequestError(
                        f"{self.model} printed more than {_MAX_OUTPUT_BYTES // 10**6} MB, and was stopped. It should "
                        "print only the response."
                    )
        if status := process.wait():
            raise RequestError(f"{self.model} exited with status {status}. {complaint.result()}".strip())
        return bytes(output)


def split_command(command: str, *, windows: bool) -> list[str]:
    try:
        return list(mslex.split(command, like_cmd=False)) if windows else shlex.split(command)
    except ValueError as error:
        raise SetupError(f"the command cannot be read ({error}). Check its quotes.") from error


def _write(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    with contextlib.suppress(OSError), pipe:  # a command need not read its input
        while rest:
            rest = rest[pipe.write(rest) :]


def _last_line(pipe: IO[bytes]) -> str:
    tail = b""
    with pipe:
        while chunk := pipe.read(_CHUNK_BYTES):
            tail = tail[-_CHUNK_BYTES:] + chunk
    return excerpt(tail.decode(errors="replace").strip().rpartition("\n")[2])


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a command that is still running, and whatever it started."""
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
        process.kill()
        process.wait()
