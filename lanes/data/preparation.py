"""From a table to a data set: choosing rows, splitting them, scaling, and a protocol to suit their number."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Split, split_sizes
from lanes.data.selection import TASKS, classes, default_inputs, infer_task, input_matrix, is_index
from lanes.errors import LanesError, as_list, checked_float, checked_int, choose, quote
from lanes.schema import Schema
from lanes.tables.columns import numbers, require_complete
from lanes.tables.marks import mark_notes
from lanes.tables.table import Column, Table, listed

MIN_ROWS = 5
MAX_TARGETS = 1000
OOD_SIDES = ("both", "high", "low")

_other_splits: WeakKeyDictionary[Data, dict[int, Data]] = WeakKeyDictionary()


def table_data(
    table: Table,
    *,
    target: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    drop_incomplete: bool = False,
    seed: int = 0,
    y_columns: int = 0,
) -> Data:
    """The keywords are those of `lanes.make_data`. The last `y_columns` came apart from x, as y."""
    goals = list(table.columns[-y_columns:]) if y_columns else _targets(table, target)
    goal, *others = goals
    columns, notes = _inputs(table, goals, inputs)
    if target is None and is_index(table, goal):
        notes.append(
            f"The target is {quote(goal.name)}, which may be an index. Choose with target (--target)."
        )
    task = None if task is None else choose("task", task, TASKS)
    if others and task == "classification":
        raise LanesError(f"There are {len(goals)} targets, but classification takes one. Choose one of them.")
    task = "regression" if others else task
    if task == "classification" and not drop_incomplete:
        goal = replace(goal, categorical=True)  # "-" or "none" is then a class
    outer = [] if ood_column is None else [table.column(ood_column)]
    rows = _complete_rows(table, [*columns, goal, *others, *outer], drop_incomplete, notes)
    names, x = input_matrix(table, columns, rows)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LanesError(f"In {table.name}, {quote(twice[0])} names more than one input. Use each name once.")

    task, more = infer_task(table, goal) if task is None else (task, [])
    notes += more
    labels: tuple[str, ...] = ()
    if task == "classification":
        labels, y, more = classes(table, goal, rows)
        notes += more
    else:
        remedy = "Several targets must all be numbers" if others else "Correct it, or choose another target"
        values = [numbers(table, each, remedy)[rows] for each in goals]
        y = np.column_stack(values) if others else values[0]
        _refuse_total(table, rows, np.column_stack([x, y]))
    schema = unscaled_schema(names, [each.name for each in goals], labels)
    _require_varied(table.name, schema, y, "row")

    held = np.zeros(len(rows), bool)
    if outer:
        held = _outer_range(
            table, outer[0], rows, checked_float("ood_share", ood_share, 0.001, 0.9), ood_side
        )
    notes += mark_notes(table, [*columns, goal, *others, *outer])
    if inputs is None and not y_columns:
        chosen = f"targets are {listed(schema.targets)}" if others else f"target is {quote(goal.name)}"
        notes.append(
            f"The {chosen}, and the inputs are {listed([c.name for c in columns], 30)}. "
            "Choose with inputs (--inputs)."
        )
    ood = Split(x[held], y[held]) if outer else None
    return _split_data(table.name, schema, Split(x[~held], y[~held]), ood, (*table.notes, *notes), seed)


def split_by(data: Data, seed: int) -> Data:
    """A table's data set as that seed would have split it."""
    if data.order is None:
        raise LanesError(
            f"data_seed is {seed}, but {quote(data.name)} already has its splits. Give its name or formula "
            "instead, or make it with lanes.make_data or lanes.read_data."
        )
    if seed == data.seed:
        return data
    others = _other_splits.setdefault(data, {})
    if seed not in others:
        places = np.argsort(data.order)
        x, y = (
            np.concatenate(parts)[places]
            for parts in zip(data.train, data.validation, data.test, strict=True)
        )
        again = _split_data(data.name, data.schema, Split(x, y), data.ood, data.notes, seed)
        others.setdefault(seed, replace(again, protocol=data.protocol, reading=data.reading))
    return others[seed]


def _split_data(
    name: str, schema: Schema, rows: Split, ood: Split | None, notes: tuple[str, ...], seed: int
) -> Data:
    sampling, classifies = Sampling(seed=seed), schema.task.classifies
    parts = _split(rows.y, classifies, sampling)
    train, validation, test = (Split(rows.x[part], rows.y[part]) for part in parts)
    _require_varied(name, schema, train.y, "row that falls to the training split")
    schema = scaled_schema(schema, train)
    protocol = table_protocol(len(train.y), classifies)
    order = np.concatenate(parts)
    return Data(
        name, schema, train, validation, test, ood, protocol, notes=notes, order=order, seed=sampling.seed
    )


def table_protocol(rows: int, classification: bool = False) -> Protocol:
    """The synthetic sets' protocol, with more epochs where they are short and larger batches where long.

    A classifier gets no extra epochs: on a small table it would spend them growing overconfident.
    """
    batch_size = min(256, 16 * 2 ** max(0, math.ceil(math.log2(rows / 16_000))))
    steps = math.ceil(rows / batch_size)
    epochs = 200 if classification else min(2000, max(200, 100 * round(200 / steps)))
    return Protocol(batch_size=batch_size, epochs=epochs, patience=epochs // 10)


def _targets(table: Table, names: str | Sequence[str] | None) -> list[Column]:
    if names is None:
        return [table.default_target]
    targets = list(dict.fromkeys(table.column(name) for name in as_list(names)))
    checked_int("The number of targets", len(targets), 1, MAX_TARGETS)
    return targets


def _inputs(
    table: Table, targets: list[Column], names: Sequence[str] | None
) -> tuple[list[Column], list[str]]:
    if names is None:
        columns, notes = default_inputs(table, *targets)
    else:
        columns, notes = [table.column(name) for name in as_list(names)], []
    for target in targets:
        if target in columns:
            raise LanesError(
                f"{quote(target.name)} is both the target and an input. Take it out of the inputs."
            )
    if len(table.columns) == 1 and table.separator:
        notes.append("If its rows should have been split, set separator (--separator).")
    if not columns:
        raise LanesError(
            f"{table.name} has no input: its columns are {listed(table.names)}, and the target is "
            f"{listed([target.name for target in targets])}. Give at least one other column of numbers. "
            f"{' '.join(notes)}".strip()
        )
    return columns, notes


def _complete_rows(table: Table, columns: list[Column], drop: bool, notes: list[str]) -> np.ndarray:
    for column in columns:
        if column.kind == "empty" and not column.uncomputed:
            hints = "".join(f" {note}" for note in table.notes if "out of place" in note)
            raise LanesError(f"In {table.name}, column {quote(column.name)} is empty. Choose another.{hints}")
        if column.uncomputed or not drop:
            require_complete(
                table, column, "Fill it in, remove the row, or set drop_incomplete (--drop-incomplete)"
            )
    rows = np.flatnonzero(~np.any([column.missing for column in columns], 0))
    if len(rows) < len(table.rows):
        notes.append(f"Left out as incomplete: {len(table.rows) - len(rows):,} of {len(table.rows):,} rows.")
    if len(rows) < MIN_ROWS:
        raise LanesError(
            f"{table.name} has {len(rows)} complete row(s) of data. Give at least {MIN_ROWS} rows, to split "
            "into training, validation and test."
        )
    return rows


def _refuse_total(table: Table, rows: np.ndarray, values: np.ndarray) -> None:
    """A last row of sums that has no label would pass for data."""
    last, others = values[-1], values[:-1]
    if np.allclose(last, others.sum(0), rtol=1e-6, atol=0) and np.any(
        np.abs(last) > 2 * np.abs(others).max(0)
    ):
        raise LanesError(f"In {table.name}, row {table.rows[rows[-1]]} is the sum of those above. Remove it.")


def _require_varied(name: str, schema: Schema, targets: np.ndarray, where: str) -> None:
    for target, y in zip(schema.targets or [schema.target], targets.reshape(len(targets), -1).T, strict=True):
        if y.min() == y.max() or y.std() < 1e-150:
            value = quote(schema.classes[y[0]]) if schema.task.classifies else f"{y[0]:g}"
            raise LanesError(
                f"In {name}, the target column {quote(target)} is constant: it is {value} in every "
                f"{where}, so there is nothing to learn. Choose another target, or add rows."
            )


def _outer_range(table: Table, column: Column, rows: np.ndarray, share: float, side: str) -> np.ndarray:
    """Which rows are held out. Equal values stay together, so none held out lies within the rest."""
    side = choose("ood_side", side, OOD_SIDES)
    values = numbers(table, column, "Choose a column of numbers as ood_column (--ood-column)")[rows]
    count = min(len(values) - 1, max(1, round(len(values) * (share / 2 if side == "both" else share))))
    ordered = np.sort(values)
    held = ((values < ordered[count]) & (side != "high")) | ((values > ordered[-count - 1]) & (side != "low"))
    if not held.any():
        raise LanesError(
            f"In {table.name}, column {quote(column.name)} has too many equal values to hold out its outer "
            f"{share:.0%}. Choose another ood_column (--ood-column), or a larger ood_share (--ood-share)."
        )
    if (~held).sum() < MIN_ROWS:
        raise LanesError(
            f"Holding out the outer {share:.0%} of {quote(column.name)} leaves {(~held).sum()} rows of "
            f"{table.name}, and {MIN_ROWS} are needed. Give a smaller ood_share (--ood-share)."
        )
    return held


def _split(y: np.ndarray, by_class: bool, sampling: Sampling) -> list[np.ndarray]:
    """Rows for training, validation and test. Classes keep their shares, and each is seen in training."""
    order = sampling.stream(0).permutation(len(y))
    if by_class:
        grouped = order[np.argsort(y[order], kind="stable")]
        counts = np.bincount(y)
        rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[grouped]]
        order = grouped[np.argsort(rank / counts[y[grouped]], kind="stable")]
        held_back = order[split_sizes(len(y))[0] :]
        held_back = held_back[np.argsort(y[held_back], kind="stable")]
        return [order[: -len(held_back)], held_back[::2], held_back[1::2]]
    return np.split(order, np.cumsum(split_sizes(len(y)))[:2])


def unscaled_schema(inputs: Sequence[str], targets: Sequence[str], labels: tuple[str, ...]) -> Schema:
    schema, count = Schema(tuple(inputs), ", ".join(targets), labels), len(targets)
    if count == 1:
        return schema
    return replace(schema, targets=tuple(targets), target_shifts=(0.0,) * count, target_scales=(1.0,) * count)


def scaled_schema(names: Schema, train: Split) -> Schema:
    """Those names, with mean 0 and standard deviation 1 on these rows. What is constant is only shifted."""

    def scaling(values: np.ndarray) -> tuple[Any, Any]:
        spread = values.std(0)
        scale = np.where((np.ptp(values, axis=0) > 0) & (spread > 0), spread, 1.0)
        return values.mean(0).tolist(), scale.tolist()

    shift, scale = scaling(train.x)
    schema = Schema(names.inputs, names.target, names.classes, tuple(shift), tuple(scale))
    if names.task.classifies:
        return schema
    shift, scale = scaling(train.y)
    if names.targets:
        return replace(schema, targets=names.targets, target_shifts=tuple(shift), target_scales=tuple(scale))
    return replace(schema, target_shift=shift, target_scale=scale)
