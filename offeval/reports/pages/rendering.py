"""Fills a template, and seals the page so that it can fetch nothing and run no script but its own."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import astuple
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from offeval import __version__
from offeval.core.files import replacing
from offeval.reports import wording
from offeval.reports.pages.formatting import unformatted

_FOLDER = Path(__file__).parent
TEMPLATES = _FOLDER / "templates"
_STYLES = ("page.css", "cases.css", "case.css")
_SCRIPTS = ("diff.js", "text.js", "case.js", "marks.js", "table.js")
_BINS = 20
_END_OF_AN_ID = 28


def write_page(path: Path, template: Path, **values: Any) -> None:
    """`template` may lie with its feature, and still extend and import those in `TEMPLATES`."""
    style, script = _joined(_STYLES), '"use strict";\n' + _joined(_SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    frame = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy), "version": __version__}
    pieces = _environment(template.parent).get_template(template.name).generate(**frame, **values)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(pieces)


class Histogram:
    """Two series of scores, counted in the same bins."""

    def __init__(self, first: Iterable[float] = (), second: Iterable[float] = ()) -> None:
        self._counts = ([0] * _BINS, [0] * _BINS)
        for series, scores in enumerate((first, second)):
            for score in scores:
                self.add(series, score)

    def add(self, series: int, score: float) -> None:
        # A score that equals a threshold belongs to the right of its line, whatever the rounding.
        self._counts[series][max(0, min(_BINS - 1, int(score * _BINS + 1e-9)))] += 1

    @property
    def bins(self) -> list[tuple[float, float, int, int]]:
        """Where each starts and ends, and its count in each series."""
        first, second = self._counts
        return [(n / _BINS, (n + 1) / _BINS, first[n], second[n]) for n in range(_BINS)]


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100% from anything else."""
    tenths = round(1000 * share)
    if 1e-9 < share < 1 - 1e-9:
        tenths = min(999, tenths)
        if not tenths:
            return "<0.1%"
    return f"{tenths / 10:g}%"


def moment(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _rounded_up(count: int) -> int:
    """The top of an axis: a round number whose half is round too."""
    unit: int = 10 ** max(0, len(str(count)) - 2)
    return next(step * unit for step in (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100) if step * unit >= count)


def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control characters are spelled out, as they could hide or reorder the text around them.
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "percent": percent,
        "moment": moment,
        "unformatted": unformatted,
        "number": "{:,}".format,
        "abbreviated": lambda count: f"{count / 1000:g}k" if count >= 1000 else count,
        "rounded_up": _rounded_up,
        "as_tuple": astuple,
        "at": "{:.3%}".format,  # a place in a chart
        "counted": wording.plural,
        "outcomes": wording.tally_text,
        "pass_rate": lambda tally: wording.percent(tally.passed, tally.total),
        "rate": wording.share_text,
        # Long ids tend to differ at their ends.
        "short_id": lambda text: text if len(text) <= _END_OF_AN_ID else f"…{text[-_END_OF_AN_ID:]}",
    }
    return environment


def _joined(names: Iterable[str]) -> str:
    return "\n".join((_FOLDER / "static" / name).read_text("utf-8") for name in names)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
