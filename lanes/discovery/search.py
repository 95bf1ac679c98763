"""Find the smallest lane network that fits a data set, and read its formula off."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.discovery.blas import one_blas_thread
from lanes.discovery.exploration import Exploration
from lanes.discovery.findings import Findings
from lanes.discovery.finishing import finished
from lanes.discovery.result import Discovery, Progress
from lanes.discovery.rows import Rows, rows_of
from lanes.discovery.warm_up import wait_for_kernel
from lanes.errors import check_callback, checked_float, checked_int
from lanes.watching import checkpoint, ended_by, had_enough

MAX_SECONDS = 86_400

_SEARCH_SHARE = 0.93  # of the budget; the rest is for finishing the best network
_GRACE = 1.0  # CPU seconds for finishing, once time is up or the caller has cancelled
_REPORT_SECONDS = 0.02


class _Stop(Exception):
    """Time is up, or the caller has had enough."""


def discover(
    data: Data | str,
    *,
    sigma: str | ArrayLike | None = None,
    seconds: float = 20,
    seed: int = 0,
    observer: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Discovery:
    """Search for the smallest lane network that fits regression data, and write it as a formula.

    Parameters
    ----------
    data
        A data set, its name or a formula. Of up to 300 rows all are used, and of more the test split is not.
    sigma
        The standard error of each target value: the name of the column that holds it, which is then no input,
        an array of shape (rows,) in the table's order, or one number for all. Without it, the search finds
        whether the noise is absolute or relative.
    seconds
        The time budget, by the clock. The search ends sooner once a fit is exact or only noise is left.
    seed
        Seed of the search. One that ends by itself depends on the samples and this alone.
    observer
        Called many times a second with the `fraction` of the budget spent, the `networks` fitted, and the
        share of the variance that is still `unexplained`.
    cancel
        Setting it ends the search with the best found so far.

    Returns
    -------
    Discovery
        Its `verdict` is "exact", "approximation" or "nothing found", and `summary` says so in words. It has
        the `formula` as text, also as `latex` and a SymPy `expression`; its `constants`, each a `value` with
        its standard `error`; the `model` that equals it; its `rmse` in the target's units, and its
        `validation_loss` in those squared. `trade_off` has the best network of each size, and `fits` has each
        of those over the data.
    """
    seconds, seed = (
        checked_float("seconds", seconds, 0.1, MAX_SECONDS),
        checked_int("seed", seed, 0, MAX_SEED),
    )
    check_callback("observer", observer)
    # Networks that overflow are just dropped.
    with ended_by(cancel), np.errstate(all="ignore"), one_blas_thread():
        rows = rows_of(data if isinstance(data, Data) else load_data(data), sigma, seed)
        return _discover(rows, seconds, seed, observer)


def _discover(
    rows: Rows, seconds: float, seed: int, observer: Callable[[Progress], object] | None
) -> Discovery:
    wait_for_kernel()
    started, fits, reported = time.monotonic(), 0, 0.0
    search: Exploration | None = None
    ended: float | None = None

    def spent(allowed: float) -> bool:
        return time.monotonic() - started > allowed or had_enough()

    def before_fit() -> None:
        nonlocal fits, reported
        checkpoint()
        fits, now = fits + 1, time.monotonic()
        if search and observer and now - reported > _REPORT_SECONDS:
            reported = now
            observer(Progress(min((now - started) / seconds, 1), fits, search.unexplained))
        if search and ended is None and spent(seconds * _SEARCH_SHARE):
            raise _Stop

    findings = Findings(rows.samples, rows.cut, before_fit)
    search, by_itself = Exploration(findings, seed, before_fit), False
    with suppress(_Stop):
        search.run()
        by_itself = True
    ended = time.thread_time()
    search.wind_up()
    allowed = math.inf if findings.is_exact(findings.best()) else seconds

    def late() -> bool:
        return time.thread_time() - ended > _GRACE and spent(allowed)

    return finished(findings, rows, by_itself, started, before_fit, late)
