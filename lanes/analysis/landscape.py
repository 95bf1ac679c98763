"""The loss over a plane through a model's weights."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from torch.nn.utils import vector_to_parameters

from lanes.analysis.directions import lane_directions, path_directions, random_directions, replayed_path
from lanes.analysis.probe import SAMPLES, Probe, named, quiet
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.models.module import LaneNet, Lanes
from lanes.models.weights import slots, trained_size
from lanes.utils.errors import LanesError, checked_float, checked_int, choose
from lanes.utils.watching import report, with_callback

PLANES = ("random", "path", "lanes")
MAX_RESOLUTION = 501

_PATH_MARGIN = 1.15


@quiet
def loss_landscape(
    model: LaneNet,
    data: Data | str,
    *,
    plane: str | None = None,
    path: ArrayLike | None = None,
    lanes: Sequence[int | str] | None = None,
    by: str = "lane",
    span: float = 1.0,
    resolution: int = 41,
    seed: int = 0,
    off: Lanes = (),
    split: str = "test",
    samples: int | None = SAMPLES,
    progress: Callable[[float], None] | None = None,
) -> xr.Dataset:
    """Evaluate the loss on a plane through the model's weights.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    plane
        "random", for filter-normalised directions; "lanes", which confines each to one lane; or "path", the
        plane closest to the training path. By default the one that `path` or `lanes` implies, or else the
        first.
    path
        The flat weights met in training, (steps, vector size). Without them, the "path" plane trains the
        model again to find them.
    lanes
        The two lanes of the "lanes" plane, by name or number. By default the last module's first two.
    by
        How units are grouped: "lane"; "activation", which divides the one mixed lane of layouts E and R; or
        "auto", by lane if there are several.
    span
        How far the plane reaches each way. At 1 a step is as long as the weights, or the plane just holds the
        path.
    resolution
        Points along each axis. An even number is raised by one, so that the model is the middle point.
    seed
        Draws the directions.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.
    progress
        Called with the share done, from 0 to 1, after every point. It may raise to stop.

    Returns
    -------
    xr.Dataset
        The `loss` over (`b`, `a`), at the model's weights plus `a` times one direction plus `b` times the
        other. A path adds its places `path_a` and `path_b`, and the share of it that each direction has
        `explained`.
    """
    probe = Probe(model, data, off)
    plane = _plane(plane, path, lanes)
    span, seed = checked_float("span", span, 1e-9, 1e9), checked_int("seed", seed, 0, MAX_SEED)
    half = checked_int("The resolution", resolution, 2, MAX_RESOLUTION) // 2
    x, y = probe.samples(split, samples)
    network, centre = probe.network, model.vector().astype(float)
    if plane == "path":
        path = replayed_path(model, probe.data) if path is None else path
        directions = path_directions(network, centre, path)
    elif plane == "lanes":
        directions = lane_directions(network, centre, seed, lanes, by)
    else:
        directions = random_directions(network, centre, seed)

    reach, variables = np.ones(2), {}
    if directions.places is not None:
        reach = np.nanmax(np.abs(directions.places), 0) * _PATH_MARGIN
        reach = np.maximum(reach, reach.max() / 10)
        variables = {
            "path_a": named("step", directions.places[:, 0], directions.names[0]),
            "path_b": named("step", directions.places[:, 1], directions.names[1]),
            "explained": named("direction", directions.explains, "share of the path's squared offsets"),
        }
    a, b = span * reach[:, None] * np.arange(-half, half + 1) / half
    loss_at = _loss_function(probe, x, y, centre)
    loss = np.empty((len(b), len(a)))
    with with_callback("progress", progress, "fraction"):
        for done, (row, column) in enumerate(np.ndindex(loss.shape), 1):
            loss[row, column] = loss_at(centre + np.array([a[column], b[row]]) @ directions.vectors)
            report(done / loss.size)
    coords = {"a": named("a", a, directions.names[0]), "b": named("b", b, directions.names[1])}
    attrs = probe.attrs("landscape", plane=plane, seed=seed, split=split.lower(), samples=len(y))
    return xr.Dataset({"loss": named(("b", "a"), loss, probe.task.loss_name), **variables}, coords, attrs)


def _plane(plane: str | None, path: object, lanes: object) -> str:
    implied = [name for name, given in (("path", path), ("lanes", lanes)) if given is not None]
    plane = choose("plane", plane or (*implied, "random")[0], PLANES)
    for name in implied:
        if name != plane:
            raise LanesError(f"`{name}` has no meaning in the {plane} plane. Leave it out.")
    return plane


def _loss_function(probe: Probe, x: np.ndarray, y: np.ndarray, centre: np.ndarray) -> Callable[[Any], float]:
    model, pairs = probe.detach(), probe.pairs(x, y)
    tensors = [*model.parameters(), *(buffer for buffer in model.buffers() if buffer.is_floating_point())]
    variances = [place.variance for place in slots(probe.network)] if probe.network.batch_norm else []
    padding = slice(probe.network.parameters, trained_size(probe.network))

    def loss_at(vector: np.ndarray) -> float:
        for part in variances:  # beyond the path a running variance could be extrapolated below zero
            vector[part] = np.maximum(vector[part], 0.01 * centre[part])
        vector = np.delete(vector, padding)
        vector_to_parameters(probe.tensor(vector).to(tensors[0].dtype), tensors)  # one transfer to the device
        return sum(probe.total_loss(*pair).item() for pair in pairs) / len(y)

    return loss_at
