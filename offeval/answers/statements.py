"""Turns Markdown into plain statements, each with the user's own words for quoting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate, pairwise, zip_longest
from typing import TYPE_CHECKING, Literal

from offeval.text.sentences import MAX_SENTENCE_CHARACTERS, sentences, split_to_fit

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LINE_MARKERS = re.compile(r"\s*(?:>+ (?!\d)\s*)*(?:(?P<heading>#{1,6} )|(?P<bullet>[-*+•–] ))?\s*")
_SIGN_OF_MARKUP = re.compile(r"[\n*`【]|\[\^|\]\(")
_RULE = re.compile(r"[-=*_ ]{3,}\r?")
_NUMBERED = re.compile(r"\d{1,3}[.)] ")
_OWN_LINE = re.compile(r"\w(?:[.)]|$)|\d{2,3}[.)] |[A-Z]\w*(?: \w+)?:\s")  # a list item, or a label
_MAX_HEADING_CHARACTERS = 60
_CELL_BORDER = re.compile(r"(?<!\\)\|")
# Not the parser's own reading of emphasis, which takes 2*3*4 for 234 and __init__ for init.
_INLINE_MARKUP = re.compile(
    r"(?<!`)`++(?P<code>[^`]++)`+"
    r"|\[(?P<link>[^\[\]]{1,200})\](?=\((?:https?|mailto):)"
    r"|(?<![\w*)])\*{1,3}(?=[^\s*])(?P<emphasis>[^*]{1,400})(?<=\S)\*{1,3}(?![\w(])"
    r"|(?<![\w*)])\*\*(?=[^\s*])|(?<=[^\s*])\*\*(?![\w(])"  # bold that runs across sentences
    r"| ?(?:【[^【】]{0,80}†[^【】]{0,80}】|\[\^\w{1,9}\^?\])"  # citations that can be nothing else
)


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    """Plain, and complete with its heading or its table's headers."""
    quote: str
    """Exactly as it was written."""
    end: int
    """Where the quote ends in the text."""
    is_code: bool = False
    depth: int = 0
    """Above 0 in a list, and greater for an item that is indented further."""


@dataclass(frozen=True, slots=True)
class _Block:
    kind: Literal["code", "table"]
    start: int
    stop: int


@lru_cache(maxsize=256)  # several checks read the same response
def statements(text: str, *, repeats_headings: bool = False) -> tuple[Statement, ...]:
    """Sentences, list items, table rows and blocks of code, in order. There is always at least one.

    A heading goes with the statement after it and, with `repeats_headings`, with each item of a list under it.
    """
    found: list[Statement] = []
    heading = None
    for statement in _pieces(text):
        if heading and statement.depth <= heading.depth:
            heading = None
        lead = found[-1] if found and found[-1].text.endswith(":") and not statement.is_code else None
        start = lead.end - len(lead.quote) if lead else 0
        # Alone, "Adults:" and "$18" state nothing.
        if lead and statement.end - start <= MAX_SENTENCE_CHARACTERS:
            is_row = "|" in text[lead.end : statement.end - len(statement.quote)]  # a table's header lies between
            quote = statement.quote if is_row else text[start : statement.end]
            found[-1] = Statement(f"{lead.text} {statement.text}", quote, statement.end)
        else:
            found.append(replace(statement, text=f"{heading.text} {statement.text}") if heading else statement)
        if repeats_headings and statement.text.endswith(":") and len(statement.text) <= _MAX_HEADING_CHARACTERS:
            heading = statement
    return tuple(found) or (Statement(text.strip(), text.strip(), len(text.rstrip())),)


def plain_text(text: str) -> str:
    """The text without its Markdown: one statement to a line. Text that has none is returned as it is."""
    if not _SIGN_OF_MARKUP.search(text):
        return text
    read = "\n".join(each.quote if each.is_code else each.text for each in statements(text))
    return text if read.split() == text.split() else read


def plain(text: str) -> str:
    """One line, without emphasis, links' brackets or footnote marks."""
    return " ".join(_INLINE_MARKUP.sub(_inner_text, text.replace("<br>", " ")).split())


def _inner_text(markup: re.Match[str]) -> str:
    if markup["link"]:
        return f"{plain(markup['link'])} "
    return markup["code"] or plain(markup["emphasis"] or "")


def _pieces(text: str) -> Iterator[Statement]:
    if "\n" not in text.strip():  # on a line of its own, "> 5" is no quotation and "- 5" is no list
        yield from _prose(text, 0, len(text))
        return
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    done = 0
    for block in _blocks(text):
        yield from _lines(text, starts[done : block.start + 1])
        own = starts[block.start : block.stop + 1]
        yield from _code(text, own) if block.kind == "code" else _rows(text, own)
        done = block.stop
    yield from _lines(text, starts[done:])


def _blocks(text: str) -> list[_Block]:
    """The parser only says where tables and code are. The words come from the text, so that none can be lost."""
    if not any(sign in text for sign in ("|", "```", "~~~")):
        return []
    tokens = _parser().parse(text.replace("\r", " "))
    kinds: dict[str, Literal["code", "table"]] = {"fence": "code", "table_open": "table"}
    return [_Block(kinds[token.type], *token.map) for token in tokens if token.type in kinds and token.map]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["table", "fence", "list", "blockquote", "heading"]).disable("inline")


def _lines(text: str, starts: list[int]) -> Iterator[Statement]:
    """`starts` has the start of each line, and of the line after the last."""
    number, last = 0, len(text.rstrip())
    while number < len(starts) - 1:
        start, stop = starts[number], starts[number + 1] - 1
        markers = _LINE_MARKERS.match(text, start, stop)
        assert markers
        number += 1
        if markers["heading"] == "#### " and stop >= last:  # it heads nothing, but marks a solution's answer
            yield from _prose(text, start, stop)
        elif markers["heading"]:
            yield from _prose(text, markers.end(), stop, is_heading=True)
        elif not _RULE.fullmatch(text, start, stop):
            while number < len(starts) - 1 and _is_wrapped(text, *starts[number - 1 : number + 2]):
                number += 1
            is_item = markers["bullet"] or _NUMBERED.match(text, markers.end())
            depth = 1 + len(markers[0]) - len(markers[0].lstrip()) if is_item else 0
            yield from (replace(each, depth=depth) for each in _prose(text, markers.end(), starts[number] - 1))


def _is_wrapped(text: str, start: int, next_start: int, next_stop: int) -> bool:
    """Whether a sentence goes on in the next line, as in a text that an editor has wrapped."""
    line, following = text[start:next_start].strip(), text[next_start:next_stop].lstrip()
    return len(line) > 50 and line[-1] not in ".!?:;" and following[:1].isalnum() and not _OWN_LINE.match(following)


def _prose(text: str, start: int, stop: int, *, is_heading: bool = False) -> Iterator[Statement]:
    line = text[start:stop].replace("\n", " ")
    end = 0
    for sentence in sentences(line):
        end = line.index(sentence, end) + len(sentence)
        if words := plain(sentence):
            ending = ":" if is_heading and words[-1] not in ".!?:" else ""
            yield Statement(words + ending, text[start + end - len(sentence) : start + end], start + end)


def _code(text: str, starts: list[int]) -> Iterator[Statement]:
    is_closed = len(starts) > 2 and not text[starts[-2] : starts[-1]].strip(" >`~\r\n")
    start, stop = starts[1], starts[-2] if is_closed else starts[-1]
    code = text[start:stop].strip()
    if not code or len(text[starts[0] : start].strip(" >`~-*\r\n").split()) > 1:  # more than a language's name
        yield from _prose(text, starts[0], starts[1] - 1)
    for part in filter(None, split_to_fit(code, lambda part: len(part) <= 2 * MAX_SENTENCE_CHARACTERS)):
        start = text.index(part, start) + len(part)
        yield Statement(" ".join(part.split()), part, start, is_code=True)


def _rows(text: str, starts: list[int]) -> Iterator[Statement]:
    rows = [text[start : stop - 1].rstrip() for start, stop in pairwise(starts)]
    headers = _cells(rows[0])
    if len(rows) <= 2 or len(rows[0]) > MAX_SENTENCE_CHARACTERS:  # too long to repeat with every row
        yield from _prose(text, starts[0], starts[1] - 1)
        headers = []
    for row, start in zip(rows[2:], starts[2:], strict=False):
        cells = zip_longest(headers, _cells(row), fillvalue="")
        labelled = "; ".join(f"{header}: {cell}" if header else cell for header, cell in cells if header or cell)
        for part in filter(None, split_to_fit(labelled, lambda part: len(part) <= 2 * MAX_SENTENCE_CHARACTERS)):
            yield Statement(part, row.lstrip(), start + len(row))


def _cells(row: str) -> list[str]:
    inner = row.lstrip("> ").removeprefix("|").removesuffix("|")
    return [plain(cell.replace("\\|", "|")) for cell in _CELL_BORDER.split(inner)]
