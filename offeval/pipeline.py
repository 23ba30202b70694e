"""The one flow behind every interface: read cases, get responses, run checks in batches, record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from offeval.cases import Case, Suite
from offeval.checks.dispatch import batch_share, check_cases, require_models
from offeval.checks.versions import PROMPT_VERSIONS
from offeval.expectations import Similarity
from offeval.results import CaseResult, Outcome, Summary
from offeval.settings import Settings
from offeval.toolkit.toolkit import Toolkit

if TYPE_CHECKING:
    from offeval.checks.neighbours import Neighbours
    from offeval.targets.router import Router


class Pipeline:
    """Building one finds every fault in the set-up, before any model loads or anything is written."""

    def __init__(self, suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> None:
        self.total = sum(suite.size for suite in suites)
        self._suites = suites
        examples = [case for suite in suites for case in suite.examples]
        if any(case.redaction for case in examples):
            settings = replace(settings, cache=False)  # explanations quote the texts, and vectors betray them
        self._toolkit = Toolkit(settings, cache(notice), self.total)  # each notice is given once

        self._router = _router(suites, self._toolkit) if any(case.awaits_response for case in examples) else None
        for case in examples:
            require_models(case, self._toolkit)
        compares = any(isinstance(expectation, Similarity) for case in examples for expectation in case.expectations)
        self._neighbours = _neighbours(self._toolkit) if compares else None

    def run(self, record: Callable[[Sequence[CaseResult]], None]) -> Outcome:
        """Gives `record` each batch of results, in input order."""
        started = time.monotonic()
        summary = Summary()
        try:
            for batch in self._batches():
                cases = self._router.respond(batch) if self._router else batch
                results = []
                for case, result in zip(cases, check_cases(cases, self._toolkit), strict=True):
                    results.append(_publishable(result, case, summary.total))
                    if self._neighbours:
                        self._neighbours.observe(summary.total, case, results[-1])
                    summary.count(result)
                record(results)
            amendments = self._neighbours.amendments() if self._neighbours else {}
        finally:
            self._toolkit.close()
        models = self._toolkit.models_used()
        return Outcome(summary, models, PROMPT_VERSIONS, time.monotonic() - started, amendments)

    def _batches(self) -> Iterator[list[Case]]:
        batch: list[Case] = []
        filled = 0.0
        for suite in self._suites:
            for case in suite.read():
                batch.append(case)
                filled += batch_share(case, self._toolkit.settings.concurrency or 1)
                if filled >= 1:
                    yield batch
                    batch, filled = [], 0.0
        if batch:
            yield batch


# These import only when they are needed, so that a suite of plain rules starts in a fraction of a second.


def _router(suites: Sequence[Suite], toolkit: Toolkit) -> "Router":
    from offeval.targets.router import Router

    router = Router(toolkit)
    for suite in suites:
        router.prepare(suite)
    return router


def _neighbours(toolkit: Toolkit) -> "Neighbours":
    from offeval.checks.neighbours import Neighbours

    return Neighbours(toolkit)


def _publishable(result: CaseResult, case: Case, position: int) -> CaseResult:
    if case.redaction is None:
        return result
    from offeval.redaction import redacted

    return redacted(result, case, position)
