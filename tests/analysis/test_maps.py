import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lanes
from tests.analysis.subjects import DQL, HAND_BUILT, data, model

LAYOUTS = ["Tanh(B)", "ReLU-Sine(S)", "ReLU-Sine(E)", "ReLU-Sine(R)", "Sine-Sine(D)", "ReLU-Tanh-LogExp(T)"]
LAYOUTS += ["ReLU-Sine-Tanh-Sigmoid(Q)", "ReLU-Sine(MM)", DQL, HAND_BUILT]


def points(result):
    return np.stack(np.meshgrid(result.x, result.y), -1).reshape(-1, 2)


def test_error_map_is_the_squared_error_over_the_ood_range():
    net = model()
    result = lanes.error_map(net, data("sine"), view=((0, 2), (5, 9)), resolution=4)
    assert result.x.values.tolist() == [0.25, 0.75, 1.25, 1.75]
    expected = (net.predict([[0.75, 8.5]])[0] - np.sin(9.25)) ** 2
    assert result.error.sel(x=0.75, y=8.5) == pytest.approx(expected, rel=1e-5)
    whole = lanes.error_map(net, "sine")
    assert whole.x.view == pytest.approx([0, 8 * np.pi])
    assert whole.x.trained == pytest.approx([0, 4 * np.pi])


def test_a_slice_holds_other_inputs_at_the_median_or_where_asked():
    net, three = model("three"), data("three")
    result = lanes.error_map(net, three, inputs=("c", "a"), at={"b": 7}, resolution=3)
    assert (result.x.long_name, result.y.long_name, result.attrs["slice"]) == ("c", "a", 1)
    np.testing.assert_allclose(result.target, (result.y + 14 * result.x).transpose("y", "x"))
    line = lanes.error_map(net, three, inputs="a")
    _, b, c = np.median(three.train.x, 0)
    np.testing.assert_allclose(line.target, line.x + 2 * b * c, rtol=1e-6)


def test_without_a_known_function_the_samples_give_the_error():
    net, table = model("table"), data("table")
    result = lanes.error_map(net, table, inputs=(2, 0))
    x, y = (np.concatenate(parts) for parts in zip(table.validation, table.test, strict=True))
    assert "error" not in result
    np.testing.assert_array_equal(result.sample_x, x[:, 2])
    np.testing.assert_allclose(result.sample_error, (net.predict(x) - y) ** 2, rtol=1e-4)


def test_decision_regions_are_the_model_s_choices():
    net = model("circle", seed=3)
    result = lanes.error_map(net, data("circle"), resolution=9)
    probability = net.predict(points(result))
    np.testing.assert_allclose(result.probability.values.reshape(2, -1).T, probability, rtol=1e-5)
    np.testing.assert_array_equal(result.prediction.values.ravel(), probability.argmax(1))


def test_confusion_matrix_counts_every_pair():
    net, digits = model("digits"), data("digits")
    result = lanes.confusion_matrix(net, digits)
    chosen = net.predict(digits.test.x).argmax(1)
    expected = [[((digits.test.y == a) & (chosen == p)).sum() for p in range(10)] for a in range(10)]
    np.testing.assert_array_equal(result["count"], expected)
    assert result.accuracy == np.mean(chosen == digits.test.y)
    assert lanes.error_map(net, digits).identical(result)


@given(
    name=st.sampled_from(LAYOUTS),
    by=st.sampled_from(["lane", "activation", "auto"]),
    batch_norm=st.booleans(),
    seed=st.integers(0, 99),
    off=st.sampled_from([(), (0,)]),
)
def test_contributions_plus_bias_are_the_output(name, by, batch_norm, seed, off):
    net = model("sine", name, 12, batch_norm, seed)
    result = lanes.lane_contributions(net, data("sine"), by=by, off=off, resolution=5)
    expected = net.predict(points(result), off).reshape(5, 5)
    np.testing.assert_allclose(result.contribution.sum("lane") + result.bias, expected, atol=1e-5)
    np.testing.assert_allclose(result.output, expected, atol=1e-5)


def test_a_lane_s_part_is_what_is_lost_without_it():
    net = model("sine", HAND_BUILT)
    result = lanes.lane_contributions(net, data("sine"), resolution=4)
    assert [*result.earlier_lane.values, *result.lane.values] == list(net.network.lane_names)
    for lane, part in enumerate([*result.effect.values, *result.contribution.values]):
        lost = net.predict(points(result)) - net.predict(points(result), lane)
        np.testing.assert_allclose(part.ravel(), lost, atol=1e-6)


def test_contributions_are_in_the_user_s_units():
    net, table = model("table"), data("table")
    result = lanes.lane_contributions(net, table, inputs=[2], resolution=6)
    x = np.tile(np.median(table.train.x, 0), (6, 1))
    x[:, 2] = result.x
    assert np.ptp(result.output.values) > 1  # lost if the timestamp-sized input met float32 unscaled
    np.testing.assert_allclose(result.contribution.sum("lane") + result.bias, net.predict(x), rtol=1e-6)


def test_by_activation_divides_a_mixed_lane():
    net = model("sine", "ReLU-Sine(E)")
    result = lanes.lane_contributions(net, data("sine"), by="auto", resolution=3)
    with torch.no_grad():
        z = net.trace(torch.tensor(points(result))).preactivations[-1]
        expected = z[:, 4:].sin() @ net.block(-1).weight[0, 4:]
    np.testing.assert_allclose(result.contribution.sel(lane="Sine").values.ravel(), expected, atol=1e-6)


def test_contributions_by_class_add_up_to_the_right_class_s_lead():
    net, (x, y) = model("digits", DQL), data("digits").test
    result = lanes.lane_contributions(net, data("digits"))
    logits = net(torch.tensor(x)).detach().numpy()
    lead = [(logits[y == c, c] - logits[y == c].mean(1)).mean() for c in range(10)]
    total = result.by_class.sum("lane") + result.bias - result.bias.mean()
    np.testing.assert_allclose(total, lead, atol=1e-6)


def test_a_plane_classifier_has_maps_of_its_logits():
    net = model("circle")
    result = lanes.lane_contributions(net, data("circle"), resolution=3)
    logits = net(torch.tensor(points(result))).detach().T.reshape(2, 3, 3)
    np.testing.assert_allclose(result.contribution.sum("lane") + result.bias, logits, atol=1e-6)


def test_unit_maps_hold_every_activation():
    net = model("sine", HAND_BUILT)
    maps = lanes.unit_maps(net, data("sine"), resolution=3)
    for layer, a in zip(maps.values, net.trace(torch.tensor(points(maps))).activations, strict=True):
        np.testing.assert_allclose(layer[: a.shape[1]].reshape(-1, 9).T, a.detach(), atol=1e-6)
        assert np.isnan(layer[a.shape[1] :]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"view": (2, 1)}, "Give .low, high."),
        ({"view": (0, np.inf)}, "Give .low, high."),
        ({"view": "wide"}, "Give .low, high."),
        ({"view": 3}, "Give .low, high."),
        ({"resolution": 1}, "from 2 to"),
        ({"inputs": ("a", "a")}, "two different"),
        ({"inputs": ("a", "z")}, "Choose from: a, b, c"),
        ({"inputs": (0, 3)}, "from 0 to 2"),
        ({"at": {"a": 1}}, "is an axis"),
        ({"at": {"c": "high"}}, "Give a number"),
        ({"at": [1]}, "inputs and their values"),
        ({"off": "Tanh"}, "Choose from: ReLU, Sine"),
    ],
)
def test_bad_options_name_the_remedy(options, words):
    with pytest.raises(lanes.LanesError, match=words):
        lanes.error_map(model("three"), data("three"), **options)


def test_a_map_of_a_table_lies_over_its_numbers_and_every_point_is_a_possible_row():
    random = np.random.default_rng(0)
    metals = random.choice(["Ni", "Pd", "Pt"], 400, p=[0.2, 0.45, 0.35])
    frame = pd.DataFrame({"metal": metals, "a": random.random(400), "b": random.random(400)})
    table = lanes.make_data(frame.assign(y=frame.a * frame.b), "y")
    net = lanes.Settings(table, width=8).build_model()

    def expected(metal, a, b):
        return net.predict(pd.DataFrame({"metal": metal, "a": a, "b": b}))

    for at, metal in (None, "Pd"), ({"metal=Ni": 1}, "Ni"), ({"metal=Pd": 0}, "Pt"):
        found = lanes.error_map(net, table, at=at, resolution=3)
        np.testing.assert_allclose(found.prediction.values.ravel(), expected(metal, *points(found).T), 1e-5)
    bands = lanes.error_map(net, table, inputs="metal=Pt", at={"a": 0.1, "b": 0.9}, resolution=4)
    np.testing.assert_allclose(bands.prediction, expected(["Pd", "Pd", "Pt", "Pt"], 0.1, 0.9), 1e-5)


@pytest.mark.parametrize(("inputs", "axes"), [(["kind", "a"], ["a"]), (["kind"], ["kind=p", "kind=q"])])
def test_categories_are_axes_only_where_there_is_no_number(inputs, axes):
    frame = pd.DataFrame({"kind": list("pqr") * 20, "a": np.arange(60) / 7, "y": np.arange(60) % 11 / 3})
    table = lanes.make_data(frame, "y", inputs=inputs)
    found = lanes.error_map(lanes.Settings(table, width=4).build_model(), table, resolution=2)
    assert [found[dim].long_name for dim in "xy" if dim in found.dims] == axes
