import numpy as np
import pytest
import torch

import lanes
from lanes.training.residual import train_residual


def test_both_forms_learn_at_equal_size_and_repeat_whatever_torchs_seed():
    data = lanes.load_data("multiplication", samples=600)
    found = train_residual(data, ["ReLU", "Own = z*sigmoid(b*z), b = 1"], seeds=1, lr=1e-2, epochs=4)
    assert found.test_loss.shape == (2, 2, 1, 1)
    assert (found.test_loss < 0.1 * data.test.y.var()).all()
    np.testing.assert_allclose(found.parameters, found.parameters.mean(), rtol=0.02)
    torch.manual_seed(5)
    again = train_residual(data, "ReLU", seeds=1, lr=1e-2, epochs=4)
    assert again.test_loss.equals(found.test_loss.sel(activation=["ReLU"]))


def test_classes_and_a_run_that_diverges():
    found = train_residual("digits", "GELU", seeds=1, lr=1e-2, epochs=2)
    assert (found.test_loss < 0.5 * np.log(10)).all()
    assert train_residual("digits", "Own = exp(z^2)", seeds=1, lr=100, epochs=1).test_loss.isnull().all()
    with pytest.raises(lanes.LanesError, match="two definitions"):
        train_residual("digits", ["Own = z^2", "Own = z^3"])
