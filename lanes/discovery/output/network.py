"""Lay a searched graph out as an ordinary lane network: one lane for each group of terms that share units."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from lanes.data.schema import Schema
from lanes.discovery.graph import Fit, operators
from lanes.discovery.graph.operators import ABS, EXP, LINEAR, LOG, OPERATORS, POWER, SINE, STEP, Operator
from lanes.models.activations import parse_definitions
from lanes.models.module import LaneNet
from lanes.models.network import Lane, Network

_BUILT_IN = {"sin": "Sine", "relu": "ReLU", "tanh": "Tanh", "sigmoid": "Sigmoid"}

# LogAbs has a floor and Exp a ceiling, which a formula has not. Scaling moves them out of the way.
_BELOW = 1e90  # how far below the largest value seen a value is still told from zero
_ABOVE = 300.0  # the log of how far above it an exponential still grows
_HIGHEST = 450.0  # the log of the largest weight that this may take


class _Layer(NamedTuple):
    """One lane's units at one depth: the cell that each holds, its activation and the sum that it reads."""

    cells: np.ndarray
    activations: list[str]
    sums: np.ndarray


class _Circuit:
    """The graph in terms of cells, which are real units with the activations that lanes have.

    Cell 0 is the constant, and the inputs follow. A sum is a vector of weights by cell. Each cell `reads` one
    sum, and each of the graph's `nodes` is one.
    """

    def __init__(self, fit: Fit) -> None:
        self.graph, self.values, graph = fit.graph, fit.values, fit.graph
        room = len(graph.kinds) + 2 * graph.size  # two cells for each connection, and three for each unit
        self.activations, self.depths = [""] * (graph.inputs + 1), np.zeros(room, int)
        self.reads, self.nodes = np.zeros((room, room)), np.eye(len(graph.kinds), room)
        self.one = self.nodes[0]
        for unit in (*graph.units, graph.output):
            self.nodes[unit] = self._power(unit) if graph.kinds[unit] == POWER else self._plain(unit)

    def cell(self, activation: str, z: np.ndarray) -> np.ndarray:
        """Add a cell that reads the sum z, and give the sum that is this cell alone."""
        new = len(self.activations)
        self.activations.append(activation)
        self.reads[new], self.depths[new] = z, 1 + self.depths[z != 0].max(initial=0)
        return np.roll(self.one, new)

    def layer(self, depth: int, cells: np.ndarray) -> _Layer:
        """Sort the cells by activation. One that was made earlier passes through an Identity unit."""
        names = {cell: self.activations[cell] if self.depths[cell] == depth else "Identity" for cell in cells}
        order = sorted(names, key=names.__getitem__)
        sums = [self.reads[cell] if self.depths[cell] == depth else np.roll(self.one, cell) for cell in order]
        return _Layer(np.array(order), sorted(names.values()), np.array(sums))

    def _plain(self, unit: int) -> np.ndarray:
        kind, row = self.graph.kinds[unit], self.graph.weights[unit]
        z = row @ self.nodes
        if kind == LINEAR:
            return z
        if kind == ABS:
            return self.cell("ReLU", z) + self.cell("ReLU", -z)
        if kind == LOG:
            return self._log(z, row @ self.values)
        if kind == STEP:
            return (self.cell("Tanh", _gain(row @ self.values) * z) + self.one) / 2
        return self._exp(z, self.values[unit]) if kind == EXP else self.cell(_activation(OPERATORS[kind]), z)

    def _log(self, z: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.cell("LogAbs", _gain(values) * z) - math.log(_gain(values)) * self.one

    def _exp(self, z: np.ndarray, values: np.ndarray) -> np.ndarray:
        shift = min(round(math.log(max(np.abs(values).max(), 1e-200))) + _ABOVE, _HIGHEST)
        return math.exp(shift) * self.cell("Exp", z - shift * self.one)

    def _power(self, unit: int) -> np.ndarray:
        """A Power lane gives only the size exp(L). With the sign s, the product is (exp(L + s) − exp(L − s))
        over 2 sinh 1."""
        row, sources, values = self.graph.weights[unit], self.graph.sources(unit), self.values
        if [(self.graph.kinds[j], row[j]) for j in sources] == [(SINE, 1), (SINE, 1)]:
            # Two Sine units are enough: sin a · sin b = (cos(a − b) − cos(a + b)) / 2.
            a, b = self.graph.weights[sources] @ self.nodes
            first, second = (self.cell("Sine", z + math.pi / 2 * self.one) for z in (a - b, a + b))
            return math.exp(row[0]) / 2 * (first - second)
        size = sum((row[j] * self._log(self.nodes[j], values[j]) for j in sources), row[0] * self.one)
        signed = [j for j in sources if self.graph.is_odd(unit, j) and self._may_be_negative(j)]
        if not signed:
            return self._exp(size, values[unit])
        sign = self._sign(signed)
        above, below = (self._exp(z, values[unit]) for z in (size + sign, size - sign))
        return (above - below) / (2 * math.sinh(1))

    def _may_be_negative(self, node: int) -> bool:
        """For any inputs, and not just for the samples."""
        if self.graph.kinds[node] != POWER:
            return self.graph.kinds[node] not in operators.NEVER_NEGATIVE
        return any(self.graph.is_odd(node, j) and self._may_be_negative(j) for j in self.graph.sources(node))

    def _sign(self, factors: list[int]) -> np.ndarray:
        """A steep tanh is a factor's sign. Each negative one turns a sine of their sum by half a cycle."""
        first, *others = (self.cell("Tanh", _gain(self.values[j]) * self.nodes[j]) for j in factors)
        turns = sum((sign - self.one for sign in others), first)
        return self.cell("Sine", math.pi / 2 * turns) if others else first


def _gain(values: np.ndarray) -> float:
    """Give the factor that magnifies these values. It is a power of two, which rounds nothing."""
    return 2.0 ** round(math.log2(_BELOW / max(np.abs(values).max(), 1e-100)))


def assemble(fit: Fit, schema: Schema) -> LaneNet:
    """A float64 model of the fit. It takes the user's units as they are, without scaling."""
    circuit, inputs = _Circuit(fit), np.arange(1, fit.graph.inputs + 1)
    output = circuit.nodes[-1]
    straight = output * np.isin(range(len(output)), inputs)  # an input reaches the output only through a lane
    if straight.any() or not output[1:].any():
        output = output - straight + circuit.cell("Identity", straight)
    lanes = list(_lay_out(circuit, output))
    # Each block of weights, as its sums and the cells that they read. The first and last span all lanes.
    blocks = [(np.vstack([lane[0].sums for lane in lanes]), inputs)]
    blocks += [(lane[n].sums, lane[n - 1].cells) for n in range(1, len(lanes[0])) for lane in lanes]
    blocks += [(output[None], np.concatenate([lane[-1].cells for lane in lanes]))]
    network = Network((tuple(_lane([layer.activations for layer in lane]) for lane in lanes),), len(inputs))
    model = LaneNet(network, schema.unscaled(), seed=0).double().eval()
    model.load_vector(np.concatenate([np.append(sums[:, cells], sums[:, 0]) for sums, cells in blocks]))
    return model


def _lay_out(circuit: _Circuit, output: np.ndarray) -> Iterator[list[_Layer]]:
    """Give the layers of one lane for each set of connected cells that the output needs."""
    reads, depths, needed = circuit.reads != 0, circuit.depths, output != 0
    for cell in reversed(range(len(needed))):
        needed |= needed[cell] & reads[cell]
    hidden = np.flatnonzero(needed & (depths > 0))
    count, groups = connected_components(reads[np.ix_(hidden, hidden)], directed=False)
    depth = depths[hidden].max()
    for group in (hidden[groups == number] for number in range(count)):
        until = (reads[group] * depths[group, None]).max(0)  # the level of each cell's last reader
        until[0], until[group[output[group] != 0]] = 0, depth + 1
        yield [circuit.layer(n, np.flatnonzero((depths <= n) & (n < until))) for n in range(1, depth + 1)]


def _lane(layers: list[list[str]]) -> Lane:
    """LogAbs and Exp go by the name of Power where they stand as in a Power lane."""
    paired = any("LogAbs" in a and "Exp" in b for a, b in zip(layers[::2], layers[1::2], strict=False))
    named = [
        ["Power" if paired and name == ("LogAbs", "Exp")[depth % 2] else name for name in layer]
        for depth, layer in enumerate(layers)
    ]
    runs = tuple(tuple((name, len(list(run))) for name, run in itertools.groupby(layer)) for layer in named)
    used = {name for layer in named for name in layer} - {*_BUILT_IN.values()}
    return Lane(runs, parse_definitions([_definition(op) for op in OPERATORS if _activation(op) in used]))


def _activation(operator: Operator) -> str:
    """Name its activation. The suffix keeps it apart from a built-in one of another scale, such as Erf."""
    return _BUILT_IN.get(operator.name, f"{operator.name.title()}Fn")


def _definition(operator: Operator) -> str:
    """Spell an operator as a typed activation, which stays level beyond its domain."""
    (low, high), z = operator.domain, "z"
    z = f"min({z}, {high})" if high < math.inf else z
    z = f"max({z}, {low})" if low > -math.inf else z
    return f"{_activation(operator)} = " + (operator.activation or f"{operator.name}(z)").replace("z", z)
