"""Puts briefs to a judge, a batch at a time, and collects its votes or its ratings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from offeval.backends.generation import Failure, Job, Sample
from offeval.batching import for_each_of
from offeval.judging import chat_prompts, t5_prompts
from offeval.judging.briefs import Ballot, Brief, Part
from offeval.judging.explanations import clarity, explanation_of
from offeval.results import Vote
from offeval.store.cache import key_of
from offeval.toolkit.language import LanguageModel

Heard = list[tuple[Ballot, list[Sample]]]
Plan = Callable[[Brief, int], list[Ballot]]
"""Gives the ballots of a brief, for a window of so many tokens."""

_SMALLEST_WINDOW = 64


@dataclass(frozen=True, slots=True)
class Rating:
    """Of a brief's weakest part, from 0 to 1."""

    value: float
    explanation: str
    ballot: Ballot
    parts: int

    @property
    def part(self) -> Part:
        return self.ballot.part


@dataclass(frozen=True, slots=True)
class Panel:
    votes: tuple[Vote, ...]
    explanation: str
    """The clearest of the majority's. In a tie, that is the no side."""
    parts: int
    glance: Rating | None = None
    """What T5 answers when it is asked for no reasoning."""

    @property
    def yes(self) -> int:
        return sum(vote.verdict for vote in self.votes)


def vote(judge: LanguageModel, briefs: Sequence[Brief], votes: int, *, alone: bool) -> list[Panel | Failure]:
    """A vote is one verdict on a whole brief. `alone` says that no other model will look for contradictions."""
    if judge.is_chat:
        heard = hear(judge, briefs, chat_prompts.ballots, lambda b: chat_prompts.vote_job(b, _seeds(b, votes)))
        return [each if isinstance(each, Failure) else _panel(each, len(each)) for each in heard]

    # T5 errs more with every part that it must approve, so it glances at them all and votes on the most doubtful.
    glances = _glance(judge, briefs, alone=alone)
    doubtful = [[] if isinstance(glance, Failure) else [glance.ballot] for glance in glances]
    heard = ask(judge, doubtful, lambda ballot: t5_prompts.vote_job(ballot, _seeds(ballot, votes)))
    return [
        glance
        if isinstance(glance, Failure)
        else each
        if isinstance(each, Failure)
        else _panel(each, glance.parts, glance)
        for glance, each in zip(glances, heard, strict=True)
    ]


def rate(judge: LanguageModel, briefs: Sequence[Brief]) -> list[Rating | Failure]:
    if not judge.is_chat:
        return _glance(judge, briefs, alone=True)
    return _ratings(hear(judge, briefs, chat_prompts.ballots, lambda b: chat_prompts.vote_job(b, (0,), 0.0)))


def _glance(judge: LanguageModel, briefs: Sequence[Brief], *, alone: bool) -> list[Rating | Failure]:
    return _ratings(hear(judge, briefs, partial(t5_prompts.ballots, alone=alone), t5_prompts.glance_job))


def hear(
    judge: LanguageModel, briefs: Sequence[Brief], plan: Plan, job: Callable[[Ballot], Job]
) -> list[Heard | Failure]:
    """Parts are sized by characters. Text that takes more tokens than usual is divided again, more finely."""
    heard: dict[Brief, Heard | Failure] = {}
    waiting = list(dict.fromkeys(briefs))
    window = judge.window if waiting else 0
    while waiting and (not heard or window >= _SMALLEST_WINDOW):
        heard.update(zip(waiting, ask(judge, [plan(brief, window) for brief in waiting], job), strict=True))
        waiting = [brief for brief in waiting if isinstance(last := heard[brief], Failure) and last.too_long]
        window //= 2
    return [heard[brief] for brief in briefs]


def ask(judge: LanguageModel, groups: Sequence[list[Ballot]], job: Callable[[Ballot], Job]) -> list[Heard | Failure]:
    answered: list[Heard | Failure] = []
    for ballots, answers in zip(
        groups, for_each_of([[job(b) for b in group] for group in groups], judge.run), strict=True
    ):
        heard = [(ballot, answer) for ballot, answer in zip(ballots, answers, strict=True) if isinstance(answer, list)]
        answered.append(next((answer for answer in answers if isinstance(answer, Failure)), heard))
    return answered


def _seeds(ballot: Ballot, votes: int) -> tuple[int, ...]:
    """From the content alone, so that a case gets the same votes wherever it stands in a run."""
    return tuple(int.from_bytes(key_of(repr(ballot.messages), str(number))[:4]) for number in range(votes))


def _ratings(heard: Sequence[Heard | Failure]) -> list[Rating | Failure]:
    def weakest(parts: Heard) -> Rating:
        ratings = (Rating(b.rating(s.probabilities), explanation_of(s, b), b, len(parts)) for b, (s,) in parts)
        return min(ratings, key=lambda rating: rating.value)

    return [each if isinstance(each, Failure) else weakest(each) for each in heard]


def _panel(heard: Heard, parts: int, glance: Rating | None = None) -> Panel:
    """A yes needs a yes on every part."""
    deciding: list[tuple[Vote, Sample]] = []
    for samples in zip(*(samples for _, samples in heard), strict=True):
        verdicts = [ballot.verdict(sample.probabilities) for (ballot, _), sample in zip(heard, samples, strict=True)]
        index = verdicts.index(all(verdicts))  # the first objection, if there is one
        ballot, sample = heard[index][0], samples[index]
        deciding.append((Vote(all(verdicts), explanation_of(sample, ballot) or "No reason was given."), sample))
    majority = 2 * sum(vote.verdict for vote, _ in deciding) > len(deciding)
    clearest, _ = max(
        (pair for pair in deciding if pair[0].verdict == majority),
        key=lambda pair: clarity(pair[0].explanation, pair[1]),
    )
    return Panel(tuple(vote for vote, _ in deciding), clearest.explanation, parts, glance)
