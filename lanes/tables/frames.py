"""Arrays and DataFrames as tables."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.tables.cell_grid import TEXT
from lanes.tables.options import with_options
from lanes.tables.table import Column, Table, clean_name
from lanes.utils.errors import LanesError
from lanes.utils.values import as_list

Tabular: TypeAlias = pd.DataFrame | ArrayLike | Mapping[str, ArrayLike] | Sequence[Mapping[str, object]]
"""Rows of samples, columns by name, or records."""

_READY = (pd.DataFrame, pd.Series, pd.Categorical, Mapping, list)


def frame_table(
    x: Any,
    y: Any = None,
    names: Sequence[str] | None = None,
    name: str = "data",
    *,
    dates: str | None = None,
    missing: object = None,
) -> Table:
    """Make a table of the columns of `x`, then `y`.

    Rows go by position, and messages call them by the frame's index.
    """
    frame = _frame("x", x)
    named = not isinstance(frame.columns, pd.RangeIndex)  # records and structured arrays have names too
    if names is not None:
        if len(called := list(map(str, as_list(names)))) != frame.shape[1]:
            raise LanesError(
                f"names is {names!r:.60}. Give a list with one for each of {frame.shape[1]} columns."
            )
    elif named:
        called = list(map(str, frame.columns))
    else:
        called = [f"x{i + 1}" for i in range(frame.shape[1])]
        if y is None and len(called) > 1:
            called[-1] = "y"
    columns = [_column(title, series) for title, (_, series) in zip(called, frame.items(), strict=True)]
    if y is not None:
        target = _frame("y", y)
        if len(target) != len(frame):
            raise LanesError(
                f"y has shape {target.shape}, but x has {len(frame)} rows. Give one value or class a row."
            )
        for number, (title, series) in enumerate(target.items(), 1):
            if not isinstance(title, str):
                suffix = number if target.shape[1] > 1 else ""
                title = f"target{suffix}" if f"y{suffix}" in called else f"y{suffix}"
            columns.append(_column(title, series))
    table = Table(name, tuple(columns), frame.index, has_header=named or names is not None)
    return with_options(table, dates, missing)


def _frame(what: str, values: Any) -> pd.DataFrame:
    given = type(values).__name__
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or part of a graph
        values = values.detach().cpu().numpy()
    try:
        frame = pd.DataFrame(values if isinstance(values, _READY) else np.asanyarray(values))
    except (ValueError, TypeError):
        frame = pd.DataFrame()
    if frame.empty:
        raise LanesError(
            f"{what} is a {given} that is empty, ragged or has more than two dimensions. Give a DataFrame, "
            "or an array of shape (samples, inputs); lanes.read_data takes files."
        )
    return frame


def _column(name: str, series: pd.Series) -> Column:
    title, categorical = clean_name(name) or "unnamed", isinstance(series.dtype, pd.CategoricalDtype)
    if series.dtype.kind in "iuf":
        return Column(title, series.to_numpy(np.float64, na_value=np.nan), np.ones(len(series), bool))
    cells = series.astype(object).where(series.notna(), "").tolist()
    typed = np.array(
        [isinstance(cell, Real | Decimal) and not isinstance(cell, bool | np.timedelta64) for cell in cells]
    )
    text = np.array(list(map(_text, cells, typed)), TEXT)
    return Column(title, text, typed, categorical=categorical)


def _text(cell: Any, is_number: bool) -> str:
    """Write a cell as a file would hold it, so that frames and files are read by the same rules."""
    if is_number:
        return str(cell) if isinstance(cell, int | np.integer) else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    elif isinstance(cell, np.datetime64):
        cell = pd.Timestamp(cell)
    elif isinstance(cell, np.timedelta64 | timedelta):
        cell = pd.Timedelta(cell)
    text = str(cell).encode(errors="replace").decode().strip()
    return text.removesuffix(" 00:00:00") if isinstance(cell, datetime) else text
