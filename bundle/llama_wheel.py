"""Compiles a llama-cpp-python wheel that runs on other machines than this one."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONSTRAINTS = HERE.parent / "constraints.txt"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
_REPAIR_TOOLS = ["auditwheel>=6.5,<7", "patchelf>=0.17"]

# llama.cpp's switch for each x86 extension, and the name that Linux gives it.
_X86_SWITCHES = {"SSE42": "sse4_2", "AVX": "avx", "AVX2": "avx2", "BMI2": "bmi2", "FMA": "fma", "F16C": "f16c"}
X86_LEVELS = {"avx2": list(_X86_SWITCHES.values()), "sse4.2": ["sse4_2"]}


def processor_features(level: str) -> list[str]:
    """What the wheel will need of a processor. Elsewhere than on x86-64 it needs only the architecture."""
    return X86_LEVELS[level] if platform.machine() == "x86_64" else []


def cmake_switches(features: list[str], *, cuda: bool) -> list[str]:
    # Without GGML_NATIVE, CUDA code is also built for every card that the models knows, not just the one here.
    switches = {"LLAVA_BUILD": False, "GGML_NATIVE": False, "GGML_CUDA": cuda}
    switches |= {f"GGML_{switch}": feature in features for switch, feature in _X86_SWITCHES.items()}
    return [f"-D{name}={'ON' if on else 'OFF'}" for name, on in switches.items()]


def compiled(work: Path, switches: list[str]) -> Path:
    """The wheel for these switches, kept under `work` so that it is compiled once."""
    pin = next(line for line in CONSTRAINTS.read_text().split() if line.startswith("llama_cpp_python=="))
    recipe = repr((pin, switches, platform.machine(), platform.libc_ver()))
    folder = work / f"llama-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not any(folder.glob("*.whl")):
        print("==> Compiling llama-cpp-python for other processors (minutes, once)", flush=True)
        hook = f"--config-settings=cmake.define.CMAKE_PROJECT_llama.cpp_INCLUDE={HERE / 'library-only.cmake'}"
        # pip's cache takes no account of switches: it would hand back the build that `make install` made for this CPU.
        fresh = ["--no-cache-dir", "--no-binary", "llama-cpp-python"]
        # Compiler flags in the environment could name this processor too.
        inherited = {name: value for name, value in os.environ.items() if name not in ("CFLAGS", "CXXFLAGS")}
        subprocess.run(
            [*PIP, "wheel", "--no-deps", *fresh, hook, "--wheel-dir", folder, pin],
            env=inherited | {"CMAKE_ARGS": " ".join(switches)},
            check=True,
        )
    return next(folder.glob("*.whl"))


def self_contained(wheel: Path, work: Path, folder: Path) -> Path:
    """A copy in `folder` that carries the system libraries it links to, such as OpenMP's and CUDA's.

    auditwheel also names it for the oldest C library that it runs on, which the install script checks.
    """
    tools = work / "tools"
    if not (tools / "bin" / "auditwheel").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tools], check=True)
        subprocess.run([*PIP, "--python", tools / "bin" / "python", "install", *_REPAIR_TOOLS], check=True)
    with tempfile.TemporaryDirectory(dir=work) as name:
        repair = ["repair", "--exclude", "libcuda.so.1", "--wheel-dir", name, wheel]  # that one is the driver's
        path = f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            [tools / "bin" / "auditwheel", *repair], env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"auditwheel could not make {wheel.name} portable:\n{done.stderr}")
        return Path(shutil.move(next(Path(name).glob("*.whl")), folder))
