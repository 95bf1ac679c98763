"""`sweep`: every combination of some settings, each trained at most once."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import xarray as xr

from lanes.sweeps.execution import Execution
from lanes.sweeps.grid import make_grid
from lanes.sweeps.plan import Configuration, Plan
from lanes.sweeps.progress import SweepProgress
from lanes.sweeps.results import as_grid, as_rows
from lanes.sweeps.store import Store
from lanes.training.settings import Settings, checked_seeds


def sweep(
    data: Any = "sine",
    model: Any = "ReLU-Sine(D)",
    *,
    seeds: int | Iterable[int] = 10,
    lr: float | Iterable[float] | None = None,
    parameters: int | Iterable[int] | None = None,
    store: Store | str | os.PathLike[str] | bool | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: Any = None,
    progress: bool | Callable[[SweepProgress], None] = True,
    cancel: threading.Event | None = None,
    curves: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Train what the store lacks of a grid, and return all of the grid.

    `data`, `model`, `lr` and any other field of `Settings` take one value, or a list, which becomes a
    dimension. So does `parameters`, which gives each model the width nearest to that size.
    `store` is a folder, by default the user's own, or False to keep nothing. `scheduler` is the
    address of a Dask scheduler, or a `Client`. `progress` shows a bar, or is called with counts several
    times a second. Once `cancel` is set, the sweep returns what has finished.
    """
    grid = make_grid({"data": data, "model": model, "parameters": parameters, **settings}, lr, seeds)
    return Execution(
        grid.plan,
        partial(as_grid, grid),
        store=store,
        engine=engine,
        device=device,
        threads=threads,
        scheduler=scheduler,
        progress=progress,
        cancel=cancel,
        curves=curves,
    ).run()


def sweep_rows(
    rows: Sequence[Settings], labels: Sequence[str], seeds: int | Iterable[int], **running: Any
) -> xr.Dataset:
    """Like `sweep` for configurations that form no grid, each at its protocol's learning rates. They lie
    along the dimension `row`, with the settings in `labels` as coordinates."""
    fingerprints: dict[str, str] = {}
    plan = Plan([Configuration.of(row, None, fingerprints) for row in rows], checked_seeds(seeds))
    return Execution(plan, partial(as_rows, plan, labels), **running).run()
