"""This figure shows the share of an activation's variance in each Hermite order."""

import math

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.bars import Bars

_NAMES = {1: "1, linear", 2: "2, quadratic", 3: "3, cubic"}


class Plot(Bars):
    title = "Hermite spectrum"
    log = True

    def update(self, data: xr.Dataset) -> None:
        name, shares = data.attrs["activation"], data.share.values
        label = f"share of {style.plain(name)}'s variance"
        if math.isfinite(data.alpha_b):
            label += f";\nit specialises at α = {style.number(float(data.alpha_b))}"
        orders = [_NAMES.get(order, str(order)) for order in data.order.values.tolist()]
        texts = [f"{100 * share:.3g} %" for share in shares]
        self.draw(orders, shares, texts, [style.lane_colour(name)] * len(shares), label)
