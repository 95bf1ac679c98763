"""Your own data: arrays, DataFrames and files."""

import logging
from collections.abc import Sequence
from typing import Any

from lanes.data.dataset import Data
from lanes.data.preparation import table_data
from lanes.errors import LanesError, quote
from lanes.tables.frames import frame_table
from lanes.tables.table import File, read_table


def make_data(
    x: Any,
    y: Any = None,
    *,
    names: Sequence[str] | None = None,
    name: str = "data",
    target: str | None = None,
    inputs: Sequence[str] | None = None,
    task: str | None = None,
    ood_column: str | None = None,
    ood_share: float = 0.2,
    ood_side: str = "both",
    drop_incomplete: bool = False,
    seed: int = 0,
) -> Data:
    """A data set from a DataFrame, or an array of shape (samples, inputs) whose columns `names` can name.

    The target is `y`, or the column named `target`, or else the last one. `inputs` defaults to all other
    columns of numbers, an index apart. `task` is regression or classification, and is inferred if not given.
    `ood_column` holds out the `ood_share` of rows that lie outermost in that column, on its high side, its
    low side or both. `seed` decides the split of the rest. Whatever was inferred is in the result's `notes`.
    """
    if y is not None and target is not None:
        raise LanesError(f"Both y and target={quote(target)} were given. Give the values or a column's name.")
    if isinstance(y, str):
        y, target = None, y
    data = table_data(
        frame_table(x, y, names, name),
        target=target,
        inputs=inputs,
        task=task,
        ood_column=ood_column,
        ood_share=ood_share,
        ood_side=ood_side,
        drop_incomplete=drop_incomplete,
        seed=seed,
        inputs_given=y is not None,
    )
    return _announced(data)


def read_data(
    file: File,
    target: str | None = None,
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
    """A data set from a CSV, TSV, xlsx, xls or ods file, given as a path, bytes or an open file.

    `sheet`, `header_row` (0 for none), `separator`, `decimal` (point or comma) and `encoding` are found from
    the content unless given. The other keywords are those of `make_data`.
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
