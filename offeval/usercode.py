"""Finds and calls the user's Python functions. Only a flag, the settings file or an entry point can name one."""

import asyncio
import importlib
import importlib.util
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from offeval.errors import RequestError, SetupError


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """From `package.module:function` or `path/file.py:function`."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise SetupError(f"`{reference}` does not name a function. Write it as module:function.")
    roots = [Path.cwd(), folder.absolute()]
    _add_to_path(*roots)
    try:
        if module.endswith(".py"):
            function: Any = _import_file(next((r / module for r in roots if (r / module).exists()), Path(module)))
        else:
            function = importlib.import_module(module)
        for attribute in name.split("."):
            function = getattr(function, attribute)
    except (Exception, SystemExit) as error:
        raise SetupError(f"`{reference}` cannot be loaded ({_describe(error)}). Check its name.") from error
    if not callable(function):
        raise SetupError(f"`{reference}` is not a function. Name one.")
    return function  # type: ignore[no-any-return]


def _add_to_path(*folders: Path) -> None:
    sys.path[:0] = [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]


@cache
def _import_file(path: Path) -> ModuleType:
    """Under a name of its own: two files called checks.py are two modules."""
    _add_to_path(path.parent)
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{len(sys.modules)}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def call(name: str, work: Callable[[], Any], timeout: float | None = None) -> Any:
    """The result of `work`, awaited if need be. Whatever goes wrong in it is a RequestError."""
    awaited: list[Future[Any]] = []

    def attempt() -> Any:
        try:
            result = work()
            if inspect.isawaitable(result):
                awaited.append(asyncio.run_coroutine_threadsafe(_awaiting(result), _event_loop()))
                return awaited[0].result()
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise RequestError(f"{name} raised {_describe(error)}") from error
        return result

    if timeout is None:
        return attempt()
    outcome: Future[Any] = Future()

    def settle() -> None:
        try:
            outcome.set_result(attempt())
        except RequestError as error:
            outcome.set_exception(error)

    # Python cannot stop a thread, so one that overruns is left behind.
    threading.Thread(target=settle, daemon=True).start()
    if not wait([outcome], timeout).done:
        for task in awaited:
            task.cancel()
        raise RequestError(f"{name} timed out after {timeout:g} s.")
    return outcome.result()


async def _awaiting(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except SystemExit as error:  # it would stop the loop that other calls are waiting on
        raise RuntimeError(f"sys.exit({error.code})") from error


_loop_lock = threading.Lock()


def _event_loop() -> asyncio.AbstractEventLoop:
    with _loop_lock:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    """One loop for all calls, because async clients belong to the loop that first used them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ").encode(errors="replace").decode()
