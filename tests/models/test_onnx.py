import numpy as np
import onnxruntime
import torch

import lanes
from lanes.models.activations import activation_names


def test_every_activation_exports_with_its_scaling_for_any_number_of_rows(tmp_path):
    z = np.random.default_rng(0).normal(size=(60, 3))
    x = np.column_stack([1.7e9 + z[:, 0], z[:, 1], np.exp(3 * z[:, 2])])  # a timestamp, and a long tail
    data = lanes.make_data(x, np.column_stack([1e12 + z[:, 0], z[:, 1] - z[:, 2]]))
    assert data.schema.log_scales
    layer = " | ".join(f"{name}:2" for name in activation_names())
    model = lanes.Settings(data, f"[{layer}]").build_model()
    rows = {"x": {0: torch.export.Dim("rows")}}
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, dtype=torch.float64),),
        tmp_path / "m.onnx",
        dynamic_shapes=rows,
        verbose=False,
    )
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": x})
    np.testing.assert_allclose((found - model.predict(x)) / data.train.y.std(0), 0, atol=3e-4)


def test_whole_numbers_and_float32_lose_nothing_to_a_large_offset():
    seconds = 2**30 + 128 * np.arange(50)[:, None]  # float32 holds these exactly, but not their mean
    model = lanes.Settings(lanes.make_data(seconds, np.sin(np.arange(50)))).build_model()
    for x in (torch.tensor(seconds), torch.tensor(seconds).float()):
        np.testing.assert_allclose(model(x).detach()[:, 0], model.predict(seconds), atol=1e-6)
