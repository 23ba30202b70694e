"""Other evidence that turns the starter judge's pass into a fail. It never changes a vote or a score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from offeval.backends.generation import Failure
from offeval.checks.faults import Fault
from offeval.checks.weighing import LEAST_GLANCE, weigh
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Panel
from offeval.odds import chance
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

LEAST_GLANCE_AT_A_RUBRIC = 0.65


@dataclass(frozen=True, slots=True)
class Veto:
    cause: Fault | str
    """What was found, or why the pass is doubted."""

    def applied_to(self, result: CheckResult) -> CheckResult:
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
            found[brief] = Veto(weighing.reason.rstrip("."))
        elif not weighing.passes:
            doubt = f"the evidence puts the chance that the response is right at only {chance(weighing.odds):.0%}"
            found[brief] = Veto(weighing.fault or doubt)
    for brief, panel in passes.items():
        least = LEAST_GLANCE_AT_A_RUBRIC if brief.topic == "llm_grader" else LEAST_GLANCE
        if brief.topic != "adherence" and panel.glance and panel.glance.value < least:
            found[brief] = Veto(f"asked directly, the judge puts the chance of a yes at only {panel.glance.value:.0%}")
    return found
