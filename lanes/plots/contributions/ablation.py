"""The loss with each lane or set of lanes off, on a log axis. The set now off is outlined."""

import numpy as np
import xarray as xr

from lanes.analysis.ablation import NONE_OFF
from lanes.plots.base import style
from lanes.plots.base.bars import Bars
from lanes.plots.base.variables import labels, long_name, values


class Plot(Bars):
    title, log = "Loss with lanes off", True

    def update(self, data: xr.Dataset) -> None:
        loss, label = values(data, "loss"), f"{data.attrs['split']} {long_name(data, 'loss')}"
        self.draw_cases(data, loss, [style.number(value) for value in loss], label)

    def draw_cases(self, data: xr.Dataset, lengths: np.ndarray, texts: list[str], x_label: str) -> None:
        cases = labels(data, "without")
        names = ["all lanes on" if case == NONE_OFF else f"{case} off" for case in cases]
        colours = [style.blend(map(style.lane_colour, case.split(", "))) for case in cases]
        marked = cases.index(data.attrs["off"]) if data.attrs["off"] in cases else None
        self.draw(names, lengths, texts, colours, x_label, marked)
