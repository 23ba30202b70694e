"""A scenario file as pytest sees it: a test for each case, scored a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pytest

from offeval.core.cases import Case
from offeval.core.errors import OffevalError
from offeval.core.results import CaseResult, Summary
from offeval.corrections.store import Corrections, path_of
from offeval.inputs.loading import from_paths, load
from offeval.inputs.settings.build import settings_file
from offeval.inputs.settings.options import Options
from offeval.pipeline.flow import execute
from offeval.pipeline.pacing import batch_share
from offeval.pipeline.repeating import attempts_at
from offeval.redaction.boundary import shown_id
from offeval.reports.terminal import case_block, unstyled
from offeval.reports.wording import attempts_sentence, correction_text, one_line, printable

_MAX_LOOKAHEAD = 1024


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator["CaseTest"]:
        self._notes: list[str] = []
        try:
            options = Options(config=self._settings_file(), repeat=self.config.getoption("offeval_repeat"))
            (self._suite,), self._settings = load(from_paths([self._shown_path()]), options, self._notes.append)
            self._corrections = Corrections.read(self._corrections_file())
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

    def _corrections_file(self) -> Path:
        """With no settings file to be beside, it is looked for where that would be."""
        own = path_of(self._settings)
        return own if own.exists() or self._settings_file() else self.config.rootpath / own.name

    def score(self, first: "CaseTest") -> None:
        """Gives an outcome to this test and to those that follow it, until the batch is full."""
        batch = self._batch(first)
        attempts = [attempts_at(test.case, self._settings.repeat) for test in batch]
        cases, examples = list(chain(*attempts)), tuple(test.case for test in batch)
        suite = replace(self._suite, size=len(cases), read=cases.__iter__, examples=examples)
        if self._settings.repeat > 1 and not all(case.repeat for case in cases):
            # It is no refusal, as on the command line: other files of this session may have a model to ask.
            self._notes.append(f"{suite.source}: cases with a recorded response are scored once, and not repeated.")
        results: list[CaseResult] = []
        try:
            note, known = self._notes.append, self._corrections
            outcome, _ = execute([suite], self._settings, note, save=False, keep=results.extend, corrections=known)
        except OffevalError as error:
            for test in batch:
                test.outcome = error
        else:
            amended = (outcome.amendments.get(position, result) for position, result in enumerate(results))
            for test, own in zip(batch, attempts, strict=True):
                test.outcome = list(islice(amended, len(own)))
            self._notes += [one_line(f"{r.suite} / {r.id}: {correction_text(r)}") for r in results if r.correction]
            self._notes += [f"{model.role}: {model.name}" for model in outcome.models]
        first.user_properties += [("offeval", printable(note)) for note in self._notes]
        self._notes.clear()

    def _batch(self, first: "CaseTest") -> list["CaseTest"]:
        def share(case: Case) -> float:
            return batch_share(case, self._settings.concurrency or 1) * len(attempts_at(case, self._settings.repeat))

        batch, filled = [first], share(first.case)
        for test in islice(self._tests_after(first), _MAX_LOOKAHEAD):
            if filled >= 1:
                break
            # A skipped test must not call the model under test, and only pytest can tell whether `skipif` holds.
            may_be_skipped = test.get_closest_marker("skip") or test.get_closest_marker("skipif")
            if isinstance(test, CaseTest) and test.parent is self and test.outcome is None and not may_be_skipped:
                batch.append(test)
                filled += share(test.case)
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
        self.outcome: list[CaseResult] | OffevalError | None = None
        """A result for each attempt."""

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
        assert isinstance(self.outcome, list)
        if not (faults := [result for result in self.outcome if result.status == status]):
            return
        summary, verbose = Summary(), self.config.getoption("verbose") > 1
        for result in self.outcome:
            summary.count(result)
        # pytest's short summary shows only the first line.
        headline = " ".join([*map(attempts_sentence, summary.repeats.cases), one_line(faults[0].reason)])
        blocks = (unstyled(case_block(result, verbose=verbose)) for result in (faults if verbose else faults[:1]))
        pytest.fail("\n".join([headline, "", *blocks]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, int(self.case.place.rpartition(":")[2]) - 1, self.name
