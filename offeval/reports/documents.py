"""The files that `--output` names for a calibration or an audit."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offeval.audit.results import Audit
from offeval.calibrate.results import Calibration
from offeval.core.files import replacing

FORMAT = 1


def _write_json(path: Path, kind: str, content: dict[str, Any]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        json.dump({"format": FORMAT, "kind": kind, **content}, file, indent=1, allow_nan=False)
        file.write("\n")


def write_calibration(path: Path, calibration: Calibration) -> None:
    if path.suffix.lower() == ".html":
        from offeval.reports.pages import write_calibration_page

        write_calibration_page(path, calibration)
        return
    best = calibration.recommended
    recommended = best and {name: getattr(best, name) for name in ("name", "metric", "mode", "threshold")}
    _write_json(path, "calibration", asdict(calibration) | {"recommended": recommended})


def write_audit(path: Path, audit: Audit) -> None:
    if path.suffix.lower() == ".json":
        _write_json(path, "audit", asdict(audit))
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"format": FORMAT, **asdict(finding)}) + "\n" for finding in audit.findings)
