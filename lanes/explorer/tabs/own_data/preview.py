"""An upload's first rows, with the role of each column and the cells for which it was refused."""

import re

import numpy as np

from lanes.explorer.tabs.own_data.own_table import OwnTable
from lanes.explorer.widgets.table import Cell, Row
from lanes.tables.table import Column, Table
from lanes.utils.text import shortened_apart

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 20, 100, 28
_STYLES = {"target": "tinted", "input": "", "left out": "muted"}


def preview(own: OwnTable) -> tuple[list[Cell], list[Row]]:
    """Return the columns and the rows. Rows with a refused cell come first, wherever they are in the file."""
    if (table := own.table) is None:
        return [], []
    refused, faulty = _refused_cells(table, own.refusal)
    places = list(dict.fromkeys([*faulty, *range(min(MAX_ROWS, len(table.rows)))]))
    headings: list[Cell] = [{"text": "row", "style": "muted"}]
    cells: list[list[Cell | str]] = [[str(table.rows[place]) for place in places]]
    roles = dict.fromkeys(own.inputs, "input") | dict.fromkeys(own.targets, "target")
    for column in table.columns[:MAX_COLUMNS]:
        role = roles.get(column.name, "left out")
        ticks: Cell = {"text": column.name, "ticked": role == "input", "disabled": role == "target"}
        headings.append({**ticks, "note": role, "style": _STYLES[role]})
        texts = shortened_apart(map(str, column.cells[places]), MAX_CHARACTERS)
        marked = len(faulty) if column is refused else 0
        cells.append([*(Cell(text=text, style="faulty") for text in texts[:marked]), *texts[marked:]])
    return headings, [{"cells": row} for row in zip(*cells, strict=True)]


def _refused_cells(table: Table, refusal: str) -> tuple[Column | None, list[int]]:
    """Find the column that a refusal names, and in it the cell named and the first few like it."""
    numbers = [int(number) for number in re.findall(r"row (\d{1,9})", refusal)]
    named = np.flatnonzero(np.isin(table.rows, numbers)).tolist()
    for column in table.columns:
        for place in named:
            if table.cell(column, place) in refusal:
                alike = np.flatnonzero(column.cells == column.cells[place])[:5].tolist()
                return column, sorted({place, *alike})
    return None, []
