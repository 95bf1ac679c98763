"""How sharply the loss curves in each lane's weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import xarray as xr
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from lanes.analysis.groups import weight_masks
from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.models.module import LaneNet, Lanes
from lanes.utils.errors import LanesError, checked_int
from lanes.utils.watching import bind_context, checkpoint, report, with_callback

Product = Callable[[np.ndarray], np.ndarray]

_TOLERANCE = 1e-6
_DENSE_SIZE = 20


class _NotFinite(Exception):
    """This breaks out of ARPACK, which cannot take NaN."""


@quiet
def lane_curvature(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    seed: int = 0,
    split: str = "test",
    samples: int | None = SAMPLES,
    progress: Callable[[float], None] | None = None,
) -> xr.Dataset:
    """Measure how sharp the minimum is in each lane's own weights.

    A lane owns its units' incoming weights and biases, and its weights to the output.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    by
        How units are grouped: "lane"; "activation", which divides the one mixed lane of layouts E and R; or
        "auto", by lane if there are several.
    seed
        Only starts the iteration.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.
    progress
        Called often with the share done, from 0 to 1. It may raise to stop.

    Returns
    -------
    xr.Dataset
        The top `eigenvalue` of the loss's Hessian by `lane`, and `overall` in all weights. Top means largest,
        not largest in size. It is NaN if the loss is not finite or the iteration does not converge.
    """
    probe, seed = Probe(model, data, off), checked_int("seed", seed, 0, MAX_SEED)
    size = probe.network.parameters
    blocks = {name: np.flatnonzero(mask) for name, mask in weight_masks(probe.network, by).items()}
    hessian = _hessian_product(probe, *probe.samples(split, samples))

    def product(block: np.ndarray, vector: np.ndarray) -> np.ndarray:
        padded = np.zeros(size)
        padded[block] = vector.ravel()
        result = hessian(padded)[block]
        if not np.isfinite(result).all():
            raise _NotFinite
        return result

    values: list[float] = []
    with with_callback("progress", progress, "fraction", often=True):
        for number, block in enumerate([*blocks.values(), np.arange(size)]):
            report(number / (len(blocks) + 1))
            try:
                values.append(_top_eigenvalue(partial(product, block), len(block), seed))
            except (_NotFinite, ArpackNoConvergence):
                values.append(np.nan)
    return xr.Dataset(
        {
            "eigenvalue": named("lane", values[:-1], "top Hessian eigenvalue"),
            "overall": named((), values[-1], "top Hessian eigenvalue"),
        },
        {"lane": list(blocks)},
        probe.attrs("curvature", split=split.lower()),
    )


def _hessian_product(probe: Probe, x: np.ndarray, y: np.ndarray) -> Product:
    hosts_checkpoint = bind_context(checkpoint)  # on a GPU, autograd has threads of its own
    parameters = list(probe.detach().to(probe.precise).parameters())

    def flat(parts: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return torch.cat([part.flatten() for part in parts])

    def unpacked(tensor: torch.Tensor) -> torch.Tensor:
        hosts_checkpoint()
        return tensor

    # The hook is a checkpoint at every operation of this pass, and of each product's.
    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, unpacked):
        loss = torch.stack([probe.total_loss(*pair) for pair in probe.pairs(x, y)]).sum() / len(y)
        gradient = flat(torch.autograd.grad(loss, parameters, create_graph=True, materialize_grads=True))

    def product(vector: np.ndarray) -> np.ndarray:
        along = probe.tensor(vector)
        try:
            return array(flat(torch.autograd.grad(gradient, parameters, along, True, materialize_grads=True)))
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            raise LanesError(
                f"Curvature needs a second derivative, and an activation has none ({error}). "
                "Register it written in plain operations such as clamp."
            ) from error

    return product


def _top_eigenvalue(product: Product, size: int, seed: int) -> float:
    if size <= _DENSE_SIZE:
        return float(np.linalg.eigvalsh(np.stack([product(row) for row in np.eye(size)]))[-1])
    start = np.random.default_rng(seed).standard_normal(size)
    scale = float(np.linalg.norm(product(start)) / np.linalg.norm(start))
    if not 0 < scale < np.inf:
        return 0.0 if scale == 0 else np.nan
    # ARPACK's tolerance is relative to the eigenvalue. The shift lets it converge on one that is zero.
    shifted = LinearOperator((size, size), lambda v: product(v) / scale + v.ravel(), dtype=float)
    (top,) = eigsh(shifted, 1, which="LA", v0=start, tol=_TOLERANCE, maxiter=100, return_eigenvectors=False)
    return float(top - 1) * scale
