import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes.sweeps.comparison.leaderboard import leaderboard, robustness
from lanes.sweeps.comparison.summary import STATISTICS, describe


def results(validation, test, status="done"):
    dims, status = ("lr", "seed"), np.broadcast_to(status, np.shape(validation))
    variables = {"validation_loss": validation, "test_loss": test, "status": status}
    return xr.Dataset({name: (dims, np.array(v)) for name, v in variables.items()}, {"lr": [0.1, 0.01]})


def test_the_learning_rate_follows_the_mean_validation_loss_alone():
    # The first rate has the better test loss, the better median and the best single run.
    best = lanes.best_lr(results([[0.0, 1, 20], [2, 2, 2]], [[0.0, 0, 0], [5, 6, 7]]))
    assert best["lr"].item() == 0.01
    assert best["test_loss"].values.tolist() == [5, 6, 7]


def test_an_overflow_counts_against_its_rate_but_a_missing_run_does_not():
    losses = [[1.0, np.nan], [2, 2]]
    for status, expected in ("diverged", 0.01), ("missing", 0.1):
        assert lanes.best_lr(results(losses, losses, [["done", status], ["done", "done"]]))["lr"] == expected
    summary = lanes.summarise(results(losses, losses, [["done", "diverged"], ["done", "missing"]]))
    assert summary["test_loss"].sel(statistic="mean").values.tolist() == [np.inf, 2]
    assert (summary["runs"].values.tolist(), summary["diverged"].values.tolist()) == ([2, 1], [1, 0])


@given(st.lists(st.floats(0, 1e20) | st.just(np.nan), min_size=1, max_size=15))
def test_statistics_agree_with_numpy(values):
    found = dict(zip(STATISTICS, describe(np.array(values)), strict=True))
    there = [value for value in values if not np.isnan(value)] or [np.nan]
    for name in ("mean", "median", "min", "max"):
        assert found[name] == pytest.approx(getattr(np, name)(there), nan_ok=True)
    assert np.isnan(found["mean_low"]) == (len(there) < 2)
    assert np.isnan(found["median_low"]) == (len(there) < 6)


def test_intervals_cover_the_truth_as_often_as_they_claim():
    found = dict(zip(STATISTICS, describe(np.random.default_rng(1).normal(size=(2000, 10))).T, strict=True))
    covered = {
        name: np.mean((found[f"{name}_low"] < 0) & (found[f"{name}_high"] > 0)) for name in ("mean", "median")
    }
    assert 0.93 < covered["mean"] < 0.97
    assert covered["median"] == pytest.approx(1 - 22 / 1024, abs=0.01)  # from the second seed to the ninth


def test_what_is_no_sweep_is_refused():
    with pytest.raises(lanes.LanesError, match="not the results of a sweep"):
        lanes.best_lr(xr.Dataset())
    with pytest.raises(lanes.LanesError, match="no dimension 'seed'"):
        lanes.summarise(results([[1.0], [2]], [[1.0], [2]]).isel(seed=0))


def test_standings_and_robustness(sweep):
    models = ["ReLU(B)", "ReLU-Sine-Tanh(T)"]
    swept = sweep(["sine", "max"], models, width=[4, 6], depth=[1, 2], lr=[0.01, 0.001], seeds=3, samples=60)
    table = leaderboard(swept)
    assert table.sizes["row"] == 12
    row = table.isel(row=-1)
    assert (row["data"], row["name"], row["width"]) == ("max", "ReLU-Sine-Tanh(T) depth=2", 6)
    runs = swept.sel(data="max", model=models[1], width=6, depth=2)
    runs = runs.sel(lr=runs["validation_loss"].mean("seed").idxmin())
    assert row["median"] == runs["test_loss"].median() == runs["test_loss"].sel(seed=row["typical_seed"])
    assert leaderboard(runs.isel(seed=0))["mean"].item() == runs["test_loss"].values[0]

    ratios = robustness(table)
    assert ratios.min("name").values.tolist() == [1, 1]
    on_max = table.isel(row=table["data"].values == "max").drop_dims(["seed", "lane"]).to_dataframe()
    chosen = on_max.loc[on_max.groupby("name")["mean_validation_loss"].idxmin(), "median"]
    assert ratios.sel(data="max", name=row["name"]) == row["median"] / chosen.min()
