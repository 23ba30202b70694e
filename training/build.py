"""Rebuilds the adapters in models/adapters. If it is stopped, run it again: it goes on from its last checkpoint."""

import argparse
from pathlib import Path

import judge
import verifier

from offeval.models.catalog import defaults_for, packaged
from offeval.models.download import download


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets that README.md lists")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="for base models and checkpoints")
    arguments = parser.parse_args()
    public, work = arguments.data, arguments.work

    bases, targets = {}, {}
    for role in ("verifier", "judge"):
        entry = next(entry for entry in defaults_for(role) if entry.adapter)
        bases[role], targets[role] = work / entry.name, packaged("adapters") / entry.adapter
        if not all((bases[role] / name).exists() for name in entry.files):
            download(entry, bases[role])

    network = verifier.train(bases["verifier"], public, work)
    calibration = verifier.calibrate_and_save(network, bases["verifier"], targets["verifier"])
    del network
    judge.train(bases["judge"], bases["verifier"], public, work, calibration, targets["judge"])
    print("Run `offeval models pull` to prepare the new verifier.")


if __name__ == "__main__":
    main()
