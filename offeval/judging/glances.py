"""A judge's answers in one pass, without reasoning. T5's are right more often than its reasoned votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from offeval.backends.generation import Failure
from offeval.judging import chat_prompts, t5_prompts
from offeval.judging.briefs import Ballot, Brief, Part
from offeval.judging.hearing import Heard, Plan, ask, hear
from offeval.odds import log_odds
from offeval.text.evasions import gives_away
from offeval.text.relevance import recall
from offeval.toolkit.language import LanguageModel

# In log-odds. A first glance beyond these is all but never overturned by the second.
_HOPELESS, _SAFE = -2.5, 2.0


@dataclass(frozen=True, slots=True)
class Glance:
    leans: dict[Part, float]
    """For each part of the reference, the log-odds that the response conveys it."""
    other_demands: float
    """The chance that it meets the hardest of the rest: `strict`, `criteria`, or being consistent throughout."""

    @property
    def lean(self) -> float:
        return min(self.leans.values())


def glance_at(
    judge: LanguageModel, bars: Mapping[Brief, float], *, alone: bool, quick: bool
) -> dict[Brief, Glance | Failure]:
    """Asks T5 about each part in two ways, which err in different places. `quick` asks once where that is clear.

    The parts that a response repeats least go first, and the rest are not read once one leans below its brief's bar.
    """

    def least_repeated(count: int | None, brief: Brief, window: int) -> list[Ballot]:
        ballots = t5_prompts.ballots(brief, window, alone=alone)
        parts = sorted(covering(ballots), key=lambda part: recall(part.standard, part.response))[:count]
        return ballots if count is None else [ballot for ballot in ballots if ballot.part in parts]

    glances: dict[Brief, Glance | Failure] = {}
    waiting = list(bars)
    for count in (1, 2, 4, None):  # what an earlier round asked comes from the cache
        glances.update(
            zip(waiting, _both_ways(judge, waiting, partial(least_repeated, count), quick=quick), strict=True)
        )
        waiting = [
            brief for brief in waiting if isinstance(each := glances[brief], Glance) and each.lean >= bars[brief]
        ]
    return glances


def covering(ballots: Sequence[Ballot]) -> list[Part]:
    """The parts of the reference."""
    return list(dict.fromkeys(ballot.part for ballot in ballots if ballot.part.aspect == "covers"))


def _both_ways(judge: LanguageModel, briefs: Sequence[Brief], plan: Plan, *, quick: bool) -> list[Glance | Failure]:
    def reframed(brief: Brief, first: Glance | Failure) -> list[Ballot]:
        if isinstance(first, Failure):
            return []
        # Where the question has most of the reference's words, T5 was also asked without it, and is then often wrong.
        if quick and first.lean < _HOPELESS and not gives_away(brief.question, brief.standard):
            return []
        unclear = (part for part, lean in first.leans.items() if not (quick and lean > _SAFE))
        return [ballot for part in unclear if (ballot := t5_prompts.reframed(brief, part))]

    firsts = [_read(heard) for heard in hear(judge, briefs, plan, t5_prompts.glance_job)]
    seconds = map(_read, ask(judge, list(map(reframed, briefs, firsts)), t5_prompts.glance_job))
    return list(map(_mean, firsts, seconds))


def _mean(first: Glance | Failure, second: Glance | Failure) -> Glance | Failure:
    if isinstance(first, Failure):
        return first
    if isinstance(second, Failure):
        return first if second.too_long else second  # the second prompt is a little longer, and may not fit
    return replace(first, leans={part: (own + second.leans.get(part, own)) / 2 for part, own in first.leans.items()})


def chat_glances(judge: LanguageModel, briefs: Sequence[Brief]) -> list[float | Failure]:
    """The log-odds of a yes to the weakest part, when a chat model must give its verdict at once."""
    return [
        heard if isinstance(heard, Failure) else min(log_odds(b.rating(s.probabilities)) for b, (s,) in heard)
        for heard in hear(judge, briefs, chat_prompts.ballots, chat_prompts.glance_job)
    ]


def _read(heard: Heard | Failure) -> Glance | Failure:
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
