"""Has the verifier read responses beside their references, where it can."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.answers.comparison import compare
from offeval.answers.facts import Comparison
from offeval.backends.generation import Failure
from offeval.checks.blindness import Blindness
from offeval.checks.task import Task
from offeval.expectations import Leaf
from offeval.results import CheckResult
from offeval.toolkit.verifier import Verifier
from offeval.verifier.faults import Fault
from offeval.verifier.findings import Findings


def verified(pairs: Sequence[tuple[Task[Leaf], str]], verifier: Verifier) -> list[Findings | Failure]:
    """For each task and one of its references. Text that the verifier cannot read is a failure, and never a pass."""
    comparisons = [
        compare(task.case.conversation, getattr(task.expectation, "facts", ()) or reference, task.response)
        for task, reference in pairs
    ]
    texts = {each: _texts(each) for each in comparisons if not each.is_settled}
    blindness = Blindness(verifier, (text for both in texts.values() for text in both))
    unreadable = {each: obstacle for each, both in texts.items() if (obstacle := blindness.to_any(*both))}
    readable = [each for each in comparisons if each not in unreadable]
    found = dict(zip(readable, verifier.verify(readable), strict=True))

    def outcome(comparison: Comparison) -> Findings | Failure:
        obstacle = unreadable.get(comparison)
        if not obstacle and comparison in texts and found[comparison].odds >= 0:
            obstacle = blindness.to_difference(*texts[comparison])
        return Failure(obstacle) if obstacle else found[comparison]

    return list(map(outcome, comparisons))


def with_fault(result: CheckResult, fault: Fault) -> CheckResult:
    ours, cue, judges = result.reason.partition(" Judge: ")
    reason = f"{ours} {fault.sentence}{cue}{judges}"
    return replace(result, reason=reason, details={**result.details, "kind": fault.kind})


def _texts(comparison: Comparison) -> tuple[str, str]:
    return "\n".join(fact.text for fact in comparison.facts), "\n".join(each.text for each in comparison.statements)
