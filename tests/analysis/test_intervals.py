"""The intervals of errors and of predictions, by simulating how often they are wrong."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import lanes
from lanes import LanesError
from lanes.analysis.error_intervals import accuracy_interval, mean_power_interval, r2_interval
from lanes.models.calibration import Calibration

DESIGNS = pytest.mark.parametrize(
    ("groups", "size", "shared"), [(22, 1, 0), (150, 1, 0), (8, 5, 0.5), (12, 5, 0.9)]
)


def samples(groups, size, shared, count=400):
    """Standard normal residuals, of whose variance a group shares that much."""
    random = np.random.default_rng(0)
    for _ in range(count):
        residuals = shared**0.5 * random.normal(size=groups).repeat(size)
        residuals += (1 - shared) ** 0.5 * random.normal(size=groups * size)
        yield (
            residuals,
            residuals + 2 * random.normal(size=groups).repeat(size),
            np.arange(groups).repeat(size),
        )


@DESIGNS
def test_an_errors_interval_covers_the_truth(groups, size, shared):
    truth = np.array([1, np.sqrt(2 / np.pi), 0.8])
    ends = np.array(
        [
            [
                mean_power_interval(e, clusters, 2),
                mean_power_interval(e, clusters, 1),
                r2_interval(e, y, clusters),
            ]
            for e, y, clusters in samples(groups, size, shared)
        ]
    )
    coverage = np.mean((ends[..., 0] < truth) & (truth < ends[..., 1]), 0)
    assert np.all((coverage > 0.93) & (coverage < 0.999))


@pytest.mark.parametrize("rows", [9, 45, 150])
@pytest.mark.parametrize("noise", [stats.laplace(), stats.t(5)], ids=["Laplace", "Student"])
def test_an_rmses_interval_holds_under_heavy_tails(noise, rows):
    residuals = noise.rvs((1000, rows), np.random.default_rng(0))
    low, high = np.transpose([mean_power_interval(e, np.arange(rows), 2) for e in residuals])
    assert np.mean((low < noise.var()) & (noise.var() < high)) > 0.94


@DESIGNS
def test_a_prediction_interval_covers_its_share(groups, size, shared):
    widths = [
        Calibration.of(e[:, None], clusters, np.zeros(1)).half_widths(0.9)[0]
        for e, _, clusters in samples(groups, size, shared)
    ]
    assert np.mean(2 * stats.norm.cdf(widths) - 1) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("right", [0, 17, 20])
def test_an_accuracys_interval_is_scipys(right):
    ours = accuracy_interval((np.arange(20) < right) * 1.0, np.arange(20))
    np.testing.assert_allclose(ours, stats.binomtest(right, 20).proportion_ci())


def table(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 1, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "x": x,
            "u": 3 * x + random.normal(size=rows),
            "v": x + random.laplace(size=rows) / 9,
        }
    )


@pytest.fixture(scope="module")
def trained():
    data = lanes.make_data(table(1500, 0), target=["u", "v"])
    return data, lanes.train(data, width=4, seeds=1, lr=0.01, epochs=10).model()


def test_a_saved_model_gives_intervals_that_hold_on_fresh_rows(trained, cli, tmp_path):
    lanes.save_model(trained[1], tmp_path / "m")
    table(4000, 1).to_csv(tmp_path / "new.csv", index=False)
    out = cli("predict", tmp_path / "m", tmp_path / "new.csv", "--interval", 0.9, "--keep", "id", "u").out
    frame, fresh = pd.read_csv(io.StringIO(out)), table(4000, 1)
    assert list(frame) == ["id", "u (given)", "u", "u low", "u high", "v", "v low", "v high"]
    assert frame.id.equals(fresh.id)
    for name in "uv":
        assert fresh[name].between(frame[f"{name} low"], frame[f"{name} high"]).mean() == pytest.approx(
            0.9, abs=0.04
        )


def test_changed_weights_have_no_interval_until_they_are_calibrated(trained):
    model, new = trained[1].for_target("v"), table(3, 2)
    before = lanes.predict(model, new, interval=0.9)
    with torch.no_grad():
        model.block(-1).bias += 5
    with pytest.raises(LanesError, match="has changed"):
        lanes.predict(model, new, interval=0.9)
    model.calibrate(trained[0])
    after = lanes.predict(model, new, interval=0.9)
    assert (after["v high"] - after.v)[0] > 3 * (before["v high"] - before.v)[0]


def test_the_ood_error_stands_beside_the_test_error():
    data = lanes.make_data(table(200, 0), "u", inputs=["x"], ood_column="x")
    model = lanes.Settings(data, width=4).build_model()
    errors = lanes.prediction_errors(model, data).sel(target="u", predictor="network")
    assert (errors.rows, errors.ood_rows) == (24, 40)
    assert errors.ood_rmse == pytest.approx(np.sqrt(np.mean((model.predict(data.ood.x) - data.ood.y) ** 2)))
    assert errors.ood_rmse_low < errors.ood_rmse < errors.ood_rmse_high
