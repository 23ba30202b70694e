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
from offeval.judging.briefs import Brief, Part
from offeval.judging.glances import Glance, glance_at
from offeval.odds import chance, log_odds
from offeval.text.differences import is_near_copy
from offeval.text.evasions import declining
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

WEIGHTS: dict[str, float] = json.loads(Path(__file__).with_name("weights.json").read_bytes())["weights"]
"""Fitted by benchmarks/fit_weights.py."""
LEAST_ODDS = 0.2
"""A little above even, as a wrong pass is worse than a wrong fail."""
LEAST_LEAN = -1.0
"""No other evidence makes up for a judge that leans further against a response: it may only have the right words."""
LEAST_GLANCE = 0.4
"""For what the weights were not fitted on, such as `criteria`, and for a judge whose helpers are not installed."""
_CLOSEST = 3
"""The sentences that are searched for a contradiction first."""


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

    @property
    def passes(self) -> bool:
        return self.odds >= LEAST_ODDS

    @property
    def verdict(self) -> str:
        shortfall = "" if self.passes or self.odds < 0 else ", which is too near even"
        return f"the evidence puts the chance that the response is right at {chance(self.odds):.0%}{shortfall}"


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

    `quick` leaves out the second glance where the first is clear.
    """
    entailment, aligner = toolkit.entailment(), toolkit.aligner()
    weighed: dict[Brief, Weighing | Failure] = {}
    for brief in briefs:
        if fault := plain_fault(_pair(brief)):
            weighed[brief] = Weighing(-math.inf, fault)
    waiting = [brief for brief in dict.fromkeys(briefs) if brief not in weighed]
    alone = not (entailment and aligner)
    glances = glance_at(judge, list(map(shown, waiting)), alone=alone, quick=quick, give_up_below=LEAST_LEAN)

    hopeful: dict[Brief, Glance] = {}
    for brief, glance in zip(waiting, glances, strict=True):
        if isinstance(glance, Failure):
            weighed[brief] = glance
        elif alone or glance.other_demands < LEAST_GLANCE:
            weakest = min(glance.lean, log_odds(glance.other_demands))
            weighed[brief] = Weighing(weakest - log_odds(LEAST_GLANCE) + LEAST_ODDS)
        elif any(lean < _least_lean(part) for part, lean in glance.leans.items()):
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
    passing = [brief for brief, each in evidence.items() if whole or each.odds >= LEAST_ODDS]
    searches = dict(
        zip(passing, search(list(map(_pair, passing)), entailment, aligner, judged=True, most=_CLOSEST), strict=True)
    )
    unfinished = [b for b, found in searches.items() if not found.fault]
    searches.update(
        zip(unfinished, search(list(map(_pair, unfinished)), entailment, aligner, judged=True), strict=True)
    )
    for brief, found in searches.items():
        complete = replace(evidence[brief], suspicion=found.suspicion)
        weighed[brief] = Weighing(-math.inf, found.fault) if found.fault else Weighing(complete.odds, None, complete)
    return weighed


def _least_lean(part: Part) -> float:
    # The other models see little in a near copy whose roles are swapped, so the judge alone must find it likely.
    return 0.0 if is_near_copy(part.standard, part.response) else LEAST_LEAN


def _pair(brief: Brief) -> Pair:
    return Pair(brief.standard, brief.response, brief.question)
