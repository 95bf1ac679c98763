"""A visitor's sweep as a job that publishes its results as they come."""

import time
from typing import Any, NamedTuple

import xarray as xr

from lanes.data.dataset import Data
from lanes.explorer.hosting.jobs import publish
from lanes.sweeps.running.execution import SweepProgress
from lanes.sweeps.running.runner import sweep
from lanes.sweeps.store.folder import Store

_REDRAW_SECONDS = 0.7


class OwnSweep(NamedTuple):
    """What has finished of a sweep, and the uploads that its results only name."""

    results: xr.Dataset
    uploads: dict[str, Data]

    def summary(self) -> str:
        """Say of a sweep that has ended what it trained, and what it lacks."""
        attrs = self.results.attrs
        done, total = attrs["runs_trained"] + attrs["runs_cached"], attrs["runs_total"]
        text = f"{attrs['runs_trained']:,} runs trained, {attrs['runs_cached']:,} from the store."
        if done < total:
            text = f"Incomplete: stopped with {done:,} of {total:,} runs. Run it again for the rest."
        if attrs.get("damaged_shards"):
            text += " Part of the store is damaged; `lanes store` names it."
        return text + "".join(f" Skipped: {why}" for why in attrs["skipped"].splitlines()[:2])


def run_sweep(**keywords: Any) -> OwnSweep:
    """Nothing made of an upload or a typed activation goes into the host's store, which visitors share."""
    uploads = {each.data.name: each.data for each in keywords["data"] if isinstance(each.data, Data)}
    store, due, counted = None if uploads or keywords["define"] else Store(), 0.0, 0

    def share(progress: SweepProgress) -> None:
        nonlocal due, counted
        if progress.finished != counted and (started := time.monotonic()) > due:
            partial, counted = OwnSweep(progress.results(), uploads), progress.finished
            due = time.monotonic() + max(_REDRAW_SECONDS, 10 * (time.monotonic() - started))
            publish(partial)

    results = sweep(**keywords, store=False if store is None else store, progress=share)
    return OwnSweep(results.assign_attrs(damaged_shards=0 if store is None else len(store.damaged)), uploads)
