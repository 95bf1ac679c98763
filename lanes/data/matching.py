"""A table's columns as the inputs of a trained model."""

import logging

import numpy as np

from lanes.data.selection import counts_rows
from lanes.errors import LanesError, quote
from lanes.schema import Schema
from lanes.tables.columns import labels, numbers, require_complete
from lanes.tables.marks import mark_notes
from lanes.tables.table import Column, Table, clean_name, listed

RANGE_MARGIN = 0.02
"""The share of its width by which a row may pass the training range: samples seldom reach its very ends."""


def matched_inputs(table: Table, schema: Schema) -> np.ndarray:
    """(rows, inputs) in the model's order. Columns go by name, or by position if there is no header."""
    if not table.has_header:
        return np.stack([_values(table, column) for column in _by_position(table, schema)], 1)
    values, lacking = {}, []
    categories: dict[Column, dict[str, str]] = {}
    for name in schema.inputs:
        if column := _own_column(table, name, schema):
            values[name] = _values(table, column)
        elif found := _category(table, name):
            categories.setdefault(found[0], {})[found[1]] = name
        else:
            lacking.append(name)
    if lacking:
        raise LanesError(
            f"{table.name} lacks the model's input {listed(lacking)}. Its columns are {listed(table.names)}. "
            "Add or rename columns to match."
        )
    for column, names in categories.items():
        require_complete(table, column)
        cells = np.array(list(map(clean_name, labels(table, column).tolist())))
        if not (known := np.isin(cells, list(names))).all():
            row = int(np.argmin(known))
            raise LanesError(
                f"{table.cell(column, row)} holds {quote(cells[row])}, which the model has not seen. "
                f"Use one of {listed(list(names))}."
            )
        values |= {name: cells == level for level, name in names.items()}
    return np.stack([values[name] for name in schema.inputs], 1, dtype=np.float64)


def _own_column(table: Table, name: str, schema: Schema) -> Column | None:
    """A column T must not stand in for an input t, if the model knows T as something else."""
    column = table.find(name)
    taken = column and column.name != name and column.name in (*schema.inputs, schema.target, *schema.targets)
    return None if taken else column


def _values(table: Table, column: Column) -> np.ndarray:
    require_complete(table, column)
    values = numbers(table, column, "Correct it")
    for note in mark_notes(table, [column]):
        logging.getLogger("lanes").warning("%s: %s", table.name, note)
    return values


def _category(table: Table, name: str) -> tuple[Column, str] | None:
    """The column and the value that an input such as `colour=red` stands for."""
    for cut in (i for i, sign in enumerate(name) if sign == "=" and i):
        if column := table.find(name[:cut]):
            return column, name[cut + 1 :]
    return None


def _by_position(table: Table, schema: Schema) -> tuple[Column, ...]:
    """One column more is the target, as in a file that the model may have been trained on."""
    count, columns = len(schema.inputs), table.columns
    numbered = schema.inputs == Schema.numbered(count).inputs
    if len(columns) == count or (len(columns) == count + 1 and numbered and not counts_rows(columns[0])):
        return columns[:count]
    raise LanesError(
        f"{table.name} has no header and {len(columns)} column(s), but the model takes {count}. "
        f"Add a header that names {listed(schema.inputs)}."
    )


def outside_range(x: np.ndarray, schema: Schema) -> np.ndarray:
    """Which of (rows, inputs) lie outside the training range. None do, if that is not known."""
    if not schema.input_low:
        return np.zeros(x.shape, bool)
    low, high = np.array([schema.input_low, schema.input_high])
    margin = RANGE_MARGIN * (high - low) + 1e-6 * np.abs(high) * (low == high)
    return (x < low - margin) | (x > high + margin)


def extrapolation(x: np.ndarray, schema: Schema) -> str:
    """A warning of the rows that lie outside the training range, or nothing."""
    if not (outside := outside_range(x, schema)).any():
        return ""
    row, column = np.unravel_index(outside.argmax(), outside.shape)
    return (
        f"Outside the training range: {outside.any(1).sum():,} of {len(x):,} rows, whose predictions are "
        f"extrapolations. The first is data row {row + 1:,}, where {quote(schema.inputs[column])} is "
        f"{x[row, column]:g}; training saw {schema.input_low[column]:g} to {schema.input_high[column]:g}."
    )
