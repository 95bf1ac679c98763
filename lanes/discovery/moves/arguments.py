"""What a new function might be a function of, and where in a network it would help.

A law's inputs mostly enter as a few products, ratios and differences. Hundreds of those are listed here, and
each is tried with a stand-in for any smooth function, or any wave, so that only the best need real functions.
"""

import itertools
from functools import cache

import numpy as np

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import LINEAR, POWER, SINE, TINY
from lanes.discovery.moves.features import Family, Sources, monomial_family

MOST_INPUTS = 9

_MOST_MONOMIALS = {1: 9, 2: 150, 3: 200, 4: 120, 5: 64, 6: 32}  # by the number of factors
_MOST_PAIRS = 21
_COMPARABLE = 30.0  # inputs whose sizes differ by more are hardly added to each other
_DEGREE = 4
_CYCLES = np.arange(1, 31) * 0.4  # across an argument's range


@cache
def _patterns(size: int) -> np.ndarray:
    """Exponents of ±1, and in short products one of ±2. A reciprocal is the same argument."""
    rows = np.array(list(itertools.product((1, -1, 2, -2), repeat=size)), float)
    return rows[(rows[:, 0] > 0) & ((np.abs(rows) == 2).sum(1) <= (1 < size < 4))]


def arguments(sources: Sources, count: int) -> Family:
    """Products and ratios of inputs; and sums and differences of two, and units, each times or over an input.

    The first `count` nodes after the constant are the inputs.
    """
    values, chosen = sources.values, sources.inputs(count, MOST_INPUTS)
    inputs = sources.only(np.isin(sources.nodes, chosen))
    blocks = [
        inputs.spread_out(inputs.groups(size, most // len(_patterns(size))), _patterns(size))
        for size, most in _MOST_MONOMIALS.items()
    ]
    monomials = monomial_family(values, np.vstack(blocks))
    parts: list[tuple[int | Unit, np.ndarray, list[int]]] = [
        (int(node), values[node], [node]) for node in sources.nodes[sources.nodes > count]
    ]
    sizes, factors = np.abs(values).mean(1), []
    for (a, b), sign in itertools.product(inputs.groups(2, _MOST_PAIRS).tolist(), (-1.0, 1.0)):
        if 1 / _COMPARABLE < sizes[a] / sizes[b] < _COMPARABLE:
            parts.append((Unit(LINEAR, ((a, 1.0), (b, sign))), values[a] + sign * values[b], [a, b]))
    for part, value, read in parts:
        if isinstance(part, int) or part.sources[1][1] < 0:
            for node, p in itertools.product(set(chosen) - set(read), (1, -1)):
                scaled = Unit(POWER, ((part, 1), (node, p)))
                factors.append((scaled, value * values[node] ** p, [*read, node]))
    parts += [factors[k] for k in sources.random.permutation(len(factors))[:150]]
    reads = np.zeros((len(parts), len(values)), bool)
    for row, (_, _, read) in zip(reads, parts, strict=True):
        row[read] = True
    listed = len(monomials.values)
    every = np.vstack([monomials.values, *(value for _, value, _ in parts)])
    sizes = np.abs(every).max(1)
    kept = np.flatnonzero((np.ptp(every, axis=1) > 1e-9 * sizes) & (sizes < 1e100))

    def unit(k: int) -> int | Unit:
        return monomials.unit(kept[k]) if kept[k] < listed else parts[kept[k] - listed][0]

    return Family(every[kept], np.vstack([monomials.reads, reads])[kept], unit)


def smooth_shares(
    u: np.ndarray, effects: np.ndarray, tangent: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """(sites, arguments): the share of the residual that a site's effect, times a polynomial in the argument
    or its logarithm, would explain. What refitting along the orthonormal `tangent` explains is left out."""
    one_signed = (u.min(1) * u.max(1) > 0)[:, None]
    logs = np.log(np.abs(u) + TINY)
    z = np.where(one_signed, logs, np.arcsinh(u / (np.abs(u).mean(1, keepdims=True) + TINY)))
    z = 2 * (z - z.min(1, keepdims=True)) / (np.ptp(z, axis=1, keepdims=True) + TINY) - 1
    powers = np.ones((2 * _DEGREE + 1, *z.shape))
    for degree in range(2 * _DEGREE):
        powers[degree + 1] = powers[degree] * z
    effects = effects / (np.linalg.norm(effects, axis=1, keepdims=True) + TINY)
    probes = np.vstack([residual / (np.linalg.norm(residual) + TINY), tangent])
    degrees = np.arange(_DEGREE + 1)
    moments, shares = powers @ (effects**2).T, []
    for site, effect in enumerate(effects):
        overlaps = (powers[degrees] @ (probes * effect).T).transpose(1, 0, 2)
        gram = moments[degrees[:, None] + degrees, :, site].transpose(2, 0, 1) + 1e-10 * np.eye(len(degrees))
        gram -= overlaps[:, :, 1:] @ overlaps[:, :, 1:].transpose(0, 2, 1)
        shares.append(np.sum(overlaps[:, :, :1] * np.linalg.solve(gram, overlaps[:, :, :1]), (1, 2)))
    return np.nan_to_num(shares).clip(0, 1)


def strongest_waves(
    family: Family, effects: np.ndarray, residual: np.ndarray, allowed: np.ndarray, count: int
) -> list[tuple[int, Unit, np.ndarray]]:
    """The peaks of the residual's periodograms, at each site and along each argument and its reciprocal.

    `allowed` is the (sites, arguments) mask of the pairs to look at. Each peak gives its site, its wave
    and that wave's values.
    """
    listed = len(family.values)
    u = np.vstack([family.values, 1 / family.values])
    low, width = u.min(1), np.ptp(u, axis=1)
    angles = np.nan_to_num(2 * np.pi * _CYCLES[0] * (u - low[:, None]) / width[:, None]).astype(np.float32)
    turn = np.cos(angles) - 1j * np.sin(angles)
    effects = effects / (np.linalg.norm(effects, axis=1, keepdims=True) + TINY)
    signals = (effects * residual / (np.abs(residual).max() + TINY)).T.astype(np.complex64)
    phasor, spectra = turn.copy(), []
    for _ in _CYCLES:
        spectra.append(phasor @ signals)
        phasor *= turn
    spectrum = np.array(spectra)
    usable = np.vstack([allowed.T, allowed.T & (family.values.min(1) * family.values.max(1) > 0)[:, None]])
    strength, waves = np.abs(spectrum) * usable, []
    for _ in range(count):
        step, k, site = np.unravel_index(strength.argmax(), strength.shape)
        if not strength[step, k, site] > 0:
            break
        strength[max(step - 3, 0) : step + 4, k, site] = 0
        frequency = 2 * np.pi * _CYCLES[step] / width[k]
        phase = float(np.angle(spectrum[step, k, site])) + np.pi / 2 - frequency * low[k]
        source = family.unit(int(k)) if k < listed else Unit(POWER, ((family.unit(int(k) - listed), -1),))
        wave = Unit(SINE, ((source, frequency),), phase)
        waves.append((int(site), wave, np.sin(frequency * u[k] + phase)))
    return waves
