"""A table's columns as the inputs of a trained model."""

import logging
from dataclasses import replace

import numpy as np

from lanes.data import encoder
from lanes.data.roles import counts_rows
from lanes.data.schema import InputColumn, Schema
from lanes.tables.columns import date_order
from lanes.tables.marks import mark_notes
from lanes.tables.options import with_dates
from lanes.tables.table import Column, Table, listed, log_notes
from lanes.utils.errors import LanesError, quote

RANGE_MARGIN = 0.02
"""The share of its width by which a row may pass the training range: samples seldom reach its very ends."""


def matched_inputs(table: Table, schema: Schema) -> np.ndarray:
    """Give (rows, inputs) in the model's order. Columns go by name, or by position if there is no header.

    Whatever is filled in, or was never seen in training, is logged.
    """
    fitted = list(schema.columns or encoder.implied_columns(schema, table.names))
    if table.has_header:
        fitted = [each for encoding in fitted for each in _as_in_table(table, encoding)]
    elif len(table.columns) == len(schema.inputs) > len(fitted):
        fitted = [each for encoding in fitted for each in _one_by_one(encoding)]
    names, notes = [encoding.name for encoding in fitted], list[str]()
    columns = _by_name(table, names, schema) if table.has_header else _by_position(table, names)
    read = [_read(table, *pair, schema, notes) for pair in zip(columns, fitted, strict=True)]
    numeric = [column for column, encoding in zip(columns, fitted, strict=True) if not encoding.categories]
    log_notes(table.name, [*notes, *mark_notes(table, numeric), *encoder.encoding_notes(fitted, read)])
    return encoder.encode_all(fitted, read)


def _as_in_table(table: Table, encoding: InputColumn) -> list[InputColumn]:
    """A table may hold a category as a column of 0 or 1 for each value, as `Data` does."""
    spread = encoding.categories and not table.find(encoding.name) and all(map(table.find, encoding.inputs))
    return _one_by_one(encoding) if spread else [encoding]


def _one_by_one(encoding: InputColumn) -> list[InputColumn]:
    pairs = zip(encoding.inputs, encoding.fill, strict=True)
    return [InputColumn(name, "number", (fill,)) for name, fill in pairs]


def _by_name(table: Table, names: list[str], schema: Schema) -> list[Column]:
    """A column T must not stand in for an input t, if the model knows T as something else."""
    known = {*schema.inputs, *(each.name for each in schema.columns), schema.target, *schema.targets}
    found = {name: c for name in names if (c := table.find(name)) and (c.name == name or c.name not in known)}
    if lacking := [name for name in names if name not in found]:
        raise LanesError(
            f"{table.name} lacks the model's input {listed(lacking)}. Its columns are "
            f"{listed(table.names)}. Add or rename columns to match."
        )
    return [found[name] for name in names]


def _by_position(table: Table, names: list[str]) -> list[Column]:
    """One column more is the target, as in a file that the model may have been trained on."""
    count, columns = len(names), list(table.columns)
    numbered = tuple(names) == Schema.numbered(count).inputs
    if len(columns) == count or (len(columns) == count + 1 and numbered and not counts_rows(columns[0])):
        return columns[:count]
    raise LanesError(
        f"{table.name} has no header and {len(columns)} column(s), but the model takes {count}. "
        f"Add a header that names {listed(names)}."
    )


def _read(
    table: Table, column: Column, encoding: InputColumn, schema: Schema, notes: list[str]
) -> encoder.ColumnValues:
    """Read the column as training did, since a few new rows may not show what kind it is."""
    if encoding.kind == "category":
        numbered = all(name.isdigit() or name[0] == "(" for name in encoding.categories)
        words = column.kind != "number" or not numbered
        column = replace(column, categorical=words, na_is_label="NA" in encoding.categories)
        return replace(encoder.read_labels(table, column, notes, encoding.categories), name=encoding.name)
    if column.kind in ("date", "duration") and column.kind != encoding.kind:
        raise LanesError(
            f"In {table.name}, column {quote(column.name)} holds {column.kind}s, but the model was trained "
            f"on {encoding.kind}s there. Write it as the training table did."
        )
    column = with_dates(column, notes) if encoding.kind == "date" else column
    if encoding.date_order and not date_order(table, column):
        table = replace(table, dates=encoding.date_order)
    unit = schema.unit(encoding.name)
    if encoding.kind == "number" and unit and column.unit not in ("", unit):
        notes.append(
            f"Column {quote(column.name)} is in {column.unit}, but is read as {unit}, as in training."
        )
    if np.isnan(encoding.fill[0]) and column.missing.any() and not column.uncomputed:
        place = table.cell(column, int(column.missing.argmax()))
        raise LanesError(f"{place} is missing. Fill it in, or remove the row.")
    # Without the training range, whether -999 is a code would depend on the rows beside it.
    at, ranged = schema.inputs.index(encoding.name), schema.columns and schema.input_low
    usual = (schema.input_low[at], schema.input_high[at]) if ranged else (0, 0)
    return replace(encoder.read_numbers(table, column, notes, "Correct it", usual), name=encoding.name)


def outside_range(x: np.ndarray, schema: Schema) -> np.ndarray:
    """Mark those of (rows, inputs) that lie outside the training range. None do, if that is not known."""
    if not schema.input_low:
        return np.zeros(x.shape, bool)
    ends = np.array([schema.input_low, schema.input_high])
    outside = _beyond(x, *ends)
    for scale in schema.log_scales:  # a long tail makes the range wide, and hides a step past its short end
        place = schema.inputs.index(scale.name)
        outside[:, place] |= _beyond(scale.apply(x[:, place]), *scale.apply(ends[:, place]))
    return outside


def _beyond(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    margin = RANGE_MARGIN * (high - low) + 1e-6 * np.abs(high) * (low == high)
    return (x < low - margin) | (x > high + margin)


def warn_of_extrapolation(x: np.ndarray, schema: Schema) -> None:
    if not (outside := outside_range(x, schema)).any():
        return
    row, place = np.unravel_index(outside.argmax(), outside.shape)
    name = schema.inputs[place]
    dated = any(column.name == name and column.kind == "date" for column in schema.columns)
    value, low, high = (
        str(np.datetime64(int(number), "D")) if dated and abs(number) < 1e7 else f"{number:g}"
        for number in (x[row, place], schema.input_low[place], schema.input_high[place])
    )
    logging.getLogger("lanes").warning(
        "%s",
        f"Outside the training range: {outside.any(1).sum():,} of {len(x):,} rows, whose predictions are "
        f"extrapolations. The first is data row {row + 1:,}, where {quote(name)} is {value}; training saw "
        f"{low} to {high}.",
    )
