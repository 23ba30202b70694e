"""Calls the user's function, plain or async, so that whatever goes wrong in it costs only its own case."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any

from offeval.core.errors import RequestError, describe
from offeval.core.threads import OverrunError, in_background, result_within
from offeval.usercode.folder import forbid_moving, users_folder

_SECONDS_TO_RESPOND = 0.25

_unfinished: set[object] = set()
_lock = threading.Lock()
_shared: "EventLoop | None" = None


class HeldUpError(OverrunError):
    """A call ran out of time because another one was blocking their event loop."""


class EventLoop:
    def __init__(self) -> None:
        self.is_blocked = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, awaitable: Awaitable[Any], seconds: float | None) -> Any:
        """The time counts from when the loop takes the call up."""
        begun: Future[asyncio.Task[Any] | None] = Future()
        outcome: Future[Any] = Future()

        async def settle() -> None:
            if not begun.set_running_or_notify_cancel():
                if inspect.iscoroutine(awaitable):
                    awaitable.close()
                return
            begun.set_result(asyncio.current_task())
            try:
                outcome.set_result(await awaitable)
            except BaseException as error:  # SystemExit would stop the loop that other calls are waiting on
                outcome.set_exception(error)

        task = asyncio.run_coroutine_threadsafe(settle(), self._loop)
        if wait([begun], seconds).done and wait([outcome], seconds).done:
            return outcome.result()
        never_began, running = begun.cancel(), asyncio.current_task(self._loop)
        if not never_began:
            task.cancel()
        if self._responds():
            raise HeldUpError if never_began else OverrunError
        self.is_blocked = True
        forbid_moving(self._thread)
        raise HeldUpError if never_began or running is not begun.result() else OverrunError

    def _responds(self) -> bool:
        responded = threading.Event()
        self._loop.call_soon_threadsafe(responded.set)
        return responded.wait(_SECONDS_TO_RESPOND)


def shared_loop() -> EventLoop:
    """One loop for all calls, because async clients belong to the loop that first used them. A blocked one is left."""
    global _shared
    with _lock:
        if _shared is None or _shared.is_blocked:
            _shared = EventLoop()
        return _shared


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
