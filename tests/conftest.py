"""Tests run the real command line on the real small models, which `make test` installs.

`make test-quick` runs those that are not `slow`, with no model installed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from hypothesis import settings
from mock_server import MockServer

from offeval.backends.devices import compute_threads
from offeval.core.files import models_folder
from offeval.models.store import ModelStore

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("quick")

INSTALLED_MODELS = models_folder()

# A test that uses one of these is slow. Any other that is says so itself, with `pytest.mark.slow`.
_SLOW_FIXTURES = {"offeval", "shared_offeval", "installed", "in_process", "outside_data", "browser"}

# What the machine needs to run programs, and to reach the hub. No other variable of the user's reaches a test.
_KEPT_VARIABLES = re.compile(
    r"PATH|PATHEXT|HOME|USER\w*|LOGNAME|SHELL|LANG|LC_\w+|TMPDIR|TEMP|TMP|PYTEST_\w+|VIRTUAL_ENV"
    r"|PYTHON(PATH|HOME|DONTWRITEBYTECODE)|PYENV_\w+|\w*BLAS_\w+|\w+_CA_BUNDLE"
    r"|(DY)?LD_\w+|CUDA_\w+|SYSTEM\w+|WINDIR|COMSPEC|\w*APPDATA|PIP_\w+|PLAYWRIGHT_\w+|OFFEVAL_OUTSIDE_DATA"
    r"|HF_HUB_(\w+_TIMEOUT|DISABLE_XET)|SSL_CERT_\w+|HTTPS_PROXY|NO_PROXY",
    re.IGNORECASE,
)


def pytest_configure(config):
    """Before any test is imported, since Hugging Face's libraries read their settings as they load."""
    scratch = Path(tempfile.mkdtemp(prefix="offeval-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    for name in [name for name in os.environ if not _KEPT_VARIABLES.fullmatch(name)]:
        del os.environ[name]
    os.environ.update(
        OFFEVAL_MODELS=str(INSTALLED_MODELS),
        OFFEVAL_CACHE=str(scratch / "offeval"),
        HF_HOME=str(scratch / "huggingface"),
    )
    if workers := getattr(config, "workerinput", {}).get("workercount"):  # models that share a core wait on each other
        os.environ["OMP_NUM_THREADS"] = str(max(1, compute_threads.__wrapped__() // workers))


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Away from an `offeval.yaml` that the user has made in the clone."""
    monkeypatch.chdir(tmp_path)


@dataclass
class Finished:
    code: int
    out: str
    err: str
    results: list

    @property
    def by_id(self):
        return {result["id"]: result for result in self.results}

    @property
    def statuses(self):
        return {result["id"]: result["status"] for result in self.results}


class Workspace:
    """A user's folder, with a cache of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"OFFEVAL_CACHE": str(folder / "cache"), "OFFEVAL_MODELS": str(INSTALLED_MODELS)}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def with_only(self, *names):
        """Hides every other installed model."""
        store = self.folder / "models"
        store.mkdir()
        for name in names:
            (store / name).symlink_to(INSTALLED_MODELS / name)
        self.env["OFFEVAL_MODELS"] = str(store)
        return self

    def __call__(self, *arguments, under=(), **env):
        command = [*under, sys.executable, "-m", "offeval", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=os.environ | self.env | env, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr, [])

    def run(self, *arguments, **env):
        output = self.folder / "out.jsonl"
        output.unlink(missing_ok=True)
        finished = self("run", *arguments, "--output", output, **env)
        if output.exists():
            finished.results = [json.loads(line) for line in output.read_text("utf-8").splitlines()]
        return finished

    def run_cases(self, cases, *arguments, **head):
        return self.run(self.write("suite.yaml", {**head, "cases": cases}), *arguments)

    def last_run(self):
        return json.loads(max(self.folder.glob(".offeval/runs/*/run.json"), key=os.path.getmtime).read_text())

    def everything_written(self):
        places = [self.folder / "out.jsonl", *self.folder.glob(".offeval/**/*"), *self.folder.glob("cache/**/*")]
        return b"".join(path.read_bytes() for path in places if path.is_file()).decode(errors="ignore")


@pytest.fixture
def offeval(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def shared_offeval(tmp_path_factory):
    """For one slow run that several tests look at."""
    return Workspace(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    """For tests of the Python API."""
    monkeypatch.setenv("OFFEVAL_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def installed():
    def find(name):
        model = ModelStore(INSTALLED_MODELS).get(name)
        assert model, f"run `offeval models pull {name}` first"
        return model

    return find


@pytest.fixture(scope="session")
def outside_data():
    """A folder with ArtemisKit's example files in `scenarios/`, and labelled pairs in `data/`."""
    folder = Path(os.environ.get("OFFEVAL_OUTSIDE_DATA", ""))
    if not (folder / "scenarios" / "verdicts.jsonl").exists():
        pytest.skip("set OFFEVAL_OUTSIDE_DATA to a folder with ArtemisKit's examples to run this")
    return folder.absolute()


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


@pytest.fixture(scope="session")
def tiny_deberta(installed, tmp_path_factory):
    """The verifier's base model in miniature, with random weights."""
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    real, folder = installed("deberta-v3-large").path, tmp_path_factory.mktemp("deberta")
    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = DebertaV2Config.from_pretrained(real, num_hidden_layers=3, initializer_range=0.2, **sizes)
    DebertaV2ForSequenceClassification(config).float().save_pretrained(folder)
    (folder / "tokenizer.json").symlink_to(real / "tokenizer.json")
    return folder
