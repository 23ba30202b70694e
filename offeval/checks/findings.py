"""Has the verifier read responses beside their references, where it can."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.answers.comparison import compare
from offeval.answers.facts import Comparison
from offeval.backends.generation import ModelError
from offeval.checks.base import Task
from offeval.checks.readability import Readability
from offeval.core.expectations import Leaf
from offeval.core.results import CheckResult
from offeval.models.verifier import Verifier
from offeval.verifier.findings import Findings
from offeval.verifier.reasons import FailureReason


def verified(pairs: Sequence[tuple[Task[Leaf], str]], verifier: Verifier) -> list[Findings | ModelError]:
    """For each task and one of its references. Text that the verifier cannot read is a failure, and never a pass."""
    comparisons = [
        compare(task.case.conversation, getattr(task.expectation, "facts", ()) or reference, task.response)
        for task, reference in pairs
    ]
    texts = {each: _texts(each) for each in comparisons if not each.is_settled}
    readability = Readability(verifier, (text for both in texts.values() for text in both))
    unreadable = {each: problem for each, both in texts.items() if (problem := readability.unreadable(*both))}
    readable = [each for each in comparisons if each not in unreadable]
    found = dict(zip(readable, verifier.verify(readable), strict=True))

    def outcome(comparison: Comparison) -> Findings | ModelError:
        problem = unreadable.get(comparison)
        if not problem and comparison in texts and found[comparison].odds >= 0:
            problem = readability.unreadable_difference(*texts[comparison])
        return ModelError(problem) if problem else found[comparison]

    return list(map(outcome, comparisons))


def with_fault(result: CheckResult, fault: FailureReason) -> CheckResult:
    ours, cue, judges = result.reason.partition(" Judge: ")
    reason = f"{ours} {fault.sentence}{cue}{judges}"
    return replace(result, reason=reason, details={**result.details, "kind": fault.kind})


def _texts(comparison: Comparison) -> tuple[str, str]:
    return "\n".join(fact.text for fact in comparison.facts), "\n".join(each.text for each in comparison.statements)
