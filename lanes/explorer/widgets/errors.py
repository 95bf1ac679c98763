"""A model's errors on a table, each with its interval: in a table, and for a regression in two plots."""

import xarray as xr

from lanes.explorer.state.viewport import Viewport
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.scores import score_text
from lanes.explorer.widgets.style import stack, tiles
from lanes.explorer.widgets.table import Cell, Row, Table

_MOST_TARGETS = 50
_FIRST: Cell = {"text": "", "style": "wrapped"}
_HEADINGS = {"rmse": "RMSE", "ood_rmse": "OOD RMSE", "mae": "MAE", "r2": "R²"}
_PLOTS = {
    "predicted": ("Predicted against measured", ""),
    "residuals": ("Residuals", "a bend or a funnel is what it missed"),
}


class ErrorCards:
    """`layout` is hidden until there is something to `show`. The plots are of the viewport's target."""

    def __init__(self, viewport: Viewport, subject: str) -> None:
        self._viewport, self._subject, self._caption = viewport, subject, Paragraph(muted=True)
        self.table = Table(self._pick, label="Errors by target", pickable=True)
        content = stack(self.table, self._caption, gap=2, sizing_mode="stretch_both")
        self.card = PlotCard("Errors", content=content, height=290)
        self._plots = [PlotCard(*words, kind=kind, height=290, svg=True) for kind, words in _PLOTS.items()]
        self.layout = tiles(visible=False)

    def _pick(self, message: list[str]) -> None:
        self._viewport.target = str(message[1])

    @property
    def in_view(self) -> bool:
        return any(card.in_view for card in (self.card, *self._plots))

    def show(self, errors: xr.Dataset | None) -> None:
        """Show what `prediction_errors` gives, or for a classifier `confusion_matrix`."""
        self.layout.visible = errors is not None
        if errors is None:
            return
        if not self.layout.objects:  # the browser would build them even while they are hidden
            self.layout.objects = [self.card, *self._plots]
        classifies, attrs = "accuracy" in errors, errors.attrs
        rows = int(errors["count"].sum()) if classifies else attrs["rows"]
        beyond = f" and {attrs['ood_rows']:,} OOD rows" if "ood_rows" in attrs else ""
        split = f" Split {attrs['splitting']}." if "splitting" in attrs else ""
        self.card.hint = f"{self._subject} on {rows:,} test rows{beyond}"
        self._caption.text = f"In small print, 95 % intervals.{split}"
        for card in self._plots:
            card.visible = not classifies
        if classifies:
            self.table.fill([_FIRST, "accuracy"], [{"cells": ["network", _score(errors, "accuracy", ())]}])
            self.card.show(errors[["accuracy", "accuracy_low", "accuracy_high"]])
        else:
            self._show_regression(errors)

    def _show_regression(self, errors: xr.Dataset) -> None:
        names, shown = errors["target"].values.tolist(), [name for name in _HEADINGS if name in errors]
        target, rows = self._viewport.target_among(names), list[Row]()
        for at, (name, unit) in enumerate(zip(names[:_MOST_TARGETS], errors["unit"].values, strict=False)):
            title = f"{name} ({unit})" if unit and unit not in name else name
            rows.append({"key": name, "style": "strong", "cells": [title, *[""] * len(shown)]})
            for place, predictor in enumerate(errors["predictor"].values.tolist()):
                scores = [_score(errors, each, (at, place)) for each in shown]
                rows.append({"key": name, "cells": [predictor, *scores]})
        self.table.fill([_FIRST, *map(_HEADINGS.__getitem__, shown)], rows, target if names[1:] else None)
        self.card.show(errors.drop_dims("sample"))
        for card in self._plots:
            card.show(errors[["measured", "predicted", "residual", "rmse"]], target=target)


def _score(errors: xr.Dataset, name: str, place: tuple[int, ...]) -> Cell:
    values = (float(errors.variables[name + end].values[place]) for end in ("", "_low", "_high"))
    value, low, high = (score_text(name, each) for each in values)
    return {"text": value, "note": f"{low} to {high}"}
