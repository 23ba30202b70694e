"""Why a response fails, and of which kind the failure is. Both come from the findings."""

from dataclasses import dataclass

from offeval.core.results import CheckResult, FailureKind
from offeval.text.relevance import content_words
from offeval.verifier.findings import FactFinding, Findings


@dataclass(frozen=True, slots=True)
class FailureReason:
    """What differs, in the texts' own words."""

    kind: FailureKind
    expected: str = ""
    given: str = ""

    def __str__(self) -> str:
        if self.kind == "unmet criteria":
            return f'the criteria say "{self.expected}"'
        if not self.expected:
            return f'the response says "{self.given}", the reference does not'
        if not self.given:
            return f'the reference says "{self.expected}", the response does not'
        return f'the reference says "{self.expected}", the response says "{self.given}"'

    def added_to(self, result: CheckResult) -> CheckResult:
        text = f"{self.kind.capitalize()}: {self}"
        return result.with_details({"kind": self.kind}, text if text.endswith(('."', '!"', '?"')) else f"{text}.")


def failure_reason(findings: Findings, *, below: float = 0.0) -> FailureReason | None:
    """The gravest finding whose log-odds are `below` a bar, if there is one."""
    facts = sorted((fact for fact in findings.facts if fact.odds < below), key=lambda fact: fact.odds)
    objections = sorted((each for each in findings.statements if each.odds < below), key=lambda each: each.odds)
    # A fact that is left out is often only the result of one of these.
    for fact in facts:
        if fact.doubt == "contradicted":
            kind: FailureKind = "wrong value" if fact.is_other_value else "contradiction"
            return FailureReason(kind, fact.text, fact.evidence or findings.statements[fact.statement].text)
    for objection in objections:
        if objection.doubt == "refusal":
            return FailureReason("refusal", _weakest_key(findings).text, objection.text)
    if facts and not (objections and objections[0].odds < facts[0].odds):
        return FailureReason("off topic" if _is_off_topic(findings) else "missing fact", facts[0].text)
    if not objections:
        return None
    expected = _weakest_key(findings).text if objections[0].doubt == "contradiction" else ""
    return FailureReason(objections[0].doubt, expected, objections[0].text)


def likeliest_reason(findings: Findings) -> FailureReason:
    """For a response that fails although no finding is against it, as under a high threshold."""
    reason = failure_reason(findings, below=max(0.0, findings.odds + 1e-6))
    assert reason
    return reason


def _is_off_topic(findings: Findings) -> bool:
    if any(fact.status != "missing" for fact in findings.facts if fact.key):
        return False
    comparison = findings.comparison
    asked = content_words(" ".join([comparison.question, *(fact.text for fact in comparison.facts)]))
    said = content_words(" ".join(statement.text for statement in comparison.statements))
    return findings.is_off_topic or set(asked).isdisjoint(said)


def _weakest_key(findings: Findings) -> FactFinding:
    return min(findings.facts, key=lambda fact: (not fact.key, fact.odds))
