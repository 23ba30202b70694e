"""Other evidence that turns the starter judge's pass into a fail. It never changes a vote or a score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from offeval.backends.generation import Failure
from offeval.checks.faults import Fault
from offeval.checks.weighing import LEAST_GLANCE, weigh
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Panel
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

LEAST_GLANCE_AT_A_RUBRIC = 0.65


@dataclass(frozen=True, slots=True)
class Veto:
    cause: Fault | Failure | str
    """What was found, why it could not be looked for, or why the pass is doubted."""

    def applied_to(self, result: CheckResult) -> CheckResult:
        if isinstance(self.cause, Failure):
            return replace(result, status="error", score=None, reason=self.cause.reason)
        kind = self.cause.kind if isinstance(self.cause, Fault) else None
        details = {**result.details, "veto": True} | ({"kind": kind} if kind else {})
        reason = f"Vetoed ({kind or 'doubt'}): {self.cause}. {result.reason}"
        return replace(result, status="fail", reason=reason, details=details)


def vetoes(
    judge: LanguageModel, passes: Mapping[Brief, Panel], shown: Callable[[Brief], Brief], toolkit: Toolkit
) -> dict[Brief, Veto]:
    """T5 often talks itself into a yes."""
    found = {}
    for brief, weighing in weigh(judge, [b for b in passes if b.topic == "adherence"], shown, toolkit).items():
        if isinstance(weighing, Failure):
            found[brief] = Veto(weighing)
        elif not weighing.passes:
            doubt = weighing.verdict
            found[brief] = Veto(weighing.fault or doubt)
    for brief, panel in passes.items():
        least = LEAST_GLANCE_AT_A_RUBRIC if brief.topic == "llm_grader" else LEAST_GLANCE
        if brief.topic != "adherence" and panel.glance and panel.glance.value < least:
            found[brief] = Veto(f"asked directly, the judge puts the chance of a yes at only {panel.glance.value:.0%}")
    return found
