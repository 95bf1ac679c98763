import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from lanes import LaneNet
from lanes.data.schema import Schema
from lanes.models.averaging import mean_model
from lanes.models.layouts import build_network

NAMES = ("ReLU", "LogExp-Sine(D)", "Snake-PReLU(E)", "Tanh-Snake(S)", "PReLU-LogExp(MM)", "Snake-Tanh(R)")


@given(
    st.lists(st.tuples(st.sampled_from(NAMES), st.integers(2, 4)), min_size=1, max_size=4), st.integers(1, 3)
)
def test_the_mean_model_gives_the_mean_of_the_outputs(members, outputs):
    schema, random = Schema(("a", "b"), "y", (), (1.0, 2.0), (3.0, 0.5), 10.0, 7.0), np.random.default_rng(0)
    models = [LaneNet(build_network(name, 4, depth, outputs=outputs), schema) for name, depth in members]
    for model in models:
        model.load_vector(
            random.uniform(0.1, 0.5, len(model.vector())) * random.choice([-1, 1], len(model.vector()))
        )
    x = torch.tensor(random.normal(size=(9, 2)))
    expected = torch.stack([model(x) for model in models]).mean(0)
    torch.testing.assert_close(mean_model(models)(x), expected, rtol=1e-5, atol=1e-5)
