"""Installs a bundle with the network off, into an empty home folder, and scores a pair by both checks.

    make bundle && python benchmarks/air_gap.py dist/offeval-*.tar

It needs Linux's `unshare`, and room in the temporary folder for about three times the bundle.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REFERENCE = "Helmets are included with every bike."
EXPECTED_STATUS = {"Every bike comes with a helmet included.": 0, "Helmets are not included with any bike.": 1}


def cut_off(home: Path, title: str, *command: object) -> int:
    """Runs a command with no network, and none of this shell's settings."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    env = {"HOME": str(home), "PATH": os.defpath, "PYTHON": str(Path(sys.executable).resolve())}
    started = time.perf_counter()
    status = subprocess.run([*unshare, *map(str, command)], cwd=home, env=env).returncode
    print(f"--- {title}: exit status {status} after {time.perf_counter() - started:.0f} s", flush=True)
    return status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    bundle = parser.parse_args().bundle.resolve()
    print(f"{bundle.name}: {bundle.stat().st_size / 1e9:.2f} GB", flush=True)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        if cut_off(home, "Unpacking", "tar", "-xf", bundle):
            sys.exit("FAILED to unpack.")
        if cut_off(home, "Installing", next(home.glob("*/install.sh"))):
            sys.exit("FAILED to install.")
        for response, status in EXPECTED_STATUS.items():
            if cut_off(home, "Scoring", home / "offeval-env/bin/offeval", "score", REFERENCE, response) != status:
                sys.exit(f"FAILED: {response!r} should give exit status {status}.")
    print("PASSED: with no network, the bundle installs, passes the right answer and fails the wrong one.")


if __name__ == "__main__":
    main()
