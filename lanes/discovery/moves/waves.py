"""Sine units placed at the peaks of a residual's periodogram.

Descent finds a wave only from within about half a cycle of its frequency, so random starts mostly miss.
"""

import itertools
from collections.abc import Iterator
from functools import reduce

import numpy as np

from lanes.discovery.graph import Graph, Unit
from lanes.discovery.graph.operators import LINEAR, POWER, SINE
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.features import Family, Sources, sums

# By the number of nodes that a wave reads: cycles across each one's range, groups of nodes, and signals.
_SCANS = {1: (120, 24, 99), 2: (14, 28, 3), 3: (6, 6, 1), 4: (3.5, 2, 1)}
_BINS = 4096  # across an input's range, so up to a quarter as many cycles can be told
_STANDS_OUT = 12  # a peak's power, where noise gives 1


def waves(sources: Sources, signals: np.ndarray, gaps: np.ndarray, reach: float) -> Family:
    """The strongest waves in (signals, samples). `gaps` is the inputs' spacing; `reach` widens the scan."""
    values, inputs = sources.values, len(gaps)
    low, width = values.min(1), np.ptp(values, axis=1)
    signals = (signals / (np.abs(signals).max(1, keepdims=True) + 1e-300)).astype(np.complex64)
    rows = []
    for size, (cycles, most, count) in _SCANS.items():
        step = 1 / 3 if size == 1 else 1 / 2
        limit = min(cycles * reach ** (2 / max(size, 1.5)), len(values[0]) * reach / 2)
        grids, phasors = {}, {}
        groups = (sources if size == 1 else sources.only(sources.nodes <= inputs)).groups(size, most)
        for node in np.unique(groups):
            top = min(limit, width[node] / gaps[node - 1] / 2) if node <= inputs else limit / 4
            half = np.arange(step / 2, max(top, step), step)
            grids[node] = 2 * np.pi * (half if size == 1 else np.concatenate([-half[::-1], half]))
            angles = np.outer(grids[node], (values[node] - low[node]) / width[node]).astype(np.float32)
            phasors[node] = np.cos(angles) - 1j * np.sin(angles)
        for group in groups:
            # A wave and its mirror image are the same, so the first frequency need only be positive.
            skip = 0 if size == 1 else len(grids[group[0]]) // 2
            axes = [grids[group[0]][skip:], *(grids[node] for node in group[1:])]
            factors = [signals[:count], phasors[group[0]][skip:], *(phasors[node] for node in group[1:])]
            middle = size // 2 + 1
            spectra = reduce(_pair_up, factors[:middle]) @ reduce(_pair_up, factors[middle:]).T
            for number, spectrum in enumerate(spectra.reshape(len(factors[0]), -1)):
                for peak in _peaks(np.abs(spectrum), 3 if size == 1 and number == 0 else 1, 2):
                    place = np.unravel_index(peak, [len(axis) for axis in axes])
                    row = np.zeros(len(values))
                    row[group] = [axis[k] for axis, k in zip(axes, place, strict=True)] / width[group]
                    row[0] = np.angle(spectrum[peak]) + np.pi / 2 - row @ low
                    rows.append(row)
    return sums(SINE, np.reshape(rows, (-1, len(values))), sources)


def wave_products(context: Context) -> Iterator[Graph]:
    """Add a product of waves in two inputs.

    It shows in neither input's periodogram, but its square does, at twice each frequency.
    """
    parent, samples = context.parent, context.parent.samples
    for graph, signal in (Graph.constant(len(samples.x)), samples.y), (parent.graph, parent.residual):
        peaks = [p for p in _strongest(context, (signal - signal.mean()) ** 2, 1)[:3] if p[0] > _STANDS_OUT]
        factors = [Unit(SINE, ((j, rate / 2),), (phase + np.pi) / 2) for _, j, rate, phase in peaks]
        for pair in itertools.combinations(factors, 2):
            yield graph.opened().plus(Unit.product(*pair))


def wave_quotients(context: Context) -> Iterator[Graph]:
    """Propose P / Q, where each is a constant plus two waves. Given their rates, y·Q − P = 0 is linear."""
    samples, options = context.parent.samples, []
    y = samples.y / (samples.y.std() + 1e-300)
    peaks = [] if context.noisy else [*_strongest(context, y, 3)[:4], *_strongest(context, y**2, 2)[:3]]
    for pair in itertools.combinations([(node, rate) for _, node, rate, _ in peaks], 2):
        angles = np.array([rate * samples.x[node - 1] for node, rate in pair])
        columns = np.vstack([np.ones(len(y)), np.sin(angles), np.cos(angles)]).T
        moved = y[:, None] * columns
        above = np.linalg.lstsq(columns, moved)[0]
        _, misses, below = np.linalg.svd(moved - columns @ above, full_matrices=False)
        sides = []
        for weights, exponent in (above @ below[-1], 1), (below[-1], -1):
            terms = zip(pair, weights[1:3] + 1j * weights[3:], strict=True)
            parts = tuple((Unit(SINE, (wave,), float(np.angle(c))), float(abs(c))) for wave, c in terms)
            sides.append((Unit(LINEAR, parts, weights[0]), exponent))
        options.append((misses[-1] / np.abs(columns @ below[-1]).min(), Unit(POWER, tuple(sides))))
    for _, unit in sorted(options, key=lambda option: option[0])[:6]:
        yield Graph.constant(len(samples.x)).with_output(unit)


def _strongest(context: Context, signal: np.ndarray, count: int) -> list[tuple[float, int, float, float]]:
    """Find so many peaks along each input: their power, node, and the rate and phase of their cosine."""
    samples, found = context.parent.samples, []
    signal = (signal - signal.mean()) / (signal.std() * len(signal) ** 0.5 + 1e-300)
    for node in context.inputs:
        low, width = samples.x[node - 1].min(), np.ptp(samples.x[node - 1])
        bins = ((samples.x[node - 1] - low) / width * _BINS).round().astype(int)
        spectrum = np.fft.rfft(np.bincount(bins, signal), 8 * _BINS)[: 2 * _BINS]
        rates = 2 * np.pi * np.arange(len(spectrum)) / (8 * width)
        power = np.abs(spectrum) ** 2 * (rates * samples.gaps[node - 1] <= np.pi)
        for top in _peaks(power, count, 8):
            found.append((power[top], node, rates[top], np.angle(spectrum[top]) - rates[top] * low))
    return sorted(found, reverse=True)


def _pair_up(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _peaks(strength: np.ndarray, count: int, width: int) -> Iterator[int]:
    """Yield the highest places in turn, and clear `strength` for `width` places to either side of each."""
    for _ in range(count):
        yield (top := int(strength.argmax()))
        strength[max(top - width, 0) : top + width + 1] = 0
