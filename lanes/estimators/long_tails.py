"""Logarithms of the inputs that have a long tail, which would otherwise crowd most rows into one corner."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from lanes.data.dataset import Data, Split
from lanes.data.preparation import scaled_schema
from lanes.models.module import LaneNet
from lanes.models.network import Lane, Network
from lanes.models.weights import vector_size

_SKEWED = 1.0
_FEWEST_VALUES = 5
_SPANS = 2.0 ** np.arange(-5, 3)  # in standard deviations: how far from its short end an input stays linear


class LongTails:
    """A layer with a unit for each input: Identity for the first `plain`, and Log1p for the others.

    `data` is the data set behind that layer.
    """

    def __init__(self, data: Data) -> None:
        self._schema = data.schema
        x = data.schema.scale_inputs(np.concatenate([data.train.x, data.validation.x]))
        bends = [_bend(column) for column in x.T]
        self._order = np.argsort([bend is not None for bend in bends], kind="stable")
        self._slopes, self._offsets = np.array([bends[place] or (1.0, 0.0) for place in self._order]).T
        self.plain = bends.count(None)
        self.found = self.plain < len(bends)
        train, validation, test = (
            Split(self._bent(x), y) for x, y in (data.train, data.validation, data.test)
        )
        rows = scaled_schema(data.schema, Split(*map(np.concatenate, zip(train, validation, strict=True))))
        scaling: dict[str, Any] = {"input_shift": rows.input_shift, "input_scale": rows.input_scale}
        inputs = tuple(data.schema.inputs[place] for place in self._order)
        schema = replace(data.schema, inputs=inputs, input_low=(), input_high=(), **scaling)
        self.data = replace(data, schema=schema, train=train, validation=validation, test=test)

    def _bent(self, x: np.ndarray) -> np.ndarray:
        z = self._schema.scale_inputs(x)[:, self._order] * self._slopes + self._offsets
        z[:, self.plain :] = np.log1p(z[:, self.plain :].clip(0))
        return z

    @torch.no_grad()
    def in_front_of(self, model: LaneNet) -> LaneNet:
        """A model of `data` with the layer as its first module, so that it takes the inputs as they were."""
        behind, inputs = model.network, len(self._order)
        layer = Lane(((("Identity", self.plain), ("Log1p", inputs - self.plain)),))
        network = Network(((layer,), *behind.modules), inputs, behind.outputs)
        opening = np.zeros((inputs, inputs))
        opening[np.arange(inputs), self._order] = self._slopes
        weights = np.concatenate(
            [opening.ravel(), self._offsets, np.asarray(model.vector())], dtype=np.float32
        )
        assert len(weights) == vector_size(network)
        whole = LaneNet(network, self._schema, weights=weights, settings=model.settings)
        scaling = whole.block(1)  # takes over the scaling that the model did itself
        scaling.weight.div_(torch.tensor(model.schema.input_scale))
        scaling.bias.sub_(scaling.weight @ torch.tensor(model.schema.input_shift))
        return whole


def _bend(values: np.ndarray) -> tuple[float, float] | None:
    """The slope and offset under which the logarithm is least skewed, or None if none is needed."""
    if len(np.unique(values)) < _FEWEST_VALUES or abs(skew := _skew(values)) < _SKEWED:
        return None
    side = np.sign(skew)
    end = (side * values).min()
    span = min(_SPANS, key=lambda span: abs(_skew(np.log1p((side * values - end) / span))))
    return side / span, -end / span


def _skew(values: np.ndarray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / max(values.std() ** 3, 1e-300))
