"""The test loss and size at each stage of an elimination. With several runs, their medians."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.bars import Bars

_UNCUT, _CUT = "#9FB0C1", "#E69F00"


class Plot(Bars):
    """This draws `Elimination.runs`. The stage `attrs["stage"]` is outlined, by default the finished one."""

    title, log = "Loss and size by stage", True

    def update(self, data: xr.Dataset) -> None:
        stages = data["stage"].values.tolist()
        loss, size, accuracy = (
            np.median(data[name].transpose(..., "stage").values.reshape(-1, len(stages)), 0)
            for name in ("test_loss", "parameters", "accuracy")
        )
        texts = [
            style.number(value) + ("" if np.isnan(share) else f", {100 * share:.1f} % right")
            for value, share in zip(loss, accuracy, strict=True)
        ]
        label, marked = data["test_loss"].attrs["long_name"], data.attrs.get("stage", "fine-tuned")
        self.draw(
            [f"{stage}, {count:,.0f} params" for stage, count in zip(stages, size, strict=True)],
            loss,
            texts,
            [_UNCUT if stage in ("trained", "control") else _CUT for stage in stages],
            f"median {label}" if data.sizes.get("run", 1) > 1 else label,
            stages.index(marked) if marked in stages else None,
        )
