"""Puts briefs to a judge, a batch at a time, and collects its votes or its ratings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from offeval.backends.generation import Failure, Job, Sample
from offeval.batching import for_each_of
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
    quotes: bool = False
    """Whether its explanations hold no words of the texts but exact quotations."""

    @property
    def yes(self) -> int:
        return sum(vote.verdict for vote in self.votes)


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


def seeds_for(ballot: Ballot, votes: int) -> tuple[int, ...]:
    """From the content alone, so that a case gets the same votes wherever it stands in a run."""
    return tuple(
        int.from_bytes(key_of(*(message.content for message in ballot.messages), str(number))[:4])
        for number in range(votes)
    )


def ratings_of(heard: Sequence[Heard | Failure]) -> list[Rating | Failure]:
    def weakest(parts: Heard) -> Rating:
        ratings = (Rating(b.rating(s.probabilities), explanation_of(s, b), b, len(parts)) for b, (s,) in parts)
        return min(ratings, key=lambda rating: rating.value)

    return [each if isinstance(each, Failure) else weakest(each) for each in heard]


def panel_of(heard: Heard, parts: int, *, quotes: bool = False) -> Panel:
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
    return Panel(tuple(vote for vote, _ in deciding), clearest.explanation, parts, quotes)
