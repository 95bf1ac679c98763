"""What is installed outside the checkout is whole."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    shutil.copytree(ROOT / "lanes", tmp_path / "lanes", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("lanes/")} == expected
    assert {"lanes/sweeps/thesis.nc", "lanes/__init__.pyi", "lanes/py.typed"} <= expected


def test_the_conda_environment_has_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    conda_names = {"torch": "pytorch", "dask[distributed]": "distributed"}
    listed = set(re.findall(r"- ([^;\s]+)", (ROOT / "environment.yml").read_text()))
    for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
        name, bounds = re.match(r"([^>;]+)([^;]*)", requirement).groups()
        assert conda_names.get(name, name) + bounds in listed
    assert all(">=" in requirement for requirement in project["dependencies"])
