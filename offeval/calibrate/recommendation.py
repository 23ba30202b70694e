"""Writes what a calibration recommends into the settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offeval.calibrate.render import provenance
from offeval.calibrate.results import Calibration
from offeval.inputs.settings.edit import write_calibrated


def write_recommendation(path: Path, calibration: Calibration, options: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the settings that it wrote.

    A threshold holds only for the set-up that it was chosen on, so the options that shaped it are written too.
    """
    best = calibration.recommended
    assert best is not None
    values: dict[str, Any] = {"metrics": [best.metric]}
    if best.mode:
        values["mode"] = best.mode
    else:
        values |= {name: options[name] for name in ("votes", "fast") if options.get(name)}
    role = "embedder" if best.mode in ("auto", "embedding") else "judge"
    for name in (role,) if best.mode == "embedding" else (role, "verifier"):
        if model := options.get(name):  # in the settings, a relative path starts from their own folder
            values[name] = str(Path(model).absolute() if Path(model).exists() and path.parent != Path() else model)
    write_calibrated(path, values, best.metric, best.threshold, provenance(calibration))
    return {**values, "thresholds": {best.metric: best.threshold}}
