"""This module samples a finite student by Metropolis moves, to set beside the theory."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from lanes.theory.committee import Committee, Units, alphas
from lanes.theory.matrices import Overlaps
from lanes.theory.metropolis import Chain, example_count
from lanes.utils.errors import LanesError, checked_float, checked_int, choose
from lanes.utils.watching import counted, report, stage, with_callback

ENERGIES = ("averaged", "examples")
STARTS = ("teacher", "random")
MOST_INPUT_VALUES = 250_000_000  # a gigabyte
_WITH_ERRORS = ["R", "S", "C", "delta", "eps_g"]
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
        raise LanesError("The number of units is inf. A simulation needs a finite student, of 1 to 100.")
    K = int(committee.units)
    energy, start = choose("energy", energy, ENERGIES), choose("start", start, STARTS)
    averaged = energy == "averaged"
    N = default_inputs(K, energy) if inputs is None else checked_int("inputs", inputs, 4 * K, 100_000)
    beta, chains = checked_float("beta", beta, 1e-3, 1e3), checked_int("chains", chains, 2, 1000)
    seed = checked_int("seed", seed, 0, 2**63 - 1)
    if sweeps is not None:
        sweeps = checked_int("sweeps", sweeps, 2, 10**8)
    if not averaged and (P := example_count(grid.max(), N, K, beta)) * N > MOST_INPUT_VALUES:
        raise LanesError(
            f"α = {grid.max():g} needs {P:,} examples of {N} inputs, and the limit is {MOST_INPUT_VALUES:,} "
            "values. Raise beta, lower the number of inputs, or use the averaged energy."
        )
    lengths = [default_sweeps(committee, value, energy) if sweeps is None else sweeps for value in grid]
    points, done, total = [list[xr.Dataset]() for _ in grid], 0, chains * sum(lengths)
    with with_callback("progress", progress, "fraction"):
        for (place, value), number in itertools.product(enumerate(grid), range(chains)):
            # A point depends on its own α and the seed, not on its neighbours.
            own_seed, length = [seed, number, int(value.view(np.uint64))], lengths[place]
            with stage(done / length, total / length):
                chain = Chain(committee, value, N, None if averaged else beta, start, own_seed)
                points[place].append(_sample(committee, chain, length))
            done += length
        report(1.0)
    by_chain = xr.combine_nested(points, ["alpha", "chain"])
    errors = by_chain[_WITH_ERRORS].std("chain", ddof=1, skipna=False) / math.sqrt(chains)
    data = by_chain.mean("chain", skipna=False).assign({f"{name}_error": errors[name] for name in errors})
    data = data.assign_coords(alpha=grid, lane=committee.names, sweeps=("alpha", lengths))
    settings = {"energy": energy, "inputs": N, "chains": chains, "start": start, "seed": seed}
    return committee.result(data, **settings, **({} if averaged else {"beta": beta}), plot="committee")


def default_inputs(K: int, energy: str) -> int:
    """Finite size shifts the overlaps by about K/N."""
    return max(400, min(100 * K, 2000)) if energy == "averaged" else max(100, 25 * K)


def default_sweeps(committee: Committee, alpha: float, energy: str) -> int:
    """Moves shrink as the energy stiffens with α, so that a chain needs more of them to forget its start."""
    linear = sum(size * k.linear for size, k in zip(committee.sizes, committee.kernels, strict=True))
    stiffness = alpha * max(linear, *(k.variance for k in committee.kernels))
    return math.ceil(1000 + 30 * stiffness if energy == "averaged" else 150 + 12 * stiffness)


def _sample(committee: Committee, chain: Chain, sweeps: int) -> xr.Dataset:
    """Run a chain, and return its means over the second half."""
    moves, acceptances, overlaps = math.ceil(sweeps * chain.N * chain.K / (2 * _READINGS)), [], []
    for step in counted(range(2 * _READINGS)):
        acceptances.append(chain.advance(moves, tune=step < _READINGS))
        overlaps.append(chain.overlaps())
    Q, R = np.split(np.array(overlaps[_READINGS:]), 2, axis=-1)
    error = Overlaps(committee, R.clip(-1, 1), Q.clip(-1, 1)).error().mean()
    mean = _relabel(committee, R.mean(axis=0), Q.mean(axis=0), noise=2 / math.sqrt(chain.N))
    return xr.Dataset(
        {name: ("lane", value) for name, value in mean.by_lane().items()}
        | {"eps_g": error, "overlap": (("student", "teacher"), mean.R)}
        | {"acceptance": np.mean(acceptances[_READINGS:])}
    )


def _relabel(committee: Committee, R: np.ndarray, Q: np.ndarray, noise: float) -> Overlaps:
    """Put each student's own teacher on the diagonal, unless that passes off noise as specialisation."""
    for kernel, units in zip(committee.kernels, committee.slices, strict=True):
        # A unit with an even activation may face either way.
        even = kernel.linear == 0 and np.isclose(kernel(-1.0), kernel.variance)
        score = np.abs(R[units, units]) if even else R[units, units]
        order = linear_sum_assignment(score, maximize=True)[1]
        if np.diag(score[:, order]).mean() > np.diag(score).mean() + noise:
            R[:, units] = R[:, order + units.start]
        signs = np.ones(len(R))
        signs[units] = np.where(even & (np.diag(R)[units] < -noise), -1, 1)
        R, Q = R * signs[:, None], Q * np.outer(signs, signs)
    return Overlaps(committee, R, Q)
