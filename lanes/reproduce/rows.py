"""What a reproduction is asked, and the configurations that it trains: the thesis's rows, and a grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from lanes.data.catalogue import find_source
from lanes.models.layouts import ModelName
from lanes.sweeps.bundled import published_results
from lanes.sweeps.running.runner import sweep_rows
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, choose

LABELS = ("data", "model", "width", "depth", "lane_loss")
SIMPLE = ("addition", "multiplication", "sine", "max")
SYNTHETIC = (*SIMPLE, "sin-plus-cos", "sin-times-sin", "max-of-sines", "poly-v1", "poly-v2")
REAL = ("mnist", "fashion-mnist", "isolet", "cifar10")

# Appendix C lists only the best hundred models of a data set, which is no fair ground for comparing layouts.
# The takeaways are therefore judged on a full grid, at widths that every layout can take.
TAKEAWAY_WIDTHS = (12, 24, 48)
TAKEAWAY_MODELS = (
    *(f"{name}(B)" for name in ("Identity", "Sigmoid", "Tanh", "ReLU", "Sine", "LogExp")),
    *("ReLU-Sine(S)", "Sine-ReLU(S)", "Sigmoid-Tanh(S)", "Identity-Sine(S)", "Identity-ReLU(S)"),
    *("ReLU-Sine(E)", "ReLU-Identity-Sine(E)", "ReLU-Sine(R)", "ReLU-Identity-Sine(R)"),
    *("ReLU-Sine(D)", "ReLU-Identity(D)", "ReLU-Identity-Sine(T)", "LogExp-ReLU-Sine(T)"),
    "LogExp-Identity-Sine-ReLU(Q)",
)


@dataclass(frozen=True)
class Request:
    """How much to run. `data` names data sets, and `models` narrows the rows of Appendix C. `running` holds
    keywords for `lanes.sweep`: the store, engine, device, threads, scheduler and progress."""

    max_width: int = 16
    seeds: int = 10
    data: tuple[str, ...] = ()
    running: Mapping[str, Any] = field(default_factory=dict)
    models: tuple[str, ...] = ()
    own: tuple[ModelName, ...] = ()
    """Models with typed activations, which have no rows there."""

    def sweep(self, rows: Sequence[Settings], labels: Sequence[str] = ("data",)) -> xr.Dataset:
        """Train these configurations, or take them from the store."""
        return sweep_rows(rows, labels, self.seeds, **self.running, curves=False)


def appendix_rows(request: Request) -> pd.DataFrame:
    """The rows of Appendix C that were asked for, narrowest first within each data set."""
    rows = published_results()
    rows = rows[rows["data"].isin(request.data)]
    for model in request.models:
        choose("model of these rows", model, sorted(set(rows["model"])))
    if request.models:
        rows = rows[rows["model"].isin(request.models)]
    # What was asked for by name must not go without a row.
    by_data = rows.groupby("data")["width"].min()
    narrowest = pd.concat([by_data, rows.groupby("model")["width"].min()])
    named = () if request.data == SYNTHETIC else request.data
    for name in sorted(set(named) - set(by_data.index)):
        raise LanesError(f"The thesis has no row of {', '.join(request.models)} for {name}. Leave it out.")
    for name in sorted([by_data.idxmin(), *named, *request.models], key=lambda name: -narrowest[name]):
        if narrowest[name] > request.max_width:
            raise LanesError(
                f"The width is {request.max_width}, but the narrowest of these rows for {name} has "
                f"{narrowest[name]}. Raise the width to that or more."
            )
    rows = rows[rows["width"] <= request.max_width]
    order = rows["data"].map({name: number for number, name in enumerate(request.data)})
    return rows.assign(order=order).sort_values(["order", "width", "model"]).drop(columns="order")


def appendix_settings(rows: pd.DataFrame) -> list[Settings]:
    """The thesis trained DQL with Lane-Loss. Its table does not say by which criterion; we take its first."""
    return [
        Settings(
            row["data"],
            row["model"],
            width=row["width"],
            depth=row["depth"],
            lane_loss="weights" if row["model"].endswith("(DQL)") else None,
            double_softmax=find_source(row["data"]).classification,
        )
        for row in rows.to_dict("records")
    ]


def takeaway_settings(max_width: int) -> list[Settings]:
    """The narrowest width is always there."""
    widths = [width for width in TAKEAWAY_WIDTHS if width <= max(max_width, TAKEAWAY_WIDTHS[0])]
    return [
        Settings(data, model, width=width) for width in widths for data in SIMPLE for model in TAKEAWAY_MODELS
    ]


def data_notes(settings: Iterable[Settings]) -> list[str]:
    """Say what is odd about the data of these runs, each thing once."""
    return list(dict.fromkeys(note for each in settings for note in each.load_data().notes))
