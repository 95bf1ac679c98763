"""Find the smallest lane network that fits a data set, and read its formula off."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.discovery.forms.fitting import fit_form
from lanes.discovery.forms.reading import read_form
from lanes.discovery.forms.result import result_for
from lanes.discovery.graph.fitting import wait_for_kernel
from lanes.discovery.output.finishing import finish
from lanes.discovery.output.result import Discovery
from lanes.discovery.search.blas import one_blas_thread
from lanes.discovery.search.budget import Budget, Exhausted, Progress
from lanes.discovery.search.options import Options
from lanes.discovery.search.rows import rows_of
from lanes.discovery.search.search import Search
from lanes.discovery.selection.hall_of_fame import HallOfFame
from lanes.utils.errors import checked_float, checked_int
from lanes.utils.watching import with_callback, with_cancel

MAX_SECONDS = 86_400
OPTIONS = Options()


def discover(
    data: Data | str,
    *,
    form: str | None = None,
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
    form
        A formula of one's own, such as "a*x/(b + x)". Names that are no columns are constants, and are fitted
        to all rows by least squares, with no starting values needed. The result is then that formula, and its
        `summary` compares it with what the search finds.
    sigma
        The standard error of each target value: the name of the column that holds it, which is then no input,
        an array of shape (rows,) in the table's order, or one number for all. Without it, the search finds
        whether the noise is absolute or relative.
    seconds
        The budget: as much work as a typical core does in this time. The work is counted, so a slow or busy
        machine takes longer and finds the same. The search ends sooner once it brings nothing more.
    seed
        Seed of the search. The result depends on the rows, the budget and this alone.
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
        its standard `error` and, in a form, its `name`; the `model` that equals it; its `rmse` in the
        target's units, and its `validation_loss` in those squared. `rivals` are the formulas that fit about
        as well, and `parting` has their curves. `trade_off` has the best network of each size, and `fits` has
        those over the data.
    """
    budget = Budget(checked_float("seconds", seconds, 0.1, MAX_SECONDS))
    seed, observed = checked_int("seed", seed, 0, MAX_SEED), with_callback("observer", observer, "detail")
    # Networks that overflow are just dropped.
    with observed, with_cancel(cancel), np.errstate(all="ignore"), one_blas_thread():
        rows = rows_of(data if isinstance(data, Data) else load_data(data), sigma, seed, form is not None)
        own = None if form is None else read_form(form, rows.schema)
        values = np.zeros(0) if own is None else fit_form(own, rows.samples, seed)
        wait_for_kernel()
        started, hall = time.monotonic(), HallOfFame(rows.samples, rows.cut, budget.spend)
        found = finish(hall, rows, budget, _search(hall, budget, seed))
        found = found if own is None else result_for(own, values, found, hall, rows)
        return replace(found, seconds=time.monotonic() - started)


def _search(hall: HallOfFame, budget: Budget, seed: int) -> bool:
    """Fill the hall of fame, and say whether the search ended by itself."""
    search, finished = Search(hall, OPTIONS, seed), False
    budget.unexplained = search.unexplained
    with suppress(Exhausted):
        search.run()
        finished = True
    budget.unexplained = None
    if not finished:
        search.wind_up()
    return finished
