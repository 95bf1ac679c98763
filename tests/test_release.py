"""What is installed outside the checkout is whole."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def build_wheel(folder):
    shutil.copytree(ROOT / "lanes", folder / "lanes", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    return next(folder.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        expected = {
            path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("lanes/**/*") if path.is_file()
        }
        assert {name for name in wheel.namelist() if name.startswith("lanes/")} == expected
    assert {
        "lanes/sweeps/thesis.nc",
        "lanes/sweeps/thesis_real.nc",
        "lanes/__init__.pyi",
        "lanes/py.typed",
    } <= expected


def test_the_conda_environment_has_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    conda_names = {"torch": "pytorch", "dask[distributed]": "distributed"}
    listed = set(re.findall(r"- ([^;\s]+)", (ROOT / "environment.yml").read_text()))
    for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
        name, bounds = re.match(r"([^>;]+)([^;]*)", requirement).groups()
        assert conda_names.get(name, name) + bounds in listed
    assert all(">=" in requirement for requirement in project["dependencies"])
