"""Awaits the user's async functions."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from concurrent.futures import Future, wait
from typing import Any

from offeval.core.threads import OverrunError
from offeval.usercode.folder import forbid_moving

_SECONDS_TO_RESPOND = 0.25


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


_lock = threading.Lock()
_shared: EventLoop | None = None


def shared_loop() -> EventLoop:
    """One loop for all calls, because async clients belong to the loop that first used them. A blocked one is left."""
    global _shared
    with _lock:
        if _shared is None or _shared.is_blocked:
            _shared = EventLoop()
        return _shared
