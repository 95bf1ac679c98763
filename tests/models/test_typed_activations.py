"""Typed activations: what they compute, what is refused, and that definitions travel."""

import copy
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
import torch
from torch.nn import functional

import lanes
from lanes import LanesError, Settings
from lanes.analysis.groups import weight_masks
from lanes.elimination.cuts import delete_lanes
from lanes.elimination.least_squares import jacobian
from lanes.formulas.parser import FormulaError
from lanes.models import activations
from lanes.models.activations import activation, parse_definition
from lanes.models.layouts import spelling
from lanes.training.engines.fused.activations import machine_code
from tests.models.exact import by_autograd, by_kernel

SWISH = "Swish = z*sigmoid(b*z), b = 1.5"
SMALL = {"samples": 100, "range": (-2, 2), "width": 4, "epochs": 3, "lr": 0.03}
Z = np.linspace(-3.01, 2.97, 16)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("Mish", functional.mish),
        ("ELU", functional.elu),
        ("Gaussian", lambda z: torch.exp(-z * z)),
        ("PReLU", lambda z, a: functional.prelu(z[None], a)[0]),
        ("Snake", lambda z, a: z + (1 - torch.cos(2 * a * z)) / (2 * a)),
    ],
)
def test_the_predefined_ones_also_at_zero_and_far_out(name, truth):
    entry, z = activation(name), np.array([0, -200, 200, *Z[3:]])
    starts = [x for _, x in entry.parameters]
    exact = by_autograd(truth, starts, z)
    np.testing.assert_allclose(by_autograd(entry.function, starts, z), exact, atol=1e-9)
    np.testing.assert_allclose(by_kernel(entry, z), exact, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("A = z² + sinn(z)", "unknown function 'sinn'", "sinn(z)"),
        ("A = π*z + 2z", "no operator", "z"),
        ("A = z*b", "no starting value for 'b'", "b"),
        ("A = z, a = 1", "no parameter of it", "a = 1"),
        ("A = e*z, e = 2", "e and pi are constants", "e = 2"),
        ("A = a*z, a = 1, a = 2", "twice", "a = 2"),
        ("A = a*z, a = z", "no number", "a = z"),
        ("A = a*z, a = 0,5", "decimals with a point", "5"),
        ("A = __import__('os')", "unexpected '_'", "__import__('os')"),
        ("A = sin(z", "not closed", ""),
        ("A = z if z > 0, a = 1", "without 'else'", ", a = 1"),
        ("sin(z)", "has no name", "sin(z)"),
        ("relu = z", "built-in", "relu = z"),
    ],
)
def test_a_mistake_is_marked_where_it_is(text, message, marked):
    with pytest.raises(FormulaError, match=message) as refusal:
        parse_definition(text)
    assert text[refusal.value.position :] == marked


@pytest.mark.parametrize(
    ("text", "message", "z"),
    [
        ("1/z", "pole", 0),
        ("1/(z - 0.33377)^2", "pole", 0.33377),
        ("z/(a + z), a = 40.123", "pole.*starting parameters", -40.123),
        ("tan(z + 0.1)", "pole", math.pi / 2 - 0.1),
        ("1/(1 + cos(z - 0.1))", "pole", 0.1 - math.pi),
        ("log(abs(z - pi))", "pole", math.pi),
        ("abs(z - e)^-0.3", "pole", math.e),
        ("z/abs(z)", "divides by zero", 0),
        ("exp(1/z)", "pole", 0),
        ("z*(z - 0.33377)^-10", "pole", 0.33377),
        ("z*abs(z - e)^-0.3", "pole", math.e),
        ("sin(z)/z^2", "pole", 0),
        ("exp(-z^2)/(z - 5)", "pole", 5),
        ("1/(exp(z) - 2)", "pole", math.log(2)),
        ("1/(z - 2) if z > 1 else z", "pole", 2),
        ("log(sin(z)^2 + exp(z)*(z - 17*pi)^2)", "pole", 17 * math.pi),
        ("1/((z - e)^2 + exp(z)*sin(z - e)^2)", "pole", math.e),
        ("log1p(-exp(-(z - e)^2))", "pole", math.e),
        ("sqrt(z) if z > -1 else z", "not a number", -0.005),
        ("sqrt(z + 2)", "not a number", -2.005),
        ("z^a, a = 2", "not a number", -0.005),
        ("relu(z)^100", "not finite", 2.43),
        ("min(z, 1e300)", "comes to 1e", None),
        ("z + log(-1)", "comes to nan", None),
        ("3", "constant", None),
        ("sin(z)^2 + cos(z)^2", "constant", None),
        ("a*z, a = 0", "constant at its starting", None),
        ("sin(x)", "no z", None),
        ("+".join(["z"] * 200), "at most 250", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_function_that_cannot_train_is_refused_with_the_place(text, message, z):
    with pytest.raises(FormulaError, match=message) as refusal:
        parse_definition(f"Own = {text}")
    assert refusal.value.z == pytest.approx(z, abs=1e-6)


@pytest.mark.parametrize(
    "text", ["z/(abs(z) + 1e-8)", "log(z^2 + 1e-12)", "1/cosh(z)", "log(sigmoid(z))", "z/1e-3"]
)
def test_a_near_miss_is_no_pole(text):
    assert np.isfinite(parse_definition(f"Own(z) = {text}").curve(Z)).all()


@pytest.mark.parametrize(
    ("text", "limit"), [("z*log(|z|)", 0), ("exp(-1/z^2)", 0), ("relu(z)*sin(z)/z + 1", 1), ("z^2/abs(z)", 0)]
)
def test_a_gap_is_filled_even_where_the_function_is_not_smooth(text, limit):
    found = by_kernel(parse_definition(f"Own = {text}"), np.zeros(16))
    assert np.isfinite(found).all()
    assert found[0, 0] == pytest.approx(limit, abs=1e-5)


def test_a_gap_stays_filled_when_a_learnt_parameter_moves_it():
    entry = parse_definition("Own = sin(z - c)/(z - c), c = 0")
    z = torch.linspace(1.5, 2.5, 101)
    torch.testing.assert_close(entry.function(z, torch.tensor(2.0)), torch.sinc((z - 2) / math.pi))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("sign(z)", "slope 0 everywhere"),
        ("1 if z > 0 else -1", "slope 0 everywhere"),
        ("exp(z^2)", "leaves the range of float32 at z = -9"),
        ("(z + 1e7) - 1e7", "loses its digits"),
    ],
)
def test_what_will_train_badly_is_said_in_training_and_in_a_sweep(text, warning, caplog):
    options = SMALL | {"define": f"Own = {text}", "seeds": 1, "epochs": 1}
    for work in lanes.train, lanes.sweep:
        caplog.clear()
        work("max", "Own", engine="torch", **options)
        assert caplog.text.count(warning) == 1


def test_a_torch_function_without_slope_is_warned_of(caplog):
    lanes.register_activation("Own", torch.floor)
    assert "Own has slope 0 everywhere" in caplog.text


def test_a_stored_definition_may_use_a_newer_functions_name_for_a_parameter():
    assert parse_definition("Own = min(z, clip), clip = 6").parameters == (("clip", 6),)


def test_one_name_may_mean_two_things_side_by_side():
    before = activations.activation_names()
    square, cube = (Settings("max", "own", define=f"Own = z^{n};{SWISH}", width=1, depth=1) for n in (2, 3))
    assert (square.model, square.define, cube.define) == ("Own(B)", "Own = z^2", "Own = z^3")
    weights = np.array([1, 0, 0, 1, 0], np.float32)
    assert [run.build_model(weights).predict([[2, 0]])[0] for run in (square, cube)] == [4, 8]
    assert activations.activation_names() == before
    assert [spelling(name) for name in ("Own", "Own - relu (d)")] == ["Own(B)", "Own-ReLU(D)"]
    with pytest.raises(LanesError, match="two definitions"):
        Settings(model="Own", define=["Own = z^2", "own = z^3"])


def test_what_was_built_keeps_its_definition_when_the_name_is_registered_anew(tmp_path):
    lanes.register_activation("Snake", "z + sin(a*z)/a, a = 2")
    result = lanes.train("max", "Snake-ReLU(D)", seeds=1, **SMALL)
    model, x = result.model(), np.array([[0.3, -1.2]])
    expected = model.predict(x)
    assert result.engine == "fused"
    assert result.parameters == 29 + 4 == sum(p.numel() for p in model.parameters())
    lanes.save_model(model, tmp_path / "model.safetensors")
    lanes.register_activation("Snake", torch.tanh)
    loaded = lanes.load_model(tmp_path / "model.safetensors")
    rebuilt = Settings("max", model.network).build_model(model.vector())
    for same in result.model(), loaded, rebuilt, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert same.predict(x) == expected


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_a_parameter_without_effect_stays_at_its_start(engine):
    result = lanes.train("max", "Own", define="Own = z + a^0, a = 3", seeds=1, engine=engine, **SMALL)
    assert np.unique(lanes.learnt_shapes(result.model()).learnt).tolist() == [3]


def test_code_that_nothing_uses_is_freed():
    code = weakref.ref(machine_code(parse_definition("Own = z*1234")))
    for number in range(machine_code.cache_info().maxsize):
        machine_code(parse_definition(f"Own = z + {number}"))
    gc.collect()
    assert code() is None


def test_a_sweep_keeps_the_definition(tmp_path):
    options = SMALL | {"seeds": 2, "store": tmp_path}
    results = lanes.sweep("max", ["Swish", "ReLU"], define=[SWISH, "Unused = z^2"], **options)
    assert results.parameters.values.tolist() == [37 + 8, 37]
    assert lanes.sweep("max", "ReLU", **options).attrs["runs_trained"] == 0
    lanes.register_activation("Swish", "Swish(z) = z * sigmoid(b * z), b=3/2")
    assert lanes.sweep("max", "Swish", **options).attrs["runs_trained"] == 0
    lanes.register_activation("Swish", "z^2")
    assert lanes.sweep("max", "Swish", **options).attrs["runs_trained"] == 2
    assert lanes.sweep_model(results, model="Swish").network.definitions == (parse_definition(SWISH),)


def test_the_commands_take_definitions(cli):
    common = ["--define", SWISH, "--define", "Bell = exp(-z^2)", "--data", "max", "--json", "--seeds", 1]
    common += ["--model", "Swish-Bell(D)", "--width", 4, "--epochs", 2, "--samples", 50]
    assert cli("train", *common).json["parameters"] == 29 + 4
    assert cli("eliminate", *common, "--keep", "Swish").json["runs"][0]["parameters_after"] == 15 + 4
    assert cli("sweep", *common).json["configurations"][0]["parameters"] == 29 + 4
    ours = cli(
        "theory", "--define", "Own = erf(z/s), s = sqrt(2)", "--activation", "Own", "--units", 2, "--json"
    )
    assert ours.json["alpha_c"] == pytest.approx(
        lanes.committee_transition("Erf", 2).alpha_c.item(), rel=1e-6
    )
    refused = cli("train", "--data", "max", "--define", "Own = 1/z", "--model", "Own")
    assert refused.status == 2 and "pole" in refused.err


@pytest.fixture(scope="module")
def trained():
    network = "[Swish:2+ReLU:1 > Snake:2 | PReLU:2 > Swish:1+Tanh:2]"
    return lanes.train("max", network, define=SWISH, seeds=1, batch_norm=True, **SMALL)


def test_learnt_shapes_are_those_of_the_units(trained):
    model = trained.model()
    shapes = lanes.learnt_shapes(model).sel(unit=slice(4, 6))
    assert (shapes.activation.values.tolist(), shapes.layer.values.tolist()) == (["Snake"] * 2, [2, 2])
    a, z = model.shapes["1_0"].detach().numpy().T, shapes.z.values
    assert (a != 1).all()
    np.testing.assert_array_equal(shapes.learnt.sel(parameter=["a"]), a)
    np.testing.assert_allclose(shapes.value, z + np.sin(a * z) ** 2 / a)
    np.testing.assert_allclose(shapes.start[0], z + np.sin(z) ** 2)
    assert lanes.learnt_shapes(Settings().build_model()).sizes["unit"] == 0


def test_analyses_follow_the_shapes(trained):
    model, data = trained.model(), trained.settings[0].load_data()
    x, size = data.test.x.astype(float), model.network.parameters
    for lane in 0, 1:
        np.testing.assert_allclose(
            delete_lanes(model, [lane]).predict(x), model.predict(x, 1 - lane), atol=1e-6
        )
    precise = copy.deepcopy(model).double()
    gradient = torch.autograd.grad(precise(torch.tensor(x)).sum(), list(precise.parameters()))
    rows = jacobian(model.network, model.vector(), x)[1]
    np.testing.assert_allclose(rows.sum(1), torch.cat([g.flatten() for g in gradient]), atol=1e-9)
    assert sum(weight_masks(model.network, "lane").values())[:size].sum() == size - 1
    loss = pytest.approx(trained.runs.test_loss.item(), rel=1e-4)
    for plane in "random", "path", "lanes":
        assert lanes.loss_landscape(model, data, plane=plane, resolution=3).loss.sel(a=0, b=0) == loss
    assert lanes.lane_curvature(model, data).overall > 0


@pytest.mark.parametrize(
    ("name", "share"), [("Power", 0), ("LogAbs", 0), ("Exp", 0), ("Tanh", 1), ("Gaussian", 1), ("Soft", 0.5)]
)
def test_only_a_function_that_levels_off_is_saturated(name, share):
    run = Settings("max", name, define="Soft = tanh(a*z), a = 1", width=2, depth=1, samples=50)
    model = run.build_model()
    with torch.no_grad():
        model.block(0).weight.zero_()
        model.block(0).bias.copy_(torch.tensor([8, -8]))
        for shapes in model.shapes.values():
            shapes[0, 0] = 0.1
    assert lanes.activation_histograms(model, run.load_data()).saturated.item() == share
