"""The files that `offeval compare --output` names."""

import json
from pathlib import Path

from offeval.compare.comparison import Comparison
from offeval.compare.markdown import write_comparison_markdown
from offeval.compare.render import comparison_data
from offeval.core.files import replacing


def comparison_json(comparison: Comparison) -> str:
    return json.dumps(comparison_data(comparison), indent=1)


def write_comparison(path: Path, comparison: Comparison) -> None:
    WRITERS[path.suffix.lower()](path, comparison)


def _write_page(path: Path, comparison: Comparison) -> None:
    from offeval.compare.page import write_comparison_page

    write_comparison_page(path, comparison)


def _write_json(path: Path, comparison: Comparison) -> None:
    with replacing(path) as draft:
        draft.write_text(comparison_json(comparison) + "\n", encoding="utf-8")


WRITERS = {".html": _write_page, ".md": write_comparison_markdown, ".json": _write_json}
