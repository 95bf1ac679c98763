"""The leading activations that a search has invented, as a list and as curves."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.style import grid
from lanes.explorer.widgets.table import BUTTONS, Cell, Row, Table
from lanes.models.activations import parse_definition
from lanes.plots.base.style import category_colour

_Z = np.linspace(-4, 4, 161)
_COLUMNS: list[Cell] = [{"text": "Definition", "style": "wrapped code"}, BUTTONS]


class Inventions:
    """A button calls `use` with ["Train" or "Assess", the definition]. `layout` is hidden without any."""

    def __init__(self, use: Callable[[list[str]], None]) -> None:
        self.table = Table(use, label="Invented activations")
        card = partial(PlotCard, height=250)
        self.curves = card("Their curves", "before they learn", kind="activation_curves", svg=True)
        listed = card("Invented activations", "the best first", content=self.table)
        self.layout = grid(listed, self.curves, visible=False)

    def show(self, definitions: tuple[str, ...], claimed: bool) -> None:
        """With `claimed`, the first has beaten all known activations on fresh seeds and rows."""
        self.layout.visible = bool(definitions)
        entries, rows = list(map(parse_definition, definitions)), list[Row]()
        for place, (text, entry) in enumerate(zip(definitions, entries, strict=True)):
            note = "beat the best known one" if claimed and not place else "not shown to be better"
            buttons = [[action, f"{action} {entry.name}"] for action in ("Train", "Assess")]
            name: Cell = {"text": text, "note": note, "colours": [category_colour(place)]}
            rows.append({"key": text, "cells": [name, {"text": "", "buttons": buttons}]})
        if rows and rows != self.table.rows:
            self.table.fill(_COLUMNS, rows)
            coords = {"activation": [entry.name for entry in entries], "z": _Z}
            self.curves.show(xr.DataArray([e.curve(_Z)[0] for e in entries], coords).to_dataset(name="value"))
