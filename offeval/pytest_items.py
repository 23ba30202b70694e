"""A scenario file as pytest sees it: a test for each case, scored a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pytest

from offeval.core.cases import Case
from offeval.core.errors import OffevalError
from offeval.core.results import CaseResult
from offeval.inputs.loading import from_paths, load
from offeval.inputs.settings.build import settings_file
from offeval.pipeline.flow import execute
from offeval.pipeline.pacing import batch_share
from offeval.redaction.boundary import shown_id
from offeval.reports.terminal import case_block, one_line, printable, unstyled

_MAX_LOOKAHEAD = 1024


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator["CaseTest"]:
        self._notes: list[str] = []
        try:
            (self._suite,), self._settings = load(
                from_paths([self._shown_path()]), {"config": self._settings_file()}, self._notes.append
            )
        except OffevalError as error:
            raise self.CollectError(printable(str(error))) from error
        for case in self._suite.read():
            test = CaseTest.from_parent(self, name=one_line(shown_id(case)), case=case)
            test.add_marker("offeval")
            test.extra_keyword_matches.update(case.tags)  # they select tests, and are never shown
            yield test

    def _shown_path(self) -> Path:
        return self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path

    def _settings_file(self) -> Path | None:
        start = self.config.invocation_params.dir
        if named := self.config.getoption("offeval_config"):
            return Path(start, named)
        candidates = map(settings_file, (start, self.config.rootpath))
        return next((path for path in candidates if path.exists()), None)

    def score(self, first: "CaseTest") -> None:
        """Gives an outcome to this test and to those that follow it, until the batch is full."""
        batch = self._batch(first)
        cases = tuple(test.case for test in batch)
        suite = replace(self._suite, size=len(cases), read=cases.__iter__, examples=cases)
        results: list[CaseResult] = []
        try:
            outcome, _ = execute([suite], self._settings, self._notes.append, save=False, keep=results.extend)
        except OffevalError as error:
            for test in batch:
                test.outcome = error
        else:
            for position, (test, result) in enumerate(zip(batch, results, strict=True)):
                test.outcome = outcome.amendments.get(position, result)
            self._notes += [f"{model.role}: {model.name}" for model in outcome.models]
        first.user_properties += [("offeval", printable(note)) for note in self._notes]
        self._notes.clear()

    def _batch(self, first: "CaseTest") -> list["CaseTest"]:
        concurrency = self._settings.concurrency or 1
        batch, filled = [first], batch_share(first.case, concurrency)
        for test in islice(self._tests_after(first), _MAX_LOOKAHEAD):
            if filled >= 1:
                break
            # A skipped test must not call the model under test, and only pytest can tell whether `skipif` holds.
            may_be_skipped = test.get_closest_marker("skip") or test.get_closest_marker("skipif")
            if isinstance(test, CaseTest) and test.parent is self and test.outcome is None and not may_be_skipped:
                batch.append(test)
                filled += batch_share(test.case, concurrency)
        return batch

    def _tests_after(self, first: "CaseTest") -> Iterator[pytest.Item]:
        """Those that this process will run: -k has already deselected the rest."""
        tests = self.session.items
        if hasattr(self.config, "workerinput"):
            return (tests[index] for index in _queued_by_xdist(self.config))
        start = self._positions.get(first, len(tests)) + 1
        return (tests[index] for index in range(start, len(tests)))

    @cached_property
    def _positions(self) -> dict[pytest.Item, int]:
        return {test: index for index, test in enumerate(self.session.items) if test.parent is self}


def _queued_by_xdist(config: pytest.Config) -> list[int]:
    """xdist has no public view of a worker's queue. If this one changes, each case is scored alone."""
    try:
        plugins: set[Any] = config.pluginmanager.get_plugins()
        (worker,) = (plugin for plugin in plugins if type(plugin).__name__ == "WorkerInteractor")
        with worker.torun.lock() as queue:
            return [index for index in (worker.nextitem_index, *queue) if isinstance(index, int)]
    except (AttributeError, TypeError, ValueError):
        return []


class CaseTest(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self.outcome: CaseResult | OffevalError | None = None

    def setup(self) -> None:
        """Scoring is the set-up, so that pytest counts a case that could not be scored as an error, not a failure."""
        assert isinstance(self.parent, ScenarioFile)
        if self.outcome is None:
            self.parent.score(self)
        if isinstance(self.outcome, OffevalError):
            pytest.fail(printable(str(self.outcome)), pytrace=False)
        self._fail_if("error")

    def runtest(self) -> None:
        self._fail_if("fail")

    def teardown(self) -> None:
        self.outcome = None  # a plugin that runs the test again gets a new response

    def _fail_if(self, status: str) -> None:
        assert isinstance(self.outcome, CaseResult)
        if self.outcome.status == status:
            block = unstyled(case_block(self.outcome, verbose=self.config.getoption("verbose") > 1))
            # pytest's short summary shows only the first line.
            pytest.fail(f"{one_line(self.outcome.reason)}\n\n{block}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, int(self.case.place.rpartition(":")[2]) - 1, self.name
