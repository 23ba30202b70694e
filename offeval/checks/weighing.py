"""Weighs the starter judge's one-pass answers together with other evidence. The veto and the screen both go by it."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from offeval.backends.generation import Failure
from offeval.checks.contradiction import NO_SUSPICION, search
from offeval.checks.coverage import coverages
from offeval.checks.faults import Fault, Pair, plain_fault
from offeval.judging.briefs import Brief
from offeval.judging.glances import Glance, first_glances, second_glances
from offeval.odds import log_odds
from offeval.text.evasions import declining
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

WEIGHTS: dict[str, float] = json.loads(Path(__file__).with_name("weights.json").read_bytes())["weights"]
"""Fitted by benchmarks/fit_weights.py."""
LEAST_LEAN = -1.5
"""No other evidence makes up for a judge that leans further against a response: it may only have the right words."""
LEAST_GLANCE = 0.4
"""For what the weights were not fitted on, such as `criteria`, and for a judge whose helpers are not installed."""
# A first glance beyond these is all but never overturned by the second.
_HOPELESS, _SAFE = -4.0, 3.0


@dataclass(frozen=True, slots=True)
class Evidence:
    lean: float
    """The log-odds that the judge gives the weakest part, on average over the ways in which it was asked."""
    coverage: float
    """From -0.5 to 0.5: how much of the reference's wording the response has. 0 for a near copy."""
    declines: float
    """1 if the response says somewhere that it cannot answer."""
    suspicion: float = NO_SUSPICION

    @property
    def odds(self) -> float:
        return WEIGHTS["constant"] + sum(WEIGHTS[name] * value for name, value in asdict(self).items())


@dataclass(frozen=True, slots=True)
class Weighing:
    odds: float
    """The log-odds that the response is right."""
    fault: Fault | None = None
    evidence: Evidence | None = None
    """None if a fault, or the judge's doubt alone, settled it."""


def weigh(
    judge: LanguageModel,
    briefs: Sequence[Brief],
    shown: Callable[[Brief], Brief],
    toolkit: Toolkit,
    *,
    quick: bool = False,
    whole: bool = False,
) -> dict[Brief, Weighing | Failure]:
    """The cheapest evidence comes first, and a case drops out once it cannot pass, unless it is wanted `whole`.

    `quick` also leaves out the second glance where the first is clear.
    """
    entailment, aligner = toolkit.entailment(), toolkit.aligner()
    weighed: dict[Brief, Weighing | Failure] = {}
    for brief in briefs:
        if fault := plain_fault(_pair(brief)):
            weighed[brief] = Weighing(-math.inf, fault)
    waiting = [brief for brief in dict.fromkeys(briefs) if brief not in weighed]
    alone = not (entailment and aligner)
    glances = _glances(judge, [shown(brief) for brief in waiting], alone=alone, quick=quick)

    hopeful: dict[Brief, Glance] = {}
    for brief, glance in zip(waiting, glances, strict=True):
        if isinstance(glance, Failure):
            weighed[brief] = glance
        elif alone or glance.other_demands < LEAST_GLANCE:
            weighed[brief] = Weighing(min(glance.lean, log_odds(glance.other_demands)) - log_odds(LEAST_GLANCE))
        elif glance.lean < LEAST_LEAN:
            weighed[brief] = Weighing(glance.lean)
        else:
            hopeful[brief] = glance
    if not (entailment and aligner):
        if waiting:
            lacking = toolkit.missing("embedder" if entailment else "contradiction")
            toolkit.notice(f"The judge's passes are not checked for contradictions. {lacking}")
        return weighed

    covered = coverages([(brief.question, glance.parts) for brief, glance in hopeful.items()], aligner)
    evidence = {
        brief: Evidence(glance.lean, coverage, float(declining(brief.standard, brief.response) is not None))
        for (brief, glance), coverage in zip(hopeful.items(), covered, strict=True)
    }
    weighed |= {brief: Weighing(each.odds, None, each) for brief, each in evidence.items()}
    passing = [brief for brief, each in evidence.items() if whole or each.odds >= 0]
    for brief, found in zip(passing, search(list(map(_pair, passing)), entailment, aligner), strict=True):
        complete = replace(evidence[brief], suspicion=found.suspicion)
        weighed[brief] = Weighing(-math.inf, found.fault) if found.fault else Weighing(complete.odds, None, complete)
    return weighed


def _glances(judge: LanguageModel, briefs: list[Brief], *, alone: bool, quick: bool) -> list[Glance | Failure]:
    first = first_glances(judge, briefs, alone=alone, give_up_below=_HOPELESS if quick else None)
    unclear = {
        index: (brief, glance)
        for index, (brief, glance) in enumerate(zip(briefs, first, strict=True))
        if isinstance(glance, Glance) and not (quick and not _HOPELESS <= glance.lean <= _SAFE)
    }
    second = dict(zip(unclear, second_glances(judge, list(unclear.values())), strict=True))
    return [second.get(index, glance) for index, glance in enumerate(first)]


def _pair(brief: Brief) -> Pair:
    return Pair(brief.standard, brief.response, brief.question)
