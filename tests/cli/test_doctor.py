import pytest
import torch

from lanes.training.engines import hardware
from lanes.training.engines.batched.engine import TorchEngine


def working(report):
    return {(row["engine"], row["device"]) for row in report["engines"] if row["works"]}


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "_working", {"cpu"})
    monkeypatch.setattr(hardware, "is_present", lambda device: device == "cpu")


def test_without_a_gpu_it_tests_the_cpus_engines_and_says_why_not_the_rest(cli, no_gpu, monkeypatch):
    monkeypatch.setattr(hardware, "_installed_gpu", lambda: None)
    report = cli("doctor", "--json").json
    assert working(report) == {("fused", "cpu"), ("torch", "cpu")}
    assert report["versions"]["torch"].partition("+")[0] == torch.__version__.partition("+")[0]
    assert "CUDA" in report["devices"][1]["detail"]
    assert report["advice"] == []


def test_it_reports_an_engine_that_disagrees_and_a_driver_that_goes_unused(cli, no_gpu, monkeypatch):
    weights = TorchEngine.weights
    monkeypatch.setattr(TorchEngine, "weights", lambda self, best: weights(self, best) * 1.001)
    monkeypatch.setattr(hardware, "_installed_gpu", lambda: hardware.NvidiaGpu("Tesla T4", 550, 7.5))
    done = cli("doctor")
    assert done.status == 0
    assert "torch on cpu    no     in a self-test its weights differ" in done.out
    assert "The GPU is not used" in done.out and "--torch cu126" in done.out


@pytest.mark.gpu
def test_on_a_gpu_both_engines_work(cli):
    assert working(cli("doctor", "--json").json) >= {("fused", "cuda"), ("torch", "cuda")}
