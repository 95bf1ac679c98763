import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lanes
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.paired import holm, paired_ratios
from lanes.sweeps.standings import standings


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
    logs = np.log(np.delete(losses[2] / losses[0], 4))
    swaps = stats.permutation_test([logs], np.mean, permutation_type="samples").pvalue - 2 / 2**8  # strictly
    expected = [3 * tests[0].pvalue, max(tests[1].pvalue, swaps), 2 * tests[2].pvalue]
    np.testing.assert_allclose(found["p_value"], expected)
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
@pytest.mark.parametrize(("models", "seeds"), [(2, 3), (2, 10), (6, 10)])
def test_identical_models_are_called_different_in_five_percent_or_fewer(spread, models, seeds):
    trials = 1500
    losses = SPREADS[spread](np.random.default_rng(0), (trials, models, seeds))
    own, base = np.broadcast_arrays(losses[:, 1:], losses[:, :1])
    p_values = paired_ratios(own.reshape(-1, seeds), base.reshape(-1, seeds), 0.95)["p_value"]
    alarms = sum((holm(row) <= 0.05).any() for row in p_values.reshape(trials, -1))
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.01
    assert spread != "log-normal" or alarms > 0.025 * trials


def test_trained_twins_are_seldom_called_different_and_a_real_difference_is_found(sweep):
    swept = sweep("max", ["ReLU(B)"], seeds=500, samples=60, store=False, curves=False)
    twins = swept["test_loss"].values.reshape(50, 2, 5)
    verdicts = [against_base(pair)["verdict"].values[1] for pair in twins]
    assert verdicts.count("cannot tell") >= 45  # 5 % of 50, and two standard deviations
    longer = sweep("max", "ReLU(B)", seeds=10, samples=200, epochs=[1, 30])
    assert lanes.summarise(longer, against={"epochs": 1})["verdict"].values.tolist() == ["baseline", "better"]


def test_too_little_evidence_gives_no_verdict():
    assert against_base([[1, 1.01], [100, 101.1]])["verdict"].values.tolist() == ["baseline", "cannot tell"]
    equal = against_base([[0.1] * 4, [0.2] * 4, [0.1] * 4])
    assert equal["p_value"].values[1:].tolist() == [0.25, 1]  # the sign test's 1/8, twice
    assert equal["ratio"].values == pytest.approx([1, 2, 1])


def test_overflows_count_against_a_model_and_higher_accuracy_for_it():
    found = against_base([np.arange(1, 9), [np.inf] * 7 + [9]]).sel(model="m1")
    assert (found["verdict"], found["ratio"], found["p_value"]) == ("worse", np.inf, pytest.approx(2 / 256))
    accuracies = [[0.8, 0.82, 0.81, 0.79], [0.9, 0.93, 0.9, 0.9]]
    assert against_base(accuracies, metric="accuracy")["verdict"].values[1] == "better"


def test_each_meets_the_baseline_with_its_other_settings_at_the_best_rates(sweep):
    models = ["Sine(B)", "ReLU(B)", "[Tanh:3]", "ReLU-Sine-Tanh(T)"]
    swept = sweep(["sine", "max"], models, width=[4, 6], lr=[0.1, 1e-4], seeds=3, samples=60)
    best = np.log(lanes.best_lr(swept)["test_loss"])
    found = lanes.summarise(swept, against="relu")
    xr.testing.assert_allclose(
        found["ratio"].variable, np.exp((best - best.sel(model="ReLU(B)")).mean("seed")).variable
    )
    assert found["verdict"].sel(model=models[3], width=4).values.tolist() == ["", ""]
    assert (found.attrs["against"], found.attrs["comparisons"]) == ("ReLU(B)", 10)
    table = standings(swept, against="ReLU(B)")
    assert sorted(table["p_value"].dropna("row").values) == sorted(found["p_value"].to_series().dropna())

    one = lanes.summarise(swept, against={"model": "ReLU(B)", "width": 6})
    expected = np.exp((best - best.sel(model="ReLU(B)", width=6)).mean("seed"))
    xr.testing.assert_allclose(one["ratio"].variable, expected.variable)
    alike = lanes.summarise(swept.sel(model=models[2:3]), against={"width": 4})
    assert not {"better", "worse"} & set(alike["verdict"].values.ravel())


def test_rows_that_form_no_grid_are_matched_by_their_labels():
    rows = standings(thesis_results(), against="ReLU(B)").drop_dims(["seed", "lane"]).to_dataframe()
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
    rows = standings(swept, against="ReLU(B)").isel(row=slice(3, None))
    assert (rows["width"].values.tolist(), rows["baseline_parameters"].values.tolist()) == (
        [18, 39],
        [205, 697],
    )
    one = lanes.sweep("max", models, parameters=205, **small)
    assert (one["target_parameters"], one["width"].values.tolist()) == (205, [12, 18])
    with pytest.raises(lanes.LanesError, match="Leave one out"):
        lanes.sweep("max", models, parameters=205, width=12, **small)
