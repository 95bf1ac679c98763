"""What every analysis starts from: a model checked against its data, which can be run without changing it."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from lanes.data.alignment import aligned
from lanes.data.catalogue import SOURCES, load_data
from lanes.data.dataset import Data, Split, thin
from lanes.data.tasks import Task
from lanes.models.module import LaneNet, Lanes, Trace, check_model, precise, rows_at_once
from lanes.utils.errors import LanesError, choose, quote
from lanes.utils.threads import cpu_threads
from lanes.utils.values import plain
from lanes.utils.watching import checkpoint, stoppable

SAMPLES = 2000
"""How many samples an average is taken over, unless the caller says."""

_CELLS_AT_ONCE = 2**22
_ONE_THREAD_PARAMETERS = 50_000

P = ParamSpec("P")
R = TypeVar("R")


def quiet(analysis: Callable[P, R]) -> Callable[P, R]:
    """A diverged model gives NaN and inf, not warnings. Autograd is off until an analysis asks for it.

    A small model gets one thread: while training keeps the cores busy, more would only wait for each other.
    """

    @wraps(analysis)
    def run(*arguments: P.args, **keywords: P.kwargs) -> R:
        models = [given for given in (*arguments, *keywords.values()) if isinstance(given, LaneNet)]
        large = any(model.network.parameters > _ONE_THREAD_PARAMETERS for model in models)
        threads = nullcontext() if large else cpu_threads(1)
        with threads, np.errstate(all="ignore"), torch.inference_mode(False), torch.no_grad():
            return analysis(*arguments, **keywords)

    return run


class Probe:
    """A model in evaluation mode, with the lanes `off` silenced, and the data to try it on.

    With a `target`, both are cut down to that one.
    """

    def __init__(
        self, model: LaneNet, data: Data | str, off: Lanes = (), target: str | int | None = None
    ) -> None:
        self.data = _as_trained(check_model(model), plain(data))
        _check_fit(model, self.data)
        if target is not None:
            number = self.data.schema.target_number(target)
            model, self.data = model.for_target(number), self.data.for_target(number)
        self.model, self.network, self.schema = model, model.network, self.data.schema
        self.task = Task.of(model.schema if model.schema.targets else self.schema, model.settings)
        self.off = self.network.find_lanes(off)
        self.device = next(model.parameters()).device
        self.precise = precise(self.device)
        # Another thread may be using the model, so it is copied rather than switched to and fro.
        if any(m.training for m in model.modules()) or not all(p.requires_grad for p in model.parameters()):
            self.detach()

    def detach(self) -> LaneNet:
        """Go on with a copy of the model, which the analysis is free to change."""
        self.model = copy.deepcopy(self.model).eval().requires_grad_()
        return self.model

    def samples(self, split: str, limit: int | None) -> Split:
        """A split, thinned evenly to at most `limit` samples: the same ones every time."""
        if not len((rows := self.data.splits[choose("split", split, self.data.splits)]).y):
            raise LanesError(
                f"The model was trained on every row that could be in the {split} split of "
                f"{quote(self.data.name)}. A search's model and an estimator's use their validation rows. "
                "Choose another split, or new rows."
            )
        return thin(rows, limit)

    def tensor(self, values: np.ndarray) -> Tensor:
        # Inputs such as timestamps lose their digits in float32 unless they are scaled first.
        return torch.tensor(np.ascontiguousarray(values), dtype=self.precise, device=self.device)

    def batches(self, x: np.ndarray) -> tuple[Tensor, ...]:
        """`x` in parts whose traces are of a modest size, and soon done."""
        cells = self.network.inputs + sum(layer.width for layer in self.network.layers)
        return self.tensor(x).split(min(max(1, _CELLS_AT_ONCE // cells), rows_at_once(self.network)))

    def pairs(self, x: np.ndarray, y: np.ndarray) -> list[tuple[Tensor, Tensor]]:
        """Those parts, each with its targets."""
        parts = self.batches(x)
        return list(zip(parts, self.tensor(y).split(len(parts[0])), strict=True))

    def trace(self, x: Tensor) -> Trace:
        checkpoint()
        return self.model.trace(x, self.off)

    def in_units(self, output: Tensor) -> Tensor:
        """A trace's output in the user's units."""
        return self.model.schema.task.in_units(output.to(self.precise))

    def output(self, x: np.ndarray, off: Lanes | None = None) -> Tensor:
        """(samples, outputs) in the user's units."""
        off = self.off if off is None else off
        parts = stoppable(self.batches(x))
        return torch.cat([self.in_units(self.model.trace(part, off).output) for part in parts])

    def scores(self, x: np.ndarray, y: np.ndarray, off: Lanes | None = None) -> tuple[float, float]:
        """Return the mean loss in the user's units, without regularisation, and the accuracy."""
        scored = self.output(x, off), self.tensor(y)
        return self.task.losses_in_units(*scored).mean().item(), self.task.hits(*scored).mean().item()

    def total_loss(self, x: Tensor, y: Tensor) -> Tensor:
        return self.task.losses_in_units(self.in_units(self.trace(x).output), y).sum()

    def attrs(self, plot: str, **more: Any) -> dict[str, Any]:
        """Plain values, so that every result can be written as netCDF."""
        off = ", ".join(self.network.lane_names[lane] for lane in self.off)
        name = self.model.settings.get("model", self.network)
        return {"plot": plot, "model": str(name), "data": self.data.name, "off": off, **more}


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()


def named(dims: str | tuple[str, ...], values: Any, long_name: str) -> tuple[Any, Any, dict[str, str]]:
    """A variable for `xr.Dataset`."""
    return dims, values, {"long_name": long_name}


def _as_trained(model: LaneNet, data: object) -> Data:
    """Give the data split as they were for the model, so that no training row is taken for a test row."""
    data = load_data(data) if isinstance(data, str) else data
    if not isinstance(data, Data):
        raise LanesError(
            f"The data is a {type(data).__name__}. Give a data set's name, or the result of "
            "`lanes.load_data`, `lanes.make_data` or `lanes.read_data`."
        )
    if data.columns:
        of_a_table = model.schema.columns or model.schema.input_scale
        same_table = of_a_table and not set(model.schema.inputs).isdisjoint(data.schema.inputs)
        return aligned(data, model.schema) if same_table else data
    source, seed = SOURCES.get(data.name), model.settings.get("data_seed", data.seed)
    if source and source.group == "real" and model.settings.get("data") == data.name and seed != data.seed:
        return load_data(data.name, samples=model.settings.get("samples"), seed=seed)
    return data


def _check_fit(model: LaneNet, data: Data) -> None:
    mine, theirs, remedy = model.schema, data.schema, "Give data of the kind that the model was trained on."
    if (len(mine.inputs), model.network.outputs) != (len(theirs.inputs), theirs.outputs):
        raise LanesError(
            f"The model has {len(mine.inputs)} input(s) and {model.network.outputs} output(s), but "
            f"{quote(data.name)} needs {len(theirs.inputs)} and {theirs.outputs}. {remedy}"
        )
    for what in ("inputs", "classes", "targets"):
        own, given = getattr(mine, what), getattr(theirs, what)
        if own != given and (set(own) == set(given) or (what != "inputs" and own)):
            raise LanesError(
                f"The model's {what} are {quote(', '.join(own))}, but those of {quote(data.name)} are "
                f"{quote(', '.join(given))}. {remedy}"
            )
