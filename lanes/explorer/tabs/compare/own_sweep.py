"""A visitor's sweep as a job that publishes its results as they come."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import xarray as xr

from lanes.explorer.hosting.jobs import publish
from lanes.sweeps.progress import SweepProgress
from lanes.sweeps.runner import sweep
from lanes.sweeps.store import Store

_REDRAW_SECONDS = 0.7

Origins = dict[str, dict[str, Any]]
"""By label, how each data set that has no name in the catalogue is asked for."""


@dataclass(frozen=True, eq=False)
class OwnSweep:
    """What has finished of a sweep."""

    results: xr.Dataset
    origins: Origins

    @property
    def summary(self) -> str:
        attrs = self.results.attrs
        text = f"{attrs['runs_trained']:,} runs trained, {attrs['runs_cached']:,} from the store."
        if attrs["damaged_shards"]:
            text += " Part of the store is damaged; `lanes store` names it."
        return text + "".join(f" Skipped: {why}" for why in attrs["skipped"].splitlines()[:2])

    @property
    def shortfall(self) -> str:
        """For a sweep that has ended: what it lacks, if anything."""
        attrs = self.results.attrs
        done, total = attrs["runs_trained"] + attrs["runs_cached"], attrs["runs_total"]
        text = f"Incomplete: stopped with {done:,} of {total:,} runs. Run it again for the rest."
        return text if done < total else ""


def run_sweep(origins: Origins, accepted: Callable[[], None], **keywords: Any) -> OwnSweep:
    """`accepted` is called with each report, the first of which shows that the keywords are sound."""
    store, due, counted = Store(), 0.0, 0

    def share(progress: SweepProgress) -> None:
        nonlocal due, counted
        accepted()
        if progress.finished != counted and (started := time.monotonic()) > due:
            partial, counted = OwnSweep(progress.results(), origins), progress.finished
            due = time.monotonic() + max(_REDRAW_SECONDS, 10 * (time.monotonic() - started))
            publish(partial)

    results = sweep(**keywords, store=store, progress=share)
    return OwnSweep(results.assign_attrs(damaged_shards=len(store.damaged)), origins)
