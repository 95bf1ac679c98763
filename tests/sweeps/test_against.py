import io
import threading

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lanes
from lanes.plots.catalogue import make_plot
from lanes.sweeps import export
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.comparison.leaderboard import leaderboard
from lanes.sweeps.comparison.significance import default_seeds, holm, paired_test


def results(losses, *outer):
    """`losses` is (..., model, seed), and the first model is called base."""
    losses = np.array(losses, float)
    dims, status = (*outer, "model", "seed"), np.where(np.isnan(losses), "missing", "done")
    variables = {"validation_loss": losses, "test_loss": losses, "accuracy": losses, "status": status}
    models = ["base", *(f"m{n}" for n in range(1, losses.shape[-2]))]
    return xr.Dataset({name: (dims, values) for name, values in variables.items()}, {"model": models})


def against_base(losses, *outer, **options):
    return lanes.summarise(results(losses, *outer), against="base", **options)


def test_ratio_interval_and_p_value_are_scipys():
    losses = np.random.default_rng(0).lognormal(size=(4, 9)) * [[1], [0.01], [1], [30]]
    losses[2, 4] = np.nan
    found = against_base(losses, confidence=0.9).isel(model=slice(1, None))
    tests = [stats.ttest_rel(np.log(row), np.log(losses[0]), nan_policy="omit") for row in losses[1:]]
    limits = np.exp([test.confidence_interval(0.9) for test in tests])
    np.testing.assert_allclose(found["ratio"], stats.gmean(losses[1:] / losses[0], 1, nan_policy="omit"))
    np.testing.assert_allclose([found["ratio_low"], found["ratio_high"]], limits.T)
    logs = [row[~np.isnan(row)] for row in np.log(losses[1:] / losses[0])]
    exact = [stats.permutation_test([row], np.mean, permutation_type="samples").pvalue for row in logs]
    np.testing.assert_allclose(found["p_value"], holm(np.array(exact)))
    assert exact[0] == 2 / 2**9
    assert found["verdict"].values.tolist() == ["better", "cannot tell", "worse"]
    assert (found["pairs"].values.tolist(), found.attrs["comparisons"]) == ([9, 8, 9], 3)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.01, 0.5))
def test_holm_rejects_what_the_stepwise_rule_does(p_values, level):
    rejected = 0
    for rank, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - rank) > level:
            break
        rejected += 1
    assert np.count_nonzero(holm(np.array([*p_values, np.nan])) <= level) == rejected


SPREADS = {
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "stuck seeds": lambda rng, shape: rng.lognormal(0, 0.1, shape) * rng.choice([1, 1000], shape),
    "few test samples": lambda rng, shape: rng.binomial(20, 0.1, shape) / 20,
    "overflows": lambda rng, shape: rng.lognormal(size=shape) * rng.choice([1, 1, 1, np.inf], shape),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(("comparisons", "seeds"), [(20, 3), (1, 6), (1, 10), (20, 10), (2, 20)])
def test_identical_models_are_called_different_in_five_percent_or_fewer(spread, comparisons, seeds):
    trials = 600
    losses = SPREADS[spread](np.random.default_rng(0), (trials, comparisons + 1, seeds))
    own, base = (each.reshape(-1, seeds) for each in np.broadcast_arrays(losses[:, 1:], losses[:, :1]))
    p_values = paired_test(own, base, comparisons=comparisons)["p_value"]
    alarms = sum((holm(row) <= 0.05).any() for row in p_values.reshape(trials, -1))
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize("comparisons", [1, 20, 100])
def test_the_default_seeds_find_a_tenfold_gain(comparisons):
    losses = np.random.default_rng(0).lognormal(0, 0.5, (comparisons + 1, default_seeds(comparisons)))
    losses[1] /= 10
    assert against_base(losses)["verdict"].values[1] == "better"


def test_trained_twins_are_seldom_called_different_and_a_real_difference_is_found(sweep):
    swept = sweep("max", "ReLU(B)", seeds=240, samples=60, store=False, curves=False)
    p_values = paired_test(*swept["test_loss"].values.reshape(2, 15, 8))["p_value"]
    assert np.count_nonzero(p_values <= 0.05) <= 2  # 5 % of 15, and two standard deviations
    longer = sweep("max", "ReLU(B)", seeds=None, samples=200, epochs=[1, 30])
    assert lanes.summarise(longer, against={"epochs": 1})["verdict"].values.tolist() == ["baseline", "better"]


def test_too_few_seeds_give_no_verdict_and_the_number_needed():
    found = against_base([[1, 1.01, 1.02], [100, 101.1, 103], [0.01, 0.011, 0.012]]).isel(model=[1, 2])
    assert found["verdict"].values.tolist() == ["cannot tell"] * 2
    assert (found["p_value"].values.tolist(), found["seeds_needed"].values.tolist()) == ([0.5, 0.5], [7, 7])
    assert "a verdict on 2 comparisons needs at least 7" in found.attrs["method"]
    enough = against_base([np.arange(1, 8), np.arange(2, 9), np.arange(1, 8)])
    assert enough["verdict"].values.tolist() == ["baseline", "worse", "cannot tell"]
    assert enough["seeds_needed"].isnull().all() and "too few" not in enough.attrs["method"]


def test_overflows_count_against_a_model_and_higher_accuracy_for_it():
    found = against_base([np.arange(1, 9), [np.inf] * 7 + [9]]).sel(model="m1")
    assert (found["verdict"], found["ratio"], found["p_value"]) == ("worse", np.inf, pytest.approx(2 / 256))
    accuracies = [[0.8, 0.82, 0.81, 0.79] * 2, [0.9, 0.93, 0.9, 0.9] * 2]
    assert against_base(accuracies, metric="accuracy")["verdict"].values[1] == "better"


def test_each_seed_splits_a_table_anew_and_the_test_allows_for_their_overlap(sweep):
    x = np.random.default_rng(0).normal(size=(60, 2))
    table, models = lanes.make_data(x, x.sum(1), seed=3), ["ReLU(B)", "Tanh(B)"]
    swept = sweep(table, models, seeds=8)
    trained = lanes.train(table, "Tanh(B)", width=4, seeds=[2], lr=0.01, epochs=2, data_seed=5)
    model = lanes.sweep_model(swept, model="Tanh(B)", seed=2)
    np.testing.assert_array_equal(model.predict(x), trained.model().predict(x))
    assert model.settings["data_seed"] == 5

    swept["test_loss"][1] = swept["test_loss"][0] * np.exp(logs := np.linspace(0.01, 1, 8))
    found = lanes.summarise(swept, against="ReLU(B)").isel(model=1)
    t = logs.mean() / np.sqrt(logs.var(ddof=1) * (1 / 8 + 15 / 85))
    assert found["p_value"] == pytest.approx(2 * stats.t.sf(t, 7)) and "own random split" in found.method
    shared = sweep(table, models, seeds=2, resplit=False)
    assert shared.attrs["runs_cached"] == 2
    assert "share one split" in lanes.summarise(shared, against="ReLU(B)").method


def test_tables_figures_and_files_hide_nothing(sweep):
    grid = {"define": "Cube = z^3", "optimiser": "sgd", "lr": [1e-6, 1e-5], "samples": 200, "width": 4}
    (cancel := threading.Event()).set()
    sweep("poly-v1", ["Tanh(B)", "Cube(B)"], **grid)
    swept = sweep("poly-v1", ["Tanh(B)", "Cube(B)"], **grid, seeds=3, cancel=cancel)
    tanh, cube = leaderboard(swept, against="Tanh(B)")["remarks"].values
    assert tanh == "2 missing; 2 still improving; highest rate tried"
    assert "diverged" in cube and "needs 6 seeds" in cube
    latex = lanes.latex_table(swept, against="Tanh(B)")
    assert all(words in latex for words in (tanh, cube, "1e-05", "Baseline's size"))
    (panel,) = make_plot(swept).panels
    for text in latex, panel.figure.below[-1].text:
        assert all(words in text for words in ("Cube = z", "4 runs missing", "diverged", "edge of its grid"))
    runs = pd.read_csv(io.BytesIO(export.csv_bytes(swept, "Tanh(B)")))
    assert runs["verdict"].notna().tolist() == runs["is_best_lr"].tolist()
    assert runs["is_best_lr"].sum() == 6 and runs["definition"].dropna().str.startswith("Cube = ").sum() == 6


@pytest.mark.filterwarnings("ignore:String dimension naming mismatch")  # xarray says that it makes room
@pytest.mark.parametrize("save", [export.save_results, xr.Dataset.to_netcdf])
def test_saved_sweeps_can_be_joined_and_saved_again(sweep, tmp_path, save):
    for name in "ReLU(B)", "Identity-Sine(D)":
        save(sweep("max", [name], samples=60), tmp_path / f"{len(name):02}.nc")
    parts = [xr.load_dataset(path) for path in sorted(tmp_path.glob("*.nc"))]
    joined = xr.concat(parts, "model", data_vars="all", coords="different", compat="equals", join="outer")
    joined.to_netcdf(tmp_path / "joined.nc", engine="h5netcdf")
    again = xr.load_dataset(tmp_path / "joined.nc")
    xr.testing.assert_equal(again.drop_vars("lane_name"), joined.drop_vars("lane_name"))
    assert again["lane_name"].values[1].tolist() == ["Identity", "Sine"]


def test_each_meets_the_baseline_with_its_other_settings_at_the_best_rates(sweep):
    models = ["Sine(B)", "ReLU(B)", "[Tanh:3]", "ReLU-Sine-Tanh(T)"]
    swept = sweep(["sine", "max"], models, width=[4, 6], lr=[0.1, 1e-4], seeds=3, samples=60)
    best = np.log(lanes.best_lr(swept)["test_loss"])
    found = lanes.summarise(swept, against="relu")
    expected = np.exp((best - best.sel(model="ReLU(B)")).mean("seed"))
    expected[:, 2, 1] = expected[:, 2, 0]  # the hand-built network meets only the baseline nearest in size
    xr.testing.assert_allclose(found["ratio"].variable, expected.variable)
    assert found["verdict"].sel(model=models[3], width=4).values.tolist() == ["", ""]
    assert (found.attrs["against"], found.attrs["comparisons"]) == ("ReLU(B)", 8)
    table = leaderboard(swept, against="ReLU(B)")
    assert table["name"].values.tolist().count("[Tanh:3]") == 2  # once for each data set

    one = lanes.summarise(swept, against={"model": "ReLU(B)", "width": 6})
    expected = np.exp((best - best.sel(model="ReLU(B)", width=6)).mean("seed"))
    xr.testing.assert_allclose(one["ratio"].variable, expected.variable)
    alike = lanes.summarise(swept.sel(model=models[2:3]), against={"width": 4})
    assert not {"better", "worse"} & set(alike["verdict"].values.ravel())


def test_rows_that_form_no_grid_are_matched_by_their_labels():
    shipped = thesis_results()
    shipped = shipped.isel(row=(shipped["data"].isin(["sine", "max"]) & (shipped["width"] == 12)).values)
    shipped = shipped.isel(row=shipped["model"].str.endswith("(B)").values)
    rows = leaderboard(shipped, against="ReLU(B)").drop_dims(["seed", "lane"]).to_dataframe()
    baselines = rows[rows["verdict"] == "baseline"]
    assert set(baselines["model"]) == {"ReLU(B)"}
    sine = rows[(rows["data"] == "sine") & (rows["width"] == 12)].set_index("name")
    assert sine.loc["Sine(B)", "verdict"] == "better"
    assert sine.loc["Sine(B)", "baseline_parameters"] == sine.loc["ReLU(B)", "parameters"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "Tanh(B)"}, r"no model 'Tanh\(B\)'. They have: 'ReLU\(B\), Sine"),
        ({"against": {"data": "max"}}, "other than data"),
        ({"against": {"colour": 1}}, "no label 'colour'"),
        ({"against": ["ReLU(B)"]}, "Give a model"),
        ({"against": "ReLU(B)", "metric": "accuracy"}, "another metric"),
    ],
)
def test_a_baseline_that_is_not_there_is_refused(sweep, options, message):
    with pytest.raises(lanes.LanesError, match=message):
        lanes.summarise(sweep("max", ["ReLU(B)", "Sine(B)"], samples=60), **options)


def test_latex_has_the_figures_and_keeps_names_as_text(sweep):
    x = np.linspace(0, 1, 40)[:, None]
    data = lanes.make_data(x, x[:, 0] ** 2, name=r"50% of a_b & \input{π}")
    swept = sweep(data, ["ReLU(B)", "[Sine:2 | Tanh:2]"], seeds=3)
    text = lanes.latex_table(swept, against="ReLU(B)")
    assert r"50{\%} of a{\_}b {\&} {\textbackslash}input{\{}{\ensuremath{\pi}}{\}}" in text
    (line,) = (line for line in text.splitlines() if line.startswith(r"{[Sine:2 {\textbar} Tanh:2]}"))
    found = lanes.summarise(swept, against="ReLU(B)").isel(model=1)
    cells = line.removesuffix(r" \\").split(" & ")
    assert (float(cells[5]), cells[8]) == (pytest.approx(found["ratio"].item(), rel=0.01), found["verdict"])
    assert "Ratio" not in lanes.latex_table(swept)


def test_parameters_gives_each_model_its_own_width(store):
    models, small = ["ReLU(B)", "ReLU-Sine-Tanh(T)"], {"seeds": 3, "epochs": 1, "samples": 60, "store": store}
    swept = lanes.sweep("max", models, parameters=[7, 205, 700], **small)
    # n² + 5n + 1 for one lane, and n²/3 + 5n + 1 for three, whose narrowest has 19.
    assert swept["width"].values.tolist() == [[1, 12, 24], [0, 18, 39]]
    assert swept["parameters"].sel(target_parameters=700).values.tolist() == [697, 703]
    assert "nearest" in swept.attrs["skipped"]
    assert lanes.sweep("max", models[1], width=39, **small).attrs["runs_trained"] == 0
    assert lanes.sweep_model(swept, model=models[1], parameters=205).network.width == 18
    rows = leaderboard(swept, against="ReLU(B)").isel(row=slice(3, None))
    assert (rows["width"].values.tolist(), rows["baseline_parameters"].values.tolist()) == (
        [18, 39],
        [205, 697],
    )
    one = lanes.sweep("max", models, parameters=205, **small)
    assert (one["target_parameters"], one["width"].values.tolist()) == (205, [12, 18])
    with pytest.raises(lanes.LanesError, match="Leave one out"):
        lanes.sweep("max", models, parameters=205, width=12, **small)


def test_a_table_in_time_keeps_its_test_period_and_the_caption_says_so(sweep):
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=60), "x": np.sin(range(60))})
    swept = sweep(lanes.make_data(frame.assign(y=frame["x"] ** 2)), ["ReLU(B)", "Tanh(B)"])
    assert "share one test period" in lanes.summarise(swept, against="ReLU(B)").method
