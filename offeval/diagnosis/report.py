"""Every examination, under its heading."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from offeval.diagnosis.finding import Finding
from offeval.diagnosis.machine import examine_devices, examine_disk, examine_packages
from offeval.diagnosis.models import examine_models
from offeval.diagnosis.network import examine_network
from offeval.errors import OffevalError
from offeval.inputs.options import build_settings, settings_file
from offeval.settings import Settings


def diagnose(config: Path | None) -> Iterator[tuple[str, list[Finding]]]:
    yield "Installation", list(examine_packages())
    settings, unread = Settings(), None
    try:
        settings = build_settings({"config": config})
        source = config or (settings_file() if settings_file().exists() else None)
        yield "Settings", [Finding("ok", f"{source} is valid" if source else "No offeval.yaml here: the defaults hold")]
    except (OffevalError, OSError) as error:
        unread = Finding("note", "Not known until the settings can be read.")
        yield "Settings", [Finding("problem", str(error)), Finding("note", "What follows assumes the defaults.")]
    yield "Models", _collected(examine_models(settings))
    yield "Devices", _collected(examine_devices(settings))
    yield "Disk", _collected(examine_disk())
    yield "Network", [unread] if unread else _collected(examine_network(settings))


def _collected(findings: Iterable[Finding]) -> list[Finding]:
    """One folder that cannot be read does not hide the rest of the report."""
    collected: list[Finding] = []
    try:
        collected.extend(findings)
    except OSError as error:
        collected.append(Finding("problem", f"{error}. Check that it exists, and that you may read it."))
    return collected
