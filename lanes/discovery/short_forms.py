"""Every short formula in one input: a function of a function, sums and products of two, and exp of those.

Growth adds what best explains the residual, and for a smooth curve that is the next term of a series. Here
each form is placed in many ways, a matrix product tells which come nearest, and those are fitted.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lanes.discovery.fitting import Candidate, Fitter
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import EXP, LINEAR, LOG, POWER, TANH, TINY
from lanes.discovery.samples import Samples

_STARTS = 3
_EXPONENTIALS = 12
_REDUNDANT = {("power", "power"), ("power", "exp"), ("power", "root"), ("power", "square"), ("exp", "log")}
"""Functions of functions that are no other than a single one."""


class _Form(NamedTuple):
    """One function in several placings: its `units`, and their (placings, samples) `values`."""

    kind: str
    units: list[int | Unit]
    values: np.ndarray


def short_forms(
    parent: Candidate, node: int, random: np.random.Generator, checkpoint: Callable[[], object]
) -> Iterator[list[Graph]]:
    """For each form, a few graphs to start fitting from, in place of the parent's terms in that input alone.

    Shorter forms come first, and each call places them anew.
    """
    rest, samples = parent.graph.without_terms_in(node), parent.samples
    target = samples.y - rest.weights[-1, 1:-1] @ parent.values[1:-1]
    yield from _listed(rest, node, samples.x[node - 1], target, random)

    # The exponential of each: they are fitted to the target's logarithm, where rounding leaves it one.
    sign = np.sign(np.median(target))
    rows = np.flatnonzero(sign * target > 30 * samples.y_error)
    if rest.sources(rest.output) or len(rows) < max(len(target) / 3, 7) or not target[rows].std() > 0:
        return
    logs = Fitter(Samples.of(samples.x.T[rows], np.log(sign * target[rows])), checkpoint)
    fits = []
    for graphs in _listed(rest, node, logs.samples.x[node - 1], logs.samples.y, random):
        fits += [fit for graph in graphs[:1] if (fit := logs.fit(graph, 25, 3e-3))]
    for fit in sorted(fits, key=lambda fit: fit.score(0.1))[:_EXPONENTIALS]:
        graph = fit.graph.copy()
        exp = graph.add(graph.as_unit(graph.output, EXP))
        graph.weights[graph.output], graph.free[graph.output, 1:] = 0, False
        graph.connect(graph.output, exp)
        yield [graph]


def _listed(
    rest: Graph, node: int, x: np.ndarray, y: np.ndarray, random: np.random.Generator
) -> Iterator[list[Graph]]:
    y = (y - y.mean()) / y.std()
    line, stretch = _Form("power", [node], x[None]), random.uniform(0.7, 1.4)

    def graphs(terms: Callable[..., list[int | Unit]], gains: np.ndarray, *forms: _Form) -> list[Graph]:
        starts = []
        for best in np.argsort(-np.nan_to_num(gains, posinf=0), axis=None)[:_STARTS]:
            places = np.unravel_index(best, gains.shape)
            starts.append(graph := rest.copy())
            for term in terms(*(form.units[place] for form, place in zip(forms, places, strict=True))):
                graph.connect(graph.output, term)
        return starts

    def alone(a: _Form) -> list[Graph]:
        return graphs(lambda unit: [unit], (_standard(a.values) @ y) ** 2, a)

    def added(a: _Form, b: _Form) -> list[Graph]:
        u, v = _standard(a.values), _standard(b.values)
        likeness, first = u @ v.T, (u @ y)[:, None]
        gains = first**2 + (v @ y - likeness * first) ** 2 / (1 + 1e-9 - likeness**2)
        return graphs(lambda *units: list(units), gains, a, b)

    def multiplied(a: _Form, b: _Form) -> list[Graph]:
        u, v = (form.values / (np.abs(form.values).max(1, keepdims=True) + TINY) for form in (a, b))
        gains = ((u * y) @ v.T) ** 2 / (u**2 @ (v**2).T * (1 + 1e-9) - (u @ v.T) ** 2 / len(y))
        return graphs(lambda *units: [Unit(POWER, tuple((unit, 1) for unit in units))], gains, a, b)

    powers = [_form("power", [(Unit(POWER, ((node, p),)), x**p)]) for p in (-1, 2)]
    plain = [*powers, _form("log", [(Unit(LOG, ((node, 1.0),)), np.log(np.abs(x)))])]
    single = [form for form in (*plain, *_functions(line, stretch)) if form.units]
    yield from map(alone, single)
    nested = []
    for inner in single:
        for outer in _functions(inner, stretch):
            if outer.units and (outer.kind, inner.kind) not in _REDUNDANT:
                nested.append(outer)
                yield alone(outer)
    for a, b in itertools.combinations_with_replacement([line, *single], 2):
        if not a.kind == b.kind == "exp" and not a.kind == b.kind == "power":
            yield multiplied(a, b)
        if a is not b or len(a.units) > 1:
            yield added(a, b)
    for form in nested:
        yield from (multiplied(power, form) for power in (line, *single) if power.kind == "power")
        yield added(line, form)


def _functions(inner: _Form, stretch: float) -> list[_Form]:
    """Each function, of each placing of `inner`."""
    placed: dict[str, list[tuple[Unit, np.ndarray]]] = {}
    for source, values in zip(inner.units, inner.values, strict=True):
        for kind, unit, result in _placings(source, values, stretch):
            placed.setdefault(kind, []).append((unit, result))
    return [_form(kind, placings) for kind, placings in placed.items()]


def _placings(
    source: int | Unit, values: np.ndarray, stretch: float
) -> Iterator[tuple[str, Unit, np.ndarray]]:
    low, width = values.min(), np.ptp(values)

    def unit(kind: int, slope: float, centre: float) -> tuple[Unit, np.ndarray]:
        """On slope × (z − centre), where z runs from 0 to 1."""
        weight, bias = slope / width, -slope * (low / width + centre)
        return Unit(kind, ((source, float(weight)),), float(bias)), weight * values + bias

    for rate in (0.7, 2, 5, 12, 30):
        for slope, top in ((rate * stretch, 1), (-rate * stretch, 0)):
            exp, z = unit(EXP, slope, top)
            yield "exp", exp, np.exp(z)
    if low * values.max() >= 0:
        for p in (-2.0, -1.0, -0.5, 0.5, 1.5, 2.0, 3.0):
            yield "power", Unit(POWER, ((source, p),)), np.abs(values) ** p
    # A pole lies just outside the range, by a gap that follows how densely the samples come up to that end.
    ordered = (np.sort(values) - low) / width
    for slope, edge, distances in ((1.0, 0, ordered), (-1.0, 1, 1 - ordered[::-1])):
        for gap in (*distances[[1, len(values) // 25, len(values) // 6]], 0.7):
            log, z = unit(LOG, slope, edge - slope * gap * stretch)
            yield "log", log, np.log(z)
            base = log._replace(kind=LINEAR)
            yield "reciprocal", Unit(POWER, ((base, -1),)), 1 / z
            yield from (("root", Unit(POWER, ((base, p),)), z**p) for p in (-0.5, 0.5))
    for centre in (np.arange(7) + stretch - 1) / 6:
        base, z = unit(LINEAR, 1.0, centre)
        yield "square", Unit(POWER, ((base, 2),)), z * z
        for slope in (2.0, 7.0):
            tanh, z = unit(TANH, slope, centre)
            yield "tanh", tanh, np.tanh(z)


def _form(kind: str, placings: list[tuple[Unit, np.ndarray]]) -> _Form:
    values = np.array([result for _, result in placings])
    sound = (np.abs(values).max(1) < 1e100) & (np.ptp(values, axis=1) > 0)
    return _Form(kind, [unit for unit, _ in itertools.compress(placings, sound)], values[sound])


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + TINY)
