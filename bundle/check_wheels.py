"""Checks that every pinned package with compiled code has a wheel for each platform and Python that offeval claims.

`make wheels` runs this in the project's environment. It installs nothing.
"""

import argparse
import re
import subprocess
import sys
from importlib import metadata

from llama_wheel import CONSTRAINTS, PIP

PYTHONS = ("3.11", "3.12", "3.13", "3.14")


def _linux(machine: str) -> list[str]:
    """For glibc 2.28. pip adds older tags to those of macOS and to manylinux2014, but not to these."""
    return [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in range(17, 29))]


PLATFORMS = {
    "macos-14": ["macosx_14_0_arm64"],
    "macos-15": ["macosx_15_0_arm64"],
    "windows": ["win_amd64"],
    "linux-x86-64": _linux("x86_64"),
    "linux-arm64": _linux("aarch64"),
}
_NO_WHEEL = re.compile(r"No matching distribution found for (\S+)")


def is_known_gap(package: str, platform: str, python: str) -> bool:
    """docs/how-to/install.md lists these."""
    if package == "pycld2":
        return python == "3.14" or platform == "linux-arm64"
    return package == "llama_cpp_python"


def compiled_pins() -> list[str]:
    """A package that is installed here as pure Python has the same wheel everywhere."""

    def is_pure(package: str) -> bool:
        found = metadata.distributions(name=package)
        return any(re.search(r"^Tag: .*-any$", each.read_text("WHEEL") or "", re.MULTILINE) for each in found)

    return [pin for pin in CONSTRAINTS.read_text().split() if not is_pure(_package(pin))]


def without_wheels(pins: list[str], platform: str, python: str) -> list[str]:
    target = [*(f"--platform={tag}" for tag in PLATFORMS[platform]), f"--python-version={python}"]
    only_metadata = ["--dry-run", "--no-deps", "--use-feature=fast-deps", "--target=never-written"]
    command = [*PIP, "install", *only_metadata, "--ignore-installed", "--only-binary=:all:", *target]
    lacking: list[str] = []
    while left := [pin for pin in pins if pin not in lacking]:  # pip stops at the first that it cannot find
        done = subprocess.run([*command, *left], capture_output=True, text=True)
        if not done.returncode:
            break
        if not (named := _NO_WHEEL.search(done.stderr)) or named[1] not in left:
            sys.exit(f"pip failed for {platform} and Python {python}:\n{done.stderr}")
        lacking.append(named[1])
    return lacking


def _package(pin: str) -> str:
    return pin.partition("==")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    parser.add_argument("pins", nargs="*", help="such as numpy==2.4.6; default: those of constraints.txt")
    arguments = parser.parse_args()
    pins, status = arguments.pins or compiled_pins(), 0
    for platform in arguments.platform:
        for python in arguments.python:
            wanted = [pin for pin in pins if not is_known_gap(_package(pin), platform, python)]
            lacking = without_wheels(wanted, platform, python)
            print(
                f"{platform}, Python {python}: {'no wheel of ' + ', '.join(lacking) if lacking else 'ok'}", flush=True
            )
            status |= bool(lacking)
    return status


if __name__ == "__main__":
    sys.exit(main())
