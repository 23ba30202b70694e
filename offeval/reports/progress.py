"""Progress and notices, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from offeval.reports.wording import printable

_SECONDS_BETWEEN_LINES = 15


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(total: int, doing: str = "Scoring", did: str = "Scored") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of cases done: a bar on a terminal, a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _line_writer(total, did)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeRemainingColumn

    columns = (SpinnerColumn(), doing, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    # The estimate looks far back, because a judge's batch can take longer than Rich's usual half minute.
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=3600,
    )
    with bar:
        task = bar.add_task("", total=total)
        bar.advance(task, 0)  # the first batch then gives an estimate
        yield lambda count: bar.advance(task, count)


def _line_writer(total: int, did: str) -> Callable[[int], None]:
    started = written = time.monotonic()
    done = unmeasured = 0

    def advance(count: int) -> None:
        nonlocal started, written, done, unmeasured
        now = time.monotonic()
        if not done:  # the first batch also loads the models, so it would give a false pace
            started, unmeasured = now, count
        done += count
        if now - written >= _SECONDS_BETWEEN_LINES and done < total:
            written = now
            line = f"{did} {done:,} of {total:,} cases"
            if done > unmeasured:
                line += f", {timedelta(seconds=round((now - started) * (total - done) / (done - unmeasured)))} left"
            notice(line)

    return advance
