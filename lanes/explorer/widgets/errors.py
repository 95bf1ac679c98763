"""A regression's errors in the target's units: a table, predicted against measured, and the residuals."""

import param
import xarray as xr

from lanes.explorer.state.viewport import Viewport
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.component import Component
from lanes.explorer.widgets.style import tiles
from lanes.plots.style import number

_MOST_TARGETS = 50


class ErrorTable(Component):
    """With several targets, choosing one sends its name."""

    targets = param.List([], doc="Each a name, and rows of text")
    chosen = param.String()

    assets = ("errors.js", "errors.css")


class ErrorCards:
    """`layout` is hidden until there is something to `show`. The plots are of the viewport's target."""

    def __init__(self, viewport: Viewport, subject: str) -> None:
        self._viewport = viewport
        self._table = ErrorTable(
            lambda name: setattr(viewport, "target", str(name)), sizing_mode="stretch_both"
        )
        self._card = PlotCard(
            "Errors", f"{subject} on the test rows, in the target's units", content=self._table, height=290
        )
        self._plots = (
            PlotCard("Predicted against measured", kind="predicted", height=290, svg=True),
            PlotCard(
                "Residuals", "a bend or a funnel is what it missed", kind="residuals", height=290, svg=True
            ),
        )
        self.layout = tiles(visible=False)

    @property
    def in_view(self) -> bool:
        return any(card.in_view for card in (self._card, *self._plots))

    def show(self, errors: xr.Dataset | None) -> None:
        self.layout.visible = errors is not None
        if errors is None:
            return
        if not self.layout.objects:  # the browser would build them even while they are hidden
            self.layout.objects = [self._card, *self._plots]
        names = errors["target"].values.tolist()
        target = self._viewport.target_among(names)
        scores = errors[["rmse", "mae", "r2"]]
        values, predictors = scores.to_array().values.transpose(1, 2, 0), errors["predictor"].values.tolist()
        targets = [
            [
                name,
                [
                    [who, number(rmse), number(mae), _share(r2)]
                    for who, (rmse, mae, r2) in zip(predictors, own, strict=True)
                ],
            ]
            for name, own in zip(names[:_MOST_TARGETS], values, strict=False)
        ]
        self._table.param.update(targets=targets, chosen=target)
        self._card.show(scores)
        for card in self._plots:
            card.show(errors[["measured", "predicted", "residual", "rmse"]], target=target)


def _share(r2: float) -> str:
    return f"{r2:z.3f}" if abs(r2) < 100 else number(r2)
