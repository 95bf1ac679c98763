"""The shape that each unit's activation has learnt, beside the one it began with."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.tiles import PITCH, Tiles
from lanes.utils.errors import LanesError

MOST_TILES = 64
_MOST_CURVES = 64  # in one tile
_ACROSS = 8
_FLOOR, _HEIGHT = 0.04, 0.72  # the part of a tile that its caption leaves free


class Plot(Tiles):
    """Each unit has a tile, and all are on one scale.

    With more than 64, a lane's units in a layer share one.
    """

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 380) -> None:
        labels = "Learnt shapes; dashed, as initialised", "input z", "activation"
        super().__init__(width, height, *labels, aspect=4)
        self.starts = self.layer("multi_line", color=style.MUTED, line_dash="dashed")
        self.curves = self.layer("multi_line", color="colour", line_alpha="alpha", line_width=2)
        style.hover(self.figure, [self.renderer(self.curves)], "@unit", limit=3)
        self.rows = 0
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if not data.sizes["unit"]:
            raise LanesError("This model has no learnable activation. Train one such as PReLU or Snake.")
        z, value, start, learnt = (data[name].values for name in ("z", "value", "start", "learnt"))
        layer, lane, number, name = (data[each].values for each in ("layer", "lane", "number", "activation"))
        parameters = data["parameter"].values

        def values_of(unit: int) -> str:
            pairs = zip(parameters, learnt[unit], strict=True)
            return ", ".join(
                f"{each} = {style.number(found)}" for each, found in pairs if not np.isnan(found)
            )

        alone = len(value) <= MOST_TILES
        groups: dict[object, list[int]] = {}
        for unit in range(len(value)):
            groups.setdefault(unit if alone else (layer[unit], lane[unit], name[unit]), []).append(unit)
        tiles = list(groups.values())[:MOST_TILES]
        captions = [
            f"{style.plain(name[first], 12)} {layer[first]}.{number[first] + 1}\n"
            + style.plain(values_of(first), 24)
            if alone
            else f"{style.plain(name[first], 12)}, layer {layer[first]}\n{_share(1 + len(others))}"
            for first, *others in tiles
        ]
        colours = [style.lane_colour(name[units[0]]) for units in tiles]
        columns = min(len(tiles), _ACROSS)
        x, y = self.arrange(captions, colours, columns)
        self.rows = -(-len(tiles) // columns)

        drawn = [(tile, unit) for tile, units in enumerate(tiles) for unit in units[:_MOST_CURVES]]
        # One unit that has run wild must not flatten all others, so it is cut off instead.
        ends = np.quantile(value.min(1), 0.1), np.quantile(value.max(1), 0.9), start.min(), start.max()
        low, high = style.limits(ends, pad=0.15, zero=True)

        def across(inputs: np.ndarray) -> np.ndarray:
            return (0.04 + 0.92 * (inputs - z[0]) / (z[-1] - z[0])).astype(np.float32)

        def up(values: np.ndarray) -> np.ndarray:
            share = (values - low) / (high - low)
            return np.where((share >= 0) & (share <= 1), _FLOOR + _HEIGHT * share, np.nan).astype(np.float32)

        self.starts.data = {
            "xs": [left + across(z) for left in x],
            "ys": [bottom + up(start[units[0]]) for bottom, units in zip(y, tiles, strict=True)],
        }
        self.curves.data = {
            "xs": [x[tile] + across(z) for tile, _ in drawn],
            "ys": [y[tile] + up(value[unit]) for tile, unit in drawn],
            "colour": [colours[tile] for tile, _ in drawn],
            "alpha": np.full(len(drawn), 1 if alone else 0.35),
            "unit": [f"Layer {layer[u]}, unit {number[u] + 1} ({name[u]}): {values_of(u)}" for _, u in drawn],
        }
        inputs = np.array([0.75 * z[0], 0, 0.75 * z[-1]])
        outputs = np.array([0, float(f"{0.6 * max(low, high, key=abs):.1g}")])
        for axis, count, places, ticks in (
            (self.figure.xaxis[0], columns, across(inputs), inputs),
            (self.figure.yaxis[0], self.rows, up(outputs), outputs),
        ):
            labels = list(zip(places, map(style.number, ticks), strict=True))
            style.set_ticks(axis, {n * PITCH + place: text for n in range(count) for place, text in labels})


def _share(count: int) -> str:
    return f"{count} units" if count <= _MOST_CURVES else f"{_MOST_CURVES} of {count} units"
