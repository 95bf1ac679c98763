"""What a visitor typed for a sweep, as keywords for `lanes.sweep` within the host's limits."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

import xarray as xr

from lanes.declarations.settings import SAMPLING, SETTINGS
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.values import READERS, encode, read_value
from lanes.sweeps.labels import dimension_name
from lanes.training.settings import Settings, sized_settings
from lanes.utils.errors import LanesError, checked_int, choose

MAX_TEXT = 4000
_ELSEWHERE = ("data", "model", "define", "width", "parameters", "seed")
_LABELS = {"model": "Models", "width": "Widths", "parameters": "Parameters"}
SWEPT = [name for name in SETTINGS if name not in _ELSEWHERE]


def read_form(models: str, widths: str, more: str, parameters: str = "") -> dict[str, list[Any]]:
    """`more` is as in `lr=0.01,0.001; lane_loss=none,weights; range=0 to 1,0 to 2`.

    `parameters`, if any are given, take the place of the widths.
    """
    checked_int("The length of the sweep's form", len(models + widths + more + parameters), 0, MAX_TEXT)
    axes: dict[str, list[Any]] = {}
    for name, texts in split_form(models, widths, more, parameters).items():
        name = name if name in _LABELS else choose("setting", name, SWEPT)
        label = _LABELS.get(name) or SETTINGS[name].label
        if not texts:
            raise LanesError(f"{label} is empty. Add one value or several.")
        axes[name] = [_read(name, label, text) for text in texts]
    return axes


def _read(name: str, label: str, text: str) -> Any:
    if text.lower() == "none" and name in SWEPT:
        return None
    return read_value(label, text.replace(" to ", ","), READERS.get(name, int))


def split_form(models: str, widths: str, more: str, parameters: str) -> dict[str, list[str]]:
    """The texts of each axis, for the controls. `read_form` judges them, once the sweep is run."""
    size, sizes = ("parameters", parameters) if parameters else ("width", widths)
    texts = {"model": _split(models, ",;"), size: _split(sizes, r",;\s")}
    for name, _, values in (part.partition("=") for part in _split(more, ";")):
        texts.setdefault(name.strip().replace("-", "_"), _split(values, ","))
    return texts


def join_form(texts: dict[str, Any]) -> dict[str, str]:
    """The reverse of `split_form`. An empty list of parameters is a comma, so that it stays the size."""
    joined = {name: ",".join(map(str, values)) for name, values in texts.items()}
    return {
        "models": joined.pop("model", ""),
        "widths": joined.pop("width", ""),
        "parameters": joined.pop("parameters") or "," if "parameters" in joined else "",
        "more": "; ".join(f"{name}={values}" for name, values in joined.items()),
    }


def baselines(results: xr.Dataset) -> dict[str, dict[str, Any]]:
    """What a sweep can be compared against, by label: each model, and each value of another setting."""
    found = {model: {"model": model} for model in results["model"].values.ravel().tolist()}
    for name in SWEPT:
        if name != "lr" and (dimension := dimension_name(name)) in results.dims:
            found |= {f"{name}={value}": {name: value} for value in results[dimension].values.tolist()}
    return found


def write_sampling(formula: Settings) -> str:
    """Write a formula and how it is sampled as a query."""
    return encode({name: value for name in ("data", *SAMPLING) if (value := getattr(formula, name))})


def read_sampling(query: str, limits: Limits) -> Settings:
    given = dict(parse_qsl(query))
    sampling = {name: read_value(name, given[name]) for name in SAMPLING if name in given}
    limits.require("samples", sampling.get("samples", 0))
    return Settings(given.get("data", ""), **sampling)


def _split(text: str, separators: str) -> list[str]:
    return [item.strip() for item in re.split(f"[{separators}]", text) if item.strip()]


def within_limits(
    data: Sequence[Settings], axes: dict[str, list[Any]], seeds: int, limits: Limits, define: str = ""
) -> dict[str, Any]:
    """The keywords, once every combination has passed. A setting with one value gets no dimension."""
    protocols = [each.protocol for each in data]
    others = {name: values for name, values in axes.items() if name != "lr"}
    rates = sum(len(axes.get("lr") or protocol.learning_rates) for protocol in protocols)
    limits.require("sweep_runs", rates * seeds * math.prod(map(len, others.values())))
    if "epochs" not in axes and max(protocol.epochs for protocol in protocols) > limits.epochs:
        others["epochs"] = [limits.epochs]
    for samples in filter(None, axes.get("samples", ())):  # before a width is sought, which loads the data
        limits.require("samples", samples)
    for each, *values in itertools.product(data, *others.values()):
        chosen: dict[str, Any] = {name: getattr(each, name) for name in ("data", *SAMPLING)}
        chosen |= dict(zip(others, values, strict=True), define=define)
        parameters = chosen.pop("parameters", None)
        try:
            settings = sized_settings(chosen, parameters)
        except LanesError:
            continue  # the sweep skips it, or says what is wrong
        limits.check(settings, seeds)
    swept = {name: v if len(v) > 1 or name in _ELSEWHERE else v[0] for name, v in (axes | others).items()}
    return swept | {"data": list(data), "seeds": seeds, "define": define}
