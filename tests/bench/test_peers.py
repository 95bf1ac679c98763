import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lanes
from lanes import Settings, Training
from lanes.bench import batched, peers
from lanes.bench.figure import Figure
from lanes.bench.timing import bench_runs


@pytest.mark.parametrize("peer", [peers.plain_loop, peers.torch_vmap, peers.jax_scan])
def test_a_peer_does_the_same_work_as_the_fused_engine(peer):
    if peer is peers.jax_scan:
        pytest.importorskip("jax")
    runs = bench_runs(width=8, samples=150)[:3]
    training, epoch = Training(runs), peer(runs)
    for number in range(2):
        training.step()
        np.testing.assert_allclose(epoch(number), training.result(best=False).runs.validation_loss, rtol=1e-4)


def test_the_plain_loop_does_the_same_work_as_the_torch_engine_with_batch_norm():
    runs = Settings("digits", "ReLU(B)", width=8, lr=1e-4, samples=200, batch_norm=True).runs(2)
    training, epoch = Training(runs), peers.plain_loop(runs)
    for number in range(2):
        training.step()
        np.testing.assert_allclose(epoch(number), training.result(best=False).runs.validation_loss, rtol=1e-3)


def test_the_benchmark_times_a_step_of_one_run_on_either_side(monkeypatch):
    """On a clock that only the work moves. An epoch has 40 steps, and the first epoch is slow."""
    clock = SimpleNamespace(now=0, process_time=lambda: clock.now)

    def epoch_of(runs, seconds):
        durations = itertools.chain([1000], itertools.repeat(seconds * len(runs)))
        return lambda *_: setattr(clock, "now", clock.now + next(durations))

    monkeypatch.setattr(batched, "time", clock)
    monkeypatch.setattr(batched, "plain_loop", lambda runs: epoch_of(runs, 8))
    monkeypatch.setattr(batched, "engine_epoch", lambda runs, _: epoch_of(runs, 6))
    plain, together, ratio = batched.measure(quick=True)
    assert (plain.value, together.value, ratio.value, ratio.met) == (2e5, 1.5e5, 0.75, False)


def test_a_figure_knows_whether_it_meets_its_target():
    assert [Figure("", 3, "", *target).met for target in [(2,), (4,), (None, 2), ()]] == [
        True,
        False,
        False,
        None,
    ]


def test_an_unknown_section_is_refused(cli):
    done = cli("bench", "--section", "engine")
    assert done.status == 2
    assert "Did you mean 'engines'" in done.err


def test_two_processes_of_one_checkout_give_the_same_bits(cli):
    done = cli("bench", "--against", Path(lanes.__file__).parents[1], "--quick", "--json")
    speed_up, same_bits = done.json["figures"]
    assert speed_up["section"] == "against" and speed_up["value"] > 0
    assert same_bits["value"] == 1


def test_a_folder_that_is_no_checkout_is_refused(cli, tmp_path):
    done = cli("bench", "--against", tmp_path)
    assert done.status == 2 and "has no package lanes" in done.err
