"""Makes one archive that installs offeval with no network: wheels, models and an install script.

`make bundle` runs this in the project's environment. The bundle is for this platform and this version of Python, and
for CUDA if this environment is.
"""

import argparse
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

from install import DESCRIPTION_FILE, FORMAT, MODELS_FILE, WHEELS_FOLDER, this_platform
from llama_wheel import CONSTRAINTS, HERE, PIP, X86_LEVELS, cmake_switches, compiled, processor_features, self_contained

from offeval import __version__
from offeval.backends.devices import torch_cuda_version
from offeval.core.files import replacing, sha256_of
from offeval.models.store import files_under

PROJECT = HERE.parent
WORK = PROJECT / "build" / "bundle"
_TORCH_INDEX = "https://download.pytorch.org/whl"
_OLD_MANYLINUX = {"1": (2, 5), "2010": (2, 12), "2014": (2, 17)}


def torch_wheel() -> Path:
    """The very build that is installed here, such as `2.13.0+cpu`."""
    version = metadata.version("torch")
    folder = WORK / f"torch-{version}-py{this_platform()['python']}"
    if not any(folder.glob("*.whl")):
        download = [*PIP, "download", "--no-deps", "--dest", folder, f"torch==={version}"]
        build = version.partition("+")[2]
        # The sources that pip is set up with come first: they may be the only ones within reach.
        if not build or subprocess.run(download, capture_output=True).returncode:
            subprocess.run([*download, *(["--index-url", f"{_TORCH_INDEX}/{build}"] if build else [])], check=True)
    return next(folder.glob("*.whl"))


def collect_wheels(folder: Path, llama: Path, extras: str) -> None:
    print("==> Collecting wheels", flush=True)
    project = f"{PROJECT}[{extras}]" if extras else PROJECT
    # pip is among them because some systems' Python comes without it.
    wanted = [llama, torch_wheel(), project, f"pip=={metadata.version('pip')}"]
    subprocess.run([*PIP, "wheel", "--constraint", CONSTRAINTS, "--wheel-dir", folder, *wanted], check=True)
    for wheel in list(folder.glob("*-linux_*.whl")):  # compiled here, against this machine's libraries
        self_contained(wheel, WORK, folder)
        wheel.unlink()


def oldest_glibc(wheels: list[str]) -> str | None:
    """The oldest that suits every wheel. A wheel's name can list several, and then the oldest of them holds."""
    needs = []
    for wheel in wheels:
        versions = [(int(major), int(minor)) for major, minor in re.findall(r"manylinux_(\d+)_(\d+)_", wheel)]
        versions += [_OLD_MANYLINUX[year] for year in re.findall(r"manylinux(\d+)_", wheel)]
        needs += [min(versions)] if versions else []
    return "{}.{}".format(*max(needs)) if needs else None


def write_archive(contents: Path, needs: dict[str, object], target: Path) -> None:
    files = files_under(contents)
    checksums = {name: sha256_of(path) for name, path in files.items()}
    description = json.dumps({"format": FORMAT, "needs": needs, "files": checksums}, indent=1).encode()
    with replacing(target) as draft, tarfile.open(draft, "w", copybufsize=1 << 20) as archive:
        header = tarfile.TarInfo(f"{target.stem}/{DESCRIPTION_FILE}")
        header.size = len(description)
        archive.addfile(header, io.BytesIO(description))
        for name, path in files.items():
            header = tarfile.TarInfo(f"{target.stem}/{name}")
            header.size, header.mode = path.stat().st_size, 0o755 if name.endswith(".sh") else 0o644
            with path.open("rb") as file:
                archive.addfile(header, file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=[], help="default: every installed model")
    parser.add_argument("--extras", default="", help="such as ray")
    parser.add_argument("--cpu", choices=X86_LEVELS, default="avx2", help="what an x86-64 processor must have")
    arguments = parser.parse_args()
    here, features = this_platform(), processor_features(arguments.cpu)
    cuda = any(file.name.startswith("libggml-cuda") for file in metadata.files("llama-cpp-python") or ())
    if cuda and not (torch_cuda_version() and shutil.which("nvcc")):
        sys.exit("A CUDA bundle needs torch's CUDA build, and nvcc on the PATH. See docs/how-to/gpu.md.")

    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        contents = Path(name)
        export = [sys.executable, "-m", "offeval", "models", "export", contents / MODELS_FILE, *arguments.models]
        subprocess.run(export, check=True)
        collect_wheels(contents / WHEELS_FOLDER, compiled(WORK, cmake_switches(features, cuda=cuda)), arguments.extras)
        for source in (HERE / "install.py", PROJECT / "LICENSE", PROJECT / "README.md"):
            shutil.copy(source, contents)
        shutil.copytree(PROJECT / "docs", contents / "docs")
        (contents / "install.sh").write_text((HERE / "install.sh").read_text().replace("@PYTHON@", here["python"]))

        needs = {key: here[key] for key in ("system", "machine", "python", "abi")} | {
            "glibc": oldest_glibc([wheel.name for wheel in (contents / WHEELS_FOLDER).iterdir()]),
            "features": features,
            "cuda": torch_cuda_version() if cuda else None,
        }
        kind = "cuda" if cuda else "cpu" if arguments.cpu == "avx2" else f"cpu-{arguments.cpu}"
        stem = f"offeval-{__version__}-{here['system'].lower()}-{here['machine']}-py{here['python']}-{kind}"
        target = PROJECT / "dist" / f"{stem}.tar"
        print("==> Writing the archive", flush=True)
        write_archive(contents, needs, target)
    print(f"{target} ({target.stat().st_size / 1e9:.1f} GB)")
    print(f"On the other machine: tar -xf {target.name} && {stem}/install.sh")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("No bundle was made: the cause is above.")
