"""What only the torch engine does: users' activations, cohorts, and work fit for a GPU."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import lanes
from lanes import Settings, Training, register_activation
from lanes.training.engines.base import Group
from lanes.training.engines.batched import cohort, memory, optimiser, replay
from lanes.training.engines.batched.cohort import Cohort
from lanes.training.engines.batched.devices import host_bound
from lanes.training.engines.batched.engine import TorchEngine
from lanes.training.oracle import score_plainly, train_plainly
from lanes.utils.watching import watched_by

SMALL = {"samples": 120, "width": 8, "epochs": 3, "patience": 0}  # five batches of 16, and one of 4
RATES = np.full(4, 1e-3)
JOBS = {
    "plain": {},
    "random layout": {"model": "ReLU-Sine-Tanh(R)", "lane_loss": "weights"},
    "batch norm": {"model": "ReLU-Sine(MM)", "batch_norm": True},
    "last batch of one": {"batch_norm": True, "samples": 115},
    "classes": {"data": "xor", "batch_norm": True, "double_softmax": True, "lane_loss": "contribution"},
    "wide": {"width": 256, "batch_norm": True, "model": "Tanh-Sine(D)"},
    "sgd": {"optimiser": "sgd", "l1": 0.01, "l2": 0.1},
    "two modules": {"model": "Tanh-Identity-ReLU-Sine(DQL)", "lane_loss": "variance", "lane_alpha": 0.5},
}
TORCH_ON_CUDA = {"engine": "torch", "device": "cuda"}
every_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def runs_of(job, rates=(3e-3, 1e-3)):
    return Settings(**SMALL | job).runs(2, rates)


def assert_matches_oracle(training):
    runs, weights = training.run().runs, training.weights(best=False)
    for number, settings in enumerate(training.settings):
        plain = train_plainly(settings, settings.epochs, torch.float64)
        np.testing.assert_allclose(weights[number], plain.model.vector(), rtol=2e-4, atol=1e-4)
        np.testing.assert_allclose(runs.train_curve[number, 1:], plain.train_loss, rtol=1e-4)
        np.testing.assert_allclose(runs.validation_curve[number, 1:], plain.validation_loss, rtol=1e-4)
        if settings.lane_loss:
            np.testing.assert_allclose(runs.lane_share[number, 1:], plain.lane_shares, atol=1e-4)


@pytest.mark.parametrize("job", ["batch norm", "last batch of one", "classes", "wide"])
@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_batch_norm_matches_single_modules_with_its_running_statistics(job, engine):
    assert_matches_oracle(Training(runs_of(JOBS[job]), engine=engine, device="cpu"))


def test_an_activation_undefined_on_other_runs_units_does_not_reach_them():
    register_activation("Root", lambda z: (z + 3).sqrt())
    runs = Settings(**SMALL, model="Root-Identity(R)", depth=1, range=(0, 1)).runs(3, 1e-3)
    weights = np.stack([run.build_model().vector() for run in runs])
    for vector, run in zip(weights, runs, strict=True):
        vector[16 + run.network().layers[0].segments[-1].units.start : 24] = -9  # the Identity units' biases
    training = Training(runs, weights=weights, device="cpu")
    training.run()
    for run, start, end in zip(runs, weights, training.weights(best=False), strict=True):
        np.testing.assert_allclose(end, train_plainly(run, 3, weights=start).model.vector(), atol=1e-5)


@pytest.mark.parametrize("job", ["batch norm", "two modules", "wide"])
def test_a_run_that_diverges_leaves_its_neighbours_alone(job):
    job = JOBS[job] | {"optimiser": "adam" if job == "wide" else "sgd"}
    mixed = Training(runs_of(job, [1e30, 1e-3]), engine="torch", device="cpu").run()
    alone = Training(runs_of(job, [1e-3]), engine="torch", device="cpu").run()
    assert mixed.runs.status.values.tolist() == ["diverged", "diverged", "done", "done"]
    assert np.isfinite(mixed.weights).all()
    np.testing.assert_allclose(mixed.weights[2:], alone.weights, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("job", ["random layout", "batch norm"])
def test_a_group_trained_in_turns_gives_the_same(job, monkeypatch):
    monkeypatch.setattr(memory, "plan_memory", lambda group, device: memory.MemoryPlan(3, False))
    monkeypatch.setattr(memory, "evaluation_floats", lambda device: 100)
    assert_matches_oracle(Training(Settings(**SMALL | JOBS[job]).runs(5, 1e-3), engine="torch"))


def start(runs, device="cpu"):
    return TorchEngine(Group.of(runs), np.stack([run.build_model().vector() for run in runs]), device, 1)


def test_finished_runs_cost_nothing_and_stay_as_they_were(monkeypatch):
    engine, sizes, train = start(runs_of({})), [], Cohort.train
    monkeypatch.setattr(Cohort, "train", lambda self, *rest: sizes.append(self.size) or train(self, *rest))
    engine.advance(0, np.arange(4), RATES)
    before = engine.weights(best=False)
    engine.advance(1, np.array([2]), RATES)
    assert sizes == [4, 1]
    assert (engine.weights(best=False) != before).any(1).tolist() == [False, False, True, False]


def test_it_trains_whatever_the_callers_grad_mode_and_restores_the_thread_count():
    with torch.no_grad():
        result = Training(runs_of({"width": 512, "epochs": 1}), engine="torch", threads=2).run()
    assert (result.runs.train_curve[:, 1] > 0).all()
    assert torch.get_num_threads() == 1


class Border(TorchDispatchMode):
    """Watches the meta device, which holds no values: any attempt to read one fails, as a GPU would stall."""

    def __init__(self):
        super().__init__()
        self.downloads, self.strays, self.operations = 0, [], 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.ops.aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
            self.downloads += 1
            return torch.zeros(args[0].shape)
        result = function(*args, **kwargs)
        self.operations += 1
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
        if not self.downloads and not all(tensor.is_meta for tensor in tensors):
            self.strays.append(function)
        return result


@every_job
def test_an_epoch_stays_on_the_device_and_waits_for_it_once(job):
    engine, border, seen = start(runs_of(job | {"batch_size": 40}), "meta"), Border(), []

    def checkpoint():
        seen.append((border.operations, len(border.strays), border.downloads))

    with border, watched_by(checkpoint):
        engine.advance(0, np.arange(4), RATES)
    assert seen[0][0] < seen[-1][0]
    # Host tensors appear only as the uploads before the first step.
    assert {(strays, downloads) for _, strays, downloads in seen} == {(len(border.strays), 0)}
    assert set(border.strays) <= {torch.ops.aten._to_copy.default, torch.ops.aten.lift_fresh.default}
    assert border.downloads == 1


class Recording(TorchDispatchMode):
    """A CUDA graph's behaviour on the CPU: a capture changes nothing, and a replay repeats the operations on
    the same memory with the same Python numbers."""

    replays = 0

    def capture_begin(self, capture_error_mode):
        self.calls, self.undo = [], []
        self.__enter__()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function._schema.is_mutable:
            target = kwargs.get("out", args[0])
            self.undo.append((target.data, target.clone()))
        result = function(*args, **kwargs)
        if not function.is_view:
            self.calls.append((function, args, kwargs, result))
        return result

    def capture_end(self):
        self.__exit__(None, None, None)
        for target, before in reversed(self.undo):
            target.copy_(before)

    @torch.no_grad()
    def replay(self):
        Recording.replays += 1
        for function, args, kwargs, result in self.calls:
            for old, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if old is not None:
                    old.data.copy_(new)


@pytest.fixture
def with_graphs(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda other: None)
    streams = [SimpleNamespace(wait_stream=lambda other: None) for _ in range(2)]
    monkeypatch.setattr(replay, "_free_streams", lambda device: streams)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: contextlib.nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(Recording, "replays", 0)

    def training(runs):
        training = Training(runs, engine="torch", device="cpu")
        training._engine._replay = True
        return training

    yield training
    gc.collect()  # while the stand-ins are still there


@pytest.mark.parametrize("job", ["random layout", "classes", "sgd", "two modules"])
def test_replaying_one_recorded_step_trains_as_the_oracle_does(job, with_graphs, monkeypatch):
    monkeypatch.setattr(memory, "plan_memory", lambda group, device: memory.MemoryPlan(2, True))
    # Three runs take two turns, the second with a spare place.
    assert_matches_oracle(with_graphs(Settings(**SMALL | JOBS[job]).runs(3, 2e-3)))
    assert Recording.replays == 2 * 3 * 6 - 2 * replay.WARM_UP_STEPS


def test_a_failed_capture_warns_and_trains_on(with_graphs, monkeypatch):
    def refuse(self, capture_error_mode):
        raise RuntimeError("operation not permitted")

    monkeypatch.setattr(Recording, "capture_begin", refuse)
    with pytest.warns(RuntimeWarning, match="without a CUDA graph.*not permitted"):
        assert_matches_oracle(with_graphs(runs_of({})))
    assert gc.isenabled()


def test_an_activation_that_reads_values_is_not_captured():
    register_activation("Snake", lambda z: z + z.sin() ** 2)
    register_activation("Nosy", lambda z: z.sin() if z.isfinite().all() else z)
    assert replay.can_replay(Settings(model="Snake-ReLU(D)").network())
    with pytest.warns(RuntimeWarning, match="'Nosy' needs its values"):
        assert not replay.can_replay(Settings(model="Nosy-ReLU(D)").network())


def test_a_capture_stream_serves_one_training_until_its_graphs_are_destroyed(with_graphs, monkeypatch):
    first, second, third = (with_graphs(runs_of({})) for _ in range(3))
    first.step(), second.step()
    stream, graphs = first._engine._cohort._replay._stream, first._engine._cohort._replay.graphs
    assert graphs and stream is not second._engine._cohort._replay._stream
    with pytest.warns(RuntimeWarning, match="other trainings are open"):
        assert_matches_oracle(third)
    held = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: held.append(len(graphs)))
    with replay._locked():  # as if another thread were capturing
        del first
        gc.collect()
        assert graphs and not replay._free_streams(None)
    assert held == [0]
    assert replay._free_streams(None)[0] is stream


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append((function, args, kwargs or {}))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    "job",
    [
        {},
        {"model": "[ReLU:1 > Sine:1 | Tanh:2 > Tanh:2]", "lane_loss": "variance"},
        {"width": 256, "samples": 115},
    ],
)
def test_no_product_on_a_gpu_has_an_inner_size_of_one(job):
    engine = start(runs_of(job | {"batch_size": 40}), "meta")
    with Calls() as calls:
        engine._train(0, np.arange(4), 4)
    inner = [
        args[0].shape[2] for function, args, _ in calls.seen if function.overloadpacket is torch.ops.aten.bmm
    ]
    assert min(inner) > 1


@pytest.mark.parametrize("job", ["classes", "wide", "sgd", "two modules"])
def test_on_apples_gpus_only_copies_write_into_views(job, monkeypatch):
    monkeypatch.setattr(cohort, "writes_views", lambda device: False)
    monkeypatch.setattr(optimiser, "_MANY_PARAMETERS", np.inf)  # that path is the CPU's
    job = JOBS[job] | {"batch_norm": True} | ({"optimiser": "sgd"} if job == "two modules" else {})
    with Calls() as calls:
        start(runs_of(job))._train(0, np.arange(4), 4)
    writes = [(f, keywords.get("out", args[0])) for f, args, keywords in calls.seen if f._schema.is_mutable]
    assert {f for f, target in writes if not target.is_contiguous()} == {torch.ops.aten.copy_.default}
    assert_matches_oracle(Training(runs_of(job), engine="torch", device="cpu"))


def test_an_activation_that_holds_cpu_tensors_is_noticed():
    gain = torch.tensor([2.0])
    register_activation("Held", lambda z: z.tanh() * gain)
    register_activation("Free", lambda z: z.tanh() * 2)
    network = Settings(model="Held-Free(D)").network()
    assert (host_bound(network, "meta"), host_bound(network, "cpu")) == (["Held"], [])


@pytest.mark.gpu
@every_job
def test_cuda_matches_the_oracle(job):
    training = Training(
        runs_of(job | {"epochs": 5}), **TORCH_ON_CUDA
    )  # five: the short batch is replayed too
    assert_matches_oracle(training)
    cohort = training._engine._cohort
    assert set(cohort._replay.graphs) == set(cohort._batches)


@pytest.mark.gpu
def test_cuda_trains_in_turns_what_does_not_fit(monkeypatch):
    monkeypatch.setattr(memory, "plan_memory", lambda group, device: memory.MemoryPlan(2, False))
    assert_matches_oracle(Training(Settings(**SMALL, batch_norm=True).runs(3, 1e-3), device="cuda"))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_cuda_steps_do_not_synchronise():
    engine = start(runs_of(JOBS["classes"]), "cuda")
    for epoch in range(5):
        engine.advance(epoch, np.arange(4), RATES)
    torch.cuda.set_sync_debug_mode("error")
    try:
        engine._train(5, np.arange(4), 4)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.gpu
def test_cuda_engines_capture_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda job: assert_matches_oracle(Training(runs_of(job), **TORCH_ON_CUDA)), JOBS.values()
            )
        )


@pytest.mark.gpu
def test_cuda_graphs_give_their_memory_back_and_spare_those_of_others():
    def reserved_after_training():
        Training(runs_of({"width": 256, "batch_size": 40}), **TORCH_ON_CUDA).run()
        gc.collect()
        return torch.cuda.memory_reserved()

    other = Training(runs_of(JOBS["wide"]), **TORCH_ON_CUDA)
    other.step()
    first, *later = (reserved_after_training() for _ in range(6))
    assert max(later) <= first
    assert_matches_oracle(other)


@pytest.mark.gpu
@pytest.mark.parametrize("held", ["tensor", "module"])
def test_cuda_trains_an_activation_that_holds_cpu_tensors(held, caplog):
    gain = torch.tensor([2.0])
    register_activation("Held", torch.nn.PReLU() if held == "module" else lambda z: z.tanh() * gain)
    assert_matches_oracle(Training(runs_of({"model": "Held-Sine(R)"}), device="cuda"))
    assert "detour to the CPU" in caplog.text


@pytest.mark.gpu
def test_models_and_weights_move_between_devices(tmp_path):
    runs = runs_of(JOBS["batch norm"])
    result = Training(runs, device="cuda").run()
    lanes.save_model(result.model(0).cuda(), tmp_path / "model.safetensors")
    loss, _ = score_plainly(lanes.load_model(tmp_path / "model.safetensors"), runs[0], "test")
    assert loss == pytest.approx(result.runs.test_loss.values[0], rel=1e-4)
    again = Training([replace(run, epochs=1) for run in runs], device="cpu", weights=result.weights).result()
    np.testing.assert_allclose(again.runs.test_loss, result.runs.test_loss, rtol=1e-4)
