"""This module samples a finite student by Metropolis moves, to set beside the theory."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from lanes.theory.chain import Chain, examples
from lanes.theory.committee import Committee, Units, alphas
from lanes.theory.labels import labelled
from lanes.theory.matrices import Overlaps
from lanes.theory.mixed import lane_overlaps
from lanes.utils.errors import LanesError, checked_float, checked_int, choose
from lanes.utils.watching import report, with_callback

ENERGIES = ("averaged", "examples")
STARTS = ("teacher", "random")
MOST_INPUT_VALUES = 250_000_000  # a gigabyte
_READINGS = 100  # in each half of a chain


def committee_simulation(
    activation: str,
    units: Units,
    *,
    alpha: ArrayLike,
    energy: str = "averaged",
    inputs: int | None = None,
    beta: float = 0.2,
    sweeps: int | None = None,
    chains: int = 4,
    start: str = "teacher",
    seed: int = 0,
    progress: Callable[[float], object] | None = None,
    define: str | Iterable[str] = "",
) -> xr.Dataset:
    """Sample a finite student by Metropolis moves, to set beside the theory.

    Parameters
    ----------
    activation
        An activation's name, or several joined as in "ReLU-Erf" for a committee of mixed lanes.
    units
        The number K of hidden units, 1 to 100. Mixed lanes take up to 8 in all, or a number for each lane.
    alpha
        One or more values of the load α = βP/(NK), for P examples, N inputs and inverse temperature β.
    energy
        "averaged" for P·ε_g, the theory's own limit, or "examples" for the training error on P = αNK/β random
        examples.
    inputs
        The number N of inputs, at least 4K. By default it grows with K, from 400, or with examples from 100.
    beta
        The inverse temperature β, with examples.
    sweeps
        Moves tried for each weight in a chain, of which the first half is discarded. By default it grows with
        α.
    chains
        The number of independent chains, at least 2.
    start
        "teacher" or "random". Between α_a and α_c the two can end differently.
    seed
        A point depends on this and its own α alone.
    progress
        Called with the share done, from 0 to 1. It may raise to stop the run.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        `R`, `S`, `C`, `delta` and `eps_g` over `alpha`, with standard errors over the chains as `R_error` and
        so on. `overlap` is the mean matrix R, with students matched to teachers.
    """
    committee, grid = Committee.parse(activation, units, define), alphas(alpha)
    if math.isinf(committee.units):
        raise LanesError(
            "The number of units is inf, and a simulation needs a finite student. Give 1 to 100."
        )
    K = int(committee.units)
    energy, start = choose("energy", energy, ENERGIES), choose("start", start, STARTS)
    averaged = energy == "averaged"
    N = default_inputs(K, energy) if inputs is None else checked_int("inputs", inputs, 4 * K, 100_000)
    beta, chains = checked_float("beta", beta, 1e-3, 1e3), checked_int("chains", chains, 2, 1000)
    seed = checked_int("seed", seed, 0, 2**63 - 1)
    if sweeps is not None:
        sweeps = checked_int("sweeps", sweeps, 2, 10**8)
    if not averaged and (P := examples(grid.max(), N, K, beta)) * N > MOST_INPUT_VALUES:
        raise LanesError(
            f"α = {grid.max():g} needs {P:,} examples of {N} inputs, and the limit is {MOST_INPUT_VALUES:,} "
            "values. Raise beta, lower the number of inputs, or use the averaged energy."
        )
    lengths = [default_sweeps(committee, value, energy) if sweeps is None else sweeps for value in grid]
    points, done = [], 0.0
    with with_callback("progress", progress, "fraction"):
        for value, length in zip(grid, lengths, strict=True):
            means = []
            for number in range(chains):
                # A point depends on its own α and the seed, not on its neighbours.
                rng = np.random.default_rng([seed, number, int(value.view(np.uint64))])
                chain, readings = Chain(committee, value, N, None if averaged else beta, start, rng), []
                for step in range(2 * _READINGS):
                    acceptance = chain.advance(
                        math.ceil(length * N * K / (2 * _READINGS)), tune=step < _READINGS
                    )
                    readings.append((chain.overlaps(), acceptance))
                    done += length / (2 * _READINGS * chains * sum(lengths))
                    report(min(done, 1.0))
                means.append(_means(committee, readings[_READINGS:], N))
            points.append(_summary(xr.concat(means, "chain")))
    data = xr.concat(points, "alpha").assign_coords(
        alpha=grid, lane=committee.names, sweeps=("alpha", lengths)
    )
    settings = {"energy": energy, "inputs": N, "chains": chains, "start": start, "seed": seed}
    data.attrs = committee.attrs | settings | ({} if averaged else {"beta": beta}) | {"plot": "committee"}
    return labelled(data if committee.mixed else data.squeeze("lane", drop=True))


def default_inputs(K: int, energy: str) -> int:
    """Finite size shifts the overlaps by about K/N."""
    return max(400, min(100 * K, 2000)) if energy == "averaged" else max(100, 25 * K)


def default_sweeps(committee: Committee, alpha: float, energy: str) -> int:
    """Moves shrink as the energy stiffens with α, so that a chain needs more of them to forget its start."""
    lanes = [(size, committee.kernel(lane)) for lane, size in enumerate(committee.sizes)]
    stiffness = alpha * max(sum(size * k.linear for size, k in lanes), *(k.variance for _, k in lanes))
    return math.ceil(1000 + 30 * stiffness if energy == "averaged" else 150 + 12 * stiffness)


def _means(committee: Committee, readings: list[tuple[np.ndarray, float]], N: int) -> xr.Dataset:
    Q, R = np.split(np.array([overlaps for overlaps, _ in readings]), 2, axis=-1)
    error = Overlaps(committee, R.clip(-1, 1), Q.clip(-1, 1)).error().mean()
    R, Q = _relabel(committee, R.mean(axis=0), Q.mean(axis=0), noise=2 / math.sqrt(N))
    own, other, mutual = lane_overlaps(committee, R, Q)
    by_lane = {"R": own, "S": other, "C": mutual, "delta": own - other}
    return xr.Dataset(
        {name: ("lane", value) for name, value in by_lane.items()}
        | {"eps_g": error, "overlap": (("student", "teacher"), R)}
        | {"acceptance": np.mean([share for _, share in readings])}
    )


def _relabel(
    committee: Committee, R: np.ndarray, Q: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Put each student's own teacher on the diagonal, unless that passes off noise as specialisation."""
    for lane, units in enumerate(committee.slices):
        kernel, block = committee.kernel(lane), R[units, units]
        even = kernel.linear == 0 and np.isclose(
            kernel(-1.0), kernel.variance
        )  # such a unit may face either way
        score = np.abs(block) if even else block
        order = linear_sum_assignment(score, maximize=True)[1]
        if np.diag(score[:, order]).mean() > np.diag(score).mean() + noise:
            R[:, units] = R[:, order + units.start]
        signs = np.ones(len(R))
        signs[units] = np.where(even & (np.diag(R)[units] < -noise), -1, 1)
        R, Q = R * signs[:, None], Q * np.outer(signs, signs)
    return R, Q


def _summary(means: xr.Dataset) -> xr.Dataset:
    summary = means.mean("chain", skipna=False)
    for name in ("R", "S", "C", "delta", "eps_g"):
        spread = means[name].std("chain", ddof=1, skipna=False)
        summary[f"{name}_error"] = spread / math.sqrt(means.sizes["chain"])
    return summary
