"""What a judge must decide about one response, and how that is divided when it is too long to take in at once."""

from dataclasses import dataclass
from typing import Literal

from offeval.answers.statements import statements
from offeval.core.cases import Message
from offeval.text.relevance import SentenceIndex
from offeval.text.sentences import join, passages, sentences
from offeval.verifier.findings import Findings

CheckType = Literal[
    "adherence", "similarity", "llm_grader", "correctness", "context_adherence", "instruction_adherence"
]
Aspect = Literal["whole", "covers", "consistent", "supported", "criteria"]
"""`covers`: the response has what a piece of the reference asks for. `consistent`: a piece of the response does not
go against the reference. `supported`: the reference backs a piece of the response."""


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    check_type: CheckType
    response: str
    reference: str = ""
    """What the response is held to: a reference, a rubric, documents or instructions."""
    question: str = ""
    criteria: str = ""
    strict: bool = False
    findings: Findings | None = None
    """For a judge that uses them."""

    @property
    def texts(self) -> tuple[str, ...]:
        return self.reference, self.response, self.question, self.criteria


@dataclass(frozen=True, slots=True)
class Part:
    """As much of a request as one prompt shows. A response must satisfy every part."""

    aspect: Aspect
    reference: str
    response: str


@dataclass(frozen=True, slots=True)
class Prompt:
    """A part in the words of one kind of judge."""

    part: Part
    messages: tuple[Message, ...]
    choices: tuple[str, ...]
    scores: tuple[float, ...]
    """What each choice says of the response, from 0 to 1."""
    openings: tuple[str, ...] = ("",)
    """The words with which its votes begin, in turn."""
    names: tuple[tuple[str, str], ...] = ()
    """What the prompt calls a text, and what an explanation should call it."""
    omitted: str = ""
    """A pattern for words that its explanations should lose."""

    def verdict(self, probabilities: tuple[float, ...]) -> bool:
        """The judge's likeliest choice decides."""
        return self.scores[probabilities.index(max(probabilities))] == 1

    def rating(self, probabilities: tuple[float, ...]) -> float:
        return min(1.0, sum(score * odds for score, odds in zip(self.scores, probabilities, strict=True)))


def divide(request: JudgeRequest, aspect: Aspect, piece_size: int, excerpt_size: int) -> list[Part]:
    """Every piece of one text, each beside the sentences of the other that bear on it. Sizes are in characters."""
    of_reference = aspect == "covers"
    divided, searched = (request.reference, request.response) if of_reference else (request.response, request.reference)
    index = SentenceIndex([each.text for each in statements(searched)])
    pieces = [each.text for each in statements(divided)]
    if request.check_type in ("adherence", "similarity", "context_adherence") and len(divided) > piece_size:
        # In a long text, what both say word for word needs no judging, and would distract from what differs.
        shared = set(index.sentences)
        pieces = [piece for piece in pieces if piece not in shared] or (pieces[:1] if aspect != "consistent" else [])
    parts = []
    for piece in map(join, passages(dict.fromkeys(pieces), piece_size)):
        excerpt = index.excerpt(piece, request.question, excerpt_size)
        parts.append(Part(aspect, piece, excerpt) if of_reference else Part(aspect, excerpt, piece))
    return parts


def aspects_of(request: JudgeRequest) -> tuple[Aspect, ...]:
    """Those that together answer the request when it is judged in parts."""
    if request.check_type in ("context_adherence", "correctness"):
        return ("supported",)
    if request.findings:  # they cover the reference, and what goes against it
        return ("supported",) if request.strict else ()
    return ("covers", "supported" if request.strict else "consistent")


def background(question: str, subject: str, size: int) -> str:
    """All of the question if it fits. Otherwise its end, where it asks, and the sentences that bear on the subject."""
    if len(question) <= size:
        return question.strip()
    *earlier, last = sentences(question)
    if not earlier or len(last) >= size:
        return last
    return f"{SentenceIndex(earlier).excerpt(subject, last, size - len(last))} {last}"
