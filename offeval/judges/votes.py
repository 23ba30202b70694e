"""Puts requests to a judge, a batch at a time, and collects its votes or its ratings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from offeval.backends.generation import Completion, Job, ModelError
from offeval.core.batching import for_each_of
from offeval.core.results import Vote
from offeval.judges.requests import JudgeRequest, Part, Prompt
from offeval.models.cache import key_of
from offeval.models.language import LanguageModel

Answers = list[tuple[Prompt, list[Completion]]]
Plan = Callable[[JudgeRequest, int], list[Prompt]]
"""Gives the prompts of a request, for a window of so many tokens."""

_SMALLEST_WINDOW = 64
_WORDS_OF_A_STUB = 4
_REPETITIVE = 0.7
_CLOSING_WORDS = re.compile(
    r"(?:(?:So|Thus|Therefore),? )?(?:[Tt]he )?(?:[Ff]inal )?[Aa]nswer(?: is|:)?$|\**(?:Verdict|Rating)\**:[\s*\d.]*$"
)


@dataclass(frozen=True, slots=True)
class Rating:
    """Of a request's weakest part, from 0 to 1."""

    value: float
    explanation: str
    prompt: Prompt
    parts: int

    @property
    def part(self) -> Part:
        return self.prompt.part


@dataclass(frozen=True, slots=True)
class Votes:
    votes: tuple[Vote, ...]
    explanation: str
    """The clearest of the majority's. In a tie, that is the no side."""
    parts: int
    quotes: bool = False
    """Whether its explanations hold no words of the texts but exact quotations."""

    @property
    def yes(self) -> int:
        return sum(vote.verdict for vote in self.votes)


def run_in_parts(
    judge: LanguageModel, requests: Sequence[JudgeRequest], plan: Plan, job: Callable[[Prompt], Job]
) -> list[Answers | ModelError]:
    """Parts are sized by characters. Text that takes more tokens than usual is divided again, more finely."""
    answers: dict[JudgeRequest, Answers | ModelError] = {}
    waiting = list(dict.fromkeys(requests))
    window = judge.window if waiting else 0
    while waiting and (not answers or window >= _SMALLEST_WINDOW):
        answers.update(zip(waiting, ask(judge, [plan(request, window) for request in waiting], job), strict=True))
        waiting = [request for request in waiting if isinstance(last := answers[request], ModelError) and last.too_long]
        window //= 2
    return [answers[request] for request in requests]


def ask(
    judge: LanguageModel, groups: Sequence[list[Prompt]], job: Callable[[Prompt], Job]
) -> list[Answers | ModelError]:
    def gathered(prompts: list[Prompt], replies: list[list[Completion] | ModelError]) -> Answers | ModelError:
        answers = [(prompt, own) for prompt, own in zip(prompts, replies, strict=True) if isinstance(own, list)]
        return next((reply for reply in replies if isinstance(reply, ModelError)), answers)

    return list(map(gathered, groups, for_each_of([list(map(job, group)) for group in groups], judge.run)))


def seeds_for(prompt: Prompt, votes: int) -> tuple[int, ...]:
    """From the content alone, so that a case gets the same votes wherever it stands in a run."""
    return tuple(
        int.from_bytes(key_of(*(message.content for message in prompt.messages), str(number))[:4])
        for number in range(votes)
    )


def ratings_of(answers: Sequence[Answers | ModelError]) -> list[Rating | ModelError]:
    def weakest(parts: Answers) -> Rating:
        ratings = (Rating(p.rating(own.probabilities), explanation_of(own, p), p, len(parts)) for p, (own,) in parts)
        return min(ratings, key=lambda rating: rating.value)

    return [each if isinstance(each, ModelError) else weakest(each) for each in answers]


def count_votes(answers: Answers, parts: int, *, quotes: bool = False) -> Votes:
    """A yes needs a yes on every part."""
    deciding: list[tuple[Vote, Completion]] = []
    for samples in zip(*(samples for _, samples in answers), strict=True):
        verdicts = [prompt.verdict(sample.probabilities) for (prompt, _), sample in zip(answers, samples, strict=True)]
        index = verdicts.index(all(verdicts))  # the first objection, if there is one
        prompt, sample = answers[index][0], samples[index]
        deciding.append((Vote(all(verdicts), explanation_of(sample, prompt) or "No reason was given."), sample))
    majority = 2 * sum(vote.verdict for vote, _ in deciding) > len(deciding)
    clearest, _ = max(
        (pair for pair in deciding if pair[0].verdict == majority),
        key=lambda pair: clarity(pair[0].explanation, pair[1]),
    )
    return Votes(tuple(vote for vote, _ in deciding), clearest.explanation, parts, quotes)


def explanation_of(sample: Completion, prompt: Prompt) -> str:
    """Without the words that lead into the verdict, and with the texts under the names that users know."""
    text = _CLOSING_WORDS.sub("", sample.text.strip()).strip()
    if text in prompt.openings:
        return ""
    text = re.sub(prompt.omitted, "", text)
    names = dict(prompt.names)
    text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)
    text = re.sub(r'([.!?]")\.$', r"\1", text)  # a quotation may end the sentence by itself
    return text if sample.complete else f"{text}…"


def clarity(explanation: str, sample: Completion) -> tuple[bool, bool, float]:
    """Greatest for a real sentence, finished, that does not repeat itself."""
    words = explanation.lower().split()
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    variety = len(set(phrases)) / max(1, len(phrases))
    return len(words) > _WORDS_OF_A_STUB and variety > _REPETITIVE, sample.complete, variety
