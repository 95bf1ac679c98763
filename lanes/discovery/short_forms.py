"""Every short formula in one input: a function of a function, and sums and products of two.

Growth adds what best explains the residual, and for a smooth curve that is the next term of a series. Here
each form is placed in many ways, a matrix product tells which come nearest, and those are fitted.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from lanes.discovery.fitting import Candidate
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import LOG, POWER, TINY
from lanes.discovery.shapes import Shape, joined, shapes

_STARTS = 2
_INNER = ("exp", "power", "log", "reciprocal", "root")
_OUTER = (*_INNER, "square", "logistic", "bell", "atan")
_PAIRED = (*_INNER, "logistic", "bell", "wave")
_DIVISORS = ("expm1", "cosh", "sinh", "log")
_REDUNDANT = {("power", "power"), ("power", "exp"), ("power", "root"), ("exp", "log"), ("bell", "exp")}
_REDUNDANT |= {("power", "reciprocal"), ("reciprocal", "reciprocal"), ("log", "reciprocal"), ("log", "root")}
"""Functions of functions that are hardly other than a single one."""


def short_forms(parent: Candidate, node: int, random: np.random.Generator) -> Iterator[list[Graph]]:
    """For each form, a few graphs to start fitting from, in place of the parent's terms in that input alone.

    Shorter forms come first, and each call places them anew.
    """
    rest, samples = parent.graph.without_terms_in(node).opened(), parent.samples
    x, stretch = samples.x[node - 1], random.uniform(0.7, 1.4)
    forms = _Forms(rest, samples.y - rest.weights[-1, 1:-1] @ parent.values[1:-1], samples.trust)

    def plain(name: str, unit: int | Unit, values: np.ndarray) -> list[Shape]:
        return [Shape(name, values[None], lambda _: unit)] if np.abs(values).max() < 1e60 else []

    powers = [*plain("power", node, x), *(s for p in (-1, 2) for s in plain("power", _raised(node, p), x**p))]
    single = [*powers, *plain("log", Unit(LOG, ((node, 1.0),)), np.log(np.abs(x)))]
    single += [shape for shape in shapes(node, x, stretch) if shape.name != "line"]
    divisors = [shape for shape in single if shape.name in _DIVISORS]
    inverses = [*map(_inverse, divisors + shapes(_raised(node, -1), 1 / x, stretch, ["expm1"]))]
    yield from map(forms.alone, single + inverses)
    nested = []
    for inner in (shape for shape in single[1:] if shape.name in _INNER):
        for outer in _functions(inner, stretch):
            nested.append(outer)
            yield forms.alone(outer)
    powers += [shape for shape in single[len(powers) :] if shape.name == "power"]
    for power, shape in itertools.product(powers, single + inverses):
        if shape.name != "power":
            yield forms.multiplied(power, shape)
    for a, b in itertools.combinations_with_replacement([s for s in single if s.name in _PAIRED], 2):
        if "power" not in (a.name, b.name) and {a.name, b.name} - {"exp", "bell"}:
            yield forms.multiplied(a, b)
        if a is not b or len(a.values) > 1:
            yield forms.added(a, b)
    for shape in nested:
        if shape.name in _INNER:
            yield from (forms.multiplied(powers[-1], shape), forms.added(powers[0], shape))


def _raised(source: int | Unit, exponent: int) -> Unit:
    return Unit(POWER, ((source, exponent),))


def _inverse(shape: Shape) -> Shape:
    return Shape("inverse", 1 / (shape.values + TINY), lambda k: _raised(shape.unit(k), -1))


def _functions(inner: Shape, stretch: float) -> list[Shape]:
    """Each function, of some placings of `inner`."""
    placed: dict[str, list[Shape]] = {}
    for k in range(0, len(inner.values), 1 + len(inner.values) // 8):
        for shape in shapes(inner.unit(k), inner.values[k], stretch, _OUTER):
            if (shape.name, inner.name) not in _REDUNDANT:
                placed.setdefault(shape.name, []).append(shape)
    return [joined(parts) for parts in placed.values()]


class _Forms:
    """Each method adds a form to `rest`, in the placings that would explain most of `y`."""

    def __init__(self, rest: Graph, y: np.ndarray, trust: np.ndarray) -> None:
        self._rest, self._trust = rest, trust / np.linalg.norm(trust)
        self._y = self._standard(y[None])[0]

    def alone(self, a: Shape) -> list[Graph]:
        return self._graphs(lambda unit: [unit], (self._standard(a.values) @ self._y) ** 2, a)

    def added(self, a: Shape, b: Shape) -> list[Graph]:
        u, v = self._standard(a.values), self._standard(b.values)
        likeness, first = u @ v.T, (u @ self._y)[:, None]
        gains = first**2 + (v @ self._y - likeness * first) ** 2 / (1 + 1e-9 - likeness**2)
        return self._graphs(lambda *units: list(units), gains, a, b)

    def multiplied(self, a: Shape, b: Shape) -> list[Graph]:
        u, v = (shape.values / (np.abs(shape.values).max(1, keepdims=True) + TINY) for shape in (a, b))
        u = u * self._trust
        novelty = u**2 @ (v**2).T * (1 + 1e-9) - ((u * self._trust) @ v.T) ** 2
        gains = ((u * self._y) @ v.T) ** 2 / novelty
        return self._graphs(lambda *units: [Unit(POWER, tuple((unit, 1) for unit in units))], gains, a, b)

    def _graphs(
        self, terms: Callable[..., list[int | Unit]], gains: np.ndarray, *parts: Shape
    ) -> list[Graph]:
        starts = []
        for best in np.argsort(-np.nan_to_num(gains, posinf=0), axis=None)[:_STARTS]:
            places = np.unravel_index(best, gains.shape)
            starts.append(graph := self._rest.copy())
            for term in terms(*(part.unit(int(place)) for part, place in zip(parts, places, strict=True))):
                graph.connect(graph.output, term)
        return starts

    def _standard(self, values: np.ndarray) -> np.ndarray:
        weighed = values * self._trust
        centred = weighed - np.outer(weighed @ self._trust, self._trust)
        return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + TINY))
