"""Lay a searched graph out as an ordinary lane network: one lane for each group of terms that share units."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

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

Sum = dict[int, float]
"""Weights by cell. Cell 0 is the constant, and the inputs follow."""
_ONE: Sum = {0: 1.0}


@dataclass(frozen=True)
class _Cell:
    """One real unit. Inputs are at depth 0."""

    activation: str
    reads: Sum
    depth: int


def _combined(*parts: tuple[float, Sum]) -> Sum:
    total: Sum = {}
    for factor, part in parts:
        for cell, weight in part.items():
            total[cell] = total.get(cell, 0.0) + factor * weight
    return total


class _Circuit:
    """The graph in terms of the activations that lanes have."""

    def __init__(self, fit: Fit) -> None:
        self.graph, self.values = fit.graph, fit.values
        self.cells = [_Cell("", {}, 0)] * (self.graph.inputs + 1)
        self.nodes: list[Sum] = [{cell: 1.0} for cell in range(len(self.cells))]
        for unit in range(len(self.cells), self.graph.output + 1):
            self.nodes.append(self._power(unit) if self.graph.kinds[unit] == POWER else self._plain(unit))

    def _cell(self, activation: str, reads: Sum) -> Sum:
        self.cells.append(_Cell(activation, reads, 1 + max(self.cells[cell].depth for cell in reads)))
        return {len(self.cells) - 1: 1.0}

    def _sum(self, unit: int) -> Sum:
        row = self.graph.weights[unit]
        return _combined(*((row[j], self.nodes[j]) for j in row.nonzero()[0]))

    def _plain(self, unit: int) -> Sum:
        kind, row, z = self.graph.kinds[unit], self.graph.weights[unit], self._sum(unit)
        if kind == LINEAR:
            return z
        if kind == ABS:
            return self._cell("ReLU", z) | self._cell("ReLU", _combined((-1, z)))
        if kind == LOG:
            return self._log(z, row @ self.values)
        if kind == STEP:
            return _combined((0.5, self._cell("Tanh", self._magnified(z, row @ self.values)[0])), (0.5, _ONE))
        return self._exp(z, self.values[unit]) if kind == EXP else self._cell(_activation(OPERATORS[kind]), z)

    def _magnified(self, z: Sum, values: np.ndarray) -> tuple[Sum, float]:
        """z times a power of two, which rounds nothing, and the log of that factor."""
        gain = 2.0 ** round(math.log2(_BELOW / max(np.abs(values).max(), 1e-100)))
        return _combined((gain, z)), math.log(gain)

    def _log(self, z: Sum, values: np.ndarray) -> Sum:
        magnified, gain = self._magnified(z, values)
        return self._cell("LogAbs", magnified) | {0: -gain}

    def _exp(self, z: Sum, values: np.ndarray) -> Sum:
        shift = min(round(math.log(max(np.abs(values).max(), 1e-200))) + _ABOVE, _HIGHEST)
        return _combined((math.exp(shift), self._cell("Exp", _combined((1, z), (-shift, _ONE)))))

    def _power(self, unit: int) -> Sum:
        """A Power lane gives only the size exp(L). With the sign s, the product is (exp(L + s) − exp(L − s))
        over 2 sinh 1."""
        row, values = self.graph.weights[unit], self.values
        sources = self.graph.sources(unit)
        if [(self.graph.kinds[j], row[j]) for j in sources] == [(SINE, 1), (SINE, 1)]:
            # Two Sine units are enough: sin a · sin b = (cos(a − b) − cos(a + b)) / 2.
            a, b = (self._sum(j) for j in sources)
            waves = {s: self._cell("Sine", _combined((1, a), (-s, b), (math.pi / 2, _ONE))) for s in (1, -1)}
            return _combined(*((side * math.exp(row[0]) / 2, wave) for side, wave in waves.items()))
        size = _combined((row[0], _ONE), *((row[j], self._log(self.nodes[j], values[j])) for j in sources))
        signed = [j for j in sources if self.graph.is_odd(unit, j) and self._may_be_negative(j)]
        if not signed:
            return self._exp(size, values[unit])
        sign = self._sign(signed)
        halves = {side: self._exp(_combined((1, size), (side, sign)), values[unit]) for side in (1, -1)}
        return _combined(*((side / (2 * math.sinh(1)), half) for side, half in halves.items()))

    def _may_be_negative(self, node: int) -> bool:
        """For any inputs, and not just for the samples."""
        if self.graph.kinds[node] != POWER:
            return self.graph.kinds[node] not in operators.NEVER_NEGATIVE
        return any(self.graph.is_odd(node, j) and self._may_be_negative(j) for j in self.graph.sources(node))

    def _sign(self, factors: list[int]) -> Sum:
        """A steep tanh is a factor's sign. Each negative one turns a sine of their sum by half a cycle."""
        signs = [self._cell("Tanh", self._magnified(self.nodes[j], self.values[j])[0]) for j in factors]
        if len(signs) == 1:
            return signs[0]
        turns = [(math.pi / 2, sign) for sign in signs]
        return self._cell("Sine", _combined(*turns, (math.pi / 2 * (1 - len(signs)), _ONE)))


def assemble(fit: Fit, schema: Schema) -> LaneNet:
    """A float64 model of the fit. It takes the user's units as they are, without scaling."""
    circuit, inputs = _Circuit(fit), fit.graph.inputs
    cells, output = circuit.cells, dict(circuit.nodes[-1])
    straight = {cell: output.pop(cell) for cell in range(1, inputs + 1) if cell in output}
    if straight or len(cells) == inputs + 1:
        cells.append(_Cell("Identity", straight, 1))
        output[len(cells) - 1] = 1.0
    groups = _groups(cells, output, inputs)
    depth = max(cells[cell].depth for group in groups for cell in group)
    needed_until = dict.fromkeys(output, depth + 1)

    # For each lane, the cells in each layer. A value that a later layer needs passes through Identity units.
    lanes = []
    for group in groups:
        until = {cell: needed_until[cell] for cell in group if cell in needed_until}
        for cell in group:
            for source in cells[cell].reads.keys() - {0}:
                until[source] = max(until.get(source, 0), cells[cell].depth)
        levels = range(1, depth + 1)
        lanes.append([sorted(cell for cell in until if cells[cell].depth <= n < until[cell]) for n in levels])

    def unit(cell: int, level: int) -> tuple[str, Sum]:
        made_here = cells[cell].depth == level
        return (cells[cell].activation, cells[cell].reads) if made_here else ("Identity", {cell: 1.0})

    def block(rows: list[Sum], sources: list[int]) -> list[float]:
        return [row.get(cell, 0.0) for row in rows for cell in sources] + [row.get(0, 0.0) for row in rows]

    for lane, level in itertools.product(lanes, range(depth)):
        lane[level].sort(key=lambda cell, level=level: unit(cell, level + 1)[0])  # type: ignore[misc]
    weights = block([unit(cell, 1)[1] for lane in lanes for cell in lane[0]], list(range(1, inputs + 1)))
    for level, lane in itertools.product(range(1, depth), lanes):
        weights += block([unit(cell, level + 1)[1] for cell in lane[level]], lane[level - 1])
    # An input may pass through several lanes, but never reaches the output that way.
    weights += block([output], [cell for lane in lanes for cell in lane[-1]])
    names = [[[unit(cell, n)[0] for cell in layer] for n, layer in enumerate(lane, 1)] for lane in lanes]
    model = LaneNet(Network((tuple(map(_lane, names)),), inputs), schema.unscaled(), seed=0).double().eval()
    model.load_vector(np.array(weights, np.float64))
    return model


def _groups(cells: list[_Cell], output: Sum, inputs: int) -> list[set[int]]:
    """The hidden cells that the output needs, split into the sets that are connected to each other."""
    needed = set(output)
    for cell in reversed(range(len(cells))):
        needed.update(cells[cell].reads if cell in needed else ())
    groups: list[set[int]] = []
    for cell in sorted(cell for cell in needed if cell > inputs):
        joined = [group for group in groups if group & cells[cell].reads.keys()]
        groups = [group for group in groups if group not in joined] + [{cell}.union(*joined)]
    return groups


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
