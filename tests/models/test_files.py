import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import LaneNet, LanesError, load_model, save_model
from lanes.data.schema import Schema
from lanes.models import activations, files
from lanes.models.layouts import build_network

FIXTURE = Path(__file__).parents[1] / "fixtures" / "model-v1.safetensors"
X = np.linspace(-2, 3, 20).reshape(10, 2)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.safetensors"


def contents(path):
    with safetensors.safe_open(path, "pt") as file:
        return safetensors.torch.load_file(path), file.metadata()


def test_a_file_of_version_1_opens():
    model = load_model(FIXTURE)
    assert contents(FIXTURE)[1]["format_version"] == "1"
    assert (model.settings["data"], model.settings["model"]) == ("max", "ReLU-Identity(D)")
    np.testing.assert_allclose(model.predict([[3, 11], [17, 2]]), [11, 17], atol=0.01)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_model_comes_back_whole(scratch, dtype):
    schema = Schema(("größe", "<b>"), "kind", ("a", "b", "c"), (1.0, 2.0), (3.0, 0.1))
    network = build_network("ReLU-Power-Erf(R)", 5, seed=3, outputs=3, batch_norm=True)
    model = LaneNet(network, schema, settings={"seed": 3}).to(dtype).train()
    model(torch.tensor(X))  # moves the running statistics
    save_model(model, scratch)
    loaded = load_model(scratch)
    assert (loaded.network, loaded.schema, loaded.settings) == (network, schema, {"seed": 3})
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_file_of_version_2_opens_with_its_own_definitions():
    lanes.register_activation("Snake", torch.cos)
    model = load_model(FIXTURE.with_name("model-v2.safetensors"))
    z = X.sum(1)
    np.testing.assert_allclose(model.predict(X), z + np.sin(2 * z) ** 2 / 2 + 3 * z**2, rtol=1e-5)


def test_a_file_with_categories_but_no_encoder_predicts_as_it_did():
    model = load_model(FIXTURE.with_name("model-v1-categories.safetensors"))
    predicted = lanes.predict(model, b"size,colour\n2,red\n3,a=b\n4,2.0")
    np.testing.assert_allclose(predicted.y, [7.0035345, 2.9869068, 4.0140503], rtol=1e-6)


def test_a_file_of_version_4_keeps_its_encoder_its_intervals_and_its_split():
    model = load_model(FIXTURE.with_name("model-v4.safetensors"))
    predicted = lanes.predict(model, b"dose,metal\n100,Pt\n,Ni", interval=0.8)
    np.testing.assert_allclose(
        predicted, [[7.573884, 7.314015, 7.833754], [4.909229, 4.649359, 5.169099]], rtol=1e-5
    )
    doses = np.round(1.25 ** np.arange(40), 2)
    data = lanes.make_data({"dose": doses, "metal": ["Ni", "Pt"] * 20, "y": doses}, seed=7)
    tested = lanes.prediction_errors(model, data).measured.values.ravel()
    assert sorted(tested) == [2.44, 7.45, 55.51, 108.42, 2465.19, 4814.82]


def test_a_file_of_a_function_registered_under_a_name_that_is_now_predefined(scratch, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(activations, "_registry", dict(activations._registry))
        lanes.register_activation("Snake", lambda z: z + z.sin() ** 2)
        save_model(LaneNet(build_network("Snake")), scratch)
        assert load_model(scratch).network.shape_parameters == 0
    with pytest.raises(LanesError, match=r"register_activation\('Snake'"):
        load_model(scratch)


def test_several_outputs_are_saved_and_predicted(scratch):
    model = LaneNet(build_network("ReLU-Sine(D)", 4, outputs=3))
    save_model(model, scratch)
    truth = model(torch.tensor(X)).detach()
    np.testing.assert_array_equal(load_model(scratch).predict(X), truth)
    assert lanes.predict(model, X).to_dict("list") == dict(
        zip(["y1", "y2", "y3"], truth.T.tolist(), strict=True)
    )


@given(position=st.integers(0, 10**6), byte=st.integers(0, 255), cut=st.booleans())
def test_damage_is_noticed_or_harmless(scratch, position, byte, cut):
    damaged = bytearray(FIXTURE.read_bytes())
    position %= len(damaged)
    damaged[position] = byte
    scratch.write_bytes(damaged[: position if cut else None])
    try:
        model = load_model(scratch)
    except LanesError as error:
        assert scratch.name in str(error)
    else:
        np.testing.assert_array_equal(model.predict(X), load_model(FIXTURE).predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": "5"}, "version 5.*Upgrade"),
        ({"format": "other"}, "no lanes model"),
        ({"network": "[ReLU:10000 > ReLU:10000]"}, "fewer weights"),
        ({"network": "[ReLU:1]"}, "damaged"),
        ({"schema": "[]"}, "damaged"),
        ({"schema": json.dumps({"inputs": ["a", "b"], "input_scale": [1]})}, "damaged"),
        ({"schema": json.dumps({"inputs": ["a", "b"], "target_scale": "big"})}, "damaged"),
        ({"settings": "[" * 100_000}, "damaged"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(scratch, change, message):
    tensors, metadata = contents(FIXTURE)
    metadata = {name: value for name, value in (metadata | change).items() if name != "sha256"}
    safetensors.torch.save_file(tensors, scratch, metadata | {"sha256": files._checksum(metadata, tensors)})
    with pytest.raises(LanesError, match=message):
        load_model(scratch)


def test_a_registered_activation_must_be_the_same_on_loading(scratch, monkeypatch):
    lanes.register_activation("Bump", lambda z: torch.exp(-z * z))
    save_model(LaneNet(build_network("Bump")), scratch)
    assert load_model(scratch).network.lane_names == ("Bump",)
    lanes.register_activation("Bump", torch.cos)
    with pytest.raises(LanesError, match="different function"):
        load_model(scratch)
    monkeypatch.delitem(activations._registry, "Bump")
    with pytest.raises(LanesError, match=r"register_activation\('Bump'"):
        load_model(scratch)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"earlier")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(LanesError, match="No space left"):
        save_model(load_model(FIXTURE), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
