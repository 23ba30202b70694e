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
from offeval.judging import t5_prompts
from offeval.judging.briefs import Brief, Part
from offeval.judging.glances import Glance, covering, glance_at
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
    if not (entailment and aligner):
        if waiting:
            lacking = toolkit.missing("embedder" if entailment else "contradiction")
            toolkit.notice(f"The judge's passes are not checked for contradictions. {lacking}")
        glances = glance_at(judge, dict.fromkeys(map(shown, waiting), log_odds(LEAST_GLANCE)), alone=True, quick=quick)
        return weighed | {brief: _by_glance_alone(glances[shown(brief)]) for brief in waiting}

    parts = [covering(t5_prompts.ballots(shown(brief), judge.window, alone=False)) for brief in waiting]
    covered = coverages([(brief.question, own) for brief, own in zip(waiting, parts, strict=True)], aligner)
    evidence = {
        brief: Evidence(0, coverage, float(declining(brief.standard, brief.response) is not None))
        for brief, coverage in zip(waiting, covered, strict=True)
    }
    bars: dict[Brief, float] = {}
    for brief, each in evidence.items():
        bar = LEAST_LEAN if whole else max(LEAST_LEAN, (LEAST_ODDS - each.odds) / WEIGHTS["lean"])
        bars[shown(brief)] = min(bar, bars.get(shown(brief), bar))  # two briefs may be shown alike
    glances = glance_at(judge, bars, alone=False, quick=quick)
    for brief in waiting:
        glance, before = glances[shown(brief)], evidence.pop(brief)
        if isinstance(glance, Failure) or glance.other_demands < LEAST_GLANCE:
            weighed[brief] = _by_glance_alone(glance)
        elif any(lean < _least_lean(part) for part, lean in glance.leans.items()):
            weighed[brief] = Weighing(glance.lean)
        else:
            evidence[brief] = replace(before, lean=glance.lean)
            weighed[brief] = Weighing(evidence[brief].odds, None, evidence[brief])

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


def _by_glance_alone(glance: Glance | Failure) -> Weighing | Failure:
    if isinstance(glance, Failure):
        return glance
    return Weighing(min(glance.lean, log_odds(glance.other_demands)) - log_odds(LEAST_GLANCE) + LEAST_ODDS)


def _least_lean(part: Part) -> float:
    # The other models see little in a near copy whose roles are swapped, so the judge alone must find it likely.
    return 0.0 if is_near_copy(part.standard, part.response) else LEAST_LEAN


def _pair(brief: Brief) -> Pair:
    return Pair(brief.standard, brief.response, brief.question)
