"""A histogram of activations for each layer and lane, captioned with its dead and saturated shares."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.tiles import PITCH, Tiles
from lanes.plots.base.variables import values

_FLOOR = 0.16
"""Under the bars of a tile stand its bounds, and above them its caption."""
_WORDY_LAYERS = 5


class Plot(Tiles):
    """Each histogram has its own range and height. Heights go as the square root of the share, so that a
    ReLU's zeros do not flatten the rest."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 380) -> None:
        labels = "Activations", "layer, and within each panel the activation", "√share of activations"
        super().__init__(width, height, *labels, aspect=2)
        tips = [("activation", "@from to @to"), ("share", "@share{0.00%}")]
        self.bars = self.layer("quad", fill_color="colour", line_color=None, tips=tips)
        self.bounds = self.text(anchor="anchor", padding=2, text_color=style.MUTED)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        reached = ~np.isnan(values(data, "dead"))
        layer, lane = np.nonzero(reached)
        row = (reached.cumsum(1) - 1)[layer, lane]  # so that a later module's lanes start at the top again
        share, low, high, dead, saturated = (
            values(data, name)[layer, lane] for name in ("share", "low", "high", "dead", "saturated")
        )
        names, off = [str(name) for name in values(data, "lane")[lane]], data.attrs["off"].split(", ")
        wordy = len(reached) <= _WORDY_LAYERS
        self.figure.title.text = "Activations" + ("" if wordy else ", with dead and saturated shares")
        captions = [
            _caption(name, name in off, wordy, *numbers)
            for name, *numbers in zip(names, dead, saturated, share.sum(1), strict=True)
        ]
        colours = [style.lane_colour(name) for name in names]
        x, y = self.arrange(captions, colours, len(reached), (row * len(reached) + layer).tolist())

        bins, tallest = share.shape[1], 0.62 if row.max() < 2 else 0.5
        steps = np.arange(bins + 1) / bins
        edges, places = low[:, None] + (high - low)[:, None] * steps, x[:, None] + 0.02 + 0.96 * steps
        heights = np.sqrt(share / np.maximum(share.max(1, keepdims=True), 1e-30))
        self.bars.data = {
            "left": places[:, :-1].ravel(),
            "right": places[:, 1:].ravel(),
            "bottom": np.repeat(y + _FLOOR, bins),
            "top": (y[:, None] + _FLOOR + tallest * heights).ravel(),
            "colour": np.repeat(colours, bins).tolist(),
            "from": edges[:, :-1].ravel(),
            "to": edges[:, 1:].ravel(),
            "share": share.ravel(),
        }
        self.bounds.data = {
            "x": np.append(x, x + 1),
            "y": np.append(y, y),
            "text": [style.number(end) for end in (*low, *high)],
            "anchor": ["bottom_left"] * len(x) + ["bottom_right"] * len(x),
        }
        ticks = {n * PITCH + 0.5: str(number) for n, number in enumerate(values(data, "layer"))}
        style.set_ticks(self.figure.xaxis[0], ticks)


def _caption(name: str, off: bool, wordy: bool, dead: float, saturated: float, finite: float) -> str:
    state = f"{dead:.0%} dead, {saturated:.0%} saturated" if wordy else f"{dead:.0%}, {saturated:.0%}"
    state = "not finite" if finite < 0.999 else state
    return f"{style.plain(name, 24)}{' (off)' if off else ''}\n{state}"
