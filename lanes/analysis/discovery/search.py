"""Find the smallest lane network that fits a data set, and read its formula off."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import xarray as xr

from lanes.analysis.discovery.assembly import assemble
from lanes.analysis.discovery.blas import one_blas_thread
from lanes.analysis.discovery.exploration import Exploration, Finding
from lanes.analysis.discovery.fitting import evaluate
from lanes.analysis.discovery.formula import expression
from lanes.analysis.discovery.printing import SHOWN_DIGITS, as_text
from lanes.analysis.discovery.result import Discovery, Progress, Verdict
from lanes.analysis.discovery.samples import Samples
from lanes.analysis.discovery.snapping import snapped, standardised
from lanes.data.catalogue import load_data
from lanes.data.dataset import MAX_SEED, Data, Split
from lanes.errors import LanesError, check_callback, check_cancel, quote, real, whole
from lanes.schema import Schema

MAX_INPUTS = 200
MAX_MAGNITUDE = 1e100
MAX_SECONDS = 86_400
MAX_ROWS = 8_000
"""Of a larger split, so many samples are drawn."""

_SEARCH_SHARE = 0.93  # of the budget; the rest is for finishing the best network
_GRACE = 1.0  # seconds past the budget, after which an approximation's constants are left as they are
_REPORT_SECONDS = 0.02


class _Stop(Exception):
    """Time is up, or the caller has cancelled."""


def discover(
    data: Data | str,
    *,
    seconds: float = 20,
    seed: int = 0,
    observer: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Discovery:
    """Search for the smallest lane network that fits regression data, and write it as a formula.

    The search ends early once a fit is exact or only noise is left. `observer` is called many times a second.
    Setting `cancel` ends the search with the best found so far.
    """
    seconds, seed = real("seconds", seconds, 0.1, MAX_SECONDS), whole("seed", seed, 0, MAX_SEED)
    check_callback("observer", observer)
    check_cancel(cancel)
    data = data if isinstance(data, Data) else load_data(data)
    if data.schema.classes:
        raise LanesError(
            f"{quote(data.name)} has classes, but a formula needs a numeric target. Choose regression data."
        )
    if len(data.schema.inputs) > MAX_INPUTS:
        raise LanesError(
            f"{quote(data.name)} has {len(data.schema.inputs):,} inputs; discovery takes at most "
            f"{MAX_INPUTS}. Choose fewer columns."
        )
    # Only these two splits and the columns' names go any further. Networks that overflow are just dropped.
    with np.errstate(all="ignore"), one_blas_thread():
        return _discover(data.train, data.validation, data.schema, seconds, seed, observer, cancel)


def _discover(
    train: Split,
    validation: Split,
    schema: Schema,
    seconds: float,
    seed: int,
    observer: Callable[[Progress], object] | None,
    cancel: threading.Event | None,
) -> Discovery:
    fits, reported = 0, 0.0

    def checkpoint() -> None:
        nonlocal fits, reported
        fits, now = fits + 1, time.monotonic()
        if observer is not None and now - reported > _REPORT_SECONDS:
            reported = now
            observer(Progress(min((now - started) / seconds, 1), fits, search.unexplained))
        if now - started > seconds * _SEARCH_SHARE or (cancel is not None and cancel.is_set()):
            raise _Stop

    search = Exploration(*_samples(train, validation, seed), seed, checkpoint)
    started, finished = time.monotonic(), False  # the line above has compiled the kernel, if need be
    with suppress(_Stop):
        search.run()
        finished = True
    search.wind_up()

    best = search.best()
    final = standardised(best.train)
    simple = snapped(final, lambda: not best.exact and time.monotonic() - started > seconds + _GRACE)
    if not best.exact or evaluate(simple.graph, search.validation).exact:
        final = simple
    chosen = Finding(final, evaluate(final.graph, search.validation))
    verdict: Verdict = "exact" if chosen.exact else "approximation" if best.size > 1 else "nothing found"
    model = assemble(final, schema)
    loss = chosen.validation.loss
    if len(validation.y) > MAX_ROWS:
        loss = float(np.mean((model.predict(validation.x) - validation.y) ** 2))
    return Discovery(
        verdict,
        model,
        expression(final, schema.inputs),
        best.size,
        loss,
        loss / (search.train.variance or 1),
        _trade_off(search, best, chosen, schema),
        time.monotonic() - started,
        finished,
    )


def _samples(train: Split, validation: Split, seed: int) -> tuple[Samples, Samples]:
    """Rounding and spacing are judged from both splits together, as one alone may be very short."""
    random = np.random.default_rng([seed, 1])
    rows = [random.permutation(len(split.y))[:MAX_ROWS] for split in (train, validation)]
    x = np.concatenate([train.x[rows[0]], validation.x[rows[1]]], dtype=np.float64)
    y = np.concatenate([train.y[rows[0]], validation.y[rows[1]]], dtype=np.float64)
    if not (largest := np.abs(np.column_stack([x, y])).max()) <= MAX_MAGNITUDE:
        raise LanesError(
            f"The data hold a number of size {largest:g}; discovery takes at most {MAX_MAGNITUDE:g}. "
            "Change the units, or narrow the range."
        )
    both, cut = Samples.of(x, y), len(rows[0])
    return both.take(np.arange(cut)), both.take(np.arange(cut, len(y)))


def _trade_off(search: Exploration, best: Finding, chosen: Finding, schema: Schema) -> xr.Dataset:
    findings = search.front()
    findings = sorted({best.size: best, **{f.size: f for f in findings}}.values(), key=lambda f: f.size)
    shown = [chosen if f is best else Finding(standardised(f.train), f.validation) for f in findings]
    networks = [assemble(finding.train, schema).network for finding in shown]
    formulas = [as_text(expression(finding.train, schema.inputs), SHOWN_DIGITS) for finding in shown]
    columns = {
        "validation_loss": ([finding.validation.loss for finding in shown], "validation loss"),
        "train_loss": ([finding.train.loss for finding in shown], "training loss"),
        "parameters": ([network.parameters for network in networks], "parameters of the lane network"),
        "network": (list(map(str, networks)), "lane network"),
        "formula": (formulas, "formula, rounded"),
        "chosen": ([finding is best for finding in findings], "the result"),
    }
    size = "size", [f.size for f in findings], {"long_name": "size (units + connections + constants)"}
    return xr.Dataset(
        {name: ("size", values, {"long_name": meaning}) for name, (values, meaning) in columns.items()},
        {"size": size},
        {"plot": "trade_off", "target": schema.target, "variance": search.train.variance},
    )
