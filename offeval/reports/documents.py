"""The files that `--output` names for a calibration or an audit."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offeval.analysis.audit import Audit
from offeval.analysis.calibration import Calibration
from offeval.errors import InputError
from offeval.store.files import replacing

FORMAT = 1


def check_documents(outputs: Sequence[Path], inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Before the work, so that none is lost to a mistyped name."""
    taken = [os.fstat(0) if str(path) == "-" else path.stat() for path in inputs if str(path) == "-" or path.exists()]
    for output in outputs:
        if output.suffix.lower() not in suffixes or output.is_dir():
            raise InputError(f"{output}: cannot be written. Give a file name that ends in {' or '.join(suffixes)}.")
        if output.exists() and any(os.path.samestat(output.stat(), each) for each in taken):
            raise InputError(f"{output}: is an input, and would be replaced. Choose another name.")
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{output}: cannot be written, as {folder} is not a writable folder. Choose another.")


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
