"""Long work can be stopped from within, and a bad kernel cache costs only time."""

import importlib.util
import sys
import threading

import numpy as np
import pytest

import lanes
from lanes import Settings, Training
from lanes.models import module
from lanes.theory.critical import critical
from lanes.training.engines.batched import cohort
from lanes.training.engines.fused import engine as fused
from lanes.training.engines.fused.batch import STOP
from lanes.utils.compiled import Compilation
from lanes.utils.watching import watched_by


class Stop(BaseException):
    pass


def stop_at(call):
    calls = iter(range(1, 10**9))

    def checkpoint():
        if next(calls) >= call:
            raise Stop

    return checkpoint


RUN = Settings("digits", width=8, samples=300, batch_norm=False)
ANALYSES = ["activation_gradients", "activation_histograms", "confusion_matrix", "error_map", "lane_ablation"]
ANALYSES += ["lane_contributions", "lane_curvature", "lane_images", "loss_landscape", "unit_contributions"]


@pytest.mark.parametrize("name", [*ANALYSES, "unit_maps", "eliminate"])
def test_an_analysis_can_be_stopped_between_parts_of_its_samples(name, monkeypatch):
    model, data = RUN.build_model(), RUN.load_data()
    monkeypatch.setattr(module, "_WORK_AT_ONCE", 5 * model.network.parameters)
    traced, trace = [], module.LaneNet.trace
    monkeypatch.setattr(
        module.LaneNet, "trace", lambda self, x, *off: traced.append(len(x)) or trace(self, x, *off)
    )
    with watched_by(stop_at(3)), pytest.raises(Stop):
        getattr(lanes, name)(model, data)
    assert sum(traced) <= 10


@pytest.mark.parametrize(
    "work",
    [
        lambda: lanes.committee_transition("Own", 3, define="Own = z*tanh(z - 0.3)"),
        lambda: lanes.committee_phases("LeakyReLU", [37]),
        lambda: lanes.committee_branches("Erf-GELU", 5),
        lambda: lanes.committee_profile("Erf", 3, alpha=20),
        lambda: lanes.committee_simulation("Erf", 2, alpha=20, energy="examples"),
    ],
)
def test_the_theory_can_be_stopped(work):
    critical.cache_clear()  # a remembered answer leaves nothing to stop
    with watched_by(stop_at(3)), pytest.raises(Stop):
        work()


def test_the_kernel_leaves_a_step_when_told_to():
    training = Training(RUN.runs(1, 1e-2), engine="fused", device="cpu")
    before = training.result().weights
    training._engine._scratches[0].rule[0, STOP] = 1
    training.step()
    np.testing.assert_array_equal(training.weights(best=False), before)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_one_huge_batch_trains_as_any_other_and_can_be_stopped(engine, monkeypatch):
    runs = Settings(width=256, samples=6000, batch_size=6000, epochs=1, ood_range=(0, 7)).runs(1, 1e-3)
    plain = Training(runs, engine=engine, device="cpu")
    plain.step()
    monkeypatch.setattr(fused, "_WORK_PER_CALL", 4_000_000)
    monkeypatch.setattr(cohort, "_LONG_STEP", 1)
    monkeypatch.setattr("lanes.utils.watching._POLL_SECONDS", 0)
    long = Training(runs, engine=engine, device="cpu")
    long.step()
    np.testing.assert_array_equal(long.weights(best=False), plain.weights(best=False))
    with watched_by(stop_at(2)), pytest.raises(Stop):
        long._engine.advance(1, np.arange(1), np.zeros(1))


def test_ctrl_c_in_one_thread_ends_the_others(monkeypatch):
    fused.load()
    monkeypatch.setattr(fused, "_WORK_PER_CALL", 5000)
    interrupted, others = threading.Event(), []

    def checkpoint():
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            raise KeyboardInterrupt
        others.append(interrupted.wait(60))
        threading.Event().wait(0.01)

    engine = Training(Settings().runs(2, 1e-3), engine="fused", device="cpu", threads=2)._engine
    with watched_by(checkpoint), pytest.raises(KeyboardInterrupt):
        engine.advance(0, np.arange(2), np.zeros(2))
    assert len(others) < 50  # of over a hundred in its epoch


def test_a_training_can_be_cancelled_while_the_kernel_compiles(monkeypatch):
    compiled = threading.Event()
    monkeypatch.setattr(fused, "_compilation", Compilation(compiled.wait, "training"))
    training = Training(RUN.runs(1, 1e-2), engine="fused", device="cpu")
    threading.Timer(0.1, training.cancel).start()
    training.step()
    assert training.finished
    compiled.set()
    assert training.result().runs.status == "cancelled"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives a small compiled function as a new process would have it."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "small.py"
    source.write_text(
        "from lanes.utils.compiled import compiled\n@compiled\ndef scaled(x):\n    return x * 1234567\n"
    )

    def load():
        spec = importlib.util.spec_from_file_location("small", source)
        small = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "small", small)
        spec.loader.exec_module(small)
        return small.scaled

    return load


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "another constant": lambda content: content.replace((1234567).to_bytes(4, "little"), b"\1\0\0\0"),
}


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbi", "empty"), ("nbi", "cut short"), *(("nbc", d) for d in DAMAGE)]
)
def test_a_damaged_cache_is_compiled_again_and_mended(fresh, tmp_path, suffix, damage):
    fresh()(2)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for hits in 0, 1:
        function = fresh()
        assert function(2) == 2469134 and function.stats.cache_hits.total() == hits


def test_a_full_disk_does_not_stop_the_work(fresh, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(27, "File too large")

    function = fresh()
    monkeypatch.setattr("os.replace", refuse)
    assert function(2) == 2469134
    assert "File too large" in caplog.text and "NUMBA_CACHE_DIR" in caplog.text
