"""A judge's answers in one pass, without reasoning. T5's are right more often than its reasoned votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from offeval.backends.generation import Failure
from offeval.judging import chat_prompts, t5_prompts
from offeval.judging.briefs import Ballot, Brief, Part
from offeval.judging.hearing import Heard, ask, hear
from offeval.odds import log_odds
from offeval.text.relevance import recall
from offeval.toolkit.language import LanguageModel


@dataclass(frozen=True, slots=True)
class Glance:
    leans: dict[Part, float]
    """For each part of the reference, the log-odds that the response conveys it."""
    other_demands: float
    """The chance that it meets the hardest of the rest: `strict`, `criteria`, or being consistent throughout."""

    @property
    def lean(self) -> float:
        return min(self.leans.values())

    @property
    def parts(self) -> list[Part]:
        return list(self.leans)


def first_glances(
    judge: LanguageModel, briefs: Sequence[Brief], *, alone: bool, give_up_below: float | None = None
) -> list[Glance | Failure]:
    """Asks T5 about entailment. With `give_up_below`, a case is dropped if its least repeated part leans lower."""

    def every_part(brief: Brief, window: int) -> list[Ballot]:
        return t5_prompts.ballots(brief, window, alone=alone)

    def least_repeated(brief: Brief, window: int) -> list[Ballot]:
        covering = (ballot for ballot in every_part(brief, window) if ballot.part.aspect == "covers")
        return [min(covering, key=lambda ballot: recall(ballot.part.standard, ballot.part.response))]

    lost: dict[Brief, Glance | Failure] = {}
    if give_up_below is not None:
        for brief, heard in zip(briefs, hear(judge, briefs, least_repeated, t5_prompts.glance_job), strict=True):
            if isinstance(glance := _glance(heard), Glance) and glance.lean < give_up_below:
                lost[brief] = glance
    rest = [brief for brief in briefs if brief not in lost]
    glances = lost | dict(zip(rest, map(_glance, hear(judge, rest, every_part, t5_prompts.glance_job)), strict=True))
    return [glances[brief] for brief in briefs]


def second_glances(judge: LanguageModel, firsts: Sequence[tuple[Brief, Glance]]) -> list[Glance]:
    """Asks T5 again in other words, and takes the mean. The two ways err in different places."""
    ballots = [
        [ballot for part in glance.parts if (ballot := t5_prompts.reframed(brief, part))] for brief, glance in firsts
    ]
    glances = []
    for (_, first), heard in zip(firsts, ask(judge, ballots, t5_prompts.glance_job), strict=True):
        second = _glance(heard)
        # A prompt that does not fit the window leaves the first glance to stand alone.
        again = second.leans if isinstance(second, Glance) else {}
        leans = {part: fmean([lean, again.get(part, lean)]) for part, lean in first.leans.items()}
        glances.append(replace(first, leans=leans))
    return glances


def chat_glances(judge: LanguageModel, briefs: Sequence[Brief]) -> list[float | Failure]:
    """The log-odds of a yes to the weakest part, when a chat model must give its verdict at once."""
    return [
        heard if isinstance(heard, Failure) else min(log_odds(b.rating(s.probabilities)) for b, (s,) in heard)
        for heard in hear(judge, briefs, chat_prompts.ballots, chat_prompts.glance_job)
    ]


def _glance(heard: Heard | Failure) -> Glance | Failure:
    if isinstance(heard, Failure):
        return heard
    leans: dict[Part, float] = {}
    others = [1.0]
    for ballot, (sample,) in heard:
        rating = ballot.rating(sample.probabilities)
        if ballot.part.aspect == "covers":  # a part may be put twice, with and without the question
            leans[ballot.part] = min(log_odds(rating), leans.get(ballot.part, log_odds(1)))
        else:
            others.append(rating)
    return Glance(leans, min(others))
