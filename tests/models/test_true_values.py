"""A typed activation has its true value and slopes wherever float32 can hold them, however it is spelt."""

import functools

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.formulas.tree import FUNCTIONS
from lanes.models.activations import activation_warnings, parse_definition
from tests.models.exact import LARGEST, by_autograd, by_kernel, by_mpmath

_SIZES = [1e-6, 1e-3, 0.04, 0.13, 0.27, 0.7, 1.001, 2.3, 6.1, 17.3, 43, 82, 95, 131, 300]
Z = np.float32([0, 1, *_SIZES, *(-x for x in _SIZES)])

PUBLISHED = {
    "Softplus": "ln(1 + e^z)",
    "ParametricSoftplus": "a*log(1 + exp(b*z)), a = 0.2, b = 5",
    "LogSigmoid": "log(1/(1 + exp(-z)))",
    "Swish": "z/(1 + exp(-b*z)), b = 1.5",
    "Mish": "z*tanh(ln(1 + e^z))",
    "GELU": "0.5*z*(1 + erf(z/sqrt(2)))",
    "TanhGELU": "0.5*z*(1 + tanh(sqrt(2/pi)*(z + 0.044715*z^3)))",
    "ELU": "z if z > 0 else a*(exp(z) - 1), a = 1",
    "SELU": "1.0507*where(z <= 0, 1.67326*(e^z - 1), z)",
    "CELU": "max(0, z) + min(0, a*(exp(z/a) - 1)), a = 0.5",
    "HardSwish": "0 if z <= -3 else z if z >= 3 else z*(z + 3)/6",
    "HardTanh": "clip(z, -1, 1)",
    "Softshrink": "0 if -0.5 <= z <= 0.5 else z - 0.5*sign(z)",
    "Tanhshrink": "z - (exp(z) - exp(-z))/(exp(z) + exp(-z))",
    "Softsign": "z/(1 + abs(z))",
    "ISRLU": "z if z >= 0 else z/sqrt(1 + a*z^2), a = 3",
    "Squareplus": "(z + sqrt(z^2 + 4))/2",
    "BentIdentity": "(sqrt(z^2 + 1) - 1)/2 + z",
    "Sinc": "sin(z)/z",
    "ShiftedSinc": "pi*sin(z - pi)/(z - pi)",
    "DecayingSine": "pi/2*(sinc(z - pi) - sinc(z + pi))",
    "GrowingCosine": "z*cos(z)",
    "Snake": "z + (1 - cos(2*a*z))/(2*a), a = 0.5",
    "TanhExp": "z*tanh(e^z)",
    "Smish": "z*tanh(ln(1 + sigmoid(z)))",
    "Logish": "z*ln(1 + 1/(1 + e^-z))",
    "Serf": "z*erf(ln(1 + e^z))",
    "LiSHT": "z*sinh(z)/cosh(z)",
    "ELiSH": "z/(1 + e^-z) if z >= 0 else (e^z - 1)/(1 + e^-z)",
    "dSiLU": "sigmoid(z)*(1 + z*(1 - sigmoid(z)))",
    "CLogLog": "1 - exp(-exp(z))",
    "GoLU": "z*exp(-exp(-z))",
    "Phish": "z*tanh(gelu(z))",
    "NLReLU": "ln(b*max(0, z) + 1), b = 1",
    "SoftClipping": "1/a*log((1 + e^(a*z))/(1 + e^(a*(z - 1)))), a = 10",
    "SoftRootSign": "z/(z/a + exp(-z/b)), a = 5, b = 3",
}
SPELLINGS = [
    *("log(sigmoid(z))", "log(1 - sigmoid(z))", "log(cosh(z))", "log((exp(z) + exp(-z))/2)", "log2(1 + 2^z)"),
    *("log(2 + exp(z) + 3*exp(2*z))", "log(1 - tanh(z)^2)", "log(1 + tanh(z))", "log(softplus(z))"),
    *("z*exp(z)/(1 + exp(z))", "exp(-z)/(1 + exp(-z))^2", "sqrt(1 + exp(z))", "(1 + exp(-z))^-a, a = 0.1"),
    *("cosh(z) - sinh(z)", "exp(z)", "exp(z)/(1 + z^2)", "atan(sinh(z))", "asinh(exp(z))", "z*sech(z)"),
    *("(z > 0)*z + (z <= 0)*(exp(z) - 1)", "log(relu(z) + exp(z))", "log(max(cosh(z), 2))", "silu(elu(z))"),
    *("z/(1 + abs(z)^k)^(1/k), k = 20", "z^20/(1 + z^20)", "log(z + sqrt(z^2 + 1))", "relu(z)^p, p = 2"),
    *("log1p(z) if z > 0 else -log(1 - z)", "z/(1 - exp(-z))", "(1 - cos(z))/z^2", "1/tanh(z) - 1/z"),
    *("sin(a*z)/(a*z), a = 3", "sin(z - c)/(z - c), c = 1", "expm1(z)/z", "sin(8*z)/z", "tanh(z)/z"),
    *("log(1 + erf(z/12))", "erf(z)/tanh(z)", "z*coth(z)", "log(erfc(z))", "atanh(0.9*tanh(z))"),
    *("1 if z == 0 else tanh(z)/z", "(1 - cos(z))/z^2 if z != 0 else 0.5"),
    "z if z > 1.1 and z < 7.3 or z < -4.4 else tanh(z)",
    *("sign(z)*log(1 + abs(z))", "max(z, 0) + log1p(exp(-abs(z)))"),
]
CASES = [*PUBLISHED.values(), *SPELLINGS]


@functools.cache
def truth(text):
    entry = parse_definition(f"Own = {text}")
    names = "".join(f", {name} =" for name, _ in entry.parameters[:1])
    digits = 400 if text in SPELLINGS else 150  # cosh(300) - sinh(300) cancels 260
    return entry, *by_mpmath(text.partition(names)[0] if names else text, entry.parameters, Z, digits)


def assert_true(text, found, floor=2e-6):
    """Five digits, but for what the rounding of z moves. Returns how many points were compared."""
    _, exact, moved = (part[: len(found)] if isinstance(part, np.ndarray) else part for part in truth(text))
    held = (abs(truth(text)[1]) < LARGEST).all(0)
    allowed = 2e-5 * abs(exact) + moved + floor
    allowed[1:] += 3e-5 * abs(exact[0]) + 10 * floor  # a slope is a difference of terms of the value's size
    with np.errstate(invalid="ignore"):
        wrong = held & ~(abs(found - exact) <= allowed)
    assert not wrong.any(), (text, Z[wrong.any(0)], found[wrong], exact[wrong])
    return held.sum()


def assert_true_on_the_cpu(text, **options):
    entry = truth(text)[0]
    starts = [start for _, start in entry.parameters]
    assert_true(text, by_autograd(entry.function, starts, Z, torch.float32), **options)
    return assert_true(text, by_kernel(entry, Z), **options)


@pytest.mark.parametrize("text", CASES)
def test_published_activations_and_awkward_spellings(text):
    assert assert_true_on_the_cpu(text) >= len(Z) - 3  # exp(z) itself overflows at three points
    assert not activation_warnings(truth(text)[0])


@pytest.mark.parametrize(
    "text",
    [
        *("log(2 + exp(z)*sin(z)^2)", "log(2 + cos(z) + cosh(z)*cos(z)^2)", "log(1 + z^8*abs(sin(z)))"),
        *("z/(-1 - exp(z)*sin(z)^2)", "z/(1 + exp(-z)*abs(sin(z)))^2"),
    ],
)
def test_a_narrow_dip_with_a_floor_is_no_pole(text):
    assert assert_true_on_the_cpu(text) == len(Z)


@pytest.mark.parametrize("outer", ["log", "sqrt", "atan", "asinh"])
def test_slopes_hold_just_past_the_overflow_of_exp_while_the_values_square_is_finite(outer):
    text, z = f"{outer}(expm1(z)/z)", np.linspace(88, 93, 16, dtype=np.float32)
    entry, exact = parse_definition(f"Own = {text}"), by_mpmath(text, (), z, 150)[0]
    for found in by_autograd(entry.function, [], z, torch.float32), by_kernel(entry, z):
        np.testing.assert_allclose(found, exact, rtol=2e-5, atol=1e-30)


def test_a_difference_that_cancels_errs_by_less_than_the_rounding_of_z():
    entry, exact, _ = truth("sqrt(z^2 + 1) - abs(z)")
    for found in by_autograd(entry.function, [], Z, torch.float32), by_kernel(entry, Z):
        assert (abs(found[0] - exact[0]) <= np.spacing(abs(Z) + 1)).all()


def test_exported_to_onnx(tmp_path):
    some = CASES[::9]

    class Each(torch.nn.Module):
        def forward(self, z):
            return [function(z) for function in functions]

    functions = [truth(text)[0].function for text in some]
    torch.onnx.export(Each().eval(), (torch.zeros(len(Z)),), tmp_path / "m.onnx", verbose=False)
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"z": Z})
    for text, values in zip(some, found, strict=True):
        assert_true(text, values[None])


# Each is defined everywhere. `{0}` and `{1}` stand for any expressions.
FORMS = [
    *(f"{name}({{0}})" for name in ("atan", "tanh", "abs", "erf", "relu", "sigmoid", "softplus", "asinh")),
    *("erfc({0})", "coth(0.3 + ({0})**2)", "atanh(0.9*tanh({0}))"),
    *(f"{name}({{0}})" for name in ("exp", "expm1", "sinh", "cosh", "sech", "gelu", "silu", "elu")),
    *(f"{name}(2*atan({{0}}))" for name in ("sin", "cos", "sinc")),
    *(f"{name}(0.9*tanh({{0}}))" for name in ("tan", "asin", "acos")),
    *(f"{name}(0.3 + ({{0}})**2)" for name in ("log", "log1p", "log2", "log10", "sqrt", "cbrt")),
    *(f"{name}(atan({{0}}) + 0.123)*({{1}})" for name in ("sign", "floor", "ceil")),
    *(f"{name}({{0}}, 0.117 + 0.9*({{1}}))" for name in ("max", "min")),
    *("({0}) + ({1})", "({0}) - 2*({1})", "({0})*({1})", "({0})/(1.5 + exp({1}))", "-({0})", "3 - ({0})/7"),
    *("({0})**3", "(1.1 + cosh({0}))**-2", "1.7**tanh({0})", "pow(0.5 + abs({0}), tanh({1}))"),
    *("abs({0})**1.5", "mod(3*atan({0}), 2.31 + tanh({1}))", "log(exp({0}) + exp({1}))", "log(sigmoid({0}))"),
    *("clip({0}, -2.1, 3.3)", "where(({0}) < 0.31, {0}, {1})", "atan2(atan({0}), 0.1 + tanh({1}))"),
]
EVERY_FUNCTION = [f"{form.format('a*z', 'b - z')} + 0*a*b, a = 0.7, b = -1.3" for form in FORMS]


def test_every_function_that_can_be_typed():
    assert all(any(f"{name}(" in form for form in FORMS) for name in FUNCTIONS)
    for text in EVERY_FUNCTION:
        assert_true_on_the_cpu(text)


def _grown(parts):
    return st.builds(str.format, st.sampled_from(FORMS), parts, parts)


_LEAVES = st.sampled_from(["z", "-z", "a*z", "z + a"])


@settings(max_examples=25)
@given(_grown(_grown(_LEAVES | _grown(_LEAVES))))
def test_random_expressions(expression):
    assert_true_on_the_cpu(f"{expression} + 0.1*a*z, a = 0.7", floor=2e-5)
