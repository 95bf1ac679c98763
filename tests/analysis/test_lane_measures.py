import math

import numpy as np
import pytest
import torch

import lanes
from lanes.analysis.lane_statistics import lane_statistics
from tests.analysis.subjects import DQL, HAND_BUILT, data, held_out_loss, loss, model


@pytest.mark.parametrize(
    ("kind", "name"), [("sine", DQL), ("table", HAND_BUILT), ("digits", "ReLU-Sine(MM)")]
)
def test_gradients_equal_autograd_s(kind, name):
    net, (x, y) = model(kind, name, batch_norm=kind == "digits"), data(kind).test
    result, inputs = lanes.activation_gradients(net, data(kind)), []
    for layer in net.layers[1:]:
        layer.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    total = loss(net(torch.tensor(x, dtype=torch.float64)), y) * len(y)
    gradients = torch.autograd.grad(total, inputs)
    for number, (layer, a, gradient) in enumerate(zip(net.network.hidden, inputs, gradients, strict=True)):
        assert int(result.gradient[number].count()) == len(layer.lanes)
        for lane, units in layer.lanes.items():
            found = result.isel(layer=number, lane=lane)
            assert found.gradient == pytest.approx(gradient[:, units].abs().mean().item(), rel=1e-5)
            product = (gradient * a)[:, units].abs().mean().item()
            assert found.gradient_x_activation == pytest.approx(product, rel=1e-5)


def test_the_last_layer_s_gradient_is_residual_times_weight():
    net, (x, y) = model(), data("sine").test
    result = lanes.activation_gradients(net, data("sine"), off="ReLU")
    expected = 2 * np.abs(net.predict(x, "ReLU") - y).mean() * net.block(-1).weight[0, 4:].abs().mean().item()
    assert result.gradient.sel(layer=2, lane="Sine") == pytest.approx(expected, rel=1e-5)
    assert result.gradient.sel(lane="ReLU").values.tolist() == [0, 0]


def test_gradients_with_several_targets_are_those_of_the_standardised_loss():
    x = np.random.default_rng(0).uniform(1, 3, (100, 2))
    table = lanes.make_data(x, np.column_stack([1e6 * x[:, 0] * x[:, 1], x[:, 0] / 1000]))
    net, (x, y) = lanes.Settings(table, "Tanh(B)").build_model(), table.test
    errors = (net.predict(x) - y) / table.train.y.std(0)
    expected = np.abs(errors @ net.block(-1).weight.detach().numpy()).mean()  # the mean of two has slope 2/2
    assert lanes.activation_gradients(net, table).gradient[-1].item() == pytest.approx(expected, rel=1e-4)


def test_lane_statistics_agree_with_the_analyses():
    net, (x, y) = model("table", HAND_BUILT), data("table").test
    found = lane_statistics(net, x, y, ([net.network], net.vector()[None]))
    gradients = lanes.activation_gradients(net, data("table"))
    np.testing.assert_allclose(found["gradient"][0], gradients.gradient.values[[0, 0, 2, 2], range(4)])
    spreads = [(net.predict(x) - net.predict(x, lane)).std() for lane in (2, 3)]
    np.testing.assert_allclose(found["contribution"][0, 2:], spreads, rtol=1e-4)


def test_lane_statistics_of_many_runs_are_each_runs_own():
    values = {"width": 6, "epochs": 1, "batch_norm": True, "double_softmax": True, "samples": 100}
    result = lanes.train("xor", "Snake-ReLU-Tanh(R)", seeds=3, lr=0.01, **values)
    held = result.settings[0].load_data()
    runs = [run.network() for run in result.settings], result.weights
    found = lane_statistics(result.model(0), *held.test, runs)
    for run in range(3):
        truth = lanes.activation_gradients(result.model(run), held).gradient_x_activation.values[-1]
        np.testing.assert_allclose(found["gradient_activation"][run], truth, rtol=1e-5)


@pytest.mark.parametrize("kind", ["table", "digits"])
def test_ablation_scores_each_lane_and_any_set(kind):
    net, (x, y) = model(kind, "ReLU-Sine-Tanh(T)", 9), data(kind).test
    result = lanes.lane_ablation(net, data(kind), off=["tanh", 0])
    cases = {"nothing": (), "ReLU": (0,), "Sine": (1,), "Tanh": (2,), "ReLU, Tanh": (0, 2)}
    assert result.without.values.tolist() == list(cases)
    expected = np.array([held_out_loss(net, kind, off).item() for off in cases.values()])
    np.testing.assert_allclose(result.loss, expected, rtol=1e-5)
    np.testing.assert_allclose(result.increase, expected - expected[0], atol=1e-5 * expected[0])
    if kind == "digits":
        right = np.array([np.mean(net.predict(x, off).argmax(1) == y) for off in cases.values()])
        np.testing.assert_allclose(result.accuracy_lost, right[0] - right)
    chosen = lanes.lane_ablation(net, data(kind), sets=[(2, 0), "Sine"])
    assert chosen.loss.equals(result.loss.sel(without=["nothing", "ReLU, Tanh", "Sine"]))


@pytest.mark.parametrize(("kind", "options"), [("table", {}), ("circle", {"double_softmax": True})])
def test_the_loss_is_the_one_that_training_reports(kind, options):
    trained = lanes.train(data(kind), width=8, seeds=1, lr=0.01, epochs=2, engine="torch", **options)
    result = lanes.lane_ablation(trained.model(), data(kind))
    assert result.loss.sel(without="nothing") == pytest.approx(trained.runs.test_loss.item(), rel=1e-4)


def test_switching_off_a_lane_that_is_not_finite_mends_the_loss():
    net = model()
    with torch.no_grad():
        net.block(1, 0).weight.fill_(math.nan)
    assert np.isfinite(lanes.lane_ablation(net, data("sine")).loss).values.tolist() == [False, True, False]


def test_histograms_count_dead_units_and_saturated_values():
    net, x = model("line", "[ReLU:4 | Tanh:2 | Sine:2]"), data("line").test.x[:, 0]
    with torch.no_grad():
        net.block(0).weight[:, 0] = torch.tensor([1, 1, -1, 1, 2, 0.1, 50, 1])
        net.block(0).bias[:] = torch.tensor([0, -9, 0, 9, 0, 0, 0, 0])
    result = lanes.activation_histograms(net, data("line"), bins=5).sel(layer=1)
    assert result.dead.values.tolist() == [0.25, 0, 0]
    flat = np.mean(1 - np.tanh(2 * x) ** 2 < 0.05) / 2
    assert flat > 0
    assert result.saturated.values == pytest.approx([0, flat, 0])
    counts, edges = np.histogram(np.maximum([x, x - 9, -x, x + 9], 0), 5)
    np.testing.assert_allclose(result.share[0], counts / counts.sum())
    assert (result.low[0], result.high[0]) == pytest.approx((edges[0], edges[-1]))


def test_saliency_is_the_gradient_of_a_lane_s_part_of_the_score():
    net, digits = model("digits"), data("digits")
    result = lanes.lane_images(net, digits, units=9)
    x, y = torch.tensor(digits.test.x).requires_grad_(), torch.tensor(digits.test.y).long()
    logits = net(x, off="ReLU")
    (gradient,) = torch.autograd.grad((logits[range(len(y)), y] - logits.mean(1)).sum(), x)
    expected = gradient.abs().mean(0).numpy() * digits.schema.input_scale
    sine = result.sel(lane="Sine")
    np.testing.assert_allclose(sine.saliency.values.ravel(), expected, rtol=1e-4)
    assert sorted(sine.unit.values) == [4, 5, 6, 7]
    np.testing.assert_array_equal(
        sine.weights.values.reshape(4, 64), net.block(0).weight.detach()[sine.unit.values]
    )
