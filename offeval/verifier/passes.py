"""Lays a comparison out as the verifier's input: the question, the response, and then every fact, in one pass.

Texts that do not fit one pass are read in several. Every part of each text is read, beside the parts of the others
that share most words with it, so that the work grows with the texts' length and not with its square.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from offeval.answers.facts import Comparison
from offeval.backends.encoders.base import Tokens
from offeval.text.relevance import SentenceIndex
from offeval.text.sentences import join, sentences

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_MARKS = 8
"""Room for the tokens that stand between the texts."""
_NEIGHBOURS = 3
"""The parts of a long response that each part of a long reference is read beside."""


@dataclass(frozen=True, slots=True)
class Pass:
    tokens: Tokens
    """Span 0 is the question, then come the statements, then the facts."""
    statements: tuple[int, ...]
    facts: tuple[int, ...]
    """Their positions in the comparison."""


@dataclass(frozen=True, slots=True)
class _Piece:
    position: int
    text: str
    """The whole of the statement or fact."""
    ids: list[int]
    words: str
    """Those of this piece alone."""


Pieces = list[_Piece]


def passes(comparison: Comparison, tokenizer: "Tokenizer", window: int) -> list[Pass]:
    room = window - _MARKS
    tokenizer.encode_special_tokens = True  # "[SEP]" in a text is only text
    texts = (
        sentences(comparison.question) if comparison.question.strip() else [],
        [statement.text for statement in comparison.statements],
        [fact.text for fact in comparison.facts],
    )
    question, response, facts = (_pieces(own, tokenizer, room // 8) for own in texts)
    if _size(question) + _size(response) + _size(facts) > room:
        response, facts = _differing(response, facts)
    if not response:
        return []
    # A text that is short keeps only what it needs, and leaves the rest to the others.
    for_question = min(_size(question), max(room // 4, room - _size(response) - _size(facts)))
    for_facts = min(_size(facts), max((room - for_question) // 3, room - for_question - _size(response)))
    # What is asked comes at the end of a question, which therefore goes with each of its parts.
    last = question[-1:] if _size(question) > for_question else []
    asked = [part + last for part in _parts(question[: len(question) - len(last)], for_question - _size(last))]
    said, wanted = _parts(response, room - for_question - for_facts), _parts(facts, for_facts)
    pairs = _pairs(said, wanted)
    # The earlier parts of a question go with the statements that bear on them.
    index = _index([said[row] + wanted[column] for row, column in pairs]) if len(asked) > 1 else None
    layouts = [(asked[-1], *pair) for pair in pairs]
    layouts += [(part, *pairs[_nearest(index, part, 1)[0]]) for part in asked[:-1] if index]
    return [_laid_out(part, said[row], wanted[column], tokenizer) for part, row, column in layouts]


def _pieces(texts: Sequence[str], tokenizer: "Tokenizer", longest: int) -> Pieces:
    pieces = []
    for position, text in enumerate(texts):
        # A text with no tokens must still be read: what is in no pass counts as stated.
        ids = _ids(join([text]), tokenizer) or _ids(".", tokenizer)
        for start in range(0, len(ids), longest):
            own = ids[start : start + longest]
            pieces.append(_Piece(position, text, own, text if len(ids) <= longest else tokenizer.decode(own)))
    return pieces


def _ids(text: str, tokenizer: "Tokenizer") -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False).ids)


def _differing(response: Pieces, facts: Pieces) -> tuple[Pieces, Pieces]:
    """What both say word for word needs no reading, but for the facts that the rest of the response may go against."""
    shared = {piece.text for piece in response} & {piece.text for piece in facts}
    first = {piece.text: piece.position for piece in reversed(response)}
    new = [piece for piece in response if piece.text not in shared and first[piece.text] == piece.position]
    index = SentenceIndex([piece.words for piece in facts])
    related = {at for piece in new for at in index.ranked(piece.words)[:_NEIGHBOURS] or [0]}
    wanted = [piece for at, piece in enumerate(facts) if piece.text not in shared or at in related]
    # The verifier needs to see that they are stated, to tell a further remark from a change.
    kept = {piece.text for piece in wanted} | {piece.text for piece in new}
    said = [piece for piece in response if piece.text in kept and first[piece.text] == piece.position]
    return said or (response[:1] if wanted else []), wanted


def _size(pieces: Pieces) -> int:
    return sum(len(piece.ids) for piece in pieces)


def _parts(pieces: Pieces, room: int) -> list[Pieces]:
    """Of about equal size, so that the last is no stub without its context."""
    total = _size(pieces)
    even = total / -(-total // room) if total else 0
    parts: list[Pieces] = [[]]
    size = 0
    for piece in pieces:
        if size and (size + len(piece.ids) > room or size >= even):
            parts.append([])
            size = 0
        parts[-1].append(piece)
        size += len(piece.ids)
    return parts


def _pairs(said: list[Pieces], wanted: list[Pieces]) -> list[tuple[int, int]]:
    if min(len(said), len(wanted)) <= 2:
        return list(product(range(len(said)), range(len(wanted))))
    of_response, of_reference = _index(said), _index(wanted)
    pairs = {(row, column) for column, part in enumerate(wanted) for row in _nearest(of_response, part, _NEIGHBOURS)}
    return sorted(pairs | {(row, _nearest(of_reference, part, 1)[0]) for row, part in enumerate(said)})


def _index(parts: list[Pieces]) -> SentenceIndex:
    return SentenceIndex([" ".join(piece.words for piece in part) for part in parts])


def _nearest(index: SentenceIndex, part: Pieces, count: int) -> list[int]:
    return index.ranked(" ".join(piece.words for piece in part))[:count] or [0]


def _laid_out(question: Pieces, response: Pieces, facts: Pieces, tokenizer: "Tokenizer") -> Pass:
    start, separator = tokenizer.token_to_id("[CLS]"), tokenizer.token_to_id("[SEP]")
    asking, answering = _ids("Question:", tokenizer), _ids("Answer:", tokenizer)
    ids = [start]
    if question:
        ids += [*asking, *(token for piece in question for token in piece.ids), *answering]
    spans = [0] * len(ids)
    span = 0
    positions: list[list[int]] = []
    for part in (response, facts):
        own: list[int] = []
        for piece in part:
            if own[-1:] != [piece.position]:
                own.append(piece.position)
                span += 1
            ids += piece.ids
            spans += [span] * len(piece.ids)
        ids.append(separator)
        spans.append(0)
        positions.append(own)
    return Pass(Tokens(tuple(ids), tuple(spans)), tuple(positions[0]), tuple(positions[1]))
