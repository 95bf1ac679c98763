"""Which build of PyTorch run.py fetches, and what it says. pip is replaced by a record of its calls."""

import importlib.util
import io
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def setup(tmp_path, monkeypatch):
    """Runs `run.py ARGUMENTS` in a copy. Gives what it said, and the pip commands."""
    for name in ("run.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("LANES_TORCH_INDEX", "mirror/")
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    spec.loader.exec_module(run := importlib.util.module_from_spec(spec))
    run.BIN.mkdir(parents=True)
    (run.BIN / "pip").touch()

    def start(*arguments, system="Linux", gpu=False, answer=None, index=True):
        calls, said = [], io.StringIO() if answer is None else Terminal()

        def python(*words, replace=False):
            calls.append(" ".join(words))
            return "--index-url" in words and not index

        with monkeypatch.context() as patch:
            patch.setattr(run, "python", python)
            patch.setattr("platform.system", lambda: system)
            patch.setattr("shutil.which", lambda _: gpu)
            patch.setattr("sys.argv", ["run.py", *arguments])
            patch.setattr("sys.stdin", type(said)(answer or ""))
            patch.setattr("sys.stderr", said)
            run.main()
        return said.getvalue(), calls

    return start


@pytest.mark.parametrize(
    ("system", "gpu", "size", "hint"),
    [
        ("Linux", False, "3 GB", "--torch cpu"),
        ("Linux", True, "3 GB", None),
        ("Windows", True, "200 MB", "--torch cuda"),
        ("Windows", False, "200 MB", None),
        ("Darwin", False, "200 MB", None),
    ],
)
def test_the_default_needs_only_pypi_and_says_what_it_fetches(setup, system, gpu, size, hint):
    said, (install, _) = setup("app", system=system, gpu=gpu)
    assert "--index-url" not in install and "--quiet" not in install
    assert size in said.splitlines()[-1]
    assert hint in said if hint else "--torch" not in said
    assert setup("app", "--port", "1", system=system, gpu=gpu) == ("", ["-m lanes explore --port 1"])


@pytest.mark.parametrize(
    ("system", "build", "folder"), [("Linux", "cpu", "cpu"), ("Windows", "cuda", "cu130")]
)
def test_a_build_can_be_chosen_and_is_kept(setup, system, build, folder):
    setup("app", system=system)
    _, (torch, _, command) = setup("app", "--torch", build, "--no-browser", system=system)
    assert f"--index-url mirror/{folder} torch==" in torch and torch.endswith(f"+{folder}")
    assert command == "-m lanes explore --no-browser"
    assert setup("app", system=system)[1] == ["-m lanes explore"]
    assert "uninstall" in setup("--torch", "pypi", "app", system=system)[1][0]


@pytest.mark.parametrize(
    ("answer", "index", "pips", "size"),
    [("\n", True, 2, ""), ("n\n", True, 1, "3 GB"), ("\n", False, 2, "3 GB")],
)
def test_at_a_terminal_the_better_build_is_offered(setup, answer, index, pips, size):
    said, calls = setup("app", answer=answer, index=index)
    assert "[Y/n]" in said and len(calls) == pips + 1
    assert ("3 GB" in said.splitlines()[-1]) == bool(size)


def test_a_build_that_cannot_be_fetched_leaves_the_environment_as_it_was(setup):
    setup("app")
    with pytest.raises(SystemExit, match="--torch pypi"):
        setup("app", "--torch", "cpu", index=False)
    assert setup("app") == ("", ["-m lanes explore"])
