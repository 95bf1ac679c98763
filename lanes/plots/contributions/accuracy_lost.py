"""The accuracy a classifier loses with each lane or set of lanes off. The set now off is outlined."""

import xarray as xr

from lanes.plots.base.variables import values
from lanes.plots.contributions import ablation


class Plot(ablation.Plot):
    title, log = "Accuracy with lanes off", False

    def update(self, data: xr.Dataset) -> None:
        texts = [f"{100 * share:.1f} % right" for share in values(data, "accuracy")]
        label = f"points of {data.attrs['split']} accuracy lost"
        self.draw_cases(data, 100 * values(data, "accuracy_lost"), texts, label)
