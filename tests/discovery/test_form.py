"""A form of one's own, fitted with no starting values."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import lanes
from lanes.formulas.parser import parse_formula


def fitted(form, x, y, seconds=0.1, name="x"):
    return lanes.discover(lanes.make_data(x[:, None], y, names=[name]), form=form, seconds=seconds)


@pytest.mark.parametrize(
    ("form", "truth", "low", "high"),
    [
        ("a*x/(b + x)", {"a": 5e-9, "b": 4e5}, 1e4, 3e6),
        ("A*exp(-k*x) + B*e^(-m*x)", {"A": 3, "k": 0.2, "B": -5, "m": 2.5}, 0, 9),
        ("a*sin(w*x + p)", {"a": 2, "w": 9.3, "p": -0.8}, 0, 10),
        ("h*exp(-(x - m)^2/(2*s^2))", {"h": 4, "m": 1.7e9 + 40, "s": 9}, 1.7e9, 1.7e9 + 100),
        ("L/(1 + (K/x)^n)", {"L": 80, "K": 0.003, "n": 2.6}, 2e-4, 0.02),
        ("a + b*max(x - c, 0)", {"a": 1, "b": -2, "c": 3.3}, 0, 9),
    ],
)
def test_constants_and_errors_are_scipys_from_the_true_start(form, truth, low, high):
    formula, x = parse_formula(form), np.linspace(low, high, 80)

    def function(x, *constants):
        named = dict(zip(truth, constants, strict=True)) | {"x": x}
        return formula(*(named[name] for name in formula.inputs))

    y = function(x, *truth.values())
    y += 0.02 * y.std() * np.random.default_rng(0).normal(size=len(x))
    found, start = fitted(form, x, y), np.array(list(truth.values()))
    # SciPy fits the departures from the truth, in steps that suit each constant.
    units = np.where(start > 1e9, 1, start)
    steps, covariance = curve_fit(
        lambda x, *c: function(x, *(start + units * 1e3 * (np.array(c) - 1))), x, y, 1 + 0 * start
    )
    errors = 1e3 * np.abs(units) * np.sqrt(np.diag(covariance))
    assert [constant.name for constant in found.constants] == list(truth)
    values = np.array([constant.value for constant in found.constants])
    assert np.abs((values - start - 1e3 * units * (steps - 1)) / errors).max() < 0.05
    assert [constant.error for constant in found.constants] == pytest.approx(errors, rel=0.03)
    printed = sympy.lambdify("x", sympy.sympify(found.formula))(x)
    for predicted in printed, found.model.predict(x[:, None]):
        np.testing.assert_allclose(predicted, function(x, *values), atol=1e-5 * y.std())


@pytest.mark.parametrize(
    "part",
    [
        "cos(x) - tan(x/3) + acos(x/4)",
        "log10(x + 3)*log2(x + 4)/sqrt(x + 5)",
        "cbrt(x) + sign(x - 1) + softplus(x)*abs(x)",
        "min(x, 1, -x^3) + 2^x + (x + 3)^x + erf(x)",
    ],
)
def test_the_network_equals_a_form_of_any_functions(part):
    x = np.linspace(-2.05, 2, 30)
    y = 2.5 * parse_formula(part)(x) + 1
    found = fitted(f"a*({part}) + e", x, y)
    assert [constant.value for constant in found.constants] == pytest.approx([2.5, 1])
    np.testing.assert_allclose(found.model.predict(x[:, None]), y, atol=1e-9)


def test_it_says_how_the_form_compares_with_the_search():
    x = np.linspace(0.2, 2.4, 30)
    y = 2 * np.sqrt(x) + 0.005 * np.random.default_rng(0).normal(size=30)
    right, wrong = (fitted(form, x, y, 0.3, "Length (m)") for form in ("k*sqrt(Length)", "a*x + b"))
    assert "finds the same function" in right.summary
    assert "clearly better formula" in wrong.summary
    assert wrong.searched.rmse < wrong.rmse / 5
    assert wrong.rivals[0].odds > 1000
    assert fitted("k*x^2", x, 3.21 * x**2).exact
    assert fitted("2*sqrt(x)", x, y).constants == ()


def test_constants_that_the_rows_cannot_separate_have_no_error():
    x = np.linspace(1, 9, 20)
    found = fitted("a*presure*x + b", x, 2 * x + 1 + np.sin(50 * x))
    assert [constant.error == np.inf for constant in found.constants] == [True, True, False]
    assert "do not determine a, presure" in found.summary


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("a*s/(b + s)", "names no input.*'S'"),
        ("a*S*v", "target 'v' on its right side"),
        ("a*floor(S)", "calls floor"),
        ("a*(S > 1) + b", "has a comparison"),
        ("a*log(-S)", "no value on 6 of the rows"),
        ("a + b*S + c*S^2 + d*S^3 + f*S^4 + g*S^5", "6 constants, but there are only 6 rows"),
        ("a*((((S/S + 0*S)^99)^99)^99)^99*S^99", "exponents"),
        ("a*" + "tan(" * 30 + "S" + ")" * 30, "too long"),
        ("a*(S", "bracket"),
        (3, "as text"),
    ],
)
def test_a_bad_form_is_refused(form, message):
    data = lanes.make_data(pd.DataFrame({"S": np.arange(1, 7) / 2, "v": np.arange(1, 7) ** 1.1}))
    with pytest.raises(lanes.LanesError, match=message):
        lanes.discover(data, form=form, seconds=0.1)
