import math
import pickle
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.formulas.parser import FUNCTIONS, MAX_DEPTH, MAX_LENGTH, parse_constant, parse_formula

A, B = 0.7, 1.9


@pytest.mark.parametrize(
    ("text", "canonical", "value"),
    [
        ("sin(x1)*x2^2", "y = sin(x1)*x2^2", math.sin(A) * B**2),
        (" y=SIN( x1 ) * x2**2.0 ", "y = sin(x1)*x2^2", math.sin(A) * B**2),
        ("-a^2+b", "y = -a^2 + b", -(A**2) + B),
        ("(-a)^2*b", "y = (-a)^2*b", A**2 * B),
        ("a^b^2", "y = a^b^2", A ** (B**2)),
        ("(a^b)^2", "y = (a^b)^2", (A**B) ** 2),
        ("a^-b*2", "y = a^-b*2", A**-B * 2),
        ("a/b/2", "y = a/b/2", A / B / 2),
        ("a/(b/2)", "y = a/(b/2)", A / (B / 2)),
        ("((a-b))-(1-a)", "y = a - b - (1 - a)", A - B - (1 - A)),
        ("E = m*c^2", "E = m*c^2", B * A**2),
        ("x*y", "f = x*y", A * B),
        ("y = x*y", "f = x*y", A * B),
        ("x2 - x10", "y = x2 - x10", A - B),
        ("2·π×θ² − ω⁻¹", "y = 2*pi*θ^2 - ω^-1", 2 * math.pi * A**2 - 1 / B),
        ("ln(a)*e^b + .5e-3", "y = log(a)*e^b + 0.0005", math.log(A) * math.exp(B) + 5e-4),
        ("a if b≥2 else |a-b|", "y = where(b >= 2, a, abs(a - b))", B - A),
        ("(0<a<=b)-(a+1>b)*2", "y = (0 < a <= b) - (a + 1 > b)*2", 1),
        ("a>b and 2 or a≠b", "y = max(min(a > b, 2 != 0) != 0, a != b)", 1),
        ("(a==a and b<a) + sgn(b)", "y = min(a == a, b < a) + sign(b)", 1),
        ("σ(σ)*maximum(sgn, 0)", "y = sigmoid(σ)*max(sgn, 0)", A / (1 + math.exp(-B))),
        ("clip(b, 0, 1)*sinc(a)", "y = clip(b, 0, 1)*sinc(a)", math.sin(A) / A),
        ("gelu(a)+silu(b)", "y = gelu(a) + silu(b)", A * NormalDist().cdf(A) + B / (1 + math.exp(-B))),
        ("elu(-a)*sech(b)", "y = elu(-a)*sech(b)", math.expm1(-A) / math.cosh(B)),
        ("max(a, b, 1) - min(a, abs(-b))", "y = max(a, b, 1) - min(a, abs(-b))", B - A),
    ],
)
def test_meaning_and_canonical_form(text, canonical, value):
    formula = parse_formula(text)
    assert str(formula) == canonical
    assert formula(np.array([A]), np.array([B])) == pytest.approx([value])


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if hasattr(math, name)])
def test_functions_agree_with_math(name):
    arguments = (A, B)[: FUNCTIONS[name][1]]
    formula = parse_formula(f"{name}({', '.join('ab'[: len(arguments)])})")
    assert formula(*arguments) == pytest.approx(getattr(math, name)(*arguments))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unexpected '_'"),
        ("x1.real", "unexpected '.'"),
        ("x1[0]", "unexpected '\\['"),
        ("open(x1)", "unknown function 'open'"),
        ("x1 if x1 xor x2 else 0", "no operator before 'xor'"),
        ("x if x else " * 100 + "x", f"{MAX_DEPTH} deep"),
        ("2x1", r"as in 2\*x1"),
        ("1,5*x1", "decimal point"),
        ("sin x1", "argument in brackets"),
        ("sinx", "argument in brackets"),
        ("x1x2", "write products"),
        ("sin(x1, x2)", "Give it 1"),
        ("max(x1)", "two or more"),
        ("sin(x1", "not closed"),
        ("x1 +", "ends where"),
        ("", "ends where"),
        ("y = x1 = x2", "unexpected '='"),
        ("9^9^9^9", "0 inputs"),
        ("1e999*x1", "below 1e308"),
        ("+".join(f"x{i}" for i in range(101)), "101 inputs"),
        ("x1+" * 10**6, f"at most {MAX_LENGTH}"),
        ("x+" * 1000 + "x", f"2001 characters.*at most {MAX_LENGTH}"),
        ("(" * 500 + "x" + ")" * 500, f"{MAX_DEPTH} deep"),
        ("-" * 500 + "x", f"{MAX_DEPTH} deep"),
        ("x^" * 500 + "x", f"{MAX_DEPTH} deep"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(LanesError, match=message) as refusal:
        parse_formula(text)
    assert len(str(refusal.value)) < 500


def test_a_long_sum_is_not_deep():
    formula = parse_formula(" + ".join(f"sin({k}*x)/{k}" for k in range(1, 101)))
    assert formula(A) == pytest.approx(sum(math.sin(k * A) / k for k in range(1, 101)))


@pytest.mark.parametrize("text", ["x+" * 990 + "x", "1e15*x+" * 280 + "x", "x²+" * 660 + "x"], ids=len)
def test_a_formula_within_the_limit_is_taken_however_long_its_canonical_form(text):
    settings = lanes.Settings(text, samples=20)
    assert settings.resolved().load_data().truth(np.array([[A]])) == parse_formula(text)(A)


def test_constants():
    assert [parse_constant(text) for text in ("-1e3", "4*pi", "-pi/2")] == [-1000, 4 * math.pi, -math.pi / 2]
    with pytest.raises(LanesError, match="no number"):
        parse_constant("ten")


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from(["+", "-", "*", "/", "**"]), parts).map("".join)
    return pairs | st.tuples(st.sampled_from(["({})", "-{}", "sin({})"]), parts).map(
        lambda p: p[0].format(p[1])
    )


@settings(max_examples=200)
@given(st.recursive(st.sampled_from("abc"), combined, max_leaves=8))
def test_precedence_is_pythons_and_the_canonical_form_keeps_it(text):
    inputs = {"a": np.float64(A), "b": np.float64(B), "c": np.float64(1.3)}
    with np.errstate(all="ignore"):
        expected = eval(text, {"sin": np.sin}, inputs)
    formula = parse_formula(text)
    assert parse_formula(str(formula)) == formula
    assert formula(*map(inputs.get, formula.inputs)) == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_a_formula_is_a_data_sets_name():
    settings = lanes.Settings(data="sin( x1 )*x2**2", range=(-1, 2))
    assert settings == lanes.Settings(data="y = sin(x1)*x2^2", range=(-1, 2))
    data = pickle.loads(pickle.dumps(settings.load_data()))  # as for a sweep's workers
    x = data.test.x
    assert np.array_equal(data.test.y, np.sin(x[:, 0]) * x[:, 1] ** 2)
    assert np.array_equal(data.truth(x), data.test.y)
    assert (data.range, data.ood_range) == ((-1, 2), (-2.5, 3.5))


@pytest.mark.parametrize(
    ("text", "interval"), [("a*b", (-3, 3)), ("log(a)", (1, 5)), ("y = a/b", (1, 5)), ("asin(a)", (0.1, 0.9))]
)
def test_the_default_range_avoids_gaps_and_poles(text, interval):
    assert lanes.load_data(text).range == interval


@pytest.mark.parametrize(("text", "interval"), [("sqrt(x + 3)", (-3, 3)), ("log(5 - x)", (0, 4))])
def test_the_ood_set_keeps_to_where_the_formula_is_defined(text, interval):
    data = lanes.load_data(text, range=interval)
    assert len(data.ood.y) == 10_000 and np.isfinite(data.ood.y).all()
    assert data.ood.x.max() > interval[1]


def test_no_ood_set_if_the_formula_is_defined_almost_nowhere_in_it():
    data = lanes.load_data("+".join(f"asin(x{i})" for i in range(40)), range=(-1, 1), samples=100)
    assert data.ood is None and data.ood_range is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sqrt(x)", {"range": (-3, 3)}, "no finite value at x = -.*Choose a range"),
        ("sqrt(x)", {"ood_range": (-9, -1)}, "no finite value in the OOD range"),
        ("x*9^9^9^9", {}, "no finite value"),
        ("exp(x)", {"range": (0, 100)}, "overflows"),
        ("y = x - x", {}, "always 0"),
        ("+".join(f"x{i}" for i in range(50)), {"samples": 10**7}, "at most 2000000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_targets_that_cannot_be_learnt(text, options, message):
    with pytest.raises(LanesError, match=message):
        lanes.load_data(text, **options)
