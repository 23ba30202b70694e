"""Failure patterns as lines of text."""

import shutil
from collections.abc import Iterator, Sequence

from typer import style

from offeval.reports.patterns.grouping import Pattern, Patterns
from offeval.reports.wording import one_line, printable

_FEW_PATTERNS = 5
"""Up to this many get two examples each, and more get one."""


def pattern_lines(patterns: Patterns) -> Iterator[str]:
    """Nothing if no case failed. Otherwise the last line is blank."""
    if not patterns.failures:
        return
    yield style("Failures by kind", bold=True)
    yield from _lines(patterns.kinds, ("response",))
    if patterns.no_topics:
        yield printable(patterns.no_topics)
    else:
        is_sample = patterns.sampled < patterns.failures
        yield style("Failures by topic", bold=True) + f", in a sample of {patterns.sampled:,}" * is_sample
        yield from _lines(patterns.topics, ("question", "response"))
    yield ""


def _lines(patterns: Sequence[Pattern], fields: Sequence[str]) -> Iterator[str]:
    """An example is shown by the first of `fields` that it has."""
    total = sum(pattern.count for pattern in patterns)
    digits = len(f"{patterns[0].count:,}")
    width = max(40, min(120, shutil.get_terminal_size((120, 0)).columns) - digits - 6)
    for pattern in patterns:
        share = f"{pattern.count / total:.0%}" if 100 * pattern.count >= total else "under 1%"
        yield f"  {pattern.count:>{digits},}  {_fitted(pattern.name, width)} ({share})"
        for example in pattern.examples[: 2 if len(patterns) <= _FEW_PATTERNS else 1]:
            text = next(filter(None, (example.record[field] for field in fields)), "(empty)")
            line = _fitted(f"{example.record['id']}: {text}", width)
            yield " " * (digits + 6) + style(line, dim=True)


def _fitted(text: str, width: int) -> str:
    line = one_line(text)
    return line if len(line) <= width else f"{line[: width - 3]}..."
