"""`run_reproduction`: the papers' experiments, and one self-contained page on how they came out."""

import importlib
import logging
import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lanes.errors import LanesError, checked_int, choose, listed_if_given
from lanes.files import check_destination, write_file
from lanes.models.activations import parse_definitions
from lanes.models.layouts import ModelName
from lanes.models.network import MAX_WIDTH
from lanes.reproduce import rows
from lanes.reproduce.page import render
from lanes.reproduce.section import Request
from lanes.sweeps.export import RUNS_ARE_SAFE, SUFFIXES, save_results
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.store import Store
from lanes.training.settings import MAX_SEEDS

if TYPE_CHECKING:
    from distributed import Client

PARTS = {"appendix": "appendix", "takeaways": "takeaways", "lane-loss": "lane_loss", "theory": "theory"}
"""Each part's module in this package."""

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
    scheduler: "str | Client | None" = None,
    progress: bool = True,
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
        Any of "appendix", "takeaways", "lane-loss" and "theory". By default all, or with `data` or `model`
        the first.
    results
        A .nc or .csv file for the runs of the first two parts.
    store
        A folder or `Store`. By default `LANES_STORE`, or else the user's data directory.
    engine, device, threads, scheduler
        As for `sweep`.
    progress
        Whether to show a bar.

    Returns
    -------
    dict
        Plain values: the `report`'s path, `width`, `seeds`, `seconds`, and `parts`, each with a `title`, a
        `summary` and its findings.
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
        chosen = ["appendix"] if data or model else list(PARTS)
    if results and not {"appendix", "takeaways"} & set(chosen):
        raise LanesError(
            "A results file holds the runs of the parts appendix and takeaways. Add one of them."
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

    started = time.monotonic()
    sections = {
        name: importlib.import_module(f"lanes.reproduce.{module}").section(request)
        for name, module in (PARTS | {"own": "own"}).items()
        if name in chosen or (name == "own" and own)
    }
    seconds = time.monotonic() - started
    write_file(out, render(request, sections, seconds).encode(), RUNS_ARE_SAFE)
    if results:
        save_results(_all_runs(request, chosen), results)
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


def _all_runs(request: Request, parts: list[str]) -> xr.Dataset:
    """From the store, each configuration once, and in single precision to keep the file small."""
    settings = rows.appendix_settings(rows.appendix_rows(request)) if "appendix" in parts else []
    settings += rows.takeaway_settings(request.max_width) if "takeaways" in parts else []
    distinct = list(dict.fromkeys(each.resolved() for each in settings))
    runs = sweep_rows(distinct, rows.LABELS, request.seeds, **request.running, curves=False)
    with np.errstate(over="ignore"):
        return runs.assign({name: v.astype("f4") for name, v in runs.items() if v.dtype.kind == "f"})
