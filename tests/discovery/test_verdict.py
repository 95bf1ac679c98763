"""When a formula is called exact. First audits of given formulas, then whole searches."""

import math
import threading

import numpy as np
import pytest

import lanes
from lanes.bench.discovery_equations import Equation, score, try_equation
from lanes.discovery.graph.fitting import Fitter, evaluate, wait_for_kernel
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.operators import EXP, POWER, RELU, STEP, TANH
from lanes.discovery.graph.samples import Samples
from lanes.discovery.selection import exactness
from lanes.utils.compiled import Compilation
from lanes.utils.watching import watched_by

T = np.linspace(0, 10, 101).round(1)
DECAY = (5 * np.exp(-T / 2.2)).round(3)


def powers(*exponents):
    return [Unit(POWER, ((1, p),)) for p in exponents]


def doubt(x, y, units):
    samples = Samples.of(x.reshape(len(y), -1), y)
    graph = Graph.constant(len(samples.x))
    for unit in units:
        graph.connect(graph.output, unit)
    with np.errstate(all="ignore"):
        fitted = Fitter(samples).fit(graph, 100, 1e-6)
        assert fitted.at_rounding
        return exactness.Audit(fitted).doubt(math.inf)


def test_the_law_is_exact_and_a_series_that_fits_as_well_is_not():
    assert doubt(T, DECAY, [Unit(EXP, ((1, -0.4),))]) is None
    assert doubt(T, DECAY, powers(*range(1, 10))) == exactness.NOT_SHORT


@pytest.mark.parametrize(
    ("x", "function", "units"),
    [
        (T / 1e4, lambda x: np.sqrt(1 + x), powers(1, 2, 3)),
        (T / 100, lambda x: (6.37 * np.sin(x)).round(2), powers(1)),
        (T / 1e3, np.tanh, powers(1, 3, 5)),
        ((T - 5) / 5e3, np.arctan, [Unit(TANH, ((1, 1.0),))]),
    ],
)
def test_a_few_terms_of_a_taylor_series_are_not_exact(x, function, units):
    assert doubt(x, function(x), units) == exactness.NOT_SHORT


@pytest.mark.parametrize("decimals", [2, 3, 15])
def test_a_true_polynomial_is_exact(decimals):
    assert doubt(T, (0.37 * T**3 - 2.91 * T**2 + 1.3 * T).round(decimals), powers(1, 2, 3)) is None


def test_a_faint_term_in_another_input_is_no_series():
    x = np.random.default_rng(0).uniform(1, 9, (100, 2))
    assert doubt(x, x @ [1e7, 1], [1, 2]) is None


def test_a_fit_that_is_right_on_average_must_still_give_every_digit():
    y = (2 * np.pi * T + 0.0002 * np.sin(3 * T)).round(3)
    assert doubt(T, y, [1]) == exactness.NOT_EVERY_DIGIT


@pytest.mark.parametrize(("slope", "expected"), [(np.pi, True), (np.pi + 2e-5, False)])
def test_a_formula_with_no_constant_left_to_fit_is_checked_as_it_stands(slope, expected):
    graph = Graph.constant(1)
    graph.weights[-1, 1], graph.free[-1, 0] = slope, False
    fixed = evaluate(graph, Samples.of(T[:, None], (np.pi * T).round(3)))
    assert exactness.Audit(fixed).gives_every_digit == expected


def test_a_constant_that_rests_on_the_outermost_row_alone_is_not_exact():
    x = np.tile(np.arange(11.0), 3)
    assert doubt(x, x + np.pi * (x == 10), [1, Unit(RELU, ((1, 1.0),), -9.5)]) is not None
    x = np.append(T / 10, 300)
    assert doubt(x, (np.pi * x).round(2), [1]) == exactness.NOT_OUTERMOST


def test_rows_near_zero_need_not_be_predicted_to_their_significant_digits():
    x = np.geomspace(1e-6, 10, 100).round(9)
    y = np.array([float(f"{value:.5g}") for value in np.pi * x**2 + np.e * x])
    assert doubt(x, y, powers(1, 2)) is None


@pytest.mark.parametrize(("rows", "expected"), [(6, exactness.NOT_PLACED), (60, None)])
def test_a_step_is_exact_only_where_the_rows_place_it(rows, expected):
    x = np.linspace(0, 1, rows)
    assert doubt(x, np.pi * (x > 0.5), [Unit(STEP, ((1, 1.0),), -0.3)]) == expected


def test_the_pattern_that_rounding_makes_is_no_law():
    x = np.arange(400, 440) / 1e4
    assert doubt(x, np.tan(x).round(4), [1]) == exactness.NOT_SHORT
    assert (
        doubt(x, np.cosh(x / 2 + 0.0016).round(4), [Unit(STEP, ((1, 1.0),), -0.041)]) == exactness.NOT_SHORT
    )
    wide = np.arange(1.0, 11)
    assert doubt(wide, 2.5 * wide, [1]) is None


def test_repeating_three_rows_does_not_make_a_parabola_exact():
    x = np.tile([1.0, 2.0, 4.0], 30)
    assert doubt(x, np.arctan(x), powers(1, 2)) == exactness.NOT_SHORT


def test_a_rounded_decay_gives_its_law():
    found = lanes.discover(lanes.make_data(T[:, None], DECAY, names=["t"]))
    assert (found.verdict, found.formula, found.doubt) == ("exact", "5*exp(-5*t/11)", None)


@pytest.mark.parametrize(
    "law",
    [
        Equation("", "3*exp(-log(x)**2/2)/x", "x:0.1:5.1", ".3f"),
        Equation("", "4*exp(-x/3) + 2*log(y)", "x:1:9;y:1:9", ".3f"),
    ],
    ids=lambda law: law.formula,
)
def test_the_search_goes_on_from_a_series_to_the_law(law):
    outcome = try_equation(law, seconds=4)
    assert outcome.recovered
    assert outcome.found.exact


def test_a_law_over_many_decades_gives_the_digits_of_its_small_rows_too():
    y = np.array([float(f"{value:.3g}") for value in 1.7183 * np.exp(1.3719 * T)])
    found = lanes.discover(lanes.make_data(T[:, None], y))
    assert found.exact
    np.testing.assert_allclose(found.model.predict(T[:, None]), y, rtol=6e-3)


def test_a_series_is_an_approximation_that_says_why():
    x = np.random.default_rng(0).uniform(1, 5, (100, 2))
    found = lanes.discover(lanes.make_data(x, x[:, 0] * np.arctan(x[:, 1] / 300)), seconds=1)
    assert found.unexplained < 1e-24
    assert found.verdict == "approximation"
    assert exactness.NOT_SHORT in found.summary


def test_a_model_found_on_positive_inputs_keeps_signs(tmp_path):
    x = np.random.default_rng(0).uniform(1, 5, (100, 3))
    found = lanes.discover(lanes.make_data(x, x[:, 0] * x[:, 1] / x[:, 2]))
    lanes.save_model(found.model, tmp_path / "found.safetensors")
    rows = [[-2, 3, 1], [-2, -3, 1], [-2, -3, -1], [0, -3, 1], [2e20, 3e20, -1e-20]]
    predicted = lanes.load_model(tmp_path / "found.safetensors").predict(rows)
    assert predicted == pytest.approx([-6, 6, -6, 0, -6e60], rel=1e-12)


def test_a_saturation_that_has_hardly_begun_is_no_exact_power_law():
    s = np.arange(1, 21) / 10
    found = lanes.discover(lanes.make_data(s[:, None], (500 * s / (400 + s)).round(2)), seconds=1)
    assert found.verdict == "approximation"
    assert found.rivals


@pytest.mark.parametrize(
    ("formula", "right"), [("2.0001*exp(0.4999*x)", True), ("2 + x + x**2/4 + x**3/24 + x**4/192", False)]
)
def test_the_benchmark_tells_a_law_from_its_series(formula, right):
    assert score(formula, Equation("", "2*exp(x/2)", "x:0:0.3", ".3f"), refit=True)[0] == right


@pytest.mark.parametrize(
    ("formula", "noise", "right", "recovered"),
    [
        ("0.5*k*x**2", 0, True, True),
        ("0.501*k*x**2", 0, False, False),
        ("0.501*k*x**2", 0.01, True, True),
        ("0.5*k*x**2*Min(1, 4/x)", 0, False, True),
        ("0.5*k*x**2*(sin(k*x)**2 + cos(k*x)**2)", 0, True, False),
    ],
)
def test_the_benchmark_scores_an_equation(formula, noise, right, recovered):
    assert score(formula, Equation("spring", "k*x**2/2", "k:1:5;x:1:3"), bool(noise)) == (right, recovered)


class Stopped(Exception):
    pass


def stop():
    raise Stopped


def test_a_host_can_stop_a_search_while_the_kernel_compiles(monkeypatch):
    done = threading.Event()
    monkeypatch.setattr("lanes.discovery.api.wait_for_kernel", Compilation(done.wait, "discovery").wait)
    with watched_by(stop), pytest.raises(Stopped):
        lanes.discover("addition")
    done.set()


def test_a_host_is_still_heard_while_a_cancelled_search_is_finished():
    cancel, calls = threading.Event(), []
    cancel.set()
    wait_for_kernel()
    with watched_by(lambda: calls.append(1)):
        found = lanes.discover("addition", cancel=cancel)
    assert len(calls) > 1 + found.trade_off.sizes["size"]
