"""The bundle's archive and its install script's checks. benchmarks/air_gap.py installs a real one."""

import importlib
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "bundle"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module


@pytest.fixture
def unpacked(script, tmp_path):
    """Makes a bundle of one small wheel, with needs that differ from this machine as given, and unpacks it."""

    def make(**needs):
        contents = tmp_path / "contents"
        (contents / "wheels").mkdir(parents=True)
        with zipfile.ZipFile(contents / "wheels" / "small-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("small.py", "")
        for name in ("install.py", "install.sh"):
            (contents / name).write_bytes((SCRIPTS / name).read_bytes())
        here = script("install").this_platform() | {"features": []}
        script("build").write_archive(contents, here | needs, tmp_path / "a bundle.tar")
        with tarfile.open(tmp_path / "a bundle.tar") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / "a bundle"

    return make


def install(bundle, *arguments):
    env = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run(
        [bundle / "install.sh", *arguments], cwd=bundle.parent, env=env, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    assert not (bundle.parent / "offeval-env").exists()
    return done


def test_a_bundle_for_this_machine_passes_its_check(unpacked):
    done = install(unpacked(), "--check")
    assert done.returncode == 0
    assert "suits this machine" in done.stdout


def test_a_bundle_for_another_machine_installs_nothing_and_gives_every_cause(unpacked):
    done = install(unpacked(python="3.99", glibc="2.999", cuda="99.0"))
    assert done.returncode == 2
    assert all(cause in done.stderr for cause in ("Python 3.99", "glibc 2.999", "CUDA 99.0"))


NEEDS = {
    "system": "Linux",
    "machine": "x86_64",
    "python": "3.11",
    "abi": "cpython-311-x86_64-linux-gnu",
    "glibc": "2.28",
    "features": ["avx", "avx2"],
    "cuda": "12.6",
}


@pytest.mark.parametrize(
    ("here", "cause"),
    [
        ({"glibc": "2.100", "features": ["avx", "avx2", "avx512f"], "cuda": "13.0"}, None),
        ({"cuda": "12.2"}, None),
        ({"machine": "aarch64", "features": None}, "this is Linux on aarch64"),
        ({"system": "Darwin", "glibc": None}, "this is Darwin"),
        ({"abi": "pypy311-pp73-x86_64-linux-gnu"}, "pypy"),
        ({"glibc": "2.9"}, "this system has 2.9"),
        ({"glibc": None}, "another C library"),
        ({"features": ["avx"]}, "a processor with avx2"),
        ({"cuda": None}, "there is none here"),
        ({"cuda": "11.8"}, "this one is for CUDA 11.8"),
    ],
)
def test_what_suits_a_machine(script, here, cause):
    found = script("install").mismatches(NEEDS, NEEDS | here)
    assert [cause in each for each in found] == ([True] if cause else [])


@pytest.mark.parametrize("file", ["wheels/small-1-py3-none-any.whl", "bundle.json"])
def test_a_damaged_bundle_installs_nothing(unpacked, file):
    bundle = unpacked()
    (bundle / file).write_bytes((bundle / file).read_bytes()[:-1])
    done = install(bundle)
    assert done.returncode == 2
    assert f"{file}: is missing or damaged" in done.stderr


def test_a_folder_that_is_in_use_is_left_alone(unpacked):
    done = install(unpacked(), "contents")
    assert done.returncode == 2
    assert "is in use" in done.stderr


def test_the_oldest_glibc_is_that_of_the_most_demanding_wheel(script):
    oldest = script("build").oldest_glibc
    wheels = ["a-1-py3-none-any.whl", "b-1-cp311-cp311-manylinux2014_x86_64.manylinux_2_28_x86_64.whl"]
    assert oldest(wheels[:1]) is None
    assert oldest(wheels) == "2.17"
    assert (
        oldest([*wheels, "c-1-py3-none-manylinux_2_34_x86_64.whl", "d-1-py3-none-manylinux_2_5_x86_64.whl"]) == "2.34"
    )


def test_the_judge_is_compiled_for_no_more_than_the_script_checks(script):
    wheel = script("llama_wheel")
    switches = wheel.cmake_switches(wheel.X86_LEVELS["sse4.2"], cuda=False)
    assert "-DGGML_NATIVE=OFF" in switches
    assert [switch for switch in switches if switch.endswith("=ON")] == ["-DGGML_SSE42=ON"]
