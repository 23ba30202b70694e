"""Keeps FAISS apart where it must be: on macOS it and torch each bring an OpenMP runtime, and both together crash."""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Answer = TypeVar("Answer")


def with_faiss(function: Callable[..., Answer], *arguments: Any, stream: Iterable[Any] | None = None) -> Answer:
    """Calls a module's function, with `stream` as its last argument if there is one: that is never held whole."""
    if sys.platform != "darwin":
        return function(*arguments) if stream is None else function(*arguments, stream)
    # Not multiprocessing, which would run the user's own script again.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # its exit status says more
            pickle.dump((function, arguments, stream is not None), worker.stdin)
            for item in stream or ():
                pickle.dump(item, worker.stdin)
        output, _ = worker.communicate()
    if worker.returncode:
        raise OSError(f"the FAISS process ended with status {worker.returncode}")
    answer: Answer = pickle.loads(output)
    return answer


def _serve() -> None:
    def stream() -> Iterator[Any]:
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            yield pickle.load(sys.stdin.buffer)

    function, arguments, has_stream = pickle.load(sys.stdin.buffer)
    items = stream()
    answer = function(*arguments, items) if has_stream else function(*arguments)
    for _ in items:  # the caller reads the answer only once it has sent them all
        pass
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
