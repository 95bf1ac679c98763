"""Few rows, errors of measurement, and the constants' standard errors."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import lanes
from lanes.bench import discovery_tables
from lanes.discovery.choice import leading
from lanes.discovery.findings import Findings
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import EXP, GAUSS, LOG
from lanes.discovery.samples import Samples
from tests.discovery.searches import within_fits


def table(x, y):
    return lanes.make_data(np.reshape(x, (len(y), 1)), y, names=["x"])


def decay(x, amplitude, rate):
    return amplitude * np.exp(-rate * x)


def test_six_planets_give_keplers_law():
    distance = [0.389, 0.724, 1, 1.524, 5.2, 9.51]
    found = within_fits(table(distance, [87.77, 224.7, 365.25, 686.95, 4332.62, 10759.2]), 600)
    factor, power = sympy.sympify(found.formula).as_coeff_Mul()
    assert (float(factor), power) == (pytest.approx(365, abs=2), sympy.sympify("x**(3/2)"))
    assert (found.verdict, found.held_back, found.fits.sizes["row"]) == ("approximation", False, 6)


def test_five_rows_are_enough_and_the_loss_leaves_each_out_in_turn():
    x, y = np.arange(1.0, 6), np.array([2.37, 4.61, 7.02, 9.26, 11.71])
    found = within_fits(table(x, y), 400)
    assert sympy.sympify(found.formula).as_coeff_Mul()[1] == sympy.Symbol("x")
    weights = 1 / x**2 if found.noise == "relative" else np.ones(5)
    slopes = [np.delete(weights * x * y, k).sum() / np.delete(weights * x * x, k).sum() for k in range(5)]
    assert found.validation_loss == pytest.approx(np.mean((slopes * x - y) ** 2), rel=0.02)
    assert found.rmse == pytest.approx(np.sqrt(np.mean((found.model.predict(x[:, None]) - y) ** 2)))


@pytest.mark.parametrize("rows", [5, 7, 12])
def test_a_few_rows_of_noise_give_nothing(rows):
    x, y = np.random.default_rng(rows).normal(size=(2, rows))
    assert within_fits(table(x, y), 600).verdict == "nothing found"


def test_constants_and_their_errors_are_those_of_a_weighted_fit():
    random, x = np.random.default_rng(0), np.linspace(0, 6, 40)
    sigma = np.where(np.arange(40) % 3, 0.01, 1.0)
    frame = pd.DataFrame(
        {"x": x, "error": sigma, "y": decay(x, 7.3172, 0.6437) + sigma * random.normal(size=40)}
    )
    named = within_fits(lanes.make_data(frame), 400, sigma="error")
    listed = within_fits(lanes.make_data(frame[["x", "y"]]), 400, sigma=sigma)
    best, covariance = curve_fit(decay, x, frame["y"], [7, 0.6], sigma, absolute_sigma=True)
    chi_squared = np.sum(((decay(x, *best) - frame["y"]) / sigma) ** 2) / 38
    errors = np.sqrt(np.diag(covariance) * max(chi_squared, 1))
    for found in named, listed:
        assert (found.model.schema.inputs, found.noise) == (("x",), "given")
        np.testing.assert_allclose([constant.value for constant in found.constants], best, rtol=1e-4)
        np.testing.assert_allclose([constant.error for constant in found.constants], errors, rtol=0.01)
        assert found.chi_squared == pytest.approx(chi_squared, rel=0.01)


@pytest.mark.parametrize("noise", ["absolute", "relative"])
def test_the_kind_of_noise_is_noticed_and_reported(noise):
    x, jitter = np.linspace(0, 8, 60), 0.03 * np.random.default_rng(0).normal(size=60)
    y = decay(x, 7.3, 0.64)
    found = within_fits(table(x, y + jitter * (y if noise == "relative" else 1)), 400)
    assert (found.noise, "relative" in found.summary) == (noise, noise == "relative")
    assert [constant.value for constant in found.constants] == pytest.approx([7.3, 0.64], rel=0.02)


def led_by(x, y, *formulas):
    """The kinds of unit in the formula with the shortest description, and in the one that is led with."""
    with np.errstate(all="ignore"):
        findings = Findings(Samples.of(x[:, None], y), len(y), lambda: None)
        for terms in formulas:
            graph = Graph.constant(1)
            for term in terms:
                graph.connect(graph.output, term)
            graph.free[graph.kinds == LOG, 0] = False
            findings.add(findings.fit(graph))
        return [finding.train.graph.kinds[2:-1].tolist() for finding in (findings.best(), leading(findings))]


def test_where_nothing_short_fits_the_short_formula_leads():
    x = np.linspace(-9, 9, 80)
    y = np.exp(-((x - 1) ** 2) / 2) + 0.04 / (1 + np.abs(x - 1.3))
    peak, foot = Unit(GAUSS, ((1, 1.0),), -1.0), Unit(GAUSS, ((1, 0.3),), -0.4)
    assert led_by(x, y, [peak], [peak, foot]) == [[GAUSS, GAUSS], [GAUSS]]


@pytest.mark.parametrize(("noise", "kind"), [(0.17, LOG), (0.02, EXP)])
def test_a_law_without_a_scale_stands_unless_its_error_is_halved(noise, kind):
    x = np.geomspace(1, 100, 28)
    y = 11 + 4 * np.exp(-x / 12) + noise * np.random.default_rng(0).normal(size=28)
    findings = [Unit(LOG, ((1, 1.0),))], [Unit(EXP, ((1, -0.05),))]
    assert led_by(x, y, *findings) == [[EXP], [kind]]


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
    header = ["  b1 = 1 2 2.02", "Residual Sum of Squares: 0.06"] + [""] * 58
    (file := tmp_path / "line.dat").write_text("\n".join([*header, *map("{} {}".format, y, x)]))
    monkeypatch.setattr(discovery_tables, "timed", lambda *_: (type("Found", (), {"formula": formula}), 0.0))
    assert discovery_tables.try_nist(file).recovered == expected
    with pytest.raises(lanes.LanesError, match="no tables"):
        discovery_tables.measure(tmp_path, print)
