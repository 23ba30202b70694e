"""Installs offeval and its models from this bundle, with no network."""

# This runs before anything is installed, and under the wrong Python too: it keeps to the standard library and to the
# syntax of Python 3.6.

import argparse
import ctypes
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

FORMAT = 1
DESCRIPTION_FILE = "bundle.json"
MODELS_FILE = "models.tar"
WHEELS_FOLDER = "wheels"
_OUR_MARK = ".offeval-bundle"
_ROOM_FOR_BYTECODE = 1.3


class InstallError(Exception):
    """Says what is wrong, and what to do."""


def this_platform() -> dict:
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "python": "{}.{}".format(*sys.version_info),
        "abi": sysconfig.get_config_var("SOABI"),
        "glibc": _glibc(),
        "features": _features(),
        "cuda": _driver_cuda(),
    }


def _glibc() -> "str | None":
    try:
        return os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    except (AttributeError, OSError, ValueError):
        return None


def _features() -> "list[str] | None":
    """None where the system does not say."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line.partition(":")[2].split() for line in lines if line.startswith("flags")), None)


def _driver_cuda() -> "str | None":
    """The newest CUDA that NVIDIA's driver can run."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def _numbers(version: "str | None") -> "list[int]":
    return [int(part) for part in (version or "0").split(".")[:2]]


def mismatches(needs: dict, here: dict) -> "list[str]":
    if (needs["system"], needs["machine"]) != (here["system"], here["machine"]):
        return [
            f"It is for {needs['system']} on {needs['machine']}, and this is {here['system']} on {here['machine']}. "
            "Run `make bundle` on a machine like this one."
        ]
    found = []
    if (needs["python"], needs["abi"]) != (here["python"], here["abi"]):
        found.append(
            f"It needs Python {needs['python']} ({needs['abi']}), and this is {here['python']} ({here['abi']}). "
            "Set PYTHON to the path of that version, or make the bundle with this one."
        )
    if _numbers(here["glibc"]) < _numbers(needs["glibc"]):
        found.append(
            f"It needs glibc {needs['glibc']} or newer, and this system has {here['glibc'] or 'another C library'}. "
            "Run `make bundle` on this system's distribution and release, such as in a container."
        )
    lacking = [name for name in needs["features"] if here["features"] is not None and name not in here["features"]]
    if lacking:
        found.append(
            f"It needs a processor with {', '.join(lacking)}. Run `make bundle CPU=sse4.2` for an older one; in a "
            "virtual machine, pass the host's processor through."
        )
    # A driver runs every CUDA release of its own major version.
    if _numbers(here["cuda"])[0] < _numbers(needs["cuda"])[0]:
        driver = f"this one is for CUDA {here['cuda']}" if here["cuda"] else "there is none here"
        found.append(
            f"It needs NVIDIA's driver for CUDA {needs['cuda']}, and {driver}. Install it, or use a CPU bundle."
        )
    return found


def check(bundle: Path) -> "list[Path]":
    """Refuses a damaged bundle, or one for another platform. Returns its wheels."""
    try:
        description = json.loads((bundle / DESCRIPTION_FILE).read_text())
        if description["format"] > FORMAT:
            raise InstallError("This bundle is newer than its install script. Unpack it into an empty folder.")
        found, files = mismatches(description["needs"], this_platform()), dict(description["files"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InstallError(f"{bundle / DESCRIPTION_FILE}: is missing or damaged. Copy the bundle again.") from error
    if found:
        raise InstallError("This bundle does not suit this machine.\n- " + "\n- ".join(found))
    for name, checksum in files.items():
        if not (bundle / name).is_file() or _sha256(bundle / name) != checksum:
            raise InstallError(f"{bundle / name}: is missing or damaged. Copy the bundle again.")
    return [bundle / name for name in files if name.endswith(".whl")]


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def check_destination(folder: Path, wheels: "list[Path]") -> None:
    if folder.exists() and not (folder / _OUR_MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InstallError(f"{folder}: is in use. Name a new or empty folder.")
    needed = 0.0
    for wheel in wheels:
        with zipfile.ZipFile(str(wheel)) as contents:
            needed += sum(member.file_size for member in contents.infolist()) * _ROOM_FOR_BYTECODE
    free = shutil.disk_usage(str(next(place for place in (folder, *folder.parents) if place.exists()))).free
    if free < needed:
        raise InstallError(
            f"{folder}: needs {needed / 1e9:.1f} GB, and its disk has {free / 1e9:.1f} GB free. Name another folder."
        )


def install(bundle: Path, wheels: "list[Path]", folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OUR_MARK).touch()
    _step(f"Creating {folder}", sys.executable, "-m", "venv", "--without-pip", folder)
    pip = next(wheel for wheel in wheels if wheel.name.startswith("pip-")) / "pip"
    options = ["--isolated", "--disable-pip-version-check", "--quiet", "--no-cache-dir"]
    packages = ["install", "--no-index", "--no-deps", "--force-reinstall", *wheels]
    _step(f"Installing {len(wheels)} packages (a few minutes)", folder / "bin" / "python", pip, *options, *packages)
    offeval = folder / "bin" / "offeval"
    _step("Installing the models", offeval, "models", "import", bundle / MODELS_FILE)
    print("==> Checking the installation", flush=True)
    subprocess.run([str(offeval), "doctor"], env=_environment())  # it may fault settings that are no part of this
    print(f"\nInstalled. Run {offeval}, or first: . {folder / 'bin' / 'activate'}")


def _environment() -> "dict[str, str]":
    """Without what could make pip look for an index, or Python take packages from elsewhere."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    return dict(kept, PIP_CONFIG_FILE=os.devnull)


def _step(title: str, *command: object) -> None:
    print(f"==> {title}", flush=True)
    if subprocess.run([str(part) for part in command], env=_environment()).returncode:
        raise InstallError("The installation is not finished. Put right the cause above, and run this again.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="install.sh", description=__doc__)
    parser.add_argument("folder", nargs="?", default="offeval-env", help="for the environment; default: offeval-env")
    parser.add_argument("--check", action="store_true", help="check the bundle and this machine, and install nothing")
    arguments = parser.parse_args()
    bundle, folder = Path(__file__).resolve().parent, Path(arguments.folder).resolve()
    try:
        print("==> Checking the bundle and this machine", flush=True)
        wheels = check(bundle)
        check_destination(folder, wheels)
        if arguments.check:
            print("The bundle is whole, and suits this machine.")
        else:
            install(bundle, wheels, folder)
    except (InstallError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
