"""Finds secrets and personal data in text, and replaces them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from offeval.core.cases import DEFAULT_PATTERNS
from offeval.core.errors import CannotMatchError
from offeval.redaction.escapes import PlainText, Span
from offeval.redaction.patterns import BUILT_IN, ORDINARY_WORD, Found, is_label
from offeval.text.javascript.patterns import JsPattern, compile_pattern
from offeval.text.javascript.strings import to_code_points

_WORD = re.compile(r"[^\W_]{2,}")
_POSSIBLE_START = re.compile(r"(?<![^\W_])\S|[^\w\s]")
_PUNCTUATION_AROUND = "\"'`*_.,;:!?()[]{}<>\\ \r\n"
_SHORTEST_SECRET = 3
_SHORTEST_INSIDE_A_WORD = 6
_FRAGMENT = 4


class KnownSecrets:
    """Secrets that were found in one text, to be recognised in others, where they may stand without their label."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {each for secret in secrets for each in (secret, secret.strip(_PUNCTUATION_AROUND))}
        self._secrets = {
            each.lower()
            for each in spellings
            if len(each.strip(_PUNCTUATION_AROUND)) >= _SHORTEST_SECRET
            and not ORDINARY_WORD.fullmatch(each.strip(_PUNCTUATION_AROUND))
        }
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for secret in self._secrets:
            self._lengths[secret[:_SHORTEST_SECRET]].add(len(secret))
        words = [_WORD.findall(secret) for secret in self._secrets]
        self._pieces = {piece for own in words for piece in (*own, *_fragments("".join(own)))}

    def whole(self, text: str) -> Iterator[Span]:
        for match in _POSSIBLE_START.finditer(text) if self._secrets else ():
            start = match.start()
            for length in self._lengths.get(text[start : start + _SHORTEST_SECRET].lower(), ()):
                end = start + length
                is_apart = length >= _SHORTEST_INSIDE_A_WORD or not text[end : end + 1].isalnum()
                if is_apart and text[start:end].lower() in self._secrets:
                    yield start, end

    def pieces(self, text: str) -> Iterator[Span]:
        """The words that are part of a secret."""
        for word in _WORD.finditer(text) if self._secrets else ():
            if self._pieces.issuperset(_fragments(word[0].lower())):
                yield word.span()


def _fragments(word: str) -> list[str]:
    return [word[start : start + _FRAGMENT] for start in range(max(1, len(word) - _FRAGMENT + 1))]


class Redactor:
    """Each pattern is a built-in name or a case-sensitive JavaScript pattern. An invalid one raises ValueError."""

    def __init__(self, patterns: Sequence[str] = (), replacement: str = "[REDACTED]") -> None:
        chosen = patterns or DEFAULT_PATTERNS
        self.replacement = replacement
        self._built_in = [finder for name in chosen for finder in BUILT_IN.get(name, ())]
        self._custom: list[JsPattern] = [compile_pattern(each, "") for each in chosen if each not in BUILT_IN]
        self._reads_labels = "secrets" in chosen
        # One result holds the same text in several places.
        self._find = lru_cache(maxsize=256)(self._find_anew)

    def redact(self, text: str, known: KnownSecrets | None = None, *, pieces: bool = False) -> str:
        """The text with each match, and each known secret, replaced. Those that overlap share one replacement."""
        text = to_code_points(text)
        parts: list[str] = []
        position = 0
        for start, end in self.spans(text, known, pieces=pieces):
            parts += [text[position:start], self.replacement]
            position = end
        return "".join(parts) + text[position:]

    def spans(self, text: str, known: KnownSecrets | None = None, *, pieces: bool = False) -> list[Span]:
        """What `redact` replaces, in order."""
        plain, found = self._find(text)
        spans = [(each.start, each.end) for each in found]
        if known:
            for search in (known.whole, known.pieces) if pieces else (known.whole,):
                spans += [*search(text), *(plain.original_span(*span) for span in search(plain.text))]
        merged: list[Span] = []
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(merged[-1][1], end))
            else:
                merged.append((start, end))
        return merged

    def secrets(self, text: str) -> list[str]:
        """The distinct secrets, without their labels, in the order they start."""
        return list(dict.fromkeys(each.secret for each in sorted(self._find(to_code_points(text))[1])))

    def is_label(self, name: str) -> bool:
        """Whether all that a column or a key of this name holds is secret."""
        return self._reads_labels and is_label(name)

    def _find_anew(self, text: str) -> tuple[PlainText, list[Found]]:
        plain, found = PlainText(text), self._matches(text)
        if plain.text and plain.text != text:
            found += [Found(*plain.original_span(start, end), it) for start, end, it in self._matches(plain.text)]
        return plain, found

    def _matches(self, text: str) -> list[Found]:
        # Every pattern sees the whole text, so one replacement cannot hide the rest of a secret from the next.
        found = [each for finder in self._built_in for each in finder(text)]
        try:
            spans = [span for pattern in self._custom for span in pattern.spans(text)]
        except CannotMatchError:
            spans = [(0, len(text))]
        return found + [Found(start, end, text[start:end]) for start, end in spans]
