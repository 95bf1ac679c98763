"""`run_reproduction`: the papers' experiments, and one self-contained page on how they came out."""

import importlib
import logging
import os
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from lanes.models.activations import parse_definitions
from lanes.models.layouts import ModelName
from lanes.models.network import MAX_WIDTH
from lanes.reproduce import rows
from lanes.reproduce.forecast import forecast
from lanes.reproduce.page import render
from lanes.reproduce.rows import Request
from lanes.sweeps.export import RUNS_ARE_SAFE, SUFFIXES, save_results
from lanes.sweeps.running.cluster import Scheduler
from lanes.sweeps.store.folder import Store
from lanes.training.settings import MAX_SEEDS, Settings
from lanes.utils.errors import LanesError, checked_int, choose
from lanes.utils.files import check_destination, write_file
from lanes.utils.values import listed_if_given

PARTS = ("appendix", "takeaways", "lane-loss", "fade", "theory", "real-data")
"""Each part is a module of this package, with two functions of a `Request`. `planned` lists the `Settings`
that it trains through the store, and `section` gives its `Section`."""
_IN_RESULTS = ("appendix", "takeaways", "real-data")
_CREDIT = (
    "The published figures are from Brändle (2023), ETH Zürich, and Oostwal (2019), University of Groningen."
)

Names = str | Iterable[str] | None


def run_reproduction(
    out: str | os.PathLike[str] = "reproduction.html",
    *,
    width: int = 16,
    seeds: int = 10,
    data: Names = None,
    model: Names = None,
    define: Names = None,
    parts: Names = None,
    results: str | os.PathLike[str] | None = None,
    store: Store | str | os.PathLike[str] | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run the papers' experiments, and write a report on how they came out.

    Parameters
    ----------
    out
        The HTML file to write.
    width
        The widest networks to train, in units a layer.
    seeds
        The number of seeds for each row and learning rate.
    data
        Data sets of the thesis. By default the nine synthetic ones; real ones run only when named.
    model
        Run only these models' rows of Appendix C. One with a typed activation has no rows: it is trained by
        the same protocol at `width`, and set beside the thesis's best row in a part of its own, "own".
    define
        Typed activations that `model` names, such as "Bump = exp(-z^2)".
    parts
        Any of "appendix", "takeaways", "lane-loss", "fade", "theory" and "real-data". By default all but the
        last, which downloads its data, or with `data` or `model` the first.
    results
        A .nc or .csv file for the runs of "appendix", "takeaways" and "real-data".
    store
        A folder or `Store`. By default `LANES_STORE`, or else the user's data directory.
    engine, device, threads, scheduler
        As for `sweep`.
    progress
        Whether to show a bar.
    dry_run
        Train, download and write nothing, but list what would be trained.

    Returns
    -------
    dict
        Plain values: the `report`'s path, `width`, `seeds`, `seconds`, and `parts`, each with a `title`, a
        `summary` and its findings. A dry run gives `rows`, each with its `runs`, how many are `stored`, and
        the CPU `seconds` that the others may take, and the totals of those three.
    """
    out = check_destination(out, (".html", ".htm"))
    results = None if results is None else check_destination(results, SUFFIXES)
    chosen = [choose("part", name, PARTS) for name in listed_if_given(parts)]
    definitions = parse_definitions(define)
    models = dict.fromkeys(ModelName.parse(str(name), definitions) for name in listed_if_given(model))
    own = tuple(each for each in models if each.definitions)
    published = tuple(str(each) for each in models if not each.definitions)
    if definitions and not own:
        logging.getLogger("lanes").warning("The definitions are unused: no model names their activations.")
    if not chosen and (published or not own):
        chosen = ["appendix"] if data or model else [name for name in PARTS if name != "real-data"]
    if results and set(_IN_RESULTS).isdisjoint(chosen):
        raise LanesError(
            "A results file holds the runs of appendix, takeaways and real-data. Add one of them."
        )
    if published and "appendix" not in chosen:
        raise LanesError("model chooses rows of the part appendix. Add that part, or leave the model out.")
    sets = [
        choose("data set of the thesis", name, rows.SYNTHETIC + rows.REAL) for name in listed_if_given(data)
    ]
    running = {"engine": engine, "device": device, "threads": threads, "scheduler": scheduler}
    request = Request(
        max_width=checked_int("width", width, 1, MAX_WIDTH),
        seeds=checked_int("seeds", seeds, 1, MAX_SEEDS),
        data=tuple(dict.fromkeys(sets)) or rows.SYNTHETIC,
        models=published,
        own=own,
        running=running
        | {"store": store if isinstance(store, Store) else Store(store), "progress": progress},
    )

    modules = {
        name: importlib.import_module(f"lanes.reproduce.{name.replace('-', '_')}")
        for name in (*PARTS, "own")
        if name in chosen or (name == "own" and own)
    }
    if dry_run:
        listed = forecast([run for module in modules.values() for run in module.planned(request)], request)
        totals = {name: sum(row[name] for row in listed) for name in ("runs", "stored", "seconds")}
        return {"width": request.max_width, "seeds": request.seeds, **totals, "rows": listed}
    started = time.monotonic()
    sections = {name: module.section(request) for name, module in modules.items()}
    seconds = time.monotonic() - started
    remark = (
        f"Widths up to {request.max_width}, {request.seeds} seed(s). It took {seconds / 60:.1f} minutes, not "
        "counting runs that the store already had."
    )
    write_file(out, render("The papers reproduced", remark, sections, _CREDIT).encode(), RUNS_ARE_SAFE)
    if results:
        settings = [run for name in _IN_RESULTS if name in modules for run in modules[name].planned(request)]
        save_results(_all_runs(settings, request), results)
    return {
        "report": str(out),
        "width": request.max_width,
        "seeds": request.seeds,
        "seconds": seconds,
        "parts": {
            name: {"title": section.title, "summary": section.summary, **section.findings}
            for name, section in sections.items()
        },
    }


def _all_runs(settings: list[Settings], request: Request) -> xr.Dataset:
    """From the store, each configuration once, and in single precision to keep the file small."""
    distinct = list(dict.fromkeys(each.resolved() for each in settings))
    labels = [*rows.LABELS, *["double_softmax"] * any(each.double_softmax for each in distinct)]
    runs = request.sweep(distinct, labels)
    with np.errstate(over="ignore"):
        return runs.assign({name: v.astype("f4") for name, v in runs.items() if v.dtype.kind == "f"})
