"""Any run's model, back from the store."""

import json
import os
from typing import Any

import numpy as np
import xarray as xr

from lanes.data.schema import Schema
from lanes.declarations.settings import SETTINGS
from lanes.models.activations import activation, parse_definitions
from lanes.models.layouts import build_network
from lanes.models.module import LaneNet
from lanes.sweeps.comparison.metrics import check_results, finished, scores
from lanes.sweeps.labels import dimension_name, has_label
from lanes.sweeps.running.plan import Configuration, split_seed
from lanes.sweeps.store.fingerprint import fingerprint
from lanes.sweeps.store.folder import Store, open_store
from lanes.sweeps.store.keys import KEY, run_key
from lanes.training.engines.hardware import unavailable_reason
from lanes.training.loop import Training
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, quote

_WEIGHTS = ["key", "finished", "weight_count", "weights"]


def sweep_model(
    results: xr.Dataset, *, store: Store | str | os.PathLike[str] | bool | None = None, **labels: Any
) -> LaneNet:
    """The model of one run of a sweep. A run of a named data set that the store lacks is trained again.

    Parameters
    ----------
    results
        What `sweep` returned, or a selection of it.
    store
        The folder or `Store` with its weights, or False for none. By default the one that the sweep used.
    **labels
        Such as `width=16, seed=3`. Where they leave several runs, that with the lowest validation loss is
        taken.

    Returns
    -------
    LaneNet
        The model with its best-validation weights, on the CPU.
    """
    run = pick_run(results, **labels)
    described, key = json.loads(run["settings"].item()), run["key"].item()
    for name, digest in described["activations"].items():
        if fingerprint(activation(name).at(0).function).digest != digest:
            raise LanesError(
                f"The activation {name!r} has changed since this run was trained. "
                "Register its earlier definition, or sweep again."
            )
    held = open_store((results.attrs.get("store") or None) if store is None else store)
    found = held._find(np.array([key], KEY), _WEIGHTS, run["engine"].item()) if held else None
    if not found:
        return _train_again(run)
    values = settings_values(run)
    schema = Schema.from_dict(json.loads(run["schema"].item()))
    network = build_network(
        *(values[name] for name in ("model", "width", "depth", "seed")),
        inputs=len(schema.fed),
        outputs=schema.outputs,
        batch_norm=values["batch_norm"],
        definitions=parse_definitions(values.get("define")),
    )
    return LaneNet(network, schema, weights=found["weights"], settings=values)


def pick_run(results: xr.Dataset, **labels: Any) -> xr.Dataset:
    """The finished run with the lowest validation loss among those with these labels."""
    check_results(results)
    chosen = finished(results)
    for name, label in labels.items():
        chosen = chosen & has_label(results, dimension_name(name), label)
    if not chosen.any():
        raise LanesError(
            f"No finished run has the labels {quote(labels, 200)}: it was skipped, or the sweep was "
            "cancelled. See the variable status, and choose another."
        )
    loss = scores(results, "validation_loss").clip(max=1e300).where(chosen, np.inf)
    place = np.unravel_index(np.argmin(loss.values), loss.shape)
    return results.isel(dict(zip(loss.dims, place, strict=True)))


def settings_values(run: xr.Dataset) -> dict[str, Any]:
    """One run's settings, as `Settings.to_dict` gives them."""
    described = json.loads(run["settings"].item()) | {"lr": run["lr"].item(), "seed": run["seed"].item()}
    if described.get("splits") == "by seed":
        described["data_seed"] = split_seed(described["data_seed"], described["seed"])
    values = {name: described[name] for name in SETTINGS if name in described}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def _train_again(run: xr.Dataset) -> LaneNet:
    values = settings_values(run)
    remedy = "Give the store that the sweep used, or run the sweep again."
    try:
        settings = Settings(**values)
    except LanesError:
        raise LanesError(
            f"The store lacks this run, and {quote(values['data'])} is not at hand. {remedy}"
        ) from None
    if run_key(Configuration.of(settings).key, values["lr"], values["seed"]) != run["key"].item():
        raise LanesError(
            f"The store lacks this run, and its data or numerics version is not at hand. {remedy}"
        )
    device = "auto" if unavailable_reason(run["device"].item()) else run["device"].item()
    return Training([settings], engine=run["engine"].item(), device=device).run().model()
