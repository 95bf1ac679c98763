import numpy as np
import onnxruntime
import torch

import lanes
from lanes.models.activations import activation_names


def test_every_activation_exports_with_its_scaling_for_any_number_of_rows(tmp_path):
    x = np.random.default_rng(0).normal(50, 9, (40, 3))
    data = lanes.make_data(x, np.column_stack([1000 * x[:, 0], x[:, 1] - x[:, 2]]))
    layer = " | ".join(f"{name}:2" for name in activation_names())
    model = lanes.Settings(data, f"[{layer}]").build_model()
    rows = {"x": {0: torch.export.Dim("rows")}}
    torch.onnx.export(model, (torch.zeros(2, 3),), tmp_path / "m.onnx", dynamic_shapes=rows, verbose=False)
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": x.astype(np.float32)})
    np.testing.assert_allclose((found - model.predict(x)) / data.train.y.std(0), 0, atol=1e-4)
