"""Work in other threads, none of which holds up Ctrl-C or the exit."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from multiprocessing.pool import ThreadPool
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class OverrunError(Exception):
    """Work outlasted its time limit. Python cannot stop a thread, so it is left behind."""


def _settle(work: Callable[[], Answer], outcome: Future[Answer]) -> Future[Answer]:
    try:
        outcome.set_result(work())
    except BaseException as error:  # a thread that died of it would be waited for for ever
        outcome.set_exception(error)
    return outcome


def in_background(work: Callable[[], Answer]) -> Future[Answer]:
    outcome: Future[Answer] = Future()
    threading.Thread(target=_settle, args=(work, outcome), daemon=True).start()
    return outcome


def result_within(outcome: Future[Answer], seconds: float | None) -> Answer:
    """`Future.result` raises TimeoutError, which the work itself may raise too."""
    if not wait([outcome], seconds).done:
        raise OverrunError
    return outcome.result()


def concurrently(work: Callable[[Item], Answer], items: Sequence[Item], threads: int) -> list[Answer]:
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]

    def attempt(item: Item) -> Future[Answer]:
        return _settle(lambda: work(item), Future())

    with ThreadPool(min(threads, len(items))) as pool:
        return [outcome.result() for outcome in pool.imap(attempt, items)]
