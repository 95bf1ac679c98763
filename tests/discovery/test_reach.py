"""Kinds of law that the search must reach, and how it writes them."""

import pickle

import numpy as np
import pytest
import sympy

import lanes
from lanes.bench.discovery_equations import Equation, values
from lanes.discovery.graph.fitting import evaluate
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.operators import LINEAR, POWER, SINE
from lanes.discovery.graph.samples import Samples
from lanes.discovery.moves.symmetries import reduction


def search(formula, variables):
    equation = Equation("", formula, variables)
    x, y = equation.draw(np.random.default_rng(0), 400)
    return equation, lanes.discover(lanes.make_data(x, y, names=equation.names))


@pytest.mark.parametrize(
    ("formula", "variables"),
    [
        ("n*exp(-m*x/T)", "n:1:5;m:1:5;x:1:5;T:1:5"),
        ("m/sqrt(1 - v**2/c**2)", "m:1:5;v:1:2;c:3:10"),
        ("a*b/(a + b)", "a:1:9;b:1:9"),
        ("2*atan(a/b)", "a:1:9;b:1:9"),
        ("asin(a/b)", "a:1:2;b:2.5:9"),
        ("2*x + 3*Heaviside(y - 2)", "x:0:5;y:0:5"),
        ("5*exp(-2.1*t) + exp(-7*t) + 3*exp(-0.4*t)", "t:0:4"),
        ("7*exp(-3*exp(-0.6*t))", "t:0:8"),
        ("-6.674e-11*m*q/r**2", "m:1e20:1e30:log;q:-1e3:1e3;r:1e6:1e11:log"),
        ("6.2*sqrt(l/g)", "l:1:5;g:1:9"),
        ("Max(a, b)", "a:1:9;b:1:9"),
        ("x*Abs(y - 1)", "x:-3:3;y:-3:3"),
        ("4*exp(-(x - 1)**2/(2*0.7**2))", "x:1.5:4"),
        ("50/(1 + exp(-0.8*(x - 5)))", "x:0:10"),
        ("4*exp(-(x - 3)**2/(2*0.7**2))", "x:0:7"),
        ("14*x/(2.5 + x)", "x:0:20"),
        ("3*asinh(0.4*x)", "x:0:100"),
        ("sin(x**2)*cos(x) - 1", "x:-1:1"),
        ("(sin(2*x) + 1)/(cos(x) + 3)", "x:0:10"),
        ("2*sin(1.3*w)*cos(9.8*x)", "x:-50:50;y:-50:50;z:-50:50;w:-50:50"),
        ("atan(a*sin(t)/(2 + b))", "a:1:5;b:1:4;t:0:3"),
    ],
)
def test_a_law_comes_back_as_it_was_written(formula, variables):
    equation, found = search(formula, variables)
    assert (found.verdict, found.formula) == ("exact", formula)
    x, y = equation.draw(np.random.default_rng(1), stretch=2)
    close = np.isclose(found.model.predict(x), y, rtol=1e-9, atol=1e-12 * np.abs(y).max())
    assert close.all()


@pytest.mark.parametrize("seed", [0])
def test_units_and_signs_make_no_difference(seed):
    random = np.random.default_rng(seed)
    scales = random.choice([-1, 1], 3) * 10 ** random.uniform(-15, 15, 3)
    a, b = random.uniform(1, 4, (2, 800))
    x, y = np.column_stack([a, b]) * scales[:2], scales[2] * a * np.exp(-a / b)
    found = lanes.discover(lanes.make_data(x[:400], y[:400]))
    assert found.exact
    assert found.size <= 13
    np.testing.assert_allclose(
        values(sympy.sympify(found.formula), ["x1", "x2"], x[400:]), y[400:], rtol=1e-10
    )


def test_slopes_show_which_inputs_enter_together_and_which_only_scale():
    x = np.random.default_rng(0).uniform(1, 2, (100, 4))
    a, b, c, d = x.T
    samples, graph = Samples.of(x, a**2 * np.sin((b - c) / d)), Graph.constant(4)
    ratio = Unit(POWER, ((Unit(LINEAR, ((2, 1.0), (3, -1.0))), 1), (4, -1)))
    graph.connect(graph.output, Unit(POWER, ((1, 2), (Unit(SINE, ((ratio, 1.0),)), 1))), 1.0)
    part = reduction(evaluate(graph.tidy(), samples), 0.01).applied(samples)
    (argument,) = part.x
    assert any(np.allclose(argument**side, (b - c) / d) for side in (1, -1))
    np.testing.assert_allclose(part.y, np.sin((b - c) / d))


def test_a_result_can_be_sent_to_another_process():
    _, found = search("4*exp(-(x - 3)**2/(2*0.7**2))", "x:0:7")
    assert pickle.loads(pickle.dumps(found)).expression == found.expression
