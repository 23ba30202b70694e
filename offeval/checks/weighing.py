"""Weighs the starter judge's one-pass answers together with other evidence. The veto and the screen both go by it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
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
from offeval.text.evasions import declining, gives_away, opens_with_yes_or_no
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

WEIGHTS: dict[str, float] = json.loads(Path(__file__).with_name("weights.json").read_bytes())["weights"]
"""Fitted by benchmarks/fit_weights.py."""
LEAST_ODDS = 0.5
"""Above even, as a wrong pass is worse than a wrong fail."""
LEAST_LEAN = -1.5
"""No other evidence makes up for a judge that leans further against a response: it may only have the right words."""
LEAST_GLANCE = 0.4
"""For what the weights were not fitted on, such as `criteria`, and for a judge whose helpers are not installed."""
_CLOSEST = 3
"""The sentences that are searched for a contradiction before all the rest."""
_HOPELESS_COVERAGE = -0.4
"""Below this the judge all but never finds a response right, so the screen does not ask it."""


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
    """None if a fault, the wording or the judge's doubt alone settled it."""

    @property
    def passes(self) -> bool:
        return self.odds >= LEAST_ODDS

    @property
    def verdict(self) -> str:
        if self.odds == -math.inf:
            return "the response has almost none of the reference's words, or any like them"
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

    `quick` does not ask the judge where the wording is clear, and asks it once where the first glance is.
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

    def still_open(*, if_passing: bool) -> dict[Brief, Evidence]:
        weighings = ((brief, each) for brief, each in weighed.items() if isinstance(each, Weighing))
        return {brief: each.evidence for brief, each in weighings if each.evidence and (each.passes or not if_passing)}

    def searched(cases: Mapping[Brief, Evidence], most: int | None) -> dict[Brief, Weighing]:
        """Only a whole search says how suspect a response is; a fault needs no more than one sentence."""
        searches = zip(cases, search(list(map(_pair, cases)), entailment, aligner, judged=True, most=most), strict=True)
        return {
            brief: Weighing(-math.inf, found.fault) if found.fault else _of(cases[brief], suspicion=found.suspicion)
            for brief, found in searches
            if found.fault or most is None
        }

    parts = [covering(t5_prompts.ballots(shown(brief), judge.window, alone=False)) for brief in waiting]
    covered = coverages([(brief.question, own) for brief, own in zip(waiting, parts, strict=True)], aligner)
    for brief, coverage in zip(waiting, covered, strict=True):
        evidence = Evidence(0, coverage, float(declining(brief.standard, brief.response) is not None))
        is_hopeless = quick and coverage < _HOPELESS_COVERAGE and not _needs_no_shared_words(brief)
        weighed[brief] = Weighing(-math.inf) if is_hopeless else _of(evidence)
    # A bare answer is seldom contradicted surely enough to save a glance.
    weighed |= searched({b: each for b, each in still_open(if_passing=False).items() if not _pair(b).is_bare}, most=1)
    weighed |= _glanced(judge, still_open(if_passing=False), shown, quick=quick, whole=whole)
    for most in (_CLOSEST, None):
        weighed |= searched(still_open(if_passing=not whole), most)
    return weighed


def _glanced(
    judge: LanguageModel, cases: Mapping[Brief, Evidence], shown: Callable[[Brief], Brief], *, quick: bool, whole: bool
) -> dict[Brief, Weighing | Failure]:
    bars: dict[Brief, float] = {}
    for brief, evidence in cases.items():
        bar = LEAST_LEAN if whole else max(LEAST_LEAN, (LEAST_ODDS - evidence.odds) / WEIGHTS["lean"])
        bars[shown(brief)] = min(bar, bars.get(shown(brief), bar))  # two briefs may be shown alike
    glances = glance_at(judge, bars, alone=False, quick=quick)

    def weighing(glance: Glance | Failure, evidence: Evidence) -> Weighing | Failure:
        if isinstance(glance, Failure) or glance.other_demands < LEAST_GLANCE:
            return _by_glance_alone(glance)
        if any(lean < _least_lean(part) for part, lean in glance.leans.items()):
            return Weighing(glance.lean)
        return _of(evidence, lean=glance.lean)

    return {brief: weighing(glances[shown(brief)], evidence) for brief, evidence in cases.items()}


def _of(evidence: Evidence, **found: float) -> Weighing:
    evidence = replace(evidence, **found)
    return Weighing(evidence.odds, None, evidence)


def _by_glance_alone(glance: Glance | Failure) -> Weighing | Failure:
    if isinstance(glance, Failure):
        return glance
    return Weighing(min(glance.lean, log_odds(glance.other_demands)) - log_odds(LEAST_GLANCE) + LEAST_ODDS)


def _needs_no_shared_words(brief: Brief) -> bool:
    """Where the answer is a yes or a no, a right one may have none of the reference's words."""
    return gives_away(brief.question, brief.standard) or any(
        map(opens_with_yes_or_no, (brief.standard, brief.response))
    )


def _least_lean(part: Part) -> float:
    # The other models see little in a near copy whose roles are swapped, so the judge alone must find it likely.
    return 0.0 if is_near_copy(part.standard, part.response) else LEAST_LEAN


def _pair(brief: Brief) -> Pair:
    return Pair(brief.standard, brief.response, brief.question)
