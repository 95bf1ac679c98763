import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import sympy

import lanes
from lanes.bench.discovery_equations import equations, try_equation
from lanes.data.dataset import Data, Split
from lanes.data.schema import Schema
from lanes.data.sets.synthetic import TARGETS
from lanes.discovery.graph.fitting import evaluate
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.operators import SINE
from lanes.discovery.graph.samples import Samples


def table(x, y, names=None):
    x = np.reshape(x, (len(y), -1))
    rows = np.random.default_rng(0).permutation(len(y))
    parts = [Split(x[part], y[part]) for part in np.split(rows, [len(y) * 7 // 10, len(y) * 85 // 100])]
    return Data("table", Schema(names) if names else Schema.numbered(x.shape[1]), *parts)


def pure_noise(seed):
    random, rows = np.random.default_rng(seed), (2000, 200, 20, 60, 600)[seed % 5]
    return lanes.make_data(random.uniform(0, 10, (rows, 1 + seed % 4)), random.normal(size=rows))


def draw(rows, inputs, low=1, high=9):
    return np.random.default_rng(1).uniform(low, high, (rows, inputs))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_the_nine_give_their_own_formula(target):
    found = lanes.discover(lanes.load_data(target.name, samples=1000))
    assert (found.verdict, found.finished) == ("exact", True)
    assert sympy.sympify(found.formula) == sympy.sympify(target.formula.replace("max", "Max"))
    ood = lanes.load_data(target.name).ood
    assert np.mean((found.model.predict(ood.x) - ood.y) ** 2) < 1e-20 * ood.y.var()


@pytest.mark.parametrize("equation", equations("targets")[2::9], ids=lambda equation: equation.formula)
def test_further_targets_hold_far_outside_the_range(equation):
    outcome = try_equation(equation, rows=1000)
    assert (outcome.found.exact, outcome.right, outcome.recovered) == (True, True, True)


@pytest.mark.parametrize(
    ("low", "high", "function", "formula"),
    [
        (1e6, 1e6 + 10, lambda a, b: np.sin(3 * a), "sin(3*x1)"),
        (1.7e9, 1.7e9 + 100, lambda a, b: 2 * abs(a - 1700000050) + 5, "2*Abs(x1 - 1700000050) + 5"),
        (1000, 1006, lambda a, b: np.exp(500 - a / 2), "exp(500 - 0.5*x1)"),
        (1e-12, 9e-12, lambda a, b: 1e30 * a**2 / b, "1e+30*x1**2/x2"),
        (-9, -1, lambda a, b: (-a) ** 1.5 * b, "x2*(-x1)**(3/2)"),
        (1, 9, lambda a, b: 0 * a + 2.5, "2.5"),
    ],
)
def test_any_scale_offset_and_sign(low, high, function, formula):
    x = draw(400, 2, low, high)
    found = lanes.discover(table(x, function(*x.T)))
    assert found.exact
    difference = sympy.lambdify(sympy.symbols("x1 x2"), sympy.sympify(found.formula) - sympy.sympify(formula))
    assert np.abs(difference(*(1.001 * x.T))).max() <= 1e-12 * np.abs(function(*x.T)).max()
    np.testing.assert_allclose(found.model.predict(x), function(*x.T), rtol=1e-7, atol=1e-6)


def test_a_constant_that_is_not_simple_keeps_all_its_digits():
    x = draw(200, 1)
    found = lanes.discover(table(x, 1.2345678901234 * x[:, 0] ** 2.0000001), seconds=0.3)
    factor, power = sympy.sympify(found.formula).as_coeff_Mul()
    assert (float(factor), float(power.exp)) == pytest.approx((1.2345678901234, 2.0000001), rel=1e-12)


def test_few_rows_with_idle_constant_and_repeated_columns():
    x = draw(40, 4)
    x = np.column_stack([x, np.ones(40), x[:, 0]])
    data = lanes.make_data(x, x[:, 0] * x[:, 1] ** 2 / 2, names=["m", "v", "a", "b", "one", "m2"])
    assert lanes.discover(data).formula in ("0.5*m*v**2", "0.5*m2*v**2")


def test_a_wave_on_a_grid_is_not_taken_for_its_alias():
    day = np.arange(100.0)
    found = lanes.discover(table(day, 10 * np.sin(2 * np.pi * day / 7), ("day",)))
    assert found.formula == "10*sin(2*pi*day/7)"


@pytest.mark.parametrize(
    "write", ["{:.6g}".format, "{:.4f}".format, np.float32, lambda value: str(np.float32(value))]
)
def test_numbers_that_were_rounded_for_a_file_still_count_as_exact(write):
    x, rounded = draw(300, 2), np.vectorize(lambda value: float(write(value)))
    found = lanes.discover(table(rounded(x), rounded(2 * np.sin(x[:, 0]) + x[:, 1] ** 2)))
    assert (found.verdict, found.formula) == ("exact", "x2**2 + 2*sin(x1)")


@pytest.mark.parametrize("noise", [1e-2, 1e-9])
def test_noise_leaves_the_structure_but_never_an_exact_verdict(noise):
    found = lanes.discover(lanes.load_data("sin-plus-cos", samples=1500, noise=noise), seconds=0.6)
    assert (found.verdict, found.formula) == ("approximation", "sin(x1) + cos(x2)")
    assert found.unexplained == pytest.approx(noise**2, rel=0.3)


@pytest.mark.parametrize("seed", [1, 3])
def test_pure_noise_claims_nothing(seed):
    found = lanes.discover(pure_noise(seed), seconds=0.5)
    assert (found.verdict, found.exact, found.expression.free_symbols) == ("nothing found", False, set())


def test_a_search_of_noise_ends_by_itself():
    found = lanes.discover(pure_noise(2))
    assert (found.finished, found.verdict) == (True, "nothing found")


def test_a_fit_that_fails_on_the_validation_samples_is_not_exact():
    data = lanes.load_data("multiplication", samples=300)
    y = data.validation.y.copy()
    y[0] += 1
    assert (
        lanes.discover(replace(data, validation=Split(data.validation.x, y)), seconds=0.2).verdict
        == "approximation"
    )


def test_a_faint_wave_of_absurd_frequency_does_not_make_a_fit_exact():
    x = draw(200, 1)
    samples = Samples.of(x, x[:, 0] + 1e-5 * np.arctan(x[:, 0]))
    graph = Graph.constant(1)
    graph.connect(graph.output, 1, 1.0)
    graph.connect(graph.output, Unit(SINE, ((1, 1e18),)), 1e-7)
    with np.errstate(all="ignore"):
        fit = evaluate(graph.tidy(), samples)
        assert 1e-13 < fit.loss / samples.variance < 1e-7
        assert not fit.at_rounding


def test_only_the_training_and_validation_samples_and_the_seed_matter():
    data = lanes.load_data("sin-times-sin", samples=500)
    blind = Data("another name", data.schema, data.train, data.validation, Split(data.test.x, -data.test.y))
    first, second = (lanes.discover(each, seed=3) for each in (data, blind))
    assert first.trade_off.identical(second.trade_off)
    assert np.array_equal(first.model.vector(), second.model.vector())


def test_an_approximation_says_so_and_its_parts_agree():
    x = draw(400, 2, 0, 5)
    data = table(x, np.floor(x[:, 0]) * np.arctan(x[:, 1]))
    found = lanes.discover(data, seconds=0.6)
    assert (found.verdict, found.finished) == ("approximation", False)
    predicted = found.model.predict(data.validation.x)
    printed = sympy.lambdify(sympy.symbols("x1 x2"), sympy.sympify(found.formula))(*data.validation.x.T)
    np.testing.assert_allclose(printed, predicted, atol=1e-8)
    assert found.validation_loss == pytest.approx(np.mean((predicted - data.validation.y) ** 2))
    chosen = found.trade_off.sel(size=found.size)
    assert found.trade_off["chosen"].sum() == 1
    assert (chosen["validation_loss"], chosen["parameters"]) == (found.validation_loss, found.parameters)
    assert found.trade_off["validation_loss"][0] > 10 * found.validation_loss


def test_a_move_that_meets_a_singular_matrix_does_not_end_the_search(monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("lanes.discovery.moves.templates.power_law", singular)
    assert lanes.discover("multiplication").formula == "x1*x2"


def test_a_search_that_is_cut_short_gives_the_same_alone_and_beside_others():
    def search(_):
        reports = []
        found = lanes.discover(pure_noise(3), seconds=0.2, observer=reports.append)
        return found.finished, found.trade_off["formula"].values.tolist(), reports

    alone = search(0)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(search, range(2))) == [alone] * 2
    assert not alone[0]
    assert 0.8 < alone[2][-1].fraction <= 1


def test_memory_does_not_grow_with_the_formulas_met():
    lanes.discover("addition")  # loads the kernel
    x = draw(3000, 100)
    data = table(x, np.floor(x[:, 0]) * x[:, 1])
    tracemalloc.start()
    found = lanes.discover(data, seconds=0.6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.unexplained < 0.1
    assert peak < 40 * x.nbytes


def test_the_time_budget_and_cancelling_both_give_a_result():
    cancel = threading.Event()
    cancel.set()
    for options in ({"seconds": 0.1}, {"cancel": cancel}):
        found = lanes.discover(pure_noise(0), **options)
        assert not found.finished
        assert "cut short" in found.summary


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("xor", {}, "numeric target"),
        ("sine", {"seconds": 0}, "seconds is 0"),
        ("sine", {"seed": -1}, "seed is -1"),
        (table(draw(20, 201), np.arange(20.0)), {}, "201 inputs"),
        (table(draw(20, 1) * 1e150, np.arange(20.0)), {}, "Change the units"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(lanes.LanesError, match=message):
        lanes.discover(data, **options)
