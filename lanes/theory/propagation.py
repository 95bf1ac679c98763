"""This module says what depth does to a signal in a network at initialisation.

It is the mean-field theory of Poole et al. (2016) and Schoenholz et al. (2017). In a wide layer with weights
of variance σw²/width and biases of variance σb², the units' inputs are Gaussian. Their variance q, and their
correlation c between two samples, then pass from layer to layer by maps that depend on the activation alone.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import islice

import numpy as np
import torch
import xarray as xr
from numpy.polynomial import legendre, polynomial
from scipy.optimize import brentq

from lanes.models.activations import ActivationSpec, single_activation
from lanes.models.network import MAX_DEPTH
from lanes.theory.hermite import hermite_functions, root_density
from lanes.theory.labels import labelled
from lanes.utils.errors import LanesError, checked_float, checked_int
from lanes.utils.threads import cpu_threads
from lanes.utils.watching import checkpoint, stoppable

FIRST_CORRELATION = 0.5
NETWORKS = 128
"""One network strays from the mean by about √(5·depth/width), so the measurement averages this many."""
_MOST_NUMBERS = 200_000_000  # weights, or values kept for the backward pass
_TERMS = 256
_VARIANCES = np.geomspace(1e-8, 1e4, 61)  # where a critical point is looked for


@cache
def _rule() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return nodes and weights for a standard normal z, and the matrix from values to Hermite coefficients.

    One rule has to serve every variance, so its panels shrink towards 0, where a wide input's features lie.
    """
    edges = np.concatenate([[0], np.geomspace(1e-6, 0.05, 24), np.arange(2, 241) * 0.05])
    nodes, weights = legendre.leggauss(8)
    half = np.diff(edges)[:, None] / 2
    z, dz = (edges[:-1, None] + half * (1 + nodes)).ravel(), np.tile((half * weights).ravel(), 2)
    z = np.concatenate([z, -z])
    root, functions = root_density(z), np.array(list(islice(hermite_functions(z), _TERMS)))
    return z, dz * root**2, functions * dz * root


class _Moments:
    """These are the Gaussian averages of an activation g at the input variance q."""

    def __init__(self, entry: ActivationSpec, q: float) -> None:
        checkpoint()
        z, weights, _ = _rule()
        self._values, slopes = entry.curve(math.sqrt(q) * z)
        self.square, self.slope_square = weights @ self._values**2, weights @ slopes**2

    def product(self, correlation: np.ndarray | float) -> np.ndarray:
        """Compute E[g(u)g(v)] by the Hermite series. What its terms leave counts as one much later term."""
        terms = (_rule()[2] @ self._values) ** 2
        rest = self.square - terms.sum()
        return polynomial.polyval(correlation, terms) + rest * correlation ** (2 * _TERMS)


def signal_propagation(
    activation: str,
    *,
    weight_variance: float | None = None,
    bias_variance: float = 0.0,
    depth: int = 20,
    width: int = 1024,
    seed: int = 0,
    define: str | Iterable[str] = "",
) -> xr.Dataset:
    """Predict and measure what depth does to a signal in a network at initialisation.

    Parameters
    ----------
    activation
        An activation's name, or a definition such as "Bump = exp(-z^2)". Its parameters are not varied.
    weight_variance
        σw², the variance of a weight times the width. By default it is the critical one or, if there is none,
        the one that keeps a variance of 1 without biases.
    bias_variance
        σb², the variance of a bias.
    depth
        The number of layers. The first one's inputs have variance 1, and correlation 0.5 between two samples.
    width
        The units in each layer of the networks that are measured.
    seed
        Draws those networks.
    define
        Typed activations that `activation` may name.

    Returns
    -------
    xr.Dataset
        `critical_weight_variance` is the σw² at which gradients neither grow nor fade once the variance has
        settled, or NaN if there is none. `weight_variance` is the σw² used, and `gradient_gain` the factor by
        which the last layer then multiplies the gradient's mean square. `variance`, `correlation` and
        `gradient` (its mean square, relative to the last layer's) lie over `layer`, each with a twin such as
        `measured_variance`. `variance_map` and `correlation_map` lead from one layer to the next, the latter
        at variance 1. `attrs["summary"]` gives the finding in words.
    """
    entry = single_activation(activation, define)
    bias = checked_float("bias_variance", bias_variance, 0, 1e3)
    depth, width = checked_int("depth", depth, 2, MAX_DEPTH), checked_int("width", width, 2, 4096)
    if depth * width * max(width, 8 * NETWORKS) > _MOST_NUMBERS:
        raise LanesError(f"{depth} layers of width {width} need too much memory. Lower one of them.")
    if weight_variance is not None:
        weight_variance = checked_float("weight_variance", weight_variance, 1e-9, 1e9)
    with cpu_threads(1), np.errstate(all="ignore"):  # a signal may overflow, and is then NaN
        return _propagate(entry, weight_variance, bias, depth, width, checked_int("seed", seed, 0, 2**63 - 1))


def _propagate(
    entry: ActivationSpec, weight: float | None, bias: float, depth: int, width: int, seed: int
) -> xr.Dataset:
    first, critical = _Moments(entry, 1), _critical(entry, bias)
    weight = weight or (critical if critical > 0 else 1 / first.square)
    if not 0 < first.square * weight < math.inf:
        raise LanesError(f"{entry.name} has no finite, positive mean square. Choose another activation.")

    variances, correlations, gains = [1.0], [FIRST_CORRELATION], []
    for _ in range(depth - 1):
        moments = _Moments(entry, variances[-1])
        variances.append(weight * moments.square + bias)
        correlations.append(float((weight * moments.product(correlations[-1]) + bias) / variances[-1]))
        gains.append(weight * moments.slope_square)
    gradients = np.cumprod([1, *gains[::-1]])[::-1]
    predicted = {"variance": variances, "correlation": correlations, "gradient": gradients}
    measured = _measured(entry, weight, bias, depth, width, seed)
    q, c = np.geomspace(1e-2, 1e2, 41), np.linspace(-1, 1, 81)
    data = xr.Dataset(
        {name: ("layer", values) for name, values in predicted.items()}
        | {f"measured_{name}": ("layer", values) for name, values in zip(predicted, measured, strict=True)}
        | {"variance_map": ("input_variance", [weight * _Moments(entry, each).square + bias for each in q])}
        | {"correlation_map": ("input_correlation", (weight * first.product(c) + bias) / variances[1])}
        | {"critical_weight_variance": critical, "weight_variance": weight, "gradient_gain": gains[-1]},
        {"layer": np.arange(1, depth + 1), "input_variance": q, "input_correlation": c},
        {"plot": "signal_propagation", "activation": entry.name, "bias_variance": bias, "width": width},
    )
    data = labelled(data.where(np.isfinite(data)).assign_attrs(data.attrs, summary=_summary(data)))
    data.gradient.attrs["long_name"] = "gradient's mean square"  # a committee's `gradient` is another thing
    return data


def _critical(entry: ActivationSpec, bias: float) -> float:
    """Find the σw² for which the gain σw²·E[g′²] is 1 at the lowest fixed point of the variance map."""

    def excess(log_q: float) -> float:
        """Return the share by which the variance rises from q, at the σw² that makes the gain 1 there."""
        moments = _Moments(entry, q := math.exp(log_q))
        return (moments.square / moments.slope_square + bias) / q - 1

    least, most = (_Moments(entry, q) for q in (1e-20, _VARIANCES[-1]))
    # Without biases, q = 0 is a fixed point if g(0) = 0. A function such as ReLU has one gain at every q.
    rests_at_zero = not bias and least.square < 2e-20 * least.slope_square and least.slope_square > 1e-8
    if rests_at_zero or (least.slope_square and math.isclose(least.slope_square, most.slope_square)):
        return float(f"{1 / least.slope_square:.8g}")
    places = np.log(_VARIANCES)
    excesses = np.array([excess(place) for place in places])
    if not len(crossings := np.flatnonzero((excesses[:-1] > 0) & (excesses[1:] <= 0))):
        return math.nan
    return 1 / _Moments(entry, math.exp(brentq(excess, *places[crossings[0] :][:2]))).slope_square


def _measured(
    entry: ActivationSpec, weight: float, bias: float, depth: int, width: int, seed: int
) -> np.ndarray:
    """Send a pair of samples through each of many dense networks, and a random gradient back.

    The networks share each layer's Gaussian matrix, and flip its columns' signs at random. Each is then a
    network of independent Gaussian weights, and all of them take one matrix product.
    """
    random = torch.Generator().manual_seed(seed)

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(*shape, generator=random, dtype=torch.float32, device="cpu")

    with torch.inference_mode(False), torch.enable_grad():
        shared, own = normal(NETWORKS, width), normal(2, NETWORKS, width)
        layers = [(FIRST_CORRELATION**0.5 * shared + (1 - FIRST_CORRELATION) ** 0.5 * own).requires_grad_()]
        for _ in stoppable(range(depth - 1)):
            flipped = entry.function(layers[-1]) * normal(NETWORKS, width).sign()
            matrix = normal(width, width) * math.sqrt(weight / width)
            layers.append(flipped @ matrix + math.sqrt(bias) * normal(NETWORKS, width))
        gradients = torch.autograd.grad(layers[-1], layers, normal(2, NETWORKS, width))
    pairs = ((z.detach().double(), gradient.double()) for z, gradient in zip(layers, gradients, strict=True))
    q, product, gradient = np.array([[(z * z).mean(), z.prod(0).mean(), (g * g).mean()] for z, g in pairs]).T
    return np.array([q, product / q, gradient / gradient[-1]])


def _summary(data: xr.Dataset) -> str:
    name, critical, last = data.attrs["activation"], float(data.critical_weight_variance), data.isel(layer=-1)
    found = f"the critical weight variance {critical:.4g}" if critical > 0 else "no critical weight variance"
    opening = f"With biases of variance {data.attrs['bias_variance']:g}, {name} has {found}."
    if not np.isfinite([last.variance, data.gradient[0]]).all():
        return f"{opening} At a weight variance of {data.weight_variance:.4g}, its signal overflows."
    measured = [last.measured_variance, data.measured_gradient[0]]
    agrees = np.allclose(measured, [last.variance, data.gradient[0]], rtol=0.25, atol=1e-60)
    return (
        f"{opening} Over {data.sizes['layer']} layers with a weight variance of {data.weight_variance:.4g}, "
        f"a signal's variance goes from 1 to {last.variance:.3g}, and the correlation of two samples from "
        f"{FIRST_CORRELATION} to {last.correlation:.2f}. On its way back, the gradient's mean square is "
        f"multiplied by {data.gradient[0]:.3g}."
    ) + ("" if agrees else f" Real networks of width {data.attrs['width']} do not follow this, however.")
