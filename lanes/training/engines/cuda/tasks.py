"""A step as tables of phases and tasks, so that one compilation serves every network."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lanes.training.engines.cuda.memory_layout import Matrix, MemoryLayout
from lanes.training.engines.cuda.records import Kind, Lane, Phase, Row, Task

TILES = 4, 2, 1


class Tables(NamedTuple):
    """Scoring takes the first `scoring_phases` of the phases, and training all."""

    tasks: np.ndarray
    phases: np.ndarray
    lanes: np.ndarray
    scoring_phases: int


class _Exit(NamedTuple):
    """A lane ends in these units, padded and not, and in these columns of the matrix that reads them."""

    lane: int
    units: range
    width: int
    matrix: Matrix
    layer: int


def make_tables(layout: MemoryLayout, lane_loss: bool, threads: int, tile: int | None) -> Tables:
    """`threads` and a fixed `tile` decide only how the work is cut, and have no effect on the result."""
    writer = _Writer(layout, threads, tile)
    scoring = [*writer.forward(), (Kind.SCORE, [_tasks(source=np.arange(layout.samples))])]
    exits = list(writer.exits()) if lane_loss else []
    lanes = np.array([writer.lane(end) for end in exits], np.dtype(Lane))
    phases, tasks, count = [], [], 0
    for kind, parts in [*scoring, *writer.lane_loss(exits, lanes), *writer.backward(exits)]:
        first, count = count, count + sum(map(len, parts))
        phases.append((kind, first, count, 0))
        tasks += parts
    tasks.append(np.zeros(threads, Task))  # every thread fetches a task for every phase
    return Tables(np.concatenate(tasks), np.array(phases, np.dtype(Phase)), lanes, len(scoring))


Phases = Iterator[tuple[Kind, list[np.ndarray]]]


class _Writer:
    def __init__(self, layout: MemoryLayout, threads: int, tile: int | None) -> None:
        self._layout, self._threads, self._fixed_tile = layout, threads, tile
        self._pitch, self._quads = layout.pitch, layout.samples // 4

    def _tile(self, work: int) -> int:
        """Larger tiles read less memory for each product, but there must be a task for every thread."""
        return self._fixed_tile or next(tile for tile in TILES if work >= tile * self._threads or tile == 1)

    def _values(self, unit: int) -> int:
        return self._layout.first_unit_row + unit

    def _deltas(self, unit: int) -> int:
        return self._layout.first_unit_row + self._layout.units + unit

    def exits(self) -> Iterator[_Exit]:
        layout = self._layout
        for number, layer in enumerate(layout.network.hidden):
            for lane, units in layout.lanes[number].items() if layer.last else ():
                whole = layout.matrices[number + 1][0]
                first = (self._values(units.start) - whole.source) // 4
                yield _Exit(
                    lane, units, len(layer.lanes[lane]), _columns(whole, first, len(units) // 4), number + 1
                )

    def forward(self) -> Phases:
        layout = self._layout
        *hidden, (output,) = layout.matrices
        for matrices in hidden:
            tile = self._tile(sum(matrix.targets for matrix in matrices) * self._quads)
            yield (
                Kind.FORWARD,
                [self._products(matrix, self._values(matrix.unit), tile) for matrix in matrices],
            )
        shares = enumerate(np.array_split(np.arange(output.columns), layout.parts))
        parts = [(_columns(output, own[0], len(own)), layout.output_parts + part) for part, own in shares]
        yield Kind.PART, [self._products(matrix, row, 1, layout.parts) for matrix, row in parts]

    def _products(self, matrix: Matrix, row: int, tile: int, apart: int = 1) -> np.ndarray:
        step = matrix.targets // tile
        target, quad = _patches(step, self._quads)
        return _tasks(
            source=matrix.source * self._pitch + quad,
            target=(row + target * apart) * self._pitch + quad,
            weights=matrix.weights + target,
            stride=matrix.stride,
            count=matrix.columns,
            step=step,
            unit=matrix.unit + target,
            tile=tile,
        )

    def lane(self, end: _Exit) -> tuple[Any, ...]:
        network = self._layout.network
        rivals, readers = network.layers[end.layer - 1].lanes, network.layers[end.layer].width
        if self._layout.lane_parts:
            row, members, terms = self._layout.lane_parts[end.lane], end.matrix.targets, readers
        else:
            row, members, terms = self._values(end.units.start), end.width, readers * end.width
        return row * self._pitch, members, min(rivals), max(rivals) + 1, terms

    def lane_loss(self, exits: list[_Exit], lanes: np.ndarray) -> Phases:
        if not exits:
            return
        if parts := self._layout.lane_parts:
            yield Kind.PART, [self._products(end.matrix, parts[end.lane], 1) for end in exits]
        members = []
        for end, lane in zip(exits, lanes, strict=True):
            member = np.arange(lane["members"])
            members.append(
                _tasks(
                    source=end.lane,
                    target=lane["row"] + member * self._pitch,
                    weights=0 if parts else end.matrix.weights + member // 4 * end.matrix.stride,
                    count=end.matrix.targets,
                    unit=member,
                )
            )
        yield Kind.MEASURE, members
        yield Kind.SCORE_LANES, [_tasks(source=np.arange(len(exits)))]
        yield Kind.WEIGH, members

    def backward(self, exits: list[_Exit]) -> Phases:
        layout, everything = self._layout, []
        for number, matrices in reversed(list(enumerate(layout.matrices))):
            readers = [(matrix, self._deltas(matrix.unit)) for matrix in matrices]
            if layout.lane_parts and (ends := [end for end in exits if end.layer == number]):
                # Each lane's part of this layer has a delta of its own.
                readers = [(end.matrix, layout.lane_parts[end.lane]) for end in ends]
                yield Kind.SPREAD, [self._spread(*reader) for reader in readers]
            if number:
                tile = self._tile(sum(4 * matrix.columns for matrix in matrices) * self._quads)
                yield Kind.BACKWARD, [self._back(matrix, deltas, tile) for matrix, deltas in readers]
            everything += readers
        tile = self._tile(sum(matrix.columns * matrix.targets for matrix, _ in everything))
        updates = [self._update(matrix, deltas, tile) for matrix, deltas in everything]
        own = np.arange((1 + layout.parameters) * layout.units // 4)
        biases = _tasks(
            source=(self._deltas(0) + 4 * own) * self._pitch, target=Row.ONES * self._pitch, weights=own
        )
        yield Kind.UPDATE, [*sorted(updates, key=lambda tasks: -int(tasks["tile"][0])), biases]

    def _spread(self, matrix: Matrix, row: int) -> np.ndarray:
        target, quad = _patches(matrix.targets, self._quads)
        deltas = self._deltas(matrix.unit)
        return _tasks(
            source=(deltas + target) * self._pitch + quad, target=(row + target) * self._pitch + quad
        )

    def _back(self, matrix: Matrix, deltas: int, tile: int) -> np.ndarray:
        group, quad = _patches(4 * matrix.columns // tile, self._quads)
        source = group * tile
        return _tasks(
            source=deltas * self._pitch + quad,
            target=(matrix.source + source) * self._pitch + quad,
            weights=matrix.weights + source // 4 * matrix.stride,
            count=matrix.targets,
            unit=source,
            tile=tile,
        )

    def _update(self, matrix: Matrix, deltas: int, tile: int) -> np.ndarray:
        if matrix.targets % tile or matrix.columns == 1:  # thin ones fill the gaps that large tiles leave
            tile = 1
        step = matrix.targets // tile
        target, column = _patches(step, matrix.columns)
        return _tasks(
            source=(matrix.source + 4 * column) * self._pitch,
            target=(deltas + target) * self._pitch,
            weights=matrix.weights + column * matrix.stride + target,
            step=step,
            tile=tile,
        )


def _columns(matrix: Matrix, first: int, count: int) -> Matrix:
    return matrix._replace(
        source=matrix.source + 4 * first, columns=count, weights=matrix.weights + first * matrix.stride
    )


def _patches(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair every row with every column, in the order in which shared memory serves a warp fastest.

    Two neighbouring threads share a row, and the next two their columns, so each load is broadcast to a pair.
    Eight threads take every other row, which spreads their stores over all banks.
    """
    row, column = np.indices((rows, columns)).reshape(2, -1)
    order = np.lexsort((column, row, row % 2, column // 2, row // 8))
    return row[order], column[order]


def _tasks(**fields: Any) -> np.ndarray:
    fields = {"tile": 1} | fields
    tasks = np.zeros(np.broadcast(*fields.values()).shape, np.dtype(Task))
    for name, values in fields.items():
        tasks[name] = values
    return tasks
