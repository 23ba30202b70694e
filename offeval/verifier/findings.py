"""What the verifier found in a response, and the chance that it is right. The weakest finding decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from offeval.answers.facts import Comparison, Fact
from offeval.core.results import Details, FactStatus
from offeval.core.statistics import chance
from offeval.text.relevance import recall
from offeval.verifier import scores
from offeval.verifier.passes import Pass

ObjectionKind = Literal["contradiction", "added condition", "refusal"]
STATUSES: tuple[FactStatus, ...] = ("stated", "missing", "contradicted")
ROLES: tuple[ObjectionKind, ...] = ("contradiction", "added condition", "refusal")

_SHARED_WORDS = 3.0
"""In log-odds: how much likelier a statement is to be a fact's evidence if it has all of the fact's words."""


class Reading(TypedDict):
    """The network's answers about one comparison, over all its passes. It is cached, and so holds no text."""

    statuses: list[list[float]]
    keys: list[float]
    other_values: list[float]
    evidence: list[list[int]]
    """For each fact, the statement likeliest to state it, and the one likeliest to contradict it."""
    roles: list[list[float]]
    off_topic: float
    passes: int


class PlattScaling(NamedTuple):
    """Turns the network's log-odds into those that held on cases which it had not seen."""

    slope: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True, slots=True)
class FactFinding:
    text: str
    key: bool
    status: FactStatus
    evidence: str
    """The words of the response that state or contradict it."""
    odds: float
    """The log-odds that it costs no credit. Below 0, it is a fault."""
    statement: int
    """The position of the statement that comes nearest to it."""
    doubt: FactStatus
    """What is likeliest to be wrong with it, if anything is."""
    is_other_value: bool


@dataclass(frozen=True, slots=True)
class StatementFinding:
    text: str
    odds: float
    doubt: ObjectionKind


@dataclass(frozen=True, slots=True)
class Findings:
    comparison: Comparison
    facts: tuple[FactFinding, ...]
    statements: tuple[StatementFinding, ...]
    is_off_topic: bool
    passes: int

    @property
    def odds(self) -> float:
        return min(finding.odds for finding in self.facts + self.statements)

    @property
    def chance(self) -> float:
        return round(chance(self.odds), 4)

    def details(self) -> Details:
        details = Details(
            facts=[
                {"text": f.text, "key": f.key, "status": f.status, "evidence": f.evidence or None} for f in self.facts
            ],
            objections=[{"text": each.text, "kind": each.doubt} for each in self.statements if each.odds < 0],
        )
        if self.passes > 1:
            details["parts"] = self.passes
        return details


def reading_of(comparison: Comparison, answered: Sequence[tuple[Pass, NDArray[np.float32]]]) -> Reading:
    """A fact may be stated in any pass, and contradicted in any. What no pass holds is in both texts word for word."""
    count = len(comparison.facts)
    stated, contradicted = np.zeros(count), np.zeros(count)
    keys, other_values = np.full(count, -np.inf), np.zeros(count)
    said = {statement.text: position for position, statement in enumerate(comparison.statements)}
    evidence = [[said.get(fact.text, 0)] * 2 for fact in comparison.facts]
    roles = np.tile([scores.CERTAIN, 0, 0, 0], (len(comparison.statements), 1))
    for laid_out, rows in answered:
        first_fact = 1 + len(laid_out.statements)
        of_statements, of_facts = rows[1:first_fact], rows[first_fact:].astype(np.float64)
        own_roles = of_statements[:, scores.ROLE]
        harmless = scores.statement_odds(own_roles, np)
        is_worse = harmless < scores.statement_odds(roles[list(laid_out.statements)], np)
        roles[np.array(laid_out.statements)[is_worse]] = own_roles[is_worse]
        logits = scores.status_logits(of_facts, [comparison.facts[at] for at in laid_out.facts], np)
        shares = np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
        pointers = scores.pointer_logits(of_facts, of_statements)
        for at, row, (states, _, contradicts), pointer in zip(laid_out.facts, of_facts, shares, pointers, strict=True):
            texts = (comparison.statements[position].text for position in laid_out.statements)
            pointer += [_SHARED_WORDS * recall(comparison.facts[at].text, text) for text in texts]
            keys[at] = max(keys[at], row[scores.KEY])
            if states > stated[at]:
                stated[at], evidence[at][0] = states, laid_out.statements[pointer.argmax()]
            if contradicts > contradicted[at]:
                contradicted[at], other_values[at] = contradicts, row[scores.OTHER_VALUE]
                evidence[at][1] = laid_out.statements[(pointer - np.logaddexp(0, harmless)).argmax()]
    is_copied = np.array([fact.text in said for fact in comparison.facts]) & (len(answered) != 1)
    stated = np.minimum(np.where(np.isinf(keys) | is_copied, 1, stated), 1 - contradicted)
    statuses = np.stack([stated, 1 - stated - contradicted, contradicted], 1)
    return Reading(
        statuses=np.log(statuses.clip(1e-12)).round(3).tolist(),
        keys=np.where(np.isinf(keys), 0, keys).round(3).tolist(),
        other_values=other_values.round(3).tolist(),
        evidence=evidence,
        roles=roles.round(3).tolist(),
        off_topic=min((float(rows[0, scores.OFF_TOPIC]) for _, rows in answered), default=-scores.CERTAIN),
        passes=len(answered),
    )


def findings_of(comparison: Comparison, reading: Reading, calibration: PlattScaling) -> Findings:
    statuses, roles = np.array(reading["statuses"]), np.array(reading["roles"])
    for position, fact in enumerate(comparison.facts):
        if fact.exact:
            statuses[position] = [scores.CERTAIN * (status == fact.exact.status) for status in STATUSES]
    keys = scores.key_logits(np.array(reading["keys"]), comparison.facts, np)

    def calibrated(odds: NDArray[np.float64]) -> list[float]:
        return list(map(float, calibration.slope * odds + calibration.shift))

    def finding(position: int, fact: Fact, odds: float) -> FactFinding:
        (stated, missing, contradicted), key = statuses[position], keys[position]
        doubt: FactStatus = "contradicted" if contradicted > missing - np.logaddexp(0, -key) else "missing"
        is_left_out = missing - np.logaddexp(0, key) > stated
        status: FactStatus = doubt if odds < 0 else "missing" if is_left_out else "stated"
        statement = reading["evidence"][position][status == "contradicted"]
        evidence = "" if status == "missing" else comparison.statements[statement].quote
        return FactFinding(
            fact.quote,
            odds < 0 if status == "missing" else bool(key >= 0),
            status,
            fact.exact.evidence if fact.exact else evidence,
            odds,
            statement,
            doubt,
            bool(fact.exact) or reading["other_values"][position] > 0,
        )

    of_facts = calibrated(scores.fact_odds(statuses, keys, np))
    of_statements = zip(comparison.statements, calibrated(scores.statement_odds(roles, np)), roles, strict=True)
    return Findings(
        comparison,
        tuple(map(finding, range(len(of_facts)), comparison.facts, of_facts)),
        tuple(StatementFinding(each.quote, odds, ROLES[own[1:].argmax()]) for each, odds, own in of_statements),
        reading["off_topic"] > 0,
        reading["passes"],
    )
