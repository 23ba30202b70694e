"""Calls the user's function, so that whatever goes wrong in it costs only its own case."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

from offeval.core.errors import RequestError, describe
from offeval.core.threads import OverrunError, in_background, result_within
from offeval.usercode.awaiting import EventLoop, HeldUpError, shared_loop
from offeval.usercode.folder import forbid_moving, users_folder

_unfinished: set[object] = set()


def call(name: str, work: Callable[[], Any], timeout: float | None = None) -> Any:
    """The result of `work`, awaited if need be. Whatever goes wrong in it is a RequestError."""
    with users_folder():
        try:
            try:
                return _attempt(work, timeout, shared_loop)
            except HeldUpError:
                return _attempt(work, timeout, EventLoop)  # on a loop of its own, only it can be to blame
        except OverrunError:
            raise RequestError(f"{name} timed out after {timeout:g} s.") from None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise RequestError(f"{name} raised {describe(error)}") from error


def was_left_running() -> bool:
    """Whether a call timed out or was interrupted. Threads that it started may then never end."""
    return bool(_unfinished)


def _attempt(work: Callable[[], Any], timeout: float | None, loop: Callable[[], EventLoop]) -> Any:
    _unfinished.add(this := object())
    try:
        result = work() if timeout is None else _in_own_thread(work, timeout)
        if inspect.isawaitable(result):
            result = loop().run(result, timeout)
    except BaseException as error:
        if not isinstance(error, OverrunError | KeyboardInterrupt):
            _unfinished.remove(this)
        raise
    _unfinished.remove(this)
    return result


def _in_own_thread(work: Callable[[], Any], timeout: float) -> Any:
    threads: list[threading.Thread] = []

    def noted() -> Any:
        threads.append(threading.current_thread())
        return work()

    try:
        return result_within(in_background(noted), timeout)
    except OverrunError:
        for thread in threads:
            forbid_moving(thread)
        raise
