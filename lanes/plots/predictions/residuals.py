"""Residuals against predicted values: a bend or a funnel shows what the model has missed."""

import numpy as np

from lanes.plots.base import style
from lanes.plots.predictions import predicted


class Plot(predicted.Plot):
    across, up = "predicted", "residual"

    def ranges(self, rows: dict[str, np.ndarray]) -> tuple[tuple[float, float], ...]:
        return style.limits(rows["predicted"]), style.limits([rows["residual"], -rows["residual"]]), (0, 0)
