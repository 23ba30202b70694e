"""What other machines need, as far as this one can show it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from offeval.backends import devices
from offeval.models import base
from offeval.models.cache import Cache
from offeval.models.language import LocalLanguageModel
from offeval.models.placement import Placement

ROOT = Path(__file__).parents[2]
# Prints each call that makes or frees a model or a context. Ctrl-C strikes within the call that argv names.
WATCHED = """
import os, signal, sys, time
import llama_cpp as llama

def watch(name):
    real = getattr(llama, name)
    def watched(*arguments):
        answer = real(*arguments)
        if name != "llama_decode": print(name, flush=True)
        if name == interrupted:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        return answer
    setattr(llama, name, watched)

for name in ("llama_model_load_from_file", "llama_init_from_model", "llama_decode", "llama_free", "llama_model_free"):
    watch(name)
signal.signal(signal.SIGINT, signal.default_int_handler)
interrupted = sys.argv.pop(1)
import offeval.__main__
"""
MODEL = ["llama_model_load_from_file", "llama_model_free"]
MODEL_AND_CONTEXT = [MODEL[0], "llama_init_from_model", "llama_free", MODEL[1]]


@pytest.mark.parametrize(
    ("interrupted", "status", "calls"),
    [
        ("nothing", 0, MODEL_AND_CONTEXT),
        ("llama_model_load_from_file", 130, MODEL),
        ("llama_init_from_model", 130, MODEL_AND_CONTEXT),
        ("llama_decode", 130, MODEL_AND_CONTEXT),
    ],
)
def test_every_llama_context_and_model_is_freed_before_exit(offeval, interrupted, status, calls):
    case = {"id": "a", "prompt": "Hi", "expected": {"type": "contains", "values": [""]}}
    flags = ["--provider", "gguf", "--model", "smollm2-135m", "--max-tokens", "1", "--fail-under", "0"]
    command = [
        sys.executable,
        "-c",
        WATCHED,
        interrupted,
        "run",
        offeval.write("suite.yaml", {"cases": [case]}),
        *flags,
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert [line for line in done.stdout.splitlines() if line.startswith("llama_")] == calls, done.stdout
    assert done.returncode == status


def test_a_judge_whose_cache_does_not_fit_the_card_runs_on_the_cpu(installed, monkeypatch):
    import llama_cpp as llama

    from offeval.backends.llama import model

    monkeypatch.setattr(model, "offload_device", lambda: "cuda")
    monkeypatch.setattr(llama, "llama_init_from_model", lambda *_: None)
    monkeypatch.setattr(base, "present_gpu", lambda: devices.Gpu("cuda", "Test card", 13))
    monkeypatch.setattr(base, "_loaded", {})
    notices = []
    judge = LocalLanguageModel(installed("smollm2-135m"), Cache(None, print), Placement(True, None, notices.append))
    assert (judge.is_chat, judge.use.device) == (True, "cpu")
    assert "so it runs on the CPU" in notices[0]


def test_a_card_that_torch_has_no_code_for_is_not_used(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: True), ones=ones)
    )
    monkeypatch.setattr(devices, "expected_torch_gpu", lambda: "cuda")
    assert devices.torch_gpu.__wrapped__() is None


@pytest.mark.parametrize(
    ("capability", "driver", "build"),
    [("7.0", 13, "cu126"), ("8.9", 12, "cu126"), ("12.0", 12, "cu129"), ("10.0", 13, ""), ("7.5", 13, "")],
)
def test_torch_is_chosen_by_the_card_and_the_driver(tmp_path, capability, driver, build):
    program = tmp_path / "nvidia-smi"
    program.write_text(f'#!/bin/sh\n[ $# = 0 ] && echo "| CUDA Version: {driver}.0 |" || echo {capability}\n')
    program.chmod(0o755)
    (tmp_path / "Makefile").write_text(f"include {ROOT / 'Makefile'}\nshow:\n\t@echo $(TORCH_GPU_INDEX)\n")
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    shown = subprocess.run(["make", "show"], env=environment, capture_output=True, text=True, check=True).stdout
    assert shown.strip().rpartition("/")[2] == build


def test_the_wheel_check_names_the_platform_that_lacks_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "fast-1.0-cp311-abi3-macosx_15_0_arm64.whl", "w") as wheel:
        wheel.writestr("fast-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: fast\nVersion: 1.0\n")
        wheel.writestr("fast-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    script = [sys.executable, ROOT / "bundle" / "check_wheels.py", "fast==1.0"]
    environment = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    targets = ["--platform", "macos-14", "macos-15", "--python", "3.12"]
    done = subprocess.run([*script, *targets], env=environment, capture_output=True, text=True)
    assert done.stdout == "macos-14, Python 3.12: no wheel of fast==1.0\nmacos-15, Python 3.12: ok\n", done.stderr
    assert done.returncode == 1


def test_the_users_caches_and_variables_reach_no_test(tmp_path):
    (tmp_path / "test_inner.py").write_text(
        "import os\ndef test_it():\n    assert 'theirs' not in os.environ.values() and os.environ['HF_HOME']"
    )
    theirs = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "OFFEVAL_CACHE", "OPENAI_API_KEY", "NO_COLOR"), "theirs")
    paths = os.pathsep.join(map(str, [ROOT / "tests", ROOT / "tests" / "support", ROOT]))
    environment = os.environ | theirs | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "pytest", "-p", "conftest"], env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
