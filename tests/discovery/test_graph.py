"""One function has many forms here: the graph, its tidied and standard forms, the lane network, the text."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import erf, expit
from scipy.stats import norm

from lanes.data.schema import Schema
from lanes.discovery.graph.fitting import Fitter, evaluate
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.operators import (
    ABS,
    EXP,
    GAUSS,
    KINDS,
    LINEAR,
    LOG,
    OPERATORS,
    POWER,
    RELU,
    SIGMOID,
    SINE,
    STEP,
    TANH,
)
from lanes.discovery.graph.samples import Samples
from lanes.discovery.graph.standard_form import as_written
from lanes.discovery.moves.pruning import simplify
from lanes.discovery.output.formula import expression
from lanes.discovery.output.network import assemble
from lanes.discovery.output.printing import as_latex, as_mathml, as_text
from lanes.discovery.selection.simple_numbers import simplest, written
from lanes.discovery.selection.snapping import snapped

X = np.random.default_rng(0).uniform([0.5, -2, -3], [2, 2, -1], (60, 3))
NAMES = ("x1", "x2", "x3")
PLAIN = {
    LINEAR: lambda z: z,
    SINE: np.sin,
    RELU: lambda z: np.maximum(z, 0),
    ABS: np.abs,
    TANH: np.tanh,
    EXP: np.exp,
    LOG: lambda z: np.log(np.abs(z)),
    SIGMOID: expit,
    GAUSS: lambda z: norm.pdf(z) / norm.pdf(0),
    STEP: lambda z: np.heaviside(z, 0.5),
    KINDS["erf"]: erf,
    **{KINDS[name]: getattr(np, name) for name in ("atan", "asin", "cosh", "sinh", "asinh")},
}


def value(unit, x=X):
    if not isinstance(unit, Unit):
        return x[:, unit - 1]
    parts = [(value(source, x), weight) for source, weight in unit.sources]
    if unit.kind == POWER:
        return math.exp(unit.bias) * math.prod((v if isinstance(p, int) else abs(v)) ** p for v, p in parts)
    return PLAIN[unit.kind](sum(weight * v for v, weight in parts) + unit.bias)


def random_unit(random, depth):
    if not depth:
        return int(random.integers(1, 4))
    kind = int(random.choice([*PLAIN, POWER, POWER]))
    sources = dict.fromkeys(random_unit(random, random.integers(depth)) for _ in range(random.integers(1, 4)))
    choices = [1, 1, 2, 3, -1] if kind == POWER else [1.0, -1.0, 0.5, -0.7, 1.3]
    weights = [choices[k] for k in random.integers(len(choices), size=len(sources))]
    return Unit(kind, tuple(zip(sources, weights, strict=True)), random.uniform(-1, 1))


@settings(max_examples=50)
@given(st.integers(0, 10**6))
def test_every_form_is_the_same_function(seed):
    random = np.random.default_rng(seed)
    terms = [(random_unit(random, depth), random.uniform(-2, 2)) for depth in (0, 1, 3)]
    terms.append((Unit(POWER, ((random_unit(random, 0), 1.5),)), 0.5))
    with np.errstate(all="ignore"):
        truth = value(Unit(LINEAR, tuple(terms)))
    assume(np.abs(truth).max() < 1e4)
    graph = Graph.constant(3)
    for unit, weight in terms:
        graph.connect(graph.output, unit, weight)
    # Against a target of noise, nothing counts as exact.
    samples = Samples.of(X, truth + random.normal(size=len(X)))
    tidy = evaluate(graph.tidy(), samples)
    assume(np.abs(tidy.values).max() < 1e4)
    standard = as_written(tidy)
    formula = expression(standard, NAMES)
    forms = {
        "tidy": samples.y - tidy.residual,
        "standard": samples.y - standard.residual,
        "network": assemble(standard, Schema(NAMES)).predict(X),
        "text": sympy.lambdify(sympy.symbols(NAMES), sympy.sympify(as_text(formula)))(*X.T),
    }
    for name, output in forms.items():
        np.testing.assert_allclose(output, truth, rtol=1e-7, atol=1e-7, err_msg=name)
    ElementTree.fromstring(f"<p>{as_mathml(formula, 'y')}</p>")


@pytest.mark.parametrize(
    "unit",
    [
        Unit(POWER, ((1, 1), (3, 1))),
        Unit(POWER, ((1, 3),)),
        Unit(POWER, ((1, 1), (2, -1), (3, 3))),
        Unit(POWER, ((1, 2), (Unit(LINEAR, ((3, 1.0),), -2.0), -1))),
        Unit(POWER, ((1, 1), (Unit(EXP, ((2, -0.5),)), 1))),
        Unit(POWER, ((1, -1), (Unit(SINE, ((2, 1.0),)), 1))),
        Unit(EXP, ((1, 0.5),)),
        Unit(EXP, ((Unit(LOG, ((1, 1.0),)), 1.0), (2, 0.1))),  # SymPy takes exp(log(x1)) for x1
        Unit(POWER, ((1, 3.0),)),  # a fitted exponent, which applies to the size
        Unit(LOG, ((1, 1.0),)),
        Unit(POWER, ((1, 0.5),)),
    ],
)
def test_the_network_equals_its_formula_for_any_sign_and_size(unit):
    graph = Graph.constant(3)
    graph.connect(graph.output, unit, 1.5)
    fitted = evaluate(graph.tidy(), Samples.of(X, 1.5 * value(unit)))
    random = np.random.default_rng(0)
    x = random.choice([-1, 1], (400, 3)) * 10 ** random.uniform(-20, 2.6, (400, 3))
    x[:100, 0] *= 1e15
    with np.errstate(all="ignore"):
        printed = sympy.lambdify(sympy.symbols(NAMES), sympy.sympify(as_text(expression(fitted, NAMES))))(
            *x.T
        )
    real = (np.abs(printed) < 1e100) & (np.abs(printed) > 1e-100)
    assert real.sum() > 150
    np.testing.assert_allclose(assemble(fitted, Schema(NAMES)).predict(x)[real], printed[real], rtol=1e-11)


@pytest.mark.parametrize(
    "operator", [each for each in OPERATORS if each.symbolic], ids=lambda each: each.name
)
def test_each_operators_entry_agrees_with_sympy_in_the_kernel_and_in_the_network(operator):
    z, (low, high) = sympy.Symbol("z", real=True), np.clip(operator.domain, -3, 3)
    x = np.linspace(low, high, 42)[1:-1]
    graph = Graph.constant(1).with_output(Unit(KINDS[operator.name], ((1, 1.0),))).ordered()
    fit, truth = evaluate(graph, Samples.of(x[:, None], x)), sympy.lambdify(z, operator.symbolic(z))
    for values in fit.prediction, operator.value(x), assemble(fit, Schema(("x",))).predict(x[:, None]):
        np.testing.assert_allclose(values, truth(x), rtol=1e-12, atol=1e-14)
    np.testing.assert_allclose(fit.slopes[0], (truth(x + 1e-6) - truth(x - 1e-6)) / 2e-6, atol=1e-6)
    if operator.symmetry:
        np.testing.assert_allclose(truth(-x), operator.symmetry * truth(x))


@pytest.mark.parametrize("kind", [EXP, SIGMOID, GAUSS])
@pytest.mark.parametrize("origin", [1990.3, 1.234567891e9])
def test_a_curve_far_from_zero_can_be_read_back(kind, origin):
    x, unit = origin + X, Unit(kind, ((2, 1.2345),), -1.2345 * origin)
    graph = Graph.constant(3)
    graph.connect(graph.output, unit, 1.5)
    fitted = as_written(evaluate(graph.tidy(), Samples.of(x, 1.5 * value(unit, x))))
    printed = sympy.lambdify(sympy.symbols(NAMES), sympy.sympify(as_text(expression(fitted, NAMES))))(*x.T)
    np.testing.assert_allclose(printed, 1.5 * value(unit, x), rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "exponent", "bias", "text"),
    [
        (SIGMOID, 1.0, -math.log(2.5), "4*x1/(2.5 + x1)"),
        (SIGMOID, -2.0, math.log(0.5), "2/(x1**2 + 0.5)"),
        (EXP, 3.0, 0.0, "4*x1**3"),
    ],
)
def test_a_function_of_a_logarithm_is_written_with_powers(kind, exponent, bias, text):
    unit, graph = Unit(kind, ((Unit(LOG, ((1, 1.0),)), exponent),), bias), Graph.constant(3)
    graph.connect(graph.output, unit, 4.0)
    graph.free[graph.kinds == LOG] = False
    fitted = as_written(evaluate(graph.tidy(), Samples.of(X, 4 * value(unit))))
    simple = snapped(fitted, lambda trial: trial.at_rounding, lambda _: None, lambda: False)
    assert as_text(expression(simple, NAMES)) == text


def test_a_logarithm_of_a_faint_power_keeps_its_value():
    unit, graph = Unit(LOG, ((Unit(POWER, ((1, 1e-6),), 1.0), 1.0),)), Graph.constant(3)
    graph.connect(graph.output, unit, 1.0)
    graph.free[graph.kinds == LOG, 0] = False
    standard = as_written(evaluate(graph.tidy(), Samples.of(X, value(unit))))
    np.testing.assert_allclose(standard.prediction, value(unit))


def test_a_constant_that_moves_into_another_unit_still_counts():
    graph = Graph.constant(3)
    log = graph.add(Unit(LOG, ((Unit(LINEAR, ((1, 1.0),), 2.0), 1.0),)))
    graph.connect(graph.output, log, 1.0)
    graph.cut(log, 0)
    tidy = graph.tidy()
    assert not tidy.weights[~tidy.free].any()


def test_spare_units_and_weights_are_pruned():
    fitter, graph = Fitter(Samples.of(X, 2 * np.sin(3 * X[:, 1]))), Graph.constant(3)
    spare = [1, Unit(RELU, ((2, 1.0),)), Unit(POWER, ((1, 2), (3, 1)))]
    for unit in (Unit(SINE, ((1, 0.1), (2, 2.8))), *spare):
        graph.connect(graph.output, unit)
    pruned = simplify(fitter.fit(graph), fitter, fitter.price)
    assert pruned.at_rounding
    assert str(assemble(pruned, Schema(NAMES)).network) == "[Sine:1]"
    assert pruned.graph.sources(pruned.graph.units[0]) == [2]


def test_a_negative_power_of_zero_is_refused():
    x, graph = np.arange(20.0) % 4, Graph.constant(1)
    graph.connect(graph.output, Unit(POWER, ((1, -0.03),)))
    assert Fitter(Samples.of(x[:, None], 1.0 * (x == 0))).fit(graph) is None


def test_a_kink_that_no_sample_crosses_is_refused():
    graph = Graph.constant(3)
    graph.connect(graph.output, Unit(POWER, ((Unit(RELU, ((1, 1.0),), 1.0), -1),)))
    assert Fitter(Samples.of(X, 1 / (X[:, 0] + 1))).fit(graph) is None


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (3.0, "3"),
        (0.1 + 0.2, "0.3"),
        (1 / 3, "1/3"),
        (6.674e-11, "6.674e-11"),
        (2 * math.pi / 7, "2*pi/7"),
        (-math.sqrt(2), "-sqrt(2)"),
        (0.5772156649015329, "0.5772156649015329"),
    ],
)
def test_numbers_are_written_simply_only_if_they_are(number, text):
    assert as_text(written(number)) == text


@given(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False))
def test_any_number_survives_printing(number):
    assert float(sympy.sympify(as_text(written(number)))) == pytest.approx(number, rel=4e-15, abs=0)


def test_an_uncertain_number_is_not_snapped():
    assert simplest(2.996, 0.01, 6).value == 3
    assert simplest(2.996, 0.5, 6) is None  # some whole number always lies that near


@pytest.mark.parametrize("name", ["mass (kg)", "lambda", "E", "sin", "<b>&'\"", "50%_$", "Größe", "x_1"])
def test_any_name_stays_a_name(name):
    formula = 2 * sympy.sin(sympy.Symbol(name))
    assert sympy.sympify(as_text(formula)) == formula
    page = ElementTree.fromstring(as_mathml(formula, "y"))
    assert name in page.itertext() or page.find(".//msub") is not None
    assert page.find(".//b") is None


def test_latex_escapes_names_and_rounds_numbers():
    formula = sympy.Float(1.23456789e-7) * sympy.Symbol("50%_$") + sympy.Symbol("x1")
    assert as_latex(formula) == r"1.23457 \cdot 10^{-7} \,\text{50\%\_\$} + x_{1}"
