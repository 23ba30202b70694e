"""Other evidence that turns the starter judge's pass into a fail. It never changes a vote or a score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from offeval.checks.contradiction import Pair, find_conflicts, plain_conflict
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Panel
from offeval.results import CheckResult
from offeval.toolkit.toolkit import Toolkit

# T5 often talks itself into a yes. Its answer without reasoning is right more often, and must be at least this sure.
LEAST_GLANCE = 0.4
LEAST_GLANCE_AT_A_RUBRIC = 0.65


@dataclass(frozen=True, slots=True)
class Veto:
    kind: str
    evidence: str

    def applied_to(self, result: CheckResult) -> CheckResult:
        return replace(
            result,
            status="fail",
            reason=f"Vetoed ({self.kind}): {self.evidence}. {result.reason}",
            details={**result.details, "veto": True, "kind": self.kind},
        )


class Vetoes:
    def __init__(self, toolkit: Toolkit) -> None:
        self._toolkit = toolkit
        self._entailment, self._aligner = toolkit.entailment(), toolkit.aligner()
        self.can_read_all = bool(self._entailment and self._aligner)
        """Whether every sentence of a response is searched for contradictions."""

    def against(self, passes: Mapping[Brief, Panel]) -> dict[Brief, Veto]:
        compared = [brief for brief in passes if brief.topic == "adherence"]
        pairs = [Pair(brief.standard, brief.response, brief.question) for brief in compared]
        if self._entailment and self._aligner:
            conflicts = find_conflicts(pairs, self._entailment, self._aligner)
        else:
            conflicts = [plain_conflict(pair) for pair in pairs]
            if pairs:
                lacking = self._toolkit.missing("embedder" if self._entailment else "contradiction")
                self._toolkit.notice(f"The judge's passes are not checked for contradictions. {lacking}")
        found = {b: Veto(c.kind, str(c)) for b, c in zip(compared, conflicts, strict=True) if c}
        for brief, panel in passes.items():
            least = LEAST_GLANCE_AT_A_RUBRIC if brief.topic == "llm_grader" else LEAST_GLANCE
            if brief not in found and panel.glance and panel.glance.value < least:
                evidence = f"asked directly, the judge puts the chance of a yes at only {panel.glance.value:.0%}"
                found[brief] = Veto("doubt", evidence)
        return found
