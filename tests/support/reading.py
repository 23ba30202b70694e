"""Reads datasets as a run does, without scoring them."""

import tempfile
from pathlib import Path

from offeval.inputs.loading import from_paths, load


def read(content, name="data.csv", responses=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if responses is not None:
            options["responses"] = path.with_name("responses.csv")
            options["responses"].write_text(responses)
        (suite,), _ = load(from_paths([path]), options, print)
        return list(suite.read())


def essentials(cases):
    return [(case.id, case.expectations[0].references, case.response) for case in cases]
