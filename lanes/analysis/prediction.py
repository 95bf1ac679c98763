"""A trained model's predictions for a table."""

import os
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from lanes.data.encoder import implied_columns
from lanes.data.matching import matched_inputs, outside_range
from lanes.models.calibration import digest
from lanes.models.module import LaneNet, check_model
from lanes.tables.frames import Tabular, frame_table
from lanes.tables.reading import File, read_table
from lanes.tables.table import log_notes
from lanes.utils.errors import LanesError, checked_float
from lanes.utils.values import as_list


def predict(
    model: LaneNet,
    table: File | Tabular,
    *,
    probabilities: bool = False,
    interval: float | None = None,
    keep: str | Sequence[str] = (),
    **reading: Any,
) -> pd.DataFrame:
    """Apply a model to a table.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    table
        A file as for `read_data`, a DataFrame, or an array (samples, inputs), in the user's units. Columns
        are matched by name, and others ignored.
    probabilities
        Whether a classifier also gives a column for each class.
    interval
        A share such as 0.9. It adds the columns `NAME low` and `NAME high`, between which that share of new
        measurements is expected to lie, going by the rows that were held out of training.
    keep
        Columns of the table to copy in front of the predictions, such as an identifier.
    **reading
        `missing` or `dates`, or a file's `sheet`, `header_row`, `separator`, `decimal` or `encoding`, as for
        `read_data`.

    Returns
    -------
    pd.DataFrame
        For each row of the table, the value in the user's units, or the class; several targets get a column
        each. `attrs["outside"]` has the places, from 0, of rows outside the training range, of which a
        warning is logged too.
    """
    schema = check_model(model).schema
    widths = (
        None if interval is None else _half_widths(model, checked_float("interval", interval, 0.01, 0.999))
    )
    cells: dict[str, Any] = {"missing": schema.missing} | {
        name: reading.pop(name) for name in ("missing", "dates") if name in reading
    }
    if isinstance(table, str | os.PathLike | bytes) or hasattr(table, "read"):
        expected = [column.name for column in schema.columns or implied_columns(schema, ())]
        read, index = read_table(cast(File, table), expected=expected, **cells, **reading), None
        gaps = ["Rows without data lie between the others, and get no prediction."]
        log_notes(read.name, [*read.notes, *gaps * bool(np.any(np.diff(read.rows) > 1))])
    else:
        if reading:
            raise LanesError(f"{next(iter(reading))} applies to a file, but the table is none. Leave it out.")
        read = frame_table(table, name="the table", **cells)
        index = read.rows
    kept = [read.column(name) for name in as_list(keep)]
    output = model.predict(x := matched_inputs(read, schema))
    columns: dict[str, Any] = {}
    predicted = schema.task.columns(output if output.ndim > 1 else output[:, None], probabilities)
    for number, (name, values) in enumerate(predicted.items()):
        columns[name] = values
        if widths:
            columns |= {f"{name} low": values - widths[number], f"{name} high": values + widths[number]}
    copies = {
        f"{column.name} (given)" if column.name in columns else column.name: (
            table.iloc[:, read.columns.index(column)].array
            if isinstance(table, pd.DataFrame)
            else column.cells.tolist()
        )
        for column in kept
    }
    frame = pd.DataFrame(copies | columns, index)
    frame.attrs["outside"] = np.flatnonzero(outside_range(x, schema).any(1)).tolist()
    return frame


def _half_widths(model: LaneNet, level: float) -> list[float]:
    if model.schema.task.classifies:
        raise LanesError(
            "interval is for values, but this model gives classes. Ask for probabilities instead."
        )
    if model.calibration is None or model.calibration.weights != digest(model.vector()):
        reason = "has none" if model.calibration is None else "has changed since its own were measured"
        raise LanesError(
            f"An interval needs the residuals of held-out rows, and this model {reason}. Train and save it "
            "again, or call model.calibrate(data)."
        )
    return model.calibration.half_widths(level)
