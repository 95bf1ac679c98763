"""Several targets, errors in their units, and the training range: from a table to a file and back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import lanes
from lanes import LanesError
from lanes.plots.catalogue import make_plot

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (200, 2)), columns=["a", "b"])
FRAME["large"], FRAME["small"] = 1000 * FRAME.a * FRAME.b, np.abs(FRAME.a - FRAME.b) / 1000
DATA = lanes.make_data(FRAME, target=["large", "small"])


@pytest.fixture(scope="module")
def result():
    return lanes.train(DATA, "ReLU-Tanh(D)", seeds=1, lr=0.01, epochs=60)


def test_errors_are_those_of_scikit_learn(result):
    model, (x, y) = result.model(), DATA.test
    errors = lanes.prediction_errors(model, DATA)
    others = {"straight line": LinearRegression(), "constant": DummyRegressor()}
    predictors = {"network": model} | {name: other.fit(*DATA.train) for name, other in others.items()}
    scores = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for predictor, fitted in predictors.items():
        for name, score in scores.items():
            expected = score(y, fitted.predict(x), multioutput="raw_values")
            np.testing.assert_allclose(errors[name].sel(predictor=predictor), expected, rtol=1e-5)
    network = errors.sel(predictor="network")
    assert (network["r2"] > 0.95).all()  # however different their units
    standardised = (network["rmse"] / DATA.train.y.std(0)) ** 2
    assert result.runs["test_loss"].item() == pytest.approx(standardised.mean().item(), rel=1e-3)
    dots = make_plot(errors, "residuals", target="small")._rows.data
    np.testing.assert_allclose(dots["residual"], y[:, 1] - model.predict(x)[:, 1], atol=1e-9)
    with pytest.raises(LanesError, match="has classes"):
        lanes.prediction_errors(lanes.Settings("circle").build_model(), "circle")


@pytest.mark.parametrize("analysis", [lanes.error_map, lanes.lane_contributions])
def test_maps_show_the_target_asked_for(result, analysis):
    model = result.model()
    found = analysis(model, DATA, target="small", resolution=4)
    output = found["prediction" if "prediction" in found else "output"]
    points = np.stack(np.meshgrid(found["x"], found["y"]), -1).reshape(-1, 2)
    np.testing.assert_allclose(output.values.ravel(), model.predict(points)[:, 1], rtol=1e-4, atol=1e-9)
    if "contribution" in found:
        xr.testing.assert_allclose(found["contribution"].sum("lane") + found["bias"], output, atol=1e-8)
    with pytest.raises(LanesError, match="large, small"):
        analysis(model, DATA, target="a")


def test_other_views_take_the_loss_that_training_has(result):
    model, loss = result.model(), result.runs["test_loss"].item()
    assert lanes.lane_ablation(model, DATA)["loss"].values[0] == pytest.approx(loss, rel=1e-3)
    landscape = lanes.loss_landscape(model, DATA, resolution=3, split="test")
    assert landscape["loss"].values[1, 1] == pytest.approx(loss, rel=1e-3)
    for analysis in lanes.activation_gradients, lanes.lane_curvature, lanes.unit_contributions:
        lanes.plot(analysis(model, DATA))


def test_sweeps_and_elimination(tmp_path):
    results = lanes.sweep(DATA, "ReLU-Tanh(D)", seeds=1, lr=0.01, epochs=60, store=tmp_path, progress=False)
    assert lanes.predict(lanes.sweep_model(results), FRAME).columns.tolist() == ["large", "small"]
    cut = lanes.eliminate(lanes.sweep_model(results), DATA, epochs=40).model()
    assert len(cut.network.lanes) == 1
    assert (lanes.prediction_errors(cut, DATA)["r2"].sel(predictor="network") > 0.8).all()


def test_discovery_takes_one_target_at_a_time():
    with pytest.raises(LanesError, match="for_target"):
        lanes.discover(DATA)
    alone = lanes.make_data(FRAME, target="small", inputs=["a", "b"])
    np.testing.assert_allclose(DATA.for_target("small").scaled["test"].y, alone.scaled["test"].y, atol=1e-6)


def test_a_file_of_version_3_opens():
    model = lanes.load_model(Path(__file__).parent / "fixtures" / "model-v3.safetensors")
    found = lanes.predict(model, pd.DataFrame({"b": [2.0, 9.0], "a": [3.0, 1.0]}))
    np.testing.assert_allclose(found[["sum", "difference"]], [[500, 1], [1000, -8]], rtol=1e-4)
    assert found.attrs["outside"] == [1]


def test_predict_warns_of_rows_outside_the_training_range_and_training_further_widens_it(
    result, tmp_path, caplog
):
    lanes.save_model(result.model(), tmp_path / "m")
    model, wider = lanes.load_model(tmp_path / "m"), FRAME.assign(b=FRAME.b + 1)
    lanes.predict(model, FRAME)
    assert not caplog.text
    lanes.predict(model, pd.DataFrame({"a": [2, 2, 0], "b": [2, 3.5, 2]}))
    assert "2 of 3 rows" in caplog.text and "data row 2, where 'b' is 3.5" in caplog.text
    data = lanes.make_data(wider, target=["small", "large"])
    further = lanes.train(data, start=model, seeds=1, epochs=1).model()
    assert lanes.predict(further, pd.concat([FRAME, wider])).attrs["outside"] == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target": ["large", "word"]}, "must all be numbers"),
        ({"target": ["large", "one"]}, "'one' is constant"),
        ({"target": ["large", "small"], "task": "classification"}, "takes one"),
        ({"target": ["large", "a"], "inputs": ["a"]}, "both the target and an input"),
        ({"target": []}, "number of targets is 0"),
    ],
)
def test_targets_that_cannot_be(given, message):
    with pytest.raises(LanesError, match=message):
        lanes.make_data(FRAME.assign(word="w", one=1), **given)
