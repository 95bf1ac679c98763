"""The best formula of each size: its losses, and how it runs through the data."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from lanes.discovery.assembly import assemble
from lanes.discovery.findings import Finding
from lanes.discovery.formula import expression
from lanes.discovery.printing import SHOWN_DIGITS, as_text
from lanes.discovery.rows import Rows
from lanes.discovery.standard_form import as_written
from lanes.models.module import LaneNet

_SHOWN_ROWS = 1000
_CURVE_POINTS = 600
_RESIDUALS = {"absolute": "residual", "relative": "relative residual", "given": "residual / sigma"}


class Entry(NamedTuple):
    """One size's finding, its validation `loss`, and the network and rounded text of its standard form."""

    size: int
    finding: Finding
    loss: float
    model: LaneNet
    formula: str

    @classmethod
    def of(cls, found: Finding, rows: Rows, snapped: Finding | None = None) -> "Entry":
        shown = snapped or found
        if rows.validation is None:  # a constant that has snapped was still taken from the rows
            loss = max(np.mean(finding.left_out**2) for finding in (found, shown))
        else:
            loss = np.mean(shown.misses[rows.cut :] ** 2)
        standard = snapped.whole if snapped else as_written(found.whole)
        formula = as_text(expression(standard, rows.schema.inputs), SHOWN_DIGITS)
        return cls(found.size, shown, float(loss), assemble(standard, rows.schema), formula)


def trade_off(entries: list[Entry], chosen: int, rows: Rows) -> xr.Dataset:
    """`chosen` is the size of the result."""
    findings, networks = [entry.finding for entry in entries], [entry.model.network for entry in entries]
    columns = {
        "validation_loss": ([entry.loss for entry in entries], "validation loss"),
        "train_loss": ([np.mean(f.misses[: rows.cut] ** 2) for f in findings], "training loss"),
        "parameters": ([network.parameters for network in networks], "parameters of the lane network"),
        "network": (list(map(str, networks)), "lane network"),
        "formula": ([entry.formula for entry in entries], "formula, rounded"),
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
    """Each formula over some of the rows. `x` is the one input that it reads, or else its own value."""
    samples = rows.samples.take(slice(_SHOWN_ROWS))
    sigma = np.full(len(samples), np.nan) if rows.sigma is None else rows.sigma[:_SHOWN_ROWS]
    noise = "absolute" if noise == "given" and rows.sigma is None else noise
    columns = []
    for entry in entries:
        misses = entry.finding.misses[:_SHOWN_ROWS]
        prediction, read = samples.y - misses, entry.finding.whole.graph.inputs_read or [1]
        x = samples.x[read[0] - 1] if len(read) == 1 else prediction
        spaced = np.geomspace if 0 < 100 * x.min() < x.max() else np.linspace
        curve = curve_x = spaced(x.min(), x.max(), _CURVE_POINTS)
        if len(read) == 1:
            curve = entry.model.predict(np.tile(curve_x[:, None], len(samples.x)), warn=False)
        scale = {"given": sigma, "relative": np.abs(prediction) + samples.small}.get(noise, 1)
        name = rows.schema.inputs[read[0] - 1] if len(read) == 1 else "value of the formula"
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
        {"plot": "formula_fit", "target": rows.schema.target},
    )
