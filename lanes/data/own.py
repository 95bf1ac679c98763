"""Your own data: arrays, DataFrames and files."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.dataset import Data
from lanes.data.preparation import table_data
from lanes.errors import LanesError, quote
from lanes.tables.frames import Tabular, frame_table
from lanes.tables.table import File, read_table


def make_data(
    x: Tabular,
    y: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    name: str = "data",
    target: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    drop_incomplete: bool = False,
    seed: int = 0,
) -> Data:
    """A data set from a DataFrame or arrays. Rows are split 70/15/15, and scaled by the training split.

    Parameters
    ----------
    x
        A DataFrame, or an array of shape (samples, inputs).
    y
        The targets, of shape (samples,), or (samples, targets) for several. Without them, the target is a
        column of `x`.
    names
        Names for the columns of `x`.
    name
        What results and figures call the data set.
    target
        The column to predict, or a list of several, if `y` is not given. By default the last.
    inputs
        The input columns; one of text gives an input for each category. By default all other columns of
        numbers or true/false, an index apart.
    task
        "regression" or "classification". By default it is inferred from the target.
    ood_column
        A column whose outermost rows are held out, as the out-of-distribution split.
    ood_share
        The share of the rows that `ood_column` holds out.
    ood_side
        The end from which they are taken: "high", "low" or "both".
    drop_incomplete
        Leave out rows with a missing cell, rather than refuse the table.
    seed
        Decides the split.

    Returns
    -------
    Data
        Its `notes`, which are also logged, say whatever was inferred.
    """
    if y is not None and target is not None:
        raise LanesError(f"Both y and target={quote(target)} were given. Give the values or a column's name.")
    if isinstance(y, str):
        y, target = None, y
    table = frame_table(x, y, names, name)
    data = table_data(
        table,
        target=target,
        inputs=inputs,
        task=task,
        ood_column=ood_column,
        ood_share=ood_share,
        ood_side=ood_side,
        drop_incomplete=drop_incomplete,
        seed=seed,
        y_columns=0 if y is None else np.shape(y)[1] if np.ndim(y) == 2 else 1,
    )
    return _announced(data)


def read_data(
    file: File,
    target: str | Sequence[str] | None = None,
    *,
    name: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    drop_incomplete: bool = False,
    seed: int = 0,
) -> Data:
    """A data set from a CSV, TSV, xlsx, xls or ods file. Its format is found from the content, unless given.

    Parameters
    ----------
    file
        A path, bytes, or a file open for reading bytes.
    target
        The column to predict. By default the last that is not hidden.
    name
        What results and figures call the data set. By default the file's name.
    sheet
        A workbook's sheet. By default the first with a table.
    header_row
        The row with the names, counted from 1. With 0 there is none, and they are x1, x2, … and y.
    separator
        One character, "tab" or "space".
    decimal
        "point" or "comma".
    encoding
        A name such as "cp1250".
    inputs, task, ood_column, ood_share, ood_side, drop_incomplete, seed
        As for `make_data`.

    Returns
    -------
    Data
        Its `notes`, which are also logged, say whatever was inferred or left out.
    """
    table = read_table(
        file,
        name=name,
        sheet=sheet,
        header_row=header_row,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )
    data = table_data(
        table,
        target=target,
        inputs=inputs,
        task=task,
        ood_column=ood_column,
        ood_share=ood_share,
        ood_side=ood_side,
        drop_incomplete=drop_incomplete,
        seed=seed,
    )
    return _announced(data)


def _announced(data: Data) -> Data:
    for note in data.notes:
        logging.getLogger("lanes").warning("%s: %s", data.name, note)
    return data
