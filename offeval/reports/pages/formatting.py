"""Markdown as a tree of elements and texts, which the page's script draws. No markup ever reaches the page."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from offeval.answers.statements import plain

Node = str | list[Any]
"""A text, or an element's name followed by its children."""

_INLINE_MARKUP = re.compile(r"\*\S|`|\]\(|~~|(?<!\w)_\w")
_BLOCK_MARKUP = re.compile(r"^\s*(?:[-*+>#]|\d+[.)]\s|~~~)|\|", re.MULTILINE)
_LINE_MARKERS = re.compile(r"^[-|: ]{3,}$|^(?:#{1,6}|[-*+]|\d+[.)])\s+(?=[^\d\s])|^\||\|$")
_WORD = re.compile(r"[^\W_]+")
_CELL_BREAK = re.compile(r"<br ?/?>")


class _Parser(MarkdownIt):
    """An address is only ever shown as text, so it stays as it was written."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


def formatted(text: str | None) -> list[Node] | None:
    """None if the text is best shown as it is."""
    if not text:
        return None
    if _is_json(text):
        return [["pre", text]]
    has_lines = "\n" in text.strip()  # on a line of its own, "> 5" is no quotation and "1984." is no list
    if not (_INLINE_MARKUP.search(text) or (has_lines and _BLOCK_MARKUP.search(text))):
        return None
    nodes = _tree(_parser().parse(text) if has_lines else _parser().parseInline(text))
    # Markdown drops some text, such as a cell beyond the table's last column, and a reviewer must see all of it.
    drawn = Counter(_WORD.findall(" ".join(_texts(nodes))))
    return None if Counter(_WORD.findall(_CELL_BREAK.sub(" ", text))) - drawn else nodes


def unformatted(quote: str) -> str:
    """Its words alone. A quote may start or end inside its Markdown, so that it could not be drawn."""
    lines = (plain(_LINE_MARKERS.sub("", line.strip())).replace(" | ", " · ") for line in quote.split("\n"))
    return "\n".join(filter(None, lines))


@cache
def _parser() -> MarkdownIt:
    hiding = ["reference", "entity", "autolink", "lheading", "code"]
    return _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(hiding)


def _is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[")) and bool(json.loads(text))
    except (ValueError, RecursionError):
        return False


def _tree(tokens: Iterable[Token], *, in_cell: bool = False) -> list[Node]:
    parents: list[tuple[Token | None, list[Any]]] = [(None, [])]
    for token in tokens:
        if token.nesting > 0:
            parents.append((token, []))
        elif token.nesting < 0:
            opening, children = parents.pop()
            assert opening
            parents[-1][1].extend(_element(opening, children, parents[-1][1]))
        elif token.type == "inline":
            parent = parents[-1][0]
            parents[-1][1].extend(_tree(token.children or (), in_cell=parent is not None and parent.tag == "td"))
        elif token.type == "text" and token.content:
            parents[-1][1].append(_CELL_BREAK.sub("\n", token.content) if in_cell else token.content)
        else:
            parents[-1][1].extend(_leaf(token))
    return parents[0][1]


def _element(token: Token, children: list[Node], before: list[Node]) -> list[Node]:
    if token.tag in ("em", "strong"):
        follows_a_value = before and isinstance(before[-1], str) and re.search(r"[A-Za-z0-9)]\Z", before[-1])
        if follows_a_value or token.markup == "__":  # 2*3*4 and __init__ mean what they say
            return [token.markup, *children, token.markup]
    if token.tag == "a":
        return [["u", *children], _address(token, "href")]
    if token.tag == "li":  # with its own number, as a list may start anywhere or skip one
        return [["li", ["span", f"{token.info}{token.markup}" if token.info else "•"], ["div", *children]]]
    return [["h4" if token.type == "heading_open" else token.tag, *children]]


def _leaf(token: Token) -> list[Node]:
    match token.type:
        case "fence":
            return [["pre", *([["div", ["small", token.info]]] if token.info else []), token.content.rstrip("\n")]]
        case "code_inline":
            return [["code", token.content]]
        case "image":
            return [["u", f"Image: {token.content}"], _address(token, "src")]
        case "hr":
            return [["hr"]]
        case "softbreak" | "hardbreak":
            return ["\n"]
    return []


def _address(token: Token, name: str) -> Node:
    return ["small", f" ({token.attrs[name]} {token.attrs.get('title', '')}".rstrip() + ")"]


def _texts(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        yield from [node] if isinstance(node, str) else _texts(node[1:])
