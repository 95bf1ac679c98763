"""What run.py installs, and what it says. pip is replaced by a record of its calls."""

import importlib.util
import io
import re
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lanes.training.engines import hardware

ROOT = Path(__file__).parents[1]
T4 = "580.65.06, 7.5"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The module run.py, in a folder of its own."""
    for name in ("run.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("LANES_TORCH_INDEX", "mirror/")
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def setup(run, monkeypatch):
    """Runs `run.py ARGUMENTS` on a pretended machine. Gives what it said, and its Python commands."""

    def start(*arguments, system="Linux", gpu=None, answer=None, index=True, python="3.12", **machine):
        calls, said = [], io.StringIO() if answer is None else Terminal()
        machine = {
            "cpu": "arm64" if system == "Darwin" else "x86_64",
            "macos": "14.5",
            "glibc": "2.36",
        } | machine

        def record(*words, replace=False):
            calls.append(" ".join(words))
            return "--index-url" in words and not index

        def create(folder, **options):
            shutil.rmtree(folder, ignore_errors=True)
            run.BIN.mkdir(parents=True)
            (run.BIN / "pip").touch()
            (folder / "pyvenv.cfg").write_text(f"version = {python}.1\n")

        with monkeypatch.context() as patch:
            patch.setattr(run, "python", record)
            patch.setattr("venv.create", create)
            patch.setattr("platform.system", lambda: system)
            patch.setattr("platform.machine", lambda: machine["cpu"])
            patch.setattr("platform.mac_ver", lambda: (machine["macos"],))
            patch.setattr("platform.libc_ver", lambda: ("glibc", machine["glibc"]))
            patch.setattr("platform.python_version_tuple", lambda: (*python.split("."), "1"))
            patch.setattr("sysconfig.get_platform", lambda: "win-amd64")
            patch.setattr("shutil.which", lambda name, path=None: gpu if name == "nvidia-smi" else path)
            patch.setattr("subprocess.run", lambda *_, **__: SimpleNamespace(stdout=gpu))
            patch.setattr("sys.argv", ["run.py", *arguments])
            patch.setattr("sys.stdin", type(said)(answer or ""))
            patch.setattr("sys.stderr", said)
            run.main()
        return said.getvalue(), calls

    return start


def builds_fetched(calls):
    return re.findall(r"--index-url mirror/(\w+) torch==[\d.]+\+\1", " ".join(calls))


@pytest.mark.parametrize(
    ("system", "gpu", "size", "hint"),
    [
        ("Linux", None, "3 GB", "--torch cpu"),
        ("Linux", T4, "3 GB", None),
        ("Windows", T4, "200 MB", "--torch cuda"),
        ("Windows", None, "200 MB", None),
        ("Darwin", None, "200 MB", None),
    ],
)
def test_the_default_needs_only_pypi_and_says_what_it_fetches(setup, system, gpu, size, hint):
    said, (*installs, _) = setup("app", system=system, gpu=gpu)
    assert all("--constraint constraints.txt" in call for call in installs) and not builds_fetched(installs)
    assert size in said.splitlines()[-1]
    assert hint in said if hint else "--torch" not in said
    assert setup("app", "--port", "1", system=system, gpu=gpu) == ("", ["-m lanes explore --port 1"])


@pytest.mark.parametrize(
    ("gpu", "build"),
    [
        ("550.90.07, 8.0", "cu126"),  # an older driver
        ("580.65.06, 6.1", "cu126"),  # Pascal
        ("580.65.06, 7.0", "cu126"),  # Volta
        ("510.47.03, 7.5", "cpu"),
        ("570.86.10, 12.0", "cpu"),  # only CUDA 13 has code for it
        ('Field "compute_cap" is not a valid field to query.', "cpu"),
    ],
)
def test_a_gpu_that_pypis_build_cannot_use_gets_one_that_suits_it(setup, gpu, build):
    said, calls = setup("app", gpu=gpu)
    assert builds_fetched(calls) == [build]
    assert ("will train on the CPU" in said) == (build == "cpu")


def test_the_build_for_cuda_12_is_locked_to_libraries_for_cuda_12(setup, run):
    _, (*_, install, _) = setup("app", "--torch", "cu126")
    pins = Path(re.search(r"--constraint (\S+)", install)[1]).read_text()
    assert re.findall(r"^cuda-(bindings|toolkit)==(\d+)", pins, re.MULTILINE) == [("bindings", "12")]
    assert "\nnumpy==" in pins


def test_the_doctor_knows_the_same_builds(run):
    assert run.CUDA_BUILDS == hardware.CUDA_BUILDS


@pytest.mark.parametrize(
    ("system", "asked", "build"), [("Linux", "cpu", "cpu"), ("Windows", "cuda", "cu130")]
)
def test_a_build_can_be_chosen_and_is_kept(setup, system, asked, build):
    setup("app", system=system)
    _, calls = setup("app", "--torch", asked, "--no-browser", system=system)
    assert (builds_fetched(calls), calls[-1]) == ([build], "-m lanes explore --no-browser")
    assert setup("app", system=system)[1] == ["-m lanes explore"]
    assert "uninstall" in setup("--torch", "pypi", "app", system=system)[1][0]


@pytest.mark.parametrize(
    ("answer", "index", "large"), [("\n", True, False), ("n\n", True, True), ("\n", False, True)]
)
def test_at_a_terminal_the_better_build_is_offered(setup, answer, index, large):
    said, calls = setup("app", answer=answer, index=index)
    assert "[Y/n]" in said and builds_fetched(calls) == ["cpu"] * (answer == "\n")
    assert ("3 GB" in said.splitlines()[-1]) == large


def test_a_build_that_cannot_be_fetched_leaves_the_environment_as_it_was(setup):
    setup("app")
    with pytest.raises(SystemExit, match="--torch pypi"):
        setup("app", "--torch", "cpu", index=False)
    assert setup("app") == ("", ["-m lanes explore"])


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ({"python": "3.15"}, "3.11 to 3.14, but this is 3.15"),
        ({"python": "3.10"}, "3.11 to 3.14, but this is 3.10"),
        ({"system": "Darwin", "macos": "13.6"}, "macOS 14 or later.*This is macOS 13.6"),
        ({"system": "Darwin", "cpu": "x86_64"}, "Apple silicon.*x86_64"),
        ({"glibc": "2.17"}, "2.28 or later.*glibc 2.17"),
    ],
)
def test_an_unsupported_system_is_refused_and_leaves_nothing_behind(setup, run, machine, message):
    with pytest.raises(SystemExit, match=message):
        setup("app", **machine)
    assert not run.VENV.exists()


def test_its_own_environment_of_an_unsupported_python_is_made_anew_but_not_the_users(setup, run):
    setup("app")
    (run.VENV / "pyvenv.cfg").write_text("version = 3.15.0\n")
    assert "--editable" in setup("app")[1][-2]
    assert "3.12" in (run.VENV / "pyvenv.cfg").read_text()
    (run.VENV / "pyvenv.cfg").write_text("version = 3.15.0\n")
    run.BUILD_RECORD.unlink()
    with pytest.raises(SystemExit, match="Move or delete it"):
        setup("app")


def test_a_changed_lock_is_installed(setup, run):
    setup("app")
    run.LOCK.write_text(run.LOCK.read_text() + "six==1.17.0\n")
    assert "--editable" in setup("app")[1][-2]


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_the_lock_pins_every_requirement_within_its_range(run, system):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in run.LOCK.read_text().splitlines() if not line.startswith("#")]
    assert all(re.match(r"[\w.-]+==[\w.]+( ;|$)", line) for line in lines)  # and so no address or option
    pins = list(map(Requirement, lines))
    for python in run.PYTHONS:
        machine = {"sys_platform": system, "python_version": python, "python_full_version": f"{python}.7"}
        here = (pin for pin in pins if not pin.marker or pin.marker.evaluate(machine))
        locked = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in here}
        for texts in (project["dependencies"], *project["optional-dependencies"].values()):
            for wanted in map(Requirement, texts):
                if not wanted.marker or wanted.marker.evaluate(machine):
                    assert locked[canonicalize_name(wanted.name)] in wanted.specifier, wanted
