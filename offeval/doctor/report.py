"""Every examination, under its heading."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from offeval.core.errors import OffevalError
from offeval.core.settings import Settings
from offeval.doctor.examinations import (
    Diagnosis,
    examine_devices,
    examine_disk,
    examine_models,
    examine_network,
    examine_packages,
)
from offeval.inputs.settings.build import build_settings, settings_file


def diagnose(config: Path | None) -> Iterator[tuple[str, list[Diagnosis]]]:
    yield "Installation", list(examine_packages())
    settings, unread = Settings(), None
    try:
        settings = build_settings({"config": config})
        source = config or (settings_file() if settings_file().exists() else None)
        yield (
            "Settings",
            [Diagnosis("ok", f"{source} is valid" if source else "No offeval.yaml here: the defaults hold")],
        )
    except (OffevalError, OSError) as error:
        unread = Diagnosis("note", "Not known until the settings can be read.")
        yield "Settings", [Diagnosis("problem", str(error)), Diagnosis("note", "What follows assumes the defaults.")]
    yield "Models", _collected(examine_models(settings))
    yield "Devices", _collected(examine_devices(settings))
    yield "Disk", _collected(examine_disk())
    yield "Network", [unread] if unread else _collected(examine_network(settings))


def _collected(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """One folder that cannot be read does not hide the rest of the report."""
    collected: list[Diagnosis] = []
    try:
        collected.extend(diagnoses)
    except OSError as error:
        collected.append(Diagnosis("problem", f"{error}. Check that it exists, and that you may read it."))
    return collected
