"""What every provider does: it gives each case a response, or the reason why it has none."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from offeval.backends.generation import Completion
from offeval.core.cases import Case, Origin, Target
from offeval.core.errors import RequestError, SetupError, UnreachableError
from offeval.core.settings import Settings
from offeval.core.threads import concurrently

WAYS_OUT = "Choose the model under test with --provider and --model, or give recorded responses with --responses."
_SECONDS_OF_SILENCE = 15


def seed_of(case: Case, default: int | None = None) -> int | None:
    """Each attempt has its own. The first has the scenario's, and so is what a run without repeats would ask."""
    seed = case.target.seed if case.target and case.target.seed is not None else default
    return None if seed is None else seed + (case.repeat or 1) - 1


class Provider(ABC):
    def __init__(self, name: str, model: str) -> None:
        self.name = name
        self.model = model

    @abstractmethod
    def respond(self, cases: Sequence[Case]) -> list[Case]: ...

    def _answered(self, case: Case, sample: Completion) -> Case:
        origin = Origin(self.name, self.model, sample.complete)
        seconds = sample.seconds and round(sample.seconds, 6)
        return replace(case, response=sample.text, origin=origin, seconds=seconds, tokens=sample.tokens)

    def _unanswered(self, case: Case, cause: str) -> Case:
        return replace(case, problem=f"No response: {cause}", origin=Origin(self.name, self.model))


class OneByOne(Provider):
    """A provider that takes one case at a time, and may fail on any of them."""

    default_concurrency = 1
    has_own_time_limit = False

    def __init__(self, name: str, model: str, settings: Settings, notice: Callable[[str], None]) -> None:
        super().__init__(name, model)
        self._settings = settings
        self._notice = notice

    @abstractmethod
    def _ask(self, case: Case, timeout: float | None) -> Completion: ...

    def respond(self, cases: Sequence[Case]) -> list[Case]:
        return concurrently(self._with_retries, cases, self._settings.concurrency or self.default_concurrency)

    def _with_retries(self, case: Case) -> Case:
        target = case.target or Target()
        retries = self._settings.retries if target.retries is None else target.retries
        attempt = 0
        while True:
            try:
                return self._answered(case, self._ask_watched(case, target.timeout or self._settings.timeout))
            except RequestError as error:
                if attempt < retries:
                    time.sleep(min(2**attempt, 60))
                    attempt += 1
                elif isinstance(error, UnreachableError):
                    raise SetupError(f"{error} {WAYS_OUT}") from error
                else:
                    return self._unanswered(case, str(error))

    def _ask_watched(self, case: Case, timeout: float | None) -> Completion:
        """With no time limit, a slow answer cannot be told from none. The user is told what the run is waiting for."""
        if timeout or self.has_own_time_limit:
            return self._ask_timed(case, timeout)
        waiting = (
            f"{case.place}: still waiting for {self.model}, after {_SECONDS_OF_SILENCE:g} s. If it is stuck, press "
            "Ctrl-C, and run again with --resume and a --timeout."
        )
        reminder = threading.Timer(_SECONDS_OF_SILENCE, self._notice, [waiting])
        reminder.daemon = True
        reminder.start()
        try:
            return self._ask_timed(case, None)
        finally:
            reminder.cancel()

    def _ask_timed(self, case: Case, timeout: float | None) -> Completion:
        started = time.perf_counter()
        sample = self._ask(case, timeout)
        return replace(sample, seconds=time.perf_counter() - started) if sample.seconds is None else sample
