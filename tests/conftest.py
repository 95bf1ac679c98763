import gc
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from lanes.cli import main
from lanes.models import activations

settings.register_profile("lanes", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("lanes")
torch.set_num_threads(1)  # test processes share the cores


def pytest_configure():
    """Every Python that the tests start finds the `sitecustomize` in that folder."""
    folder = Path(__file__).with_name("startup")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))


def pytest_collection_finish():
    """The garbage collector need not walk through the imported libraries again and again."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test touches the user's store, cache or data folder, or downloads anything."""
    os.environ["LANES_OFFLINE"] = "1"
    os.environ["LANES_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["LANES_STORE"] = str(tmp_path_factory.mktemp("store"))
    os.environ["LANES_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    """What a test registers ends with it."""
    monkeypatch.setattr(activations, "_registry", dict(activations._registry))


@pytest.fixture
def cli(capsys):
    """Run `lanes ...` in this process. The result has `status`, `out`, `err`, and `json` if asked for."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        document = json.loads(out) if status == 0 and "--json" in arguments else None
        return SimpleNamespace(status=status, out=out, err=err, json=document)

    return run
