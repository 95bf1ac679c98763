"""Short formulas by the hundred: a function of a function, and sums and products of two functions.

Growth adds what best explains the residual, and for a smooth curve that is the next term of a series. Here
each form is placed in many ways, a matrix product tells which come nearest, and those are fitted.
"""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit, evaluate, span
from lanes.discovery.graph.operators import EXP, LINEAR, LOG, OPERATORS, SINE, TINY
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.features import Family, joined
from lanes.discovery.moves.polynomials import monomial_values, monomials, products
from lanes.discovery.moves.shapes import COMMON, shapes

_STARTS = 2
_POLYNOMIALS = 400
_SERIES = 5  # the size beyond which the terms in one input may be a series
_INNER = ("exp", "power", "log", "reciprocal", "root")
_OUTER = (*_INNER, "square", "sigmoid", "bell")
_PAIRED = (*_INNER, "sigmoid", "bell", "sin")
_DIVISORS = ("expm1", "log", *(operator.name for operator in OPERATORS if "valleys" in operator.starts))
_REDUNDANT = {("power", "power"), ("power", "exp"), ("power", "root"), ("exp", "log"), ("bell", "exp")}
_REDUNDANT |= {("power", "reciprocal"), ("reciprocal", "reciprocal"), ("log", "reciprocal"), ("log", "root")}
"""Functions of functions that are hardly other than a single one."""


def short_forms(context: Context) -> Iterator[Graph]:
    """Try every short formula in the one input that matters, or in place of a series in one input.

    Shorter forms come first, and each call places them anew.
    """
    parent, nodes = context.parent, context.inputs if len(context.inputs) == 1 else []
    if not nodes:
        sizes = {j: parent.graph.without_terms_in(j).tidy().size for j in parent.graph.inputs_read}
        series = [j for j in sizes if not context.noisy and sizes[j] < parent.size - _SERIES]
        nodes = sorted(sizes if len(sizes) == 1 else series, key=sizes.__getitem__)
    if not nodes:
        return
    node, stretch = nodes[0], context.random.uniform(0.7, 1.4)
    x, forms = parent.values[node], _Forms(parent, parent.graph.without_terms_in(node))
    plain = [Family.of(Unit.power(node, p), x**p).varying("power") for p in (1, -1, 2)]
    plain.append(Family.of(Unit(LOG, ((node, 1.0),)), np.log(np.abs(x))).varying("log"))
    single = [each for each in plain + shapes(node, x, stretch) if len(each.values) and each.name != "line"]
    divisors = single + shapes(Unit.power(node, -1), 1 / x, stretch, _DIVISORS)
    inverses = [shape.raised(-1) for shape in divisors if shape.name in _DIVISORS]
    for shape in single + inverses:
        yield from forms.alone(shape)
    single = [shape for shape in single if shape.name in COMMON]
    nested = []
    for inner in (shape for shape in single[1:] if shape.name in _INNER):
        for outer in _functions(inner, stretch):
            nested.append(outer)
            yield from forms.alone(outer)
    powers = [shape for shape in single if shape.name == "power"]
    for power, shape in itertools.product(powers, single + inverses):
        if shape.name != "power":
            yield from forms.multiplied(power, shape)
    for a, b in itertools.combinations_with_replacement([s for s in single if s.name in _PAIRED], 2):
        if "power" not in (a.name, b.name) and {a.name, b.name} - {"exp", "bell"}:
            yield from forms.multiplied(a, b)
        if a is not b or len(a.values) > 1:
            yield from forms.added(a, b)
    for shape in nested:
        if shape.name in _INNER and powers and not context.noisy:
            yield from forms.multiplied(powers[-1], shape) + forms.added(powers[0], shape)


def compositions(context: Context) -> Iterator[Graph]:
    """Try sums and products of two functions of polynomials: alone, beside a polynomial, or as one term."""
    parent, random, nodes = context.parent, context.random, context.main_inputs(3)
    if context.noisy or not nodes:
        return
    functions = _of_polynomials(parent.samples.x, nodes, random)
    constant, terms = Graph.constant(parent.graph.inputs), parent.graph.sources(parent.graph.output)
    polynomial = constant.plus(*products(nodes, 2 if len(nodes) < 3 else 1))
    fewer = [parent.graph.plus(without=random.permutation(terms)[:2])] if len(terms) > 2 else []
    for rest in constant, polynomial, *fewer:
        forms = _Forms(parent, rest)
        for a, b in itertools.combinations_with_replacement(functions, 2):
            context.spend(6e-10 * a.values.size * len(b.values))
            yield from forms.added(a, b) + forms.multiplied(a, b)


def _of_polynomials(x: np.ndarray, nodes: list[int], random: np.random.Generator) -> list[Family]:
    """Draw sparse polynomials, and make a shape of each common function of them.

    Half have small whole coefficients, as formulas in natural units do. The others suit the inputs' range.
    """
    terms = monomials(nodes, 3 if len(nodes) < 3 else 2)[1:]
    columns = monomial_values(terms, x)
    degrees, size = np.array(list(map(len, terms))), (_POLYNOMIALS, len(terms))
    ranks = (random.exponential(size=size) * degrees).argsort(1).argsort(1)
    present = ranks < random.choice([1, 1, 2, 3], (_POLYNOMIALS, 1))
    weights = random.choice([1.0, 1, 1, -1, -1, 2], size) * present
    scales = np.exp(random.uniform(-1, 3, size)) / (np.ptp(columns, axis=1) + TINY)
    weights[::2] *= scales[::2]
    weights = np.unique(weights, axis=0)
    z = weights @ columns
    whole, least = ~(weights % 1).any(1), z.min(1)
    gaps = np.ptp(z, axis=1) * np.exp(random.uniform(-4, 1, len(z)))
    clear = np.where(whole, np.floor(-least).clip(-1) + 1, gaps - least)  # offsets that keep a sum above zero

    def shape(kind: int, offsets: np.ndarray) -> Family:
        def unit(k: int) -> Unit:
            # The lower terms are there too, at zero, so that the fit can shift the argument.
            drawn = [Counter(terms[j]) for j in weights[k].nonzero()[0]]
            places = [j for j, term in enumerate(terms) if any(Counter(term) <= each for each in drawn)]
            return Unit(kind, tuple((Unit.product(*terms[j]), weights[k, j]) for j in places), offsets[k])

        return Family(OPERATORS[kind].value(z + offsets[:, None]), unit)

    found = [shape(LINEAR, 0 * least), shape(LINEAR, clear).raised(-1), shape(EXP, -z.max(1))]
    found += [shape(LOG, clear), joined([shape(SINE, np.full(len(z), phase)) for phase in (0, np.pi / 2)])]
    return [each for each in map(Family.varying, found) if len(each.values)]


def _functions(inner: Family, stretch: float) -> list[Family]:
    """Each function, of some placings of `inner`."""
    placed: dict[str, list[Family]] = {}
    for k in range(0, len(inner.values), 1 + len(inner.values) // 8):
        for shape in shapes(inner.unit(k), inner.values[k], stretch, _OUTER):
            if (shape.name, inner.name) not in _REDUNDANT:
                placed.setdefault(shape.name, []).append(shape)
    return [joined(parts) for parts in placed.values()]


class _Forms:
    """Each method adds a form to `rest`, in the placings that would explain most of what that leaves."""

    def __init__(self, parent: Fit, rest: Graph) -> None:
        self._rest, samples = rest.tidy().opened(), parent.samples
        self._weights = samples.row_weights / np.linalg.norm(samples.row_weights)
        terms = evaluate(self._rest, samples).values[[0, *self._rest.sources(self._rest.output)]]
        self._basis = span(terms * self._weights)
        self._y = self._standard(samples.y[None])[0]

    def alone(self, a: Family) -> list[Graph]:
        return [self._rest.plus(*units) for units in _best((self._standard(a.values) @ self._y) ** 2, a)]

    def added(self, a: Family, b: Family) -> list[Graph]:
        u, v = self._standard(a.values), self._standard(b.values)
        likeness, first = u @ v.T, (u @ self._y)[:, None]
        gains = first**2 + (v @ self._y - likeness * first) ** 2 / (1 + 1e-9 - likeness**2)
        return [self._rest.plus(*units) for units in _best(gains, a, b)]

    def multiplied(self, a: Family, b: Family) -> list[Graph]:
        u, v = (shape.values / (np.abs(shape.values).max(1, keepdims=True) + TINY) for shape in (a, b))
        u = u * self._weights
        novelty = u**2 @ (v**2).T * (1 + 1e-9) - sum(((u * row) @ v.T) ** 2 for row in self._basis)
        gains = ((u * self._y) @ v.T) ** 2 / novelty
        return [self._rest.plus(Unit.product(*units)) for units in _best(gains, a, b)]

    def _standard(self, values: np.ndarray) -> np.ndarray:
        weighed = values * self._weights
        centred = weighed - weighed @ self._basis.T @ self._basis
        return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + TINY))


def _best(gains: np.ndarray, *parts: Family) -> Iterator[list[Unit]]:
    """Give the parts' units at the highest `gains`, which has an axis for the placings of each part."""
    count = min(_STARTS, gains.size)
    for best in np.argpartition(-np.nan_to_num(gains, posinf=0), range(count), axis=None)[:count]:
        yield [part.unit(int(k)) for part, k in zip(parts, np.unravel_index(best, gains.shape), strict=True)]
