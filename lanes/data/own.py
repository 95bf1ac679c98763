"""Your own data: arrays, DataFrames and files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.dataset import Data
from lanes.data.preparation import table_data
from lanes.data.sets.picture_files import is_picture, read_picture
from lanes.tables.cell_grid import TableLimits
from lanes.tables.frames import Tabular, frame_table
from lanes.tables.reading import File, file_content, read_table
from lanes.tables.table import log_notes
from lanes.utils.errors import LanesError, keywords_of, quote
from lanes.utils.values import listed_if_given


def make_data(
    x: Tabular,
    y: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    name: str = "data",
    target: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    group: str | ArrayLike | None = None,
    time: str | None = None,
    split: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    missing: Sequence[object] | None = None,
    dates: str | None = None,
    drop_incomplete: bool = False,
    long_tails: bool = True,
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
        The column to predict, or a list of several, if `y` is not given. By default the last that is no
        identifier, remark or date.
    inputs
        The input columns; one of text gives an input for each category. By default all other columns but
        identifiers, remarks, and dates with which the target does not change.
    task
        "regression" or "classification". By default it is inferred from the target.
    group
        A column whose equal values stay on one side of every split, or a group for each row. By default any
        identifier that repeats. Rows with the same inputs stay together too.
    time
        A column that orders the rows, so that the latest are held out. By default a date, timestamp or year.
    split
        "random" if the rows are known to be independent, "group" to keep groups together whatever their
        times, or "time" to hold out the latest rows even where groups go on through them.
    ood_column
        A column whose outermost rows are held out, as the out-of-distribution split.
    ood_share
        The share of the rows that `ood_column` holds out.
    ood_side
        The end from which they are taken: "high", "low" or "both".
    missing
        Codes for a missing cell, such as `[-999, "<0.1"]`. By default a well-known code counts as missing
        where it lies far from the rest of its column. With `[]`, or a list that has a number, none does.
    dates
        "day-first" or "month-first", where dates such as 01/02/2024 leave it in doubt.
    drop_incomplete
        Leave out rows with a missing input, rather than fill it from the training rows.
    long_tails
        Whether networks may take a skewed input by its logarithm, where the training rows favour that.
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
    table = frame_table(x, y, names, name, dates=dates, missing=missing)
    choices = keywords_of(table_data, locals())
    y_columns = 0 if y is None else np.shape(y)[1] if np.ndim(y) == 2 else 1
    return _announced(table_data(table, y_columns=y_columns, **choices))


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
    group: str | ArrayLike | None = None,
    time: str | None = None,
    split: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    missing: Sequence[object] | None = None,
    dates: str | None = None,
    drop_incomplete: bool = False,
    long_tails: bool = True,
    max_side: int | None = None,
    seed: int = 0,
) -> Data:
    """A data set from a CSV, TSV, xlsx, xls or ods file, or from a picture. The content decides the format.

    Parameters
    ----------
    file
        A path, bytes, or a file open for reading bytes.
    target
        The column to predict. By default the last that is not hidden, and is no identifier, remark or date.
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
    inputs, task, group, time, split, ood_column, ood_share, ood_side
        As for `make_data`.
    missing, dates, drop_incomplete, long_tails
        As for `make_data`.
    max_side
        A picture is shrunk until its longer side has at most this many pixels, by default 128. Of the other
        keywords a picture takes only `name`, `seed`, and one colour as `target`.
    seed
        Decides the split.

    Returns
    -------
    Data
        Its `notes`, which are also logged, say whatever was inferred or left out.
    """
    given = {key: value for key, value in locals().items() if key not in ("file", "name", "max_side", "seed")}
    called = Path(file).name if isinstance(file, str | os.PathLike) else ""
    content, name = file_content(file, TableLimits()), name or called
    if is_picture(called, content):
        usual: Any = read_data.__kwdefaults__
        del given["target"]
        for key in (key for key, value in given.items() if not np.array_equal(value, usual.get(key))):
            raise LanesError(
                f"{key} applies to a table, but {name or 'the file'} is a picture. Leave it out."
            )
        picture = _announced(read_picture(name or "the picture", content, max_side, seed))
        if len(colours := listed_if_given(target)) > 1:
            raise LanesError(f"target is {quote(target)}. For a picture, give one colour or none.")
        return picture.for_target(colours[0]) if colours else picture
    if max_side is not None:
        raise LanesError(f"max_side applies to a picture, but {name or 'the file'} is none. Leave it out.")
    table = read_table(content, name=name, **keywords_of(read_table, given))
    return _announced(table_data(table, seed=seed, **keywords_of(table_data, given)))


def _announced(data: Data) -> Data:
    log_notes(data.name, data.notes)
    return data
