"""JavaScript regular expressions, with a time limit."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from offeval.core.errors import CannotMatchError
from offeval.text.javascript.strings import astral_offsets, case_table, to_code_points, to_units

if TYPE_CHECKING:
    from regex import Pattern  # type: ignore[import-untyped, unused-ignore]

TIME_LIMIT_SECONDS = 2.0
MAX_PATTERN_LENGTH = 10_000
MAX_COMPILED = 1 << 16
"""How many patterns, or schemas, are kept. A suite with more compiles each twice: as it is loaded, and as it is run."""

_FLAGS = "dgimsuvy"


@dataclass(frozen=True)
class JsPattern:
    """A compiled pattern. Its methods raise CannotMatchError when they run out of time or memory."""

    source: str
    flags: str
    _translated: "Pattern[str]"

    def __str__(self) -> str:
        return f"/{self.source}/{self.flags}"

    def found_in(self, text: str) -> bool:
        with self._within_limits():
            return self._translated.search(self._subject(text), timeout=TIME_LIMIT_SECONDS) is not None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the non-empty matches lie in `text`. One that splits an emoji is widened to cover it."""
        subject = self._subject(text)
        with self._within_limits():
            spans = [found.span() for found in self._translated.finditer(subject, timeout=TIME_LIMIT_SECONDS)]
        pairs = [] if self._unicode else astral_offsets(text)
        return [
            (start - bisect_left(pairs, start), end - bisect_left(pairs, end - 1))
            for start, end in spans
            if start < end
        ]

    @property
    def _unicode(self) -> bool:
        return "u" in self.flags or "v" in self.flags

    def _subject(self, text: str) -> str:
        subject = to_code_points(text) if self._unicode else to_units(text)
        return subject.translate(case_table(self._unicode)) if "i" in self.flags else subject

    @contextmanager
    def _within_limits(self) -> Iterator[None]:
        try:
            yield
        except (TimeoutError, MemoryError) as error:
            limit = (
                f"took over {TIME_LIMIT_SECONDS:g} seconds" if isinstance(error, TimeoutError) else "ran out of memory"
            )
            raise CannotMatchError(
                f"The pattern {self} {limit} on this response. Simplify it: nested repeats such as (a+)+ are slow."
            ) from None


@lru_cache(maxsize=MAX_COMPILED)
def compile_pattern(pattern: str, flags: str = "") -> JsPattern:
    """Raises ValueError, saying what to change, if the pattern or its flags cannot be used."""
    import regex as engine  # type: ignore[import-untyped, unused-ignore]

    from offeval.text.javascript.translation import translate

    _check_flags(flags)
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"The pattern is over {MAX_PATTERN_LENGTH:,} characters long; split it into several checks.")
    if pattern.startswith("(?i)"):
        pattern, flags = pattern.removeprefix("(?i)"), flags if "i" in flags else f"{flags}i"
    anchor = r"\A" if "y" in flags else ""
    try:
        return JsPattern(pattern, flags, engine.compile(anchor + translate(pattern, flags), engine.V1))
    except ValueError as error:
        raise ValueError(f"The pattern /{pattern}/{flags} is not valid: {error}.") from None
    except (engine.error, RecursionError):
        raise ValueError(f"The pattern /{pattern}/{flags} is too complex to compile; simplify it.") from None


def _check_flags(flags: str) -> None:
    for flag in flags:
        if flag not in _FLAGS:
            raise ValueError(f'"{flag}" is not a pattern flag; choose from {", ".join(_FLAGS)}.')
        if flags.count(flag) > 1:
            raise ValueError(f'The pattern flag "{flag}" is repeated; give it once.')
    if "u" in flags and "v" in flags:
        raise ValueError('The pattern flags "u" and "v" exclude each other; keep one.')
