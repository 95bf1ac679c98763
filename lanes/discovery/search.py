"""Find the smallest lane network that fits a data set, and read its formula off."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import xarray as xr

from lanes.data.catalogue import load_data
from lanes.data.dataset import Data, Split
from lanes.declarations.settings import MAX_SEED
from lanes.discovery.assembly import assemble
from lanes.discovery.blas import one_blas_thread
from lanes.discovery.exploration import Exploration
from lanes.discovery.findings import Finding, Findings
from lanes.discovery.fitting import Candidate
from lanes.discovery.formula import expression
from lanes.discovery.printing import SHOWN_DIGITS, as_text
from lanes.discovery.result import Discovery, Progress, Verdict
from lanes.discovery.samples import Samples
from lanes.discovery.snapping import snapped, standardised
from lanes.discovery.warm_up import wait_for_kernel
from lanes.errors import LanesError, check_callback, checked_float, checked_int, quote
from lanes.models.module import LaneNet
from lanes.schema import Schema
from lanes.watching import checkpoint, ended_by

MAX_INPUTS = 200
MAX_MAGNITUDE = 1e100
MAX_SECONDS = 86_400
MAX_ROWS = 8_000
"""Of a larger split, so many samples are drawn."""

_SEARCH_SHARE = 0.93  # of the budget; the rest is for finishing the best network
_GRACE = 1.0  # CPU seconds for finishing, once time is up or the caller has cancelled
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

    The search ends early once a fit is exact or only noise is left. It sees no test or OOD samples.

    Parameters
    ----------
    data
        A data set with a numeric target, or the name or formula of one.
    seconds
        The time that the search may take.
    seed
        Decides the search's random choices.
    observer
        Called many times a second with a value that has the `fraction` of the time spent, the `networks`
        fitted, and the share of the variance that the best leaves `unexplained`.
    cancel
        Once it is set, the search ends with the best found so far.

    Returns
    -------
    Discovery
        Its `verdict` is "exact", "approximation" or "nothing found", and `summary` says so in words. It has
        the `formula` as text, also as `latex` and a SymPy `expression`; the `model` that equals it; its
        `validation_loss` in the target's units squared; and in `trade_off` the best network of each size.
    """
    seconds, seed = (
        checked_float("seconds", seconds, 0.1, MAX_SECONDS),
        checked_int("seed", seed, 0, MAX_SEED),
    )
    check_callback("observer", observer)
    ended_by(cancel)  # refuses what is no event
    data = data if isinstance(data, Data) else load_data(data)
    if data.schema.classes:
        raise LanesError(
            f"{quote(data.name)} has classes, but a formula needs a numeric target. Choose regression data."
        )
    if data.schema.targets:
        raise LanesError(
            f"{quote(data.name)} has {len(data.schema.targets)} targets, but a formula has one. Choose one "
            "with target (--target), or with data.for_target(name)."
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
    fits, reported, searching = 0, 0.0, True

    def before_fit() -> None:
        nonlocal fits, reported
        checkpoint()
        fits, now = fits + 1, time.monotonic()
        if observer is not None and now - reported > _REPORT_SECONDS:
            reported = now
            observer(Progress(min((now - started) / seconds, 1), fits, search.unexplained))
        if searching and spent(seconds * _SEARCH_SHARE):
            raise _Stop

    def spent(allowed: float) -> bool:
        return time.monotonic() - started > allowed or (cancel is not None and cancel.is_set())

    wait_for_kernel()
    findings = Findings(*_samples(train, validation, seed))
    search = Exploration(findings, seed, before_fit)
    started, finished = time.monotonic(), False
    with suppress(_Stop):
        search.run()
        finished = True
    searching, ended = False, time.thread_time()
    search.wind_up()

    best = findings.best()
    exact, doubt = findings.is_exact(best), findings.doubt(best) if best.at_rounding else None

    def late() -> bool:
        return time.thread_time() - ended > _GRACE and spent(math.inf if exact else seconds)

    chosen = _finished(best, findings, before_fit, late)
    verdict: Verdict = "exact" if exact else "approximation" if best.size > 1 else "nothing found"
    model, loss = assemble(chosen.train, schema), chosen.validation.loss
    if len(validation.y) > MAX_ROWS:
        loss = _loss(model, validation, before_fit, late) or loss
    return Discovery(
        verdict,
        model,
        expression(chosen.train, schema.inputs),
        best.size,
        loss,
        loss / (findings.train.variance or 1),
        _trade_off(findings, best, chosen, schema, before_fit),
        time.monotonic() - started,
        finished,
        doubt,
    )


def _finished(
    best: Finding, findings: Findings, before_fit: Callable[[], object], late: Callable[[], bool]
) -> Finding:
    """In standard form, and with its constants snapped wherever that costs none of the digits it gives."""

    def as_good(trial: Candidate) -> bool:
        finding = findings.judged(trial)
        if best.audit is None or finding.audit is None or not finding.at_rounding:
            return not best.at_rounding
        return finding.audit.gives_every_digit or not best.audit.gives_every_digit

    return findings.judged(snapped(standardised(best.train), as_good, before_fit, late))


def _loss(
    model: LaneNet, split: Split, between: Callable[[], object], late: Callable[[], bool]
) -> float | None:
    """On every row, or None if it gets too late for that."""
    total = 0.0
    for start in range(0, len(split.y), MAX_ROWS):
        between()
        if late():
            return None
        rows = slice(start, start + MAX_ROWS)
        total += float(np.sum((model.predict(split.x[rows], warn=False) - split.y[rows]) ** 2))
    return total / len(split.y)


def _samples(train: Split, validation: Split, seed: int) -> tuple[Samples, int]:
    """Both splits together, as one alone may be too short to show the rounding, and where they meet."""
    random = np.random.default_rng([seed, 1])
    rows = [random.permutation(len(split.y))[:MAX_ROWS] for split in (train, validation)]
    x = np.concatenate([train.x[rows[0]], validation.x[rows[1]]], dtype=np.float64)
    y = np.concatenate([train.y[rows[0]], validation.y[rows[1]]], dtype=np.float64)
    if not (largest := np.abs(np.column_stack([x, y])).max()) <= MAX_MAGNITUDE:
        raise LanesError(
            f"The data hold a number of size {largest:g}; discovery takes at most {MAX_MAGNITUDE:g}. "
            "Change the units, or narrow the range."
        )
    return Samples.of(x, y), len(rows[0])


def _trade_off(
    found: Findings, best: Finding, chosen: Finding, schema: Schema, between: Callable[[], object]
) -> xr.Dataset:
    findings = sorted({**{f.size: f for f in found.front()}, best.size: best}.values(), key=lambda f: f.size)
    shown = [chosen if finding is best else finding for finding in findings]
    networks, formulas = [], []
    for finding in shown:
        between()
        standard = chosen.train if finding is chosen else standardised(finding.train)
        networks.append(assemble(standard, schema).network)
        formulas.append(as_text(expression(standard, schema.inputs), SHOWN_DIGITS))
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
        {"plot": "trade_off", "target": schema.target, "variance": found.train.variance},
    )
