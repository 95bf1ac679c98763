"""The best formula of each size: its losses, and how it runs through the data."""

import numpy as np
import xarray as xr

from lanes.discovery.graph import Fit, predict
from lanes.discovery.output.formula import expression
from lanes.discovery.output.network import assemble
from lanes.discovery.output.printing import SHOWN_DIGITS, as_text
from lanes.discovery.search.rows import Rows

_SHOWN_ROWS = 1000
_CURVE_POINTS = 600
_RESIDUALS = {"absolute": "residual", "relative": "relative residual", "given": "residual / sigma"}


class Entry:
    """One size's formula, from a fit in standard form, with its validation `loss` and all rows' `misses`."""

    def __init__(self, size: int, fit: Fit, loss: float, rows: Rows) -> None:
        self.size, self.loss, self.graph = size, loss, fit.graph
        self.misses = fit.residual / fit.samples.row_weights
        self.model, self.written = assemble(fit, rows.schema), expression(fit, rows.schema.inputs)


def trade_off(entries: list[Entry], chosen: int, rows: Rows) -> xr.Dataset:
    """Lay out the losses of each size. `chosen` is that of the result."""
    networks = [entry.model.network for entry in entries]
    columns = {
        "validation_loss": ([entry.loss for entry in entries], "validation loss"),
        "train_loss": ([np.mean(entry.misses[: rows.cut] ** 2) for entry in entries], "training loss"),
        "parameters": ([network.parameters for network in networks], "parameters of the lane network"),
        "network": (list(map(str, networks)), "lane network"),
        "formula": ([as_text(entry.written, SHOWN_DIGITS) for entry in entries], "formula, rounded"),
        "chosen": ([entry.size == chosen for entry in entries], "the result"),
    }
    size = "size", [entry.size for entry in entries], {"long_name": "size (units + connections + constants)"}
    variance = float(rows.samples.y[: rows.cut].var())
    return xr.Dataset(
        {name: ("size", values, {"long_name": meaning}) for name, (values, meaning) in columns.items()},
        {"size": size},
        {"plot": "trade_off", "target": rows.schema.target, "variance": variance},
    )


def fits(entries: list[Entry], chosen: int, rows: Rows, noise: str) -> xr.Dataset:
    """Lay out each formula over some rows. `x` is the one input that it reads, or else its own value."""
    samples = rows.samples.take(slice(_SHOWN_ROWS))
    sigma = np.full(len(samples), np.nan) if rows.sigma is None else rows.sigma[:_SHOWN_ROWS]
    noise = "absolute" if noise == "given" and rows.sigma is None else noise
    columns = []
    for entry in entries:
        misses = entry.misses[:_SHOWN_ROWS]
        prediction, read = samples.y - misses, entry.graph.inputs_read or [1]
        x = samples.x[read[0] - 1] if len(read) == 1 else prediction
        spaced = np.geomspace if 0 < 100 * x.min() < x.max() else np.linspace
        curve = curve_x = spaced(x.min(), x.max(), _CURVE_POINTS)
        name = "value of the formula"
        if len(read) == 1:
            curve = predict(entry.graph, np.tile(curve_x, (len(samples.x), 1)))
            name = rows.schema.label(rows.schema.inputs[read[0] - 1])
        scale = {"given": sigma, "relative": np.abs(prediction) + samples.small}.get(noise, 1)
        columns.append((x, name, prediction, misses / scale, curve_x, curve))
    x, names, prediction, residual, curve_x, curve = map(np.array, zip(*columns, strict=True))
    return xr.Dataset(
        {
            "target": ("row", samples.y),
            "sigma": ("row", sigma),
            "x": (("size", "row"), x),
            "x_name": ("size", names),
            "prediction": (("size", "row"), prediction),
            "residual": (("size", "row"), residual, {"long_name": _RESIDUALS[noise]}),
            "curve_x": (("size", "point"), curve_x),
            "curve": (("size", "point"), curve),
            "chosen": ("size", [entry.size == chosen for entry in entries]),
        },
        {"size": [entry.size for entry in entries]},
        {"plot": "formula_fit", "target": rows.schema.label(rows.schema.target)},
    )
