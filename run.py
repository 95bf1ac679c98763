#!/usr/bin/env python3
"""Start the explorer, the demo, JupyterLab, the manual or the tests.

The first call makes `.venv` beside this file, with the versions that `constraints.txt` locks.
Further arguments go to `lanes explore`, Voilà, JupyterLab, MkDocs or pytest.
"""

from __future__ import annotations  # an old Python must get far enough to say that it is too old

import argparse
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "constraints.txt"
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
BUILD_RECORD = VENV / "torch-build"
TORCH_INDEX = os.environ.get("LANES_TORCH_INDEX", "https://download.pytorch.org/whl").rstrip("/")

# The locked PyTorch has wheels for these Pythons, and for the systems that `check_system` lets pass.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
# PyTorch's CUDA builds, newest first: the oldest driver, and the lowest and highest compute capability.
CUDA_BUILDS = {"cu130": (580, 7.5, float("inf")), "cu126": (525, 5.0, 9.0)}
CUDA_12_BINDINGS = "cuda-bindings==12.9.11"

# Files go in their own order. By the number of their tests, the slow browser tests would run last and alone.
IN_PARALLEL = ["-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", "--no-loadscope-reorder"]

# For each command: the extras that it needs, and what Python then runs.
COMMANDS = {
    "app": ("", ["-m", "lanes", "explore"]),
    "demo": ("", ["app/demo.py"]),
    "notebooks": ("notebooks", ["-m", "jupyterlab", "notebooks"]),
    "docs": ("docs", ["-m", "mkdocs", "serve"]),
    "test": ("test", ["-m", "pytest", *IN_PARALLEL]),
    "setup": ("test,lint,docs", ["-m", "lanes", "--version"]),
}


def check_system() -> None:
    """Exit, before anything is fetched, on a system for which the locked PyTorch has no wheel."""
    system, machine = platform.system(), platform.machine()
    if system == "Darwin":
        found = f"macOS {platform.mac_ver()[0]} with a Python for {machine}"
        supported = machine == "arm64" and version(platform.mac_ver()[0]) >= (14,)
    elif system == "Windows":
        found = f"Windows with a Python for {sysconfig.get_platform()}"
        supported = sysconfig.get_platform() == "win-amd64"
    else:
        library, release = platform.libc_ver()
        found = f"{system} on {machine} with {f'glibc {release}' if library == 'glibc' else 'no glibc'}"
        supported = machine in ("x86_64", "aarch64") and library == "glibc" and version(release) >= (2, 28)
    if not supported:
        sys.exit(
            "run.py needs macOS 14 or later on Apple silicon, Windows on x86-64, or Linux on x86-64 or ARM64 "
            f"with glibc 2.28 or later, because PyTorch does. This is {found}. See docs/installing.md."
        )


def version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def venv_is_usable() -> bool:
    """Return whether `.venv` has pip, and a supported Python that is still installed."""
    if not (any(BIN.glob("pip*")) and shutil.which("python", path=BIN)):
        return False
    made_by = re.search(r"^version\w* = (\d+\.\d+)", (VENV / "pyvenv.cfg").read_text("utf-8"), re.MULTILINE)
    return made_by is not None and made_by[1] in PYTHONS


def create_venv() -> None:
    check_system()
    running = ".".join(platform.python_version_tuple()[:2])
    if running not in PYTHONS:
        others = [f"python{each}" for each in reversed(PYTHONS) if shutil.which(f"python{each}")]
        remedy = f"Start it with {others[0]}." if others else "Install one of those, and start it with that."
        sys.exit(f"run.py needs Python {PYTHONS[0]} to {PYTHONS[-1]}, but this is {running}. {remedy}")
    if VENV.exists() and any(VENV.iterdir()) and not BUILD_RECORD.exists():
        sys.exit(f"{VENV} lacks pip or a supported Python. Move or delete it, then run this again.")
    try:
        venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
    except subprocess.CalledProcessError:
        shutil.rmtree(VENV)
        sys.exit("This Python cannot create an environment. On Debian or Ubuntu, install python3-venv.")


def find_gpu() -> tuple[int, float] | None:
    """Return the NVIDIA driver's major version and the best GPU's compute capability, if there is a GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, errors="replace").stdout
    gpus = re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)", answer, re.MULTILINE)
    # A driver that is too old to answer this query is also too old for every build.
    return max(((int(driver), float(capability)) for driver, capability in gpus), default=(0, 0.0))


def build_for(gpu: tuple[int, float] | None) -> str:
    """Return the newest build of PyTorch that can use this GPU, or "cpu" if none can."""
    for build, (oldest_driver, lowest, highest) in CUDA_BUILDS.items():
        if gpu and gpu[0] >= oldest_driver and lowest <= gpu[1] <= highest:
            return build
    return "cpu"


def pypi_build() -> str:
    return "cu130" if platform.system() == "Linux" else "cpu"


def describe(build: str) -> str:
    if build == "cpu":
        return "PyTorch without CUDA (about 200 MB)"
    return f"PyTorch with CUDA {build[2:-1]}.{build[-1]} (about 3 GB)"


def describe_gpu(gpu: tuple[int, float] | None) -> str:
    if gpu is None:
        return "This machine has no NVIDIA GPU."
    driver, capability = gpu
    found = f"This machine has NVIDIA's driver {driver} and a GPU of compute capability {capability}."
    if not driver:
        found = "NVIDIA's driver is too old, or finds no GPU."
    if build_for(gpu) == "cpu":
        found += " No build of PyTorch can use that, so lanes will train on the CPU. See docs/installing.md."
    return found


def default_build() -> str:
    """Return PyPI's build, which needs no other host, unless another suits this machine better."""
    gpu = find_gpu()
    better = build_for(gpu)
    if gpu or better != pypi_build():
        say(describe_gpu(gpu))
    if better == pypi_build() or (gpu and pypi_build() != "cpu"):  # PyPI's would be 3 GB for nothing
        return better
    say(f"PyPI has only {describe(pypi_build())} for {platform.system()}.")
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()) or os.environ.get("CI"):
        say(f"For {describe(better)}, run this with --torch {'cuda' if gpu else 'cpu'}.")
        return pypi_build()
    say(f"Fetch {describe(better)} from {TORCH_INDEX} instead? [Y/n]")
    return pypi_build() if sys.stdin.readline().strip().lower().startswith("n") else better


def named_build(name: str) -> str:
    """Return the build that a value of `--torch` stands for on this machine."""
    if name.startswith("cu") and platform.system() == "Darwin":
        sys.exit("There is no CUDA build of PyTorch for macOS. Leave out --torch.")
    if name != "cuda":
        return pypi_build() if name == "pypi" else name
    gpu = find_gpu()
    if gpu and gpu[0] and build_for(gpu) == "cpu":
        sys.exit(describe_gpu(gpu))
    return build_for(gpu) if gpu and gpu[0] else "cu130"  # such as a cluster's login node


def install(extras: str, asked: str | None) -> None:
    """Install the project, unless stamps show that these extras were installed from these very files."""
    if not venv_is_usable():
        create_venv()
    present = named_build(BUILD_RECORD.read_text()) if BUILD_RECORD.exists() else None
    build = named_build(asked) if asked else present or default_build()
    recipe = (ROOT / "pyproject.toml").read_bytes() + LOCK.read_bytes() + os.fsencode(ROOT)
    digest = hashlib.sha256(recipe).hexdigest()[:16]
    stamps = [VENV / f"installed-{digest}-{extra}" for extra in {"", *extras.split(",")}]
    if build == present and all(stamp.exists() for stamp in stamps):
        return

    say("Setting up .venv. The first time takes a few minutes.")
    if build != pypi_build() and not fetch_torch(build):
        if asked or present:
            sys.exit(
                f"{TORCH_INDEX} did not deliver; pip says why above. With --torch pypi, only PyPI is needed."
            )
        say(f"That failed, so PyPI's build is taken. To try again later, run this with --torch {build}.")
        build = pypi_build()
    for stamp in VENV.glob("installed-*"):
        if build != present or digest not in stamp.name:
            stamp.unlink()
    if present and build != present:
        remove_previous_build(with_torch=build == pypi_build())
    BUILD_RECORD.write_text(build)

    among = f", among them {describe(build)}" if pypi_build() == build != present else ""
    say(f"Fetching the packages that lanes needs from PyPI{among}.")
    locked = "--constraint", os.path.relpath(lock_for(build))
    # pip's own build environment would ignore the lock, so lanes is built with the setuptools in .venv.
    project = "--no-build-isolation", "--editable", f".[{extras}]" if extras else "."
    if not (pip_install(*locked, "setuptools") and pip_install(*locked, *project)):
        sys.exit("The installation failed; pip says why above. Mend that, then run this again.")
    for stamp in stamps:
        stamp.touch()


def fetch_torch(build: str) -> bool:
    """Install PyTorch alone from its own index. What it needs follows from PyPI."""
    release = next(word for word in LOCK.read_text().split() if word.startswith("torch=="))
    say(f"Fetching {describe(build)} from {TORCH_INDEX}.")
    return pip_install("--no-deps", "--index-url", f"{TORCH_INDEX}/{build}", f"{release}+{build}")


def remove_previous_build(with_torch: bool) -> None:
    """Uninstall NVIDIA's libraries, since those for CUDA 12 and 13 overwrite each other's files."""
    names = [path.name.split("-")[0] for path in VENV.glob("**/site-packages/nvidia_*.dist-info")]
    if with_torch:  # pip would accept the previous build as the locked release
        names.append("torch")
    if names:
        python("-m", "pip", "uninstall", "--yes", *names)


def lock_for(build: str) -> Path:
    """Return the lock's path. The lock has CUDA 13, so a CUDA 12 build gets a copy without it."""
    if build != "cu126":
        return LOCK
    pins = [line for line in LOCK.read_text().splitlines() if not re.match("cuda-(bindings|toolkit)=", line)]
    copy = VENV / LOCK.name
    copy.write_text("\n".join([*pins, CUDA_12_BINDINGS]))  # that build of PyTorch pins its own cuda-toolkit
    return copy


def pip_install(*arguments: str) -> bool:
    # Most of what is installed is never imported, so Python compiles the rest on first use, if it may.
    compiling = "--compile" if sys.dont_write_bytecode else "--no-compile"
    return not python("-m", "pip", "install", compiling, *arguments)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def python(*arguments: str, replace: bool = False) -> int:
    """Run the environment's Python. With `replace` it takes over this process, and so gets its signals."""
    command = [str(BIN / "python"), *arguments]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"}
    if replace and os.name == "posix":
        os.execve(command[0], command, environment)
    return subprocess.call(command, env=environment)


def main() -> int:
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)  # may stand after the command too
    own.add_argument(
        "--torch",
        choices=("pypi", "cpu", "cuda", *CUDA_BUILDS),
        help="the build of PyTorch; cuda picks the one that suits the driver (default: the last used)",
    )
    chosen, rest = own.parse_known_args()
    parser = argparse.ArgumentParser(description=__doc__, parents=[own])
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args(rest)
    os.chdir(ROOT)
    extras, command = COMMANDS[args.command]
    install(extras, chosen.torch)
    return python(*command, *args.arguments, replace=True)


if __name__ == "__main__":
    sys.exit(main())
