#!/usr/bin/env python3
"""Set up `.venv` beside this file if need be, then start the explorer, the demo, JupyterLab or the tests.

Needs only Python 3.11 or later. Further arguments go to `lanes explore`, Voilà, JupyterLab or pytest.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

# Command: the extras that it needs, and what Python then runs.
COMMANDS = {
    "app": ("", ["-m", "lanes", "explore"]),
    "demo": ("", ["app/demo.py"]),
    "notebooks": ("notebooks", ["-m", "jupyterlab", "notebooks"]),
    "test": ("test", ["-m", "pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]),
    "setup": ("test,lint", ["-m", "lanes", "--version"]),
}


def install(extras: str) -> None:
    """Install the project, unless a stamp shows that these extras were installed from these very files."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()[:16]
    stamps = [VENV / f"installed-{digest}-{extra}" for extra in {"", *extras.split(",")}]
    if all(stamp.exists() for stamp in stamps):
        return
    print("Setting up .venv. The first time takes a few minutes.", file=sys.stderr)
    if not any(BIN.glob("pip*")):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except subprocess.CalledProcessError:
            sys.exit("This Python cannot create an environment. On Debian or Ubuntu, install python3-venv.")
    project = f".[{extras}]" if extras else "."
    # Most of what is installed is never imported, so Python compiles the rest on first use, if it may.
    options = ["--quiet", "--compile" if sys.dont_write_bytecode else "--no-compile"]
    if python("-m", "pip", "install", *options, "--constraint", "constraints.txt", "--editable", project):
        sys.exit("The installation failed; pip says why above. Mend that, then run this again.")
    for stamp in stamps:
        stamp.touch()


def python(*arguments: str, replace: bool = False) -> int:
    """Run the environment's Python. With `replace` it takes over this process, and so gets its signals."""
    command = [str(BIN / "python"), *arguments]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"}
    if replace and os.name == "posix":
        os.execve(command[0], command, environment)
    return subprocess.call(command, env=environment)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (this is the check)
        sys.exit(f"lanes needs Python 3.11 or later, but this is {sys.version.split()[0]}. Use a newer one.")
    os.chdir(ROOT)
    extras, command = COMMANDS[args.command]
    install(extras)
    return python(*command, *args.arguments, replace=True)


if __name__ == "__main__":
    sys.exit(main())
