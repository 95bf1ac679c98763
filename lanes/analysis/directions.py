"""The pairs of directions in weight space along which a loss landscape is cut."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lanes.analysis.groups import weight_masks
from lanes.analysis.wiring import wiring
from lanes.data.dataset import Data
from lanes.declarations.settings import SAMPLING, SETTINGS
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.training.loop import Training
from lanes.training.settings import Settings
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, choose_place, quote
from lanes.utils.values import as_list


class Directions(NamedTuple):
    """`vectors` is (2, vector size), and `names` labels them. A path's plane has the path's `places` in it,
    (steps, 2), and the share of its squared distance from the centre that each direction `explains`."""

    vectors: np.ndarray
    names: tuple[str, str]
    places: np.ndarray | None = None
    explains: np.ndarray | None = None


def random_directions(network: Network, centre: np.ndarray, seed: int) -> Directions:
    """Draw Gaussian directions, each unit's incoming part as long as its weights (Li et al. 2018)."""
    return Directions(_normalised(network, centre, seed, [True, True]), ("direction 1", "direction 2"))


def lane_directions(network: Network, centre: np.ndarray, seed: int, lanes: object, by: str) -> Directions:
    """Draw such directions, each confined to the weights of one lane.

    By default, the last module's first two.
    """
    masks = weight_masks(network, by)
    names = list(masks)
    if len(names) < 2:
        mixed = len(network.lanes[0].activations) > 1
        remedy = "Divide it by activation, or use another plane." if mixed else "Use another plane."
        raise LanesError(f"A plane of lanes needs two, but this network has only {names[0]!r}. {remedy}")
    if lanes is None:
        first = len(names) - max(len(network.modules[-1]), 2) if names == list(network.lane_names) else 0
        lanes = first, first + 1
    chosen = [names[choose_place("lane", lane, names)] for lane in as_list(lanes)]
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise LanesError(f"lanes is {quote(lanes)}. Name two different ones of: {', '.join(names)}.")
    vectors = _normalised(network, centre, seed, [masks[name] for name in chosen])
    return Directions(vectors, (f"{chosen[0]} weights", f"{chosen[1]} weights"))


def _normalised(network: Network, centre: np.ndarray, seed: int, masks: list[Any]) -> np.ndarray:
    _, target, source = wiring(network)
    drawn = np.random.default_rng(seed).standard_normal((2, len(centre)))
    for vector, mask in zip(drawn, masks, strict=True):
        moving = mask & (source >= 0)
        wanted, found = (np.bincount(target[moving], each[moving] ** 2) for each in (centre, vector))
        vector[moving] *= np.sqrt(wanted[target[moving]] / found[target[moving]])
        vector[~moving] = 0
    return drawn


def path_directions(network: Network, centre: np.ndarray, path: ArrayLike) -> Directions:
    """Return the two unit vectors whose plane through the centre lies closest to the path.

    Batch norm's running statistics have no say in the choice, but move as they did along the path.
    """
    steps = float_array(path)
    if steps.ndim != 2 or steps.shape[1] != len(centre):
        raise LanesError(f"The path has shape {steps.shape}. Give (steps, {len(centre)}): one vector a row.")
    offsets = steps - centre
    usable = np.isfinite(offsets).all(1)
    offsets[~usable] = 0
    trained = offsets[:, : network.parameters]
    if not trained.any():
        raise LanesError("The path never leaves the model's weights. Train for an epoch or more first.")
    left, lengths, right = np.linalg.svd(trained, full_matrices=False)
    rank = min(2, int((lengths > 1e-6 * lengths[0]).sum()))
    vectors = np.zeros((2, len(centre)))
    vectors[:rank] = (left[:, :rank] / lengths[:rank]).T @ offsets
    if rank == 1:  # a straight path leaves the second direction free
        spare = np.random.default_rng(0).standard_normal(network.parameters)
        spare -= right[0] * (right[0] @ spare)
        vectors[1, : network.parameters] = spare / np.linalg.norm(spare)
    places = trained @ vectors[:, : network.parameters].T
    # The SVD's signs are arbitrary. Fixing them keeps the picture from flipping as the path grows.
    signs = np.where(places[0] > 0, -1, 1)
    explains = (places**2).sum(0) / (lengths**2).sum()
    places[~usable] = np.nan
    first, second = (f"path direction {n + 1} ({100 * share:.0f} %)" for n, share in enumerate(explains))
    return Directions(vectors * signs[:, None], (first, second), places * signs, explains)


def replayed_path(model: LaneNet, data: Data) -> np.ndarray:
    """Train the model again from its settings, and return the weights after each epoch up to its own."""
    remedy = "Give `path`, the weights after each epoch, as docs/analysis.md shows."
    known = SETTINGS.keys() - {"data", *SAMPLING}
    if not model.settings:
        raise LanesError(f"This model does not record how it was trained. {remedy}")
    values = {name: value for name, value in model.settings.items() if name in known}
    settings, goal = Settings(data, **values).resolved(), model.vector()
    if settings.network() == model.network:
        training = Training([settings])
        path = [training.weights(best=False)[0]]
        while not (arrived := np.allclose(path[-1], goal, rtol=1e-5, atol=1e-6)) and not training.finished:
            training.step()
            path.append(training.weights(best=False)[0])
        if arrived:
            return np.stack(path)
    raise LanesError(
        "Training this model again does not reach its weights: it has been changed since, or was trained on "
        f"other data or another engine. {remedy}"
    )
