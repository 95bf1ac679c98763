"""Runs on different splits share a job, and each gives what it gives alone."""

from dataclasses import replace

import numpy as np
import pytest

import lanes
from lanes import Settings
from lanes.sweeps.running import backlog, job
from lanes.sweeps.running.runner import run_many
from lanes.training.engines.fused import engine as fused

RUNNING = {"store": False, "threads": 1, "device": "cpu"}


def table(targets=1, rows=420, weighted=False):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 3))
    y = np.exp(x @ random.normal(size=(3, targets))).squeeze() if targets else x.argmax(1)
    data = lanes.make_data(x, y, task="regression" if targets else "classification")
    weights = {name: random.integers(1, 9, len(y)) * 2.5 for name, (_, y) in data.splits.items()}
    return replace(data, row_weights=weights) if weighted else data


@pytest.fixture
def groups(monkeypatch):
    """For each job, how many runs and how many data sets it had."""
    seen, training = [], job.Training

    def noted(group, **keywords):
        seen.append((len(group.runs), len(set(group.datasets))))
        return training(group, **keywords)

    monkeypatch.setattr(job, "Training", noted)
    return seen


@pytest.mark.parametrize(
    ("data", "more"),
    [
        ({}, {}),
        ({"targets": 0, "weighted": True}, {"patience": 1, "schedule": "plateau"}),
        ({"targets": 2}, {"init": "matched", "squares": True}),
        ({}, {"batch_norm": True, "batch_size": 40}),
        ({}, {"lane_loss": "variance"}),
        ({}, {"model": "ReLU-Sine(R)"}),
    ],
    ids=str,
)
def test_a_tables_seeds_train_together_as_they_would_apart(groups, monkeypatch, data, more):
    """There is a whole pack and more, and half of the runs diverge."""
    grid = {"width": 8, "epochs": 4, "seeds": 10, "lr": [1e30, 1e-2], "progress": False} | more
    together = lanes.sweep(table(**data), **grid, **RUNNING)
    monkeypatch.setattr(backlog, "_MOST_INPUT_BYTES", 0)
    apart = lanes.sweep(table(**data), **grid, **RUNNING)
    assert groups == [(20, 10), *[(2, 1)] * 10]
    assert together.drop_vars("seconds").equals(apart.drop_vars("seconds"))


@pytest.mark.parametrize("work_per_call", [fused._WORK_PER_CALL, 500])
def test_each_run_of_a_joined_job_is_what_train_gives(groups, monkeypatch, work_per_call):
    data, shared = table(), {"width": 8, "epochs": 3, "lr": 0.01}
    monkeypatch.setattr(fused, "_WORK_PER_CALL", work_per_call)
    swept = lanes.sweep(data, seeds=16, progress=False, **shared, **RUNNING)
    assert groups == [(16, 16)]
    for seed in (0, 7, 15):
        alone = lanes.train(data, seeds=[seed], data_seed=seed, **shared).runs
        for name in alone.data_vars.keys() - {"seconds"}:
            np.testing.assert_array_equal(swept[name].sel(seed=seed).squeeze(), alone[name][0], name)


def test_only_data_of_one_shape_share_a_job(groups):
    sets = [table(), table(rows=421), table(targets=0), table(targets=3), table(weighted=True)]
    runs = [Settings(data=data, width=4, epochs=1, data_seed=seed) for data in sets for seed in (1, 2)]
    assert all(run_many(runs, **RUNNING).runs)
    assert groups == [(2, 2)] * 5


@pytest.mark.parametrize("apart", [{"lane_loss": "fade"}, {"engine": "torch"}], ids=str)
def test_what_takes_one_data_set_is_not_joined(groups, apart):
    lanes.sweep(table(), width=4, epochs=5, seeds=2, lr=0.01, progress=False, **apart, **RUNNING)
    assert groups == [(1, 1)] * 2


def test_a_row_keeps_its_weight_in_another_split():
    data = table()
    data = replace(data, row_weights={name: 1 + x[:, 0] ** 2 for name, (x, _) in data.splits.items()})
    again = Settings(data=data, data_seed=5).load_data()
    assert not np.array_equal(again.order, data.order)
    for name, (x, _) in again.splits.items():
        np.testing.assert_array_equal(again.row_weights[name], 1 + x[:, 0] ** 2)
