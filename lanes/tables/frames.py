"""Arrays and DataFrames as tables."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.errors import LanesError, as_list
from lanes.tables.cell_grid import TEXT
from lanes.tables.table import Column, Table, clean_name

Tabular: TypeAlias = pd.DataFrame | ArrayLike | Mapping[str, ArrayLike] | Sequence[Mapping[str, object]]
"""Rows of samples, columns by name, or records."""

_READY = (pd.DataFrame, pd.Series, pd.Categorical, Mapping, list)


def frame_table(x: Any, y: Any = None, names: Sequence[str] | None = None, name: str = "data") -> Table:
    """The columns of `x`, then `y`. Rows go by position, and messages call them by the frame's index."""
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
    return Table(name, tuple(columns), frame.index, has_header=named or names is not None)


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
    typed = [
        isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)
        for cell in cells
    ]
    text = np.array([str(cell).encode(errors="replace").decode().strip() for cell in cells], TEXT)
    return Column(title, text, np.array(typed), categorical=categorical)
