import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import lanes
from lanes import FormulaRegressor, LaneClassifier, LaneRegressor, LanesError
from lanes.estimators.long_tails import LongTails
from lanes.estimators.tabular import distinct_rows, spread_over_folds

NAMED = {"model": "ReLU-Tanh(D)", "width": 16, "epochs": 100, "seeds": 2}


@pytest.fixture(autouse=True)
def _cpu_clock(monkeypatch):
    """Discovery's budget is by the clock, which a busy machine would use up."""
    monkeypatch.setattr(time, "monotonic", time.process_time)


@parametrize_with_checks(
    [LaneRegressor(seconds=0.1), LaneClassifier(seconds=0.1), FormulaRegressor(seconds=0.3)]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    colour, size = random.choice(["red", "blue", "green"], 150), random.uniform(0, 1, 150)
    x = pd.DataFrame({"colour": pd.Categorical(colour), "size": size, "shop": random.choice(["a", "b"], 150)})
    return x, pd.Series(10 * (colour == "red") + 3 * size, name="price")


def test_categories_go_by_their_names_and_the_model_is_one_of_lanes(frame, tmp_path):
    x, y = frame
    fitted = LaneRegressor(seconds=0.5).fit(x, y)
    new = pd.DataFrame({"colour": ["red", "blue", "pink"], "size": 0.5, "shop": "b"})
    predicted = fitted.predict(new)
    np.testing.assert_allclose(predicted[:2], [11.5, 1.5], atol=0.4)
    assert np.isfinite(predicted[2]) and fitted.ranking_["validation_loss"].iloc[0] < 0.2
    lanes.save_model(fitted.model_, tmp_path / "m")
    np.testing.assert_allclose(
        lanes.predict(lanes.load_model(tmp_path / "m"), new[:2])["price"], predicted[:2], rtol=1e-4
    )
    assert LaneClassifier(**NAMED).fit(x, np.where(y > 5, "dear", "cheap")).predict(new[:2]).tolist() == [
        "dear",
        "cheap",
    ]


def test_weights_decide_between_rows_that_disagree():
    x = np.tile(np.linspace(0, 1, 40), 2)[:, None]
    second = np.arange(80) >= 40
    weights = np.where(second, 0.1, 0.3)
    fitted = LaneRegressor(**NAMED).fit(x, x[:, 0] + 4 * second, weights)
    np.testing.assert_allclose(fitted.predict(x), x[:, 0] + 1, atol=0.15)
    np.testing.assert_allclose(
        LaneClassifier(**NAMED).fit(x, second, weights).predict_proba(x)[:, 1], 0.25, atol=0.05
    )


def test_a_formula_follows_the_rows_that_weigh_most():
    x = np.linspace(1, 5, 200)[:, None]
    sure = np.arange(200) % 2 == 0
    y = 2 * x[:, 0] ** 2 + np.random.default_rng(0).normal(size=200) * np.where(sure, 0.01, 5) + 5 * ~sure
    fitted = FormulaRegressor(seconds=2).fit(x, y, np.where(sure, 1e4, 0.02))
    np.testing.assert_allclose(fitted.predict(x), 2 * x[:, 0] ** 2, atol=0.3)


def test_a_few_distinct_rows_are_in_every_fold():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 100)
    rows, weights = spread_over_folds(*distinct_rows(x, x.sum(1) % 2, None))
    assert len(rows.y) == 100 and weights.sum() == 400
    assert LaneClassifier(seconds=0.5).fit(x, x.sum(1) % 2).predict(x[:4]).tolist() == [0, 1, 1, 0]


def test_long_tails_become_a_module_of_the_model():
    z = np.random.default_rng(0).normal(size=(300, 3))
    x = np.column_stack([np.exp(2 * z[:, 0]), z[:, 1], 7 - np.exp(2 * z[:, 2])])
    tails = LongTails(lanes.make_data(x, z.sum(1)))
    assert tails.data.schema.inputs == ("x2", "x1", "x3") and tails.plain == 1
    behind = lanes.Settings(tails.data, "Snake-LogExp(D)").build_model()
    raw, bent = lanes.make_data(x, z.sum(1)).train.x, tails.data.train.x
    np.testing.assert_allclose(tails.in_front_of(behind).predict(raw), behind.predict(bent), atol=1e-4)
    assert LaneRegressor(seconds=1).fit(x[:200], z[:200].sum(1)).score(x[200:], z[200:].sum(1)) > 0.85


def test_a_grid_search_over_named_models_and_several_targets():
    x = np.linspace(-2, 2, 60)[:, None]
    y = np.column_stack([np.abs(x), 1000 * x**2])
    order = np.random.default_rng(0).permutation(60)
    grid = GridSearchCV(LaneRegressor(**NAMED), {"model": ["Identity", "ReLU"]}, cv=2).fit(x[order], y[order])
    assert grid.best_params_ == {"model": "ReLU"} and grid.best_score_ > 0.9


@pytest.mark.parametrize("given", [{"width": 8}, {"model": "ReLU", "seconds": 3}])
def test_a_parameter_that_would_be_ignored_is_refused(frame, given):
    with pytest.raises(LanesError, match="Leave it out"):
        LaneRegressor(**given).fit(*frame)


def test_without_scikit_learn_the_names_import_and_say_what_to_install():
    script = "import sys; sys.modules['sklearn'] = None\nfrom lanes import LaneRegressor\nLaneRegressor()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "LaneRegressor needs scikit-learn" in done.stderr
