#!/usr/bin/env python3
"""Set up `.venv` beside this file if need be, then start the explorer, the demo, JupyterLab, the manual
or the tests.

Needs only Python 3.11 or later. Further arguments go to `lanes explore`, Voilà, JupyterLab, MkDocs or pytest.
"""

import argparse
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
BUILD_RECORD = VENV / "torch-build"
TORCH_INDEX = os.environ.get("LANES_TORCH_INDEX", "https://download.pytorch.org/whl").rstrip("/")
BUILDS = ("pypi", "cpu", "cuda")
CUDA = "cu130"

# Command: the extras that it needs, and what Python then runs.
COMMANDS = {
    "app": ("", ["-m", "lanes", "explore"]),
    "demo": ("", ["app/demo.py"]),
    "notebooks": ("notebooks", ["-m", "jupyterlab", "notebooks"]),
    "docs": ("docs", ["-m", "mkdocs", "serve"]),
    "test": ("test", ["-m", "pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]),
    "setup": ("test,lint,docs", ["-m", "lanes", "--version"]),
}


def offered() -> dict[str, str]:
    """The builds of PyTorch for this system that PyPI lacks, each with its folder in PyTorch's own index."""
    return {"Linux": {"cpu": "cpu"}, "Windows": {"cuda": CUDA}}.get(platform.system(), {})


def describe(build: str) -> str:
    if build == "cpu" or (build == "pypi" and platform.system() != "Linux"):
        return "PyTorch without CUDA (about 200 MB)"
    return "PyTorch with CUDA (about 3 GB)"


def choose_build() -> str:
    """PyPI's, which needs no other host, unless someone at the terminal takes one that suits better."""
    better = "cuda" if shutil.which("nvidia-smi") else "cpu"
    if better not in offered():
        return "pypi"
    card = "an" if better == "cuda" else "no"
    say(f"This machine has {card} NVIDIA GPU, but PyPI has only {describe('pypi')} for {platform.system()}.")
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()) or os.environ.get("CI"):
        say(f"For {describe(better)}, run this with --torch {better}.")
        return "pypi"
    say(f"Fetch {describe(better)} from {TORCH_INDEX} instead? [Y/n]")
    return "pypi" if sys.stdin.readline().strip().lower().startswith("n") else better


def install(extras: str, asked: str | None) -> None:
    """Install the project, unless a stamp shows that these extras were installed from these very files."""
    if asked == "cuda" and platform.system() == "Darwin":
        sys.exit("There is no CUDA build of PyTorch for macOS. Leave out --torch.")
    # An environment that has PyTorch and no record got it from PyPI.
    present = "pypi" if any(VENV.glob("installed-*")) else None
    present = BUILD_RECORD.read_text() if BUILD_RECORD.exists() else present
    build = (asked if asked in offered() else "pypi") if asked else present or choose_build()
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()[:16]
    stamps = [VENV / f"installed-{digest}-{extra}" for extra in {"", *extras.split(",")}]
    if build == present and all(stamp.exists() for stamp in stamps):
        return
    say("Setting up .venv. The first time takes a few minutes.")
    if not any(BIN.glob("pip*")):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except subprocess.CalledProcessError:
            sys.exit("This Python cannot create an environment. On Debian or Ubuntu, install python3-venv.")

    if build != "pypi" and not fetch_torch(build):
        if asked or present:
            sys.exit(
                f"{TORCH_INDEX} did not deliver; pip says why above. With --torch pypi, only PyPI is needed."
            )
        say("That failed, so PyPI's build is taken.")
        build = "pypi"
    if build != present:
        for stamp in VENV.glob("installed-*"):
            stamp.unlink()
        if build == "pypi" and present:  # pip would take the other build for the same release
            python("-m", "pip", "uninstall", "--yes", "torch")
    BUILD_RECORD.write_text(build)
    among = f", among them {describe(build)}" if build == "pypi" != present else ""
    say(f"Fetching the packages that lanes needs from PyPI{among}.")
    if not pip_install("--editable", f".[{extras}]" if extras else "."):
        sys.exit("The installation failed; pip says why above. Mend that, then run this again.")
    for stamp in stamps:
        stamp.touch()


def fetch_torch(build: str) -> bool:
    """Only PyTorch itself comes from its index. What it needs follows from PyPI."""
    folder, pinned = offered()[build], (ROOT / "constraints.txt").read_text().split()
    release = next(line for line in pinned if line.startswith("torch=="))
    say(f"Fetching {describe(build)} from {TORCH_INDEX}.")
    return pip_install("--no-deps", "--index-url", f"{TORCH_INDEX}/{folder}", f"{release}+{folder}")


def pip_install(*arguments: str) -> bool:
    # Most of what is installed is never imported, so Python compiles the rest on first use, if it may.
    compiling = "--compile" if sys.dont_write_bytecode else "--no-compile"
    return not python("-m", "pip", "install", compiling, "--constraint", "constraints.txt", *arguments)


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
        "--torch", choices=BUILDS, help="the build of PyTorch (default: the last used, or PyPI's)"
    )
    chosen, rest = own.parse_known_args()
    parser = argparse.ArgumentParser(description=__doc__, parents=[own])
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args(rest)
    if sys.version_info < (3, 11):  # noqa: UP036 (this is the check)
        sys.exit(f"lanes needs Python 3.11 or later, but this is {sys.version.split()[0]}. Use a newer one.")
    os.chdir(ROOT)
    extras, command = COMMANDS[args.command]
    install(extras, chosen.torch)
    return python(*command, *args.arguments, replace=True)


if __name__ == "__main__":
    sys.exit(main())
