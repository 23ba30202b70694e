"""The JSON file of a calibration or an audit."""

import json
from pathlib import Path
from typing import Any

from offeval.core.files import replacing

FORMAT = 1


def write_document(path: Path, kind: str, content: dict[str, Any]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        json.dump({"format": FORMAT, "kind": kind, **content}, file, indent=1, allow_nan=False)
        file.write("\n")
