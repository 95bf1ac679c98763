import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import lanes
from lanes import FormulaRegressor, LaneClassifier, LaneRegressor, LanesError
from lanes.models import activations

NAMED = {"model": "ReLU-Tanh(D)", "width": 16, "epochs": 100, "seeds": 2}


@parametrize_with_checks(
    [
        LaneRegressor(seconds=0.1),
        LaneClassifier(seconds=0.1),
        FormulaRegressor(seconds=0.1),
    ]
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
    sure = np.random.default_rng(1).random(200) < 0.5  # in turns, the bias would be a wave to discover
    y = 2 * x[:, 0] ** 2 + np.random.default_rng(0).normal(size=200) * np.where(sure, 0.01, 5) + 5 * ~sure
    fitted = FormulaRegressor(seconds=0.3).fit(x, y, np.where(sure, 1e4, 0.02))
    np.testing.assert_allclose(fitted.predict(x), 2 * x[:, 0] ** 2, atol=0.3)


def test_a_few_distinct_rows_are_in_every_fold():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 100)
    assert LaneClassifier(seconds=0.5).fit(x, x.sum(1) % 2).predict(x[:4]).tolist() == [0, 1, 1, 0]


def test_long_tails_are_taken_by_their_logarithm_and_inputs_below_them_still_differ():
    z = np.random.default_rng(0).normal(size=(300, 3))
    x = np.column_stack([np.exp(2 * z[:, 0]), z[:, 1], 7 - np.exp(2 * z[:, 2])])
    fitted = LaneRegressor(**NAMED).fit(x[:200], z[:200].sum(1))
    assert [scale.name for scale in fitted.model_.schema.log_scales] == ["x1", "x3"]
    assert fitted.score(x[200:], z[200:].sum(1)) > 0.9
    assert len(set(fitted.predict([[value, 0, 6] for value in (0, -1, -2)]))) == 3


def test_a_table_is_read_as_make_data_reads_it(frame, caplog):
    x, y = frame
    x = x.assign(**{"Sample No": np.arange(150), "size": x["size"].mask(np.arange(150) % 30 == 0)})
    fitted = LaneRegressor(**NAMED).fit(x, y)
    assert fitted.model_.schema.inputs == lanes.make_data(x, y).schema.inputs
    assert "Sample No" not in fitted.model_.schema.inputs
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(fitted.predict(x.to_numpy()), fitted.predict(x))
    fitted.predict(x[:2].assign(colour="pink", size=9.0))
    assert (
        "training has not seen: 'pink'" in caplog.text and "Outside the training range: 2 of 2" in caplog.text
    )


def test_dates_mean_the_same_in_any_resolution():
    days = pd.Series(pd.date_range("2020-01-01", periods=60), dtype="datetime64[ns]").to_frame("day")
    fitted = LaneRegressor(**NAMED).fit(days, np.arange(60.0))
    assert fitted.score(days.astype("datetime64[us]"), np.arange(60.0)) > 0.99


def test_a_named_classifier_is_no_worse_than_a_constant():
    random = np.random.default_rng(0)
    x = random.normal(size=(4400, 10))
    y = random.random(4400) < 1 / (1 + np.exp(-x[:, 0]))
    fitted = LaneClassifier("ReLU-Tanh(D)").fit(x[:400], y[:400])
    assert log_loss(y[400:], fitted.predict_proba(x[400:])) < log_loss(y[400:], np.full(4000, y[:400].mean()))


def test_groups_stay_in_one_fold_so_that_their_noise_is_not_learnt():
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 4)).repeat(5, 0) + 0.01 * random.normal(size=(200, 4))
    y, groups = random.normal(size=40).repeat(5), np.arange(40).repeat(5)
    apart, together = (LaneRegressor("ReLU", seeds=1).fit(x, y, groups=given) for given in (None, groups))
    assert apart.score(x, y) > 0.9 and together.score(x, y) < 0.5


def test_registered_activations_reach_a_process_that_lacks_them(frame):
    lanes.register_activation("Hump", "z*exp(-z^2)")
    sent = pickle.dumps(LaneRegressor("Hump", width=8, epochs=5, seeds=1))
    del activations._registry["Hump"]
    assert pickle.loads(sent).fit(*frame).model_.network.lane_names == ("Hump",)


def test_too_many_classes_are_refused():
    with pytest.raises(LanesError, match=r"1,001 classes.*at most 1,000"):
        LaneClassifier().fit(np.arange(3003.0)[:, None], np.arange(3003) % 1001)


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


def test_without_scikit_learn_the_names_import_and_say_what_to_install(monkeypatch):
    for name in list(sys.modules):
        if name.startswith("sklearn"):
            monkeypatch.setitem(sys.modules, name, None)
        elif name.startswith("lanes.estimators"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(lanes, "estimators")
    for module, name in ("networks", "LaneRegressor"), ("formula", "FormulaRegressor"):
        estimator = getattr(importlib.import_module(f"lanes.estimators.{module}"), name)
        with pytest.raises(ModuleNotFoundError, match=f"{name} needs scikit-learn"):
            estimator()
