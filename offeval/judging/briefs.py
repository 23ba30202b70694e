"""What a judge must decide about one response, and how that is divided when it is too long to take in at once."""

from dataclasses import dataclass
from typing import Literal

from offeval.answers.statements import statements
from offeval.cases import Message
from offeval.text.relevance import SentenceIndex
from offeval.text.sentences import join, passages, sentences
from offeval.verifier.findings import Findings

Topic = Literal["adherence", "similarity", "llm_grader", "correctness", "context_adherence", "instruction_adherence"]
Aspect = Literal["whole", "covers", "consistent", "supported", "criteria"]
"""`covers`: the response has what a piece of the standard asks for. `consistent`: a piece of the response does not
go against the standard. `supported`: the standard backs a piece of the response."""


@dataclass(frozen=True, slots=True)
class Brief:
    topic: Topic
    response: str
    standard: str = ""
    """What the response is held to: a reference, a rubric, documents or instructions."""
    question: str = ""
    criteria: str = ""
    strict: bool = False
    findings: Findings | None = None
    """For a judge that uses them."""


@dataclass(frozen=True, slots=True)
class Part:
    """As much of a brief as one prompt shows. A response must satisfy every part."""

    aspect: Aspect
    standard: str
    response: str


@dataclass(frozen=True, slots=True)
class Ballot:
    """A part in the words of one kind of judge."""

    part: Part
    messages: tuple[Message, ...]
    choices: tuple[str, ...]
    merits: tuple[float, ...]
    """What each choice says of the response, from 0 to 1."""
    openings: tuple[str, ...] = ("",)
    """The words with which its votes begin, in turn."""
    names: tuple[tuple[str, str], ...] = ()
    """What the prompt calls a text, and what an explanation should call it."""

    def verdict(self, probabilities: tuple[float, ...]) -> bool:
        """The judge's likeliest choice decides."""
        return self.merits[probabilities.index(max(probabilities))] == 1

    def rating(self, probabilities: tuple[float, ...]) -> float:
        return min(1.0, sum(merit * odds for merit, odds in zip(self.merits, probabilities, strict=True)))


def divide(brief: Brief, aspect: Aspect, piece_size: int, excerpt_size: int) -> list[Part]:
    """Every piece of one text, each beside the sentences of the other that bear on it. Sizes are in characters."""
    of_standard = aspect == "covers"
    divided, searched = (brief.standard, brief.response) if of_standard else (brief.response, brief.standard)
    index = SentenceIndex([each.text for each in statements(searched)])
    pieces = [each.text for each in statements(divided)]
    if brief.topic in ("adherence", "similarity", "context_adherence") and len(divided) > piece_size:
        # In a long text, what both say word for word needs no judging, and would distract from what differs.
        shared = set(index.sentences)
        pieces = [piece for piece in pieces if piece not in shared] or (pieces[:1] if aspect != "consistent" else [])
    parts = []
    for piece in map(join, passages(dict.fromkeys(pieces), piece_size)):
        excerpt = index.excerpt(piece, brief.question, excerpt_size)
        parts.append(Part(aspect, piece, excerpt) if of_standard else Part(aspect, excerpt, piece))
    return parts


def aspects_of(brief: Brief) -> tuple[Aspect, ...]:
    """Those that together answer the brief when it is judged in parts."""
    if brief.topic in ("context_adherence", "correctness"):
        return ("supported",)
    if brief.findings:  # they cover the reference, and what goes against it
        return ("supported",) if brief.strict else ()
    return ("covers", "supported" if brief.strict else "consistent")


def background(question: str, subject: str, size: int) -> str:
    """All of the question if it fits. Otherwise its end, where it asks, and the sentences that bear on the subject."""
    if len(question) <= size:
        return question.strip()
    *earlier, last = sentences(question)
    if not earlier or len(last) >= size:
        return last
    return f"{SentenceIndex(earlier).excerpt(subject, last, size - len(last))} {last}"
