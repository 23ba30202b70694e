"""What the tests of resuming and of Ray share."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

SIMILARITY = ("--metric", "similarity", "--mode", "embedding")


@contextmanager
def started(offeval, *arguments, **env):
    command = [sys.executable, "-m", "offeval", "run", *arguments]
    pipe, env = subprocess.PIPE, os.environ | offeval.env | env
    # A test run that was started in the background ignores Ctrl-C, and its children would too.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, cwd=offeval.folder, env=env, stdout=pipe, stderr=pipe, text=True)
    signal.signal(signal.SIGINT, previous)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def assert_same(results, expected):
    """Every row once and in order, with cosines within the tolerance."""

    def verdicts(rows):
        return [(row["id"], row["status"], row["response"], row["checks"][0]["details"]) for row in rows]

    assert verdicts(results) == verdicts(expected)
    assert [row["score"] for row in results] == pytest.approx([row["score"] for row in expected], abs=0.005)
