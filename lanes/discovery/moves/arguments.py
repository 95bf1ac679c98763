"""What a new function might be a function of, and where in a network it would help.

A law's inputs mostly enter as a few products, ratios and differences. Hundreds of those are listed here, and
each is tried with a stand-in for any smooth function, or any wave, so that only the best need real functions.
"""

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import LINEAR, POWER, SINE, TINY
from lanes.discovery.moves.features import Family, Sources
from lanes.discovery.moves.screening import Screen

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


def _products(values: np.ndarray, exponents: np.ndarray) -> Family:
    """The product of the nodes' `values` for each row of whole `exponents`, scaled to a largest size of 1."""
    powers = exponents @ np.log(np.abs(values) + TINY)
    features = np.exp(np.maximum(powers - powers.max(1, keepdims=True), -100))
    negatives = (exponents % 2 == 1).astype(np.float32) @ (values < 0).astype(np.float32)
    features *= 1 - 2 * (negatives.astype(np.int8) & 1)

    def unit(k: int) -> Unit:
        factors = tuple((j, int(p)) for j, p in enumerate(exponents[k]) if p)
        return Unit(POWER, factors, -powers[k].max())

    return Family(features, unit)


def arguments(sources: Sources, count: int) -> tuple[Family, np.ndarray]:
    """Products and ratios of inputs; and sums and differences of two, and units, each times or over an input.

    The first `count` nodes after the constant are the inputs. The mask has the (arguments, nodes) read.
    """
    values, chosen = sources.values, sources.inputs(count, MOST_INPUTS)
    inputs, each = sources.only(np.isin(sources.nodes, chosen)), np.eye(len(values))
    blocks = [
        inputs.spread_out(inputs.groups(size, most // len(_patterns(size))), _patterns(size))
        for size, most in _MOST_MONOMIALS.items()
    ]
    monomials = _products(values, exponents := np.vstack(blocks))
    parts = [(Unit.product(node), values[node], each[node]) for node in sources.nodes[sources.nodes > count]]
    sizes, totals = np.abs(values).mean(1), list[tuple[Unit, np.ndarray, np.ndarray]]()
    for (a, b), sign in itertools.product(inputs.groups(2, _MOST_PAIRS).tolist(), (-1.0, 1.0)):
        if 1 / _COMPARABLE < sizes[a] / sizes[b] < _COMPARABLE:
            total = Unit(LINEAR, ((a, 1.0), (b, sign))), values[a] + sign * values[b], each[a] + each[b]
            (parts if sign < 0 else totals).append(total)
    scaled = [
        (Unit(POWER, ((part, 1), (node, p))), value * values[node] ** p, read + each[node])
        for (part, value, read), node, p in itertools.product(parts, chosen, (1, -1))
        if not read[node]
    ]
    parts += totals + [scaled[k] for k in sources.random.permutation(len(scaled))[:150]]
    every = np.vstack([monomials.values, *(value for _, value, _ in parts)])
    reads, sizes = np.vstack([exponents, *(read for _, _, read in parts)]) != 0, np.abs(every).max(1)
    kept = np.flatnonzero((np.ptp(every, axis=1) > 1e-9 * sizes) & (sizes < 1e100))

    def unit(k: int) -> Unit:
        return monomials.unit(kept[k]) if kept[k] < len(exponents) else parts[kept[k] - len(exponents)][0]

    return Family(every[kept], unit), reads[kept]


def smooth_shares(u: np.ndarray, effects: np.ndarray, screen: Screen) -> np.ndarray:
    """(sites, arguments): the share of the residual that a site's effect, times a polynomial in the argument
    or its logarithm, would explain."""
    one_signed = (u.min(1) * u.max(1) > 0)[:, None]
    logs = np.log(np.abs(u) + TINY)
    z = np.where(one_signed, logs, np.arcsinh(u / (np.abs(u).mean(1, keepdims=True) + TINY)))
    z = 2 * (z - z.min(1, keepdims=True)) / (np.ptp(z, axis=1, keepdims=True) + TINY) - 1
    powers = np.ones((2 * _DEGREE + 1, *z.shape))
    for degree in range(2 * _DEGREE):
        powers[degree + 1] = powers[degree] * z
    effects = effects / (np.linalg.norm(effects, axis=1, keepdims=True) + TINY)
    probes = np.vstack([screen.residual / (np.linalg.norm(screen.residual) + TINY), screen.tangent])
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
) -> Iterator[tuple[int, Family]]:
    """The peaks of the residual's periodograms, at each site and along each argument and its reciprocal.

    `allowed` is the (sites, arguments) mask of the pairs to look at. Each peak gives its site and its wave.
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
    strength = np.abs(spectrum) * usable
    for _ in range(count):
        step, k, site = np.unravel_index(strength.argmax(), strength.shape)
        if not strength[step, k, site] > 0:
            break
        strength[max(step - 3, 0) : step + 4, k, site] = 0
        frequency = 2 * np.pi * _CYCLES[step] / width[k]
        phase = float(np.angle(spectrum[step, k, site])) + np.pi / 2 - frequency * low[k]
        source = family.unit(int(k)) if k < listed else Unit.power(family.unit(int(k) - listed), -1)
        wave = Unit(SINE, ((source, frequency),), phase)
        yield int(site), Family.of(wave, np.sin(frequency * u[k] + phase), "sin")
