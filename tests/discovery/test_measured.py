"""Few rows, errors of measurement, and the constants' standard errors."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import lanes
from lanes.bench import discovery_tables
from lanes.discovery.graph.samples import Samples
from lanes.discovery.output.uncertainty import constants_of
from lanes.plots.catalogue import make_plot


def table(x, y):
    return lanes.make_data(np.reshape(x, (len(y), 1)), y, names=["x"])


def decay(x, amplitude, rate):
    return amplitude * np.exp(-rate * x)


def test_six_planets_give_keplers_law_or_offer_it():
    distance = [0.389, 0.724, 1, 1.524, 5.2, 9.51]
    found = lanes.discover(table(distance, [87.77, 224.7, 365.25, 686.95, 4332.62, 10759.2]), seconds=0.5)
    factor, power = sympy.sympify(found.formula).as_coeff_Mul()
    assert (float(factor), float(power.exp)) == (pytest.approx(365, abs=2), pytest.approx(1.5, abs=0.005))
    assert any("x**(3/2)" in formula for formula in (found.formula, *(r.formula for r in found.rivals)))
    assert (found.verdict, found.held_back, found.fits.sizes["row"]) == ("approximation", False, 6)


@pytest.mark.parametrize("rows", [30, 31])
def test_an_exponent_that_the_rows_tell_from_a_half_stays_as_it_is(rows):
    x = np.linspace(1, 9, rows)
    y = 3.7 * x**1.505 * (1 + 1e-5 * np.random.default_rng(0).normal(size=rows))
    found = lanes.discover(table(x, y), seconds=0.3)
    assert [constant.value for constant in found.constants] == pytest.approx([3.7, 1.505], rel=1e-4)


@pytest.mark.parametrize(
    ("printed", "law", "truth"),
    [
        ("2.3*x", lambda x, d: 2.3 * x + d, [2.3]),
        ("3.1*sin(1.7*x)", lambda x, d: 3.1 * np.sin(1.7 * x + d / 3), [3.1, 1.7]),
        ("3.7*x**(3/2)", lambda x, d: 3.7 * x ** (1.5 + d / 50), [3.7]),
    ],
)
def test_errors_allow_for_an_offset_a_phase_or_an_exponent_that_was_fixed(printed, law, truth):
    random, covered, shape = np.random.default_rng(0), [], sympy.sympify(printed)
    symbols = sympy.symbols(f"c:{len(truth)}")
    shape = shape.xreplace(dict(zip(map(sympy.Float, map(str, truth)), symbols, strict=True)))
    function = sympy.lambdify([sympy.Symbol("x"), *symbols], shape)
    for _ in range(60):
        x = np.linspace(5, 10, random.integers(10, 51))
        y = law(x, random.uniform(-0.5, 0.5)) + 0.1 * random.normal(size=len(x))
        fitted = shape.subs(dict(zip(symbols, curve_fit(function, x, y, truth)[0], strict=True)))
        constants = constants_of(fitted, ["x"], Samples.of(x[:, None], y), None)
        covered += [abs(c.value - true) < 1.96 * c.error for c, true in zip(constants, truth, strict=True)]
    assert np.mean(covered) > 0.9


def test_a_rival_parts_from_the_result_where_it_is_said_to():
    x = np.linspace(10, 20, 15)
    found = lanes.discover(
        table(x, 2 * x + 0.6 + 0.4 * np.random.default_rng(3).normal(size=15)), seconds=0.3
    )
    assert abs(found.constants[0].value - 2) < 2 * found.constants[0].error < 0.4
    assert found.rivals[0].formula in found.summary
    for rival in found.rivals:
        there = [sympy.sympify(text).subs(rival.at) for text in (rival.formula, found.formula)]
        assert there == pytest.approx([rival.value, rival.result_value], rel=1e-3)
        assert 1e-3 <= rival.odds <= 1
    assert found.parting.sizes["formula"] == 1 + len(found.rivals)
    assert found.trade_off["validation_loss"].min() > 0.2**2  # no formula gets credit for fitting the noise
    assert len(make_plot(found.parting).rivals.data["formula"]) == len(found.rivals)


def test_repeated_readings_of_noise_are_left_out_together():
    random = np.random.default_rng(0)
    x, y = np.repeat(random.uniform(0, 10, (2, 25)), 4, axis=1)
    found = lanes.discover(table(x, y + 0.01 * random.normal(size=100)), seconds=0.5)
    assert found.verdict == "nothing found"
    assert found.constants[0].error > 0.9 * y.std() / 5  # as for 25 readings
    assert found.trade_off["validation_loss"].min() > 0.8 * y.var()


def test_a_filled_gap_does_not_spoil_a_law_and_no_fitted_row_passes_for_a_test_row():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (40, 2)), columns=["a", "b"]).eval(
        "y = a * b"
    )
    frame.loc[:3, "a"] = np.nan
    found = lanes.discover(lanes.make_data(frame))
    assert (found.verdict, found.formula) == ("exact", "a*b")
    with pytest.raises(lanes.LanesError, match="trained on every row"):
        lanes.prediction_errors(found.model, lanes.make_data(frame))
    assert lanes.error_map(found.model, lanes.make_data(frame)).sizes["sample"] > 0


def test_five_rows_are_enough_and_the_loss_leaves_each_out_in_turn():
    x, y = np.arange(1.0, 6), np.array([2.37, 4.61, 7.02, 9.26, 11.71])
    found = lanes.discover(table(x, y), seconds=0.4)
    assert sympy.sympify(found.formula).as_coeff_Mul()[1] == sympy.Symbol("x")
    weights = 1 / x**2 if found.noise == "relative" else np.ones(5)
    slopes = [np.delete(weights * x * y, k).sum() / np.delete(weights * x * x, k).sum() for k in range(5)]
    assert found.validation_loss == pytest.approx(np.mean((slopes * x - y) ** 2), rel=0.02)
    assert found.rmse == pytest.approx(np.sqrt(np.mean((found.model.predict(x[:, None]) - y) ** 2)))


@pytest.mark.parametrize("rows", [5, 7, 12])
def test_a_few_rows_of_noise_give_nothing(rows):
    x, y = np.random.default_rng(rows).normal(size=(2, rows))
    assert lanes.discover(table(x, y), seconds=0.4).verdict == "nothing found"


def test_constants_and_their_errors_are_those_of_a_weighted_fit_that_allows_an_offset():
    random, x = np.random.default_rng(0), np.linspace(0, 6, 40)
    sigma = np.where(np.arange(40) % 3, 0.01, 1.0)
    frame = pd.DataFrame(
        {"x": x, "error": sigma, "y": decay(x, 7.3172, 0.6437) + sigma * random.normal(size=40)}
    )
    named = lanes.discover(lanes.make_data(frame), seconds=0.4, sigma="error")
    listed = lanes.discover(lanes.make_data(frame[["x", "y"]]), seconds=0.4, sigma=sigma)
    best, _ = curve_fit(decay, x, frame["y"], [7, 0.6], sigma, absolute_sigma=True)
    chi_squared = np.sum(((decay(x, *best) - frame["y"]) / sigma) ** 2) / 38
    offset, covariance = curve_fit(
        lambda x, a, b, c: decay(x, a, b) + c, x, frame["y"], [7, 0.6, 0], sigma, True
    )
    errors = np.hypot(np.sqrt(np.diag(covariance) * max(chi_squared, 1))[:2], offset[:2] - best)
    for found in named, listed:
        assert (found.model.schema.inputs, found.noise) == (("x",), "given")
        np.testing.assert_allclose([constant.value for constant in found.constants], best, rtol=1e-4)
        np.testing.assert_allclose([constant.error for constant in found.constants], errors, rtol=0.03)
        assert found.chi_squared == pytest.approx(chi_squared, rel=0.01)


@pytest.mark.parametrize("noise", ["absolute", "relative"])
def test_the_kind_of_noise_is_noticed_and_reported(noise):
    x, jitter = np.linspace(0, 8, 60), 0.03 * np.random.default_rng(0).normal(size=60)
    y = decay(x, 7.3, 0.64)
    found = lanes.discover(table(x, y + jitter * (y if noise == "relative" else 1)), seconds=0.4)
    assert (found.noise, "relative" in found.summary) == (noise, noise == "relative")
    assert [constant.value for constant in found.constants] == pytest.approx([7.3, 0.64], rel=0.02)


@pytest.mark.parametrize(
    ("sigma", "message"),
    [
        ("spread", "other columns of 'data' are 'x', 'error'"),
        ("y", "is the target"),
        ("x", "sigma holds 0"),
        ([1, 2], r"shape \(2,\).*8 rows"),
        (np.full(8, np.nan), "sigma holds nan"),
        ({"a": 1}, "Give a column's name"),
    ],
)
def test_bad_errors_of_measurement(sigma, message):
    data = lanes.make_data(pd.DataFrame({"x": np.arange(8.0), "error": 0.1, "y": np.arange(8) ** 1.1}))
    with pytest.raises(lanes.LanesError, match=message):
        lanes.discover(data, sigma=sigma)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("2.02*x", True), ("2.1*x", False), ("2.02*Abs(x)", False), ("2.02*x + 1e-9*exp(-3*x)", False)],
)
def test_the_benchmark_scores_a_nist_table(monkeypatch, tmp_path, formula, expected):
    x = np.arange(1, 7)
    y = 2.02 * x + 0.1 * (-1) ** x
    header = ["", " y = b1*x + e", "  b1 = 1 2 2.02 0.01", "Residual Sum of Squares: 0.06"] + [""] * 56
    (file := tmp_path / "line.dat").write_text("\n".join([*header, *map("{} {}".format, y, x)]))
    monkeypatch.setattr(discovery_tables, "timed", lambda *_: (type("Found", (), {"formula": formula}), 0.0))
    assert discovery_tables.try_nist(file).recovered == expected
    with pytest.raises(lanes.LanesError, match="no tables"):
        discovery_tables.measure(tmp_path, print)
