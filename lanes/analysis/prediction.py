"""A trained model's predictions for a table."""

import logging
import os
from typing import Any, cast

import numpy as np
import pandas as pd

from lanes.data.matching import matched_inputs, outside_range
from lanes.errors import LanesError
from lanes.models.module import LaneNet, check_model
from lanes.tables.frames import Tabular, frame_table
from lanes.tables.table import File, read_table


def predict(
    model: LaneNet, table: File | Tabular, *, probabilities: bool = False, **reading: Any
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
    **reading
        A file's `sheet`, `header_row`, `separator`, `decimal` or `encoding`, as for `read_data`.

    Returns
    -------
    pd.DataFrame
        For each row of the table, the value in the user's units, or the class; several targets get a column
        each. `attrs["outside"]` has the places, from 0, of rows outside the training range, of which a
        warning is logged too.
    """
    schema = check_model(model).schema
    if isinstance(table, str | os.PathLike | bytes) or hasattr(table, "read"):
        read, index = read_table(cast(File, table), **reading), None
        gaps = ["Rows without data lie between the others, and get no prediction."]
        for note in (*read.notes, *gaps * bool(np.any(np.diff(read.rows) > 1))):
            logging.getLogger("lanes").warning("%s: %s", read.name, note)
    else:
        if reading:
            raise LanesError(f"{next(iter(reading))} applies to a file, but the table is none. Leave it out.")
        read = frame_table(table, name="the table")
        index = read.rows
    output = model.predict(x := matched_inputs(read, schema))
    columns = schema.task.columns(output if output.ndim > 1 else output[:, None], probabilities)
    frame = pd.DataFrame(columns, index)
    frame.attrs["outside"] = np.flatnonzero(outside_range(x, schema).any(1)).tolist()
    return frame
