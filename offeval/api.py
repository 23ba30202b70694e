"""offeval from Python. It runs the same pipeline as the command line, and reads the same `offeval.yaml`."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack, cast

from offeval.core.errors import OffevalError
from offeval.core.results import CaseResult, CheckResult
from offeval.core.settings import Device, Mode
from offeval.evaluation import Evaluation
from offeval.inputs.formats.frames import is_data_frame, items_of
from offeval.inputs.loading import Facts, Reader, from_pair, from_paths, from_rows, load
from offeval.inputs.settings.options import Options
from offeval.pipeline.flow import execute
from offeval.pipeline.repeating import repeated

_logger = logging.getLogger("offeval")


def evaluate(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Mapping[str, Any]] | Any,
    *,
    save: bool = False,
    **options: Unpack[Options],
) -> Evaluation:
    """Scores scenario files, dataset files, rows given as dicts of columns, a DataFrame or a Hugging Face dataset.

    The options are the flags of `offeval run`, and `function` may also be the function itself, plain or async.
    With `save`, the run is kept in `.offeval/`.
    Raises `OffevalError` for bad input or set-up. A case that cannot be scored is a result with the status `error`.
    """
    items = [source] if isinstance(source, str | os.PathLike) else list(items_of(source))
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    is_paths = bool(items) and len(paths) == len(items)
    read = from_paths(paths) if is_paths else from_rows(cast(Any, items))
    return _evaluate(read, options, save=save, frame=source if is_data_frame(source) else None, may_repeat=True)


def similarity(
    reference: str | Sequence[str],
    response: str,
    *,
    threshold: float | None = None,
    mode: Mode | None = None,
    embedder: str | Path | None = None,
    verifier: str | Path | None = None,
    judge: str | Path | None = None,
    trust_judge: bool = False,
    device: Device | None = None,
    cache: bool = True,
) -> CheckResult:
    """The cosine of the two texts' embeddings. In the default mode, a response that contradicts the reference fails."""
    options = Options(
        threshold=threshold,
        mode=mode,
        embedder=embedder,
        verifier=verifier,
        judge=judge,
        trust_judge=trust_judge,
        device=device,
        cache=cache,
    )
    return _evaluate(from_pair(reference, response, None, {"similarity": {}}), options).results[0].checks[0]


def adherence(
    reference: str | Sequence[str] | Facts,
    response: str,
    *,
    question: str | None = None,
    criteria: str | None = None,
    strict: bool = False,
    threshold: float | None = None,
    votes: int | None = None,
    fast: bool | None = None,
    verifier: str | Path | None = None,
    judge: str | Path | None = None,
    trust_judge: bool = False,
    device: Device | None = None,
    cache: bool = True,
) -> CheckResult:
    """The share of the judge's votes that give the response full credit, with the reference as the answer key."""
    options = Options(
        threshold=threshold,
        votes=votes,
        fast=fast,
        verifier=verifier,
        judge=judge,
        trust_judge=trust_judge,
        device=device,
        cache=cache,
    )
    read = from_pair(reference, response, question, {"adherence": {"criteria": criteria, "strict": strict}})
    return _evaluate(read, options).results[0].checks[0]


def assert_similar(reference: str | Sequence[str], response: str, **options: Unpack[Options]) -> CheckResult:
    """For tests: raises AssertionError unless `similarity` passes, and `OffevalError` if it cannot be scored."""
    __tracebackhide__ = True
    return _asserted(from_pair(reference, response, None, {"similarity": {}}), options)


def assert_adheres(
    reference: str | Sequence[str] | Facts,
    response: str,
    *,
    question: str | None = None,
    criteria: str | None = None,
    strict: bool = False,
    **options: Unpack[Options],
) -> CheckResult:
    """For tests: raises AssertionError unless `adherence` passes, and `OffevalError` if it cannot be scored."""
    __tracebackhide__ = True
    own = {"criteria": criteria, "strict": strict}
    return _asserted(from_pair(reference, response, question, {"adherence": own}), options)


def _asserted(read: Reader, options: Options) -> CheckResult:
    from offeval.reports.terminal import case_block, unstyled
    from offeval.reports.wording import one_line

    __tracebackhide__ = True
    (result,) = _evaluate(read, options).results
    if result.passed:
        return result.checks[0]
    _, _, lines = unstyled(case_block(result, verbose=False)).partition("\n")
    # An error is no AssertionError, so that a test which expects a wrong answer does not pass on one.
    raise (OffevalError if result.status == "error" else AssertionError)(f"{one_line(result.reason)}\n{lines.rstrip()}")


def _evaluate(
    read: Reader, options: Options, *, save: bool = False, frame: Any = None, may_repeat: bool = False
) -> Evaluation:
    """Without `may_repeat`, the settings file's `repeat` is for other inputs, and the caller's own is refused."""
    suites, settings = load(read, options, _logger.info)
    lines_up = frame is not None and len(frame) == sum(suite.size for suite in suites) and not settings.redact
    if may_repeat or options.get("repeat"):
        suites = repeated(suites, settings, _logger.warning)
    results: list[CaseResult] = []
    outcome, saved = execute(suites, settings, _logger.warning, save=save, keep=results.extend)
    return Evaluation(
        tuple(outcome.amendments.get(position, result) for position, result in enumerate(results)),
        outcome.summary,
        outcome.models,
        passed=outcome.summary.exit_code(settings.fail_under) == 0,
        run_id=saved.name if saved else None,
        _frame=frame.copy(deep=False) if lines_up else None,
    )
