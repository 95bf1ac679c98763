"""Untrained models on small data sets of every kind, for the tests of the analyses and their plots."""

from functools import cache

import numpy as np
import torch

import lanes
from lanes.models.layouts import build_network

DQL = "ReLU-Sine-Tanh-Identity(DQL)"
HAND_BUILT = "[Tanh:3 | Sine:2+ReLU:2] [Sine:2 > GELU:3 | Sine:4 > Sine:1]"


@cache
def data(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 4)) * [1, 10, 0.1, 5] + [0, 100, 1.7e9, 0]
    makers = {
        "sine": lambda: lanes.load_data("sine", samples=200),
        "line": lambda: lanes.load_data("y = sin(x)", samples=200, range=(-3, 3)),
        "three": lambda: lanes.load_data("y = a + 2*b*c", samples=200, range=(1, 2)),
        "table": lambda: lanes.make_data(x, 5000 + 300 * x[:, 0] + x[:, 1]),
        "circle": lambda: lanes.load_data("circle", samples=200),
        "bands": lambda: lanes.make_data(
            x[:, :1], np.array(["a", "b", "c"])[np.digitize(x[:, 0], [-0.5, 0.5])]
        ),
        "digits": lambda: lanes.load_data("digits", samples=400),
    }
    return makers[kind]()


KINDS = ("sine", "line", "three", "table", "circle", "bands", "digits")


def model(kind="sine", name="ReLU-Sine(D)", width=8, batch_norm=False, seed=0):
    schema = data(kind).schema
    shape = {"inputs": len(schema.inputs), "outputs": schema.outputs, "batch_norm": batch_norm}
    return lanes.LaneNet(build_network(name, width, **shape), schema, seed=seed).eval()


def diverged(kind="sine", name="ReLU-Sine(D)", value=np.nan):
    broken = model(kind, name)
    broken.load_vector(broken.vector() * np.float32(value))
    return broken


def loss(output, y):
    """The mean loss of a model's output, written without the library."""
    if output.shape[1] == 1:
        return ((output[:, 0] - torch.tensor(y)) ** 2).mean()
    return torch.nn.functional.cross_entropy(output, torch.tensor(y).long())


def held_out_loss(net, kind, off=()):
    x, y = data(kind).test
    return loss(net(torch.tensor(x, dtype=torch.float64), off), y)
