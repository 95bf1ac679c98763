"""What a reader must know beside a configuration's losses: failed runs, and signs of too little tuning."""

import json
from typing import Any

import numpy as np
import xarray as xr

_LAST_EPOCHS = 0.05  # a run whose best epoch lies in this share of them was still improving


def setting(results: xr.Dataset, name: str, absent: Any) -> xr.DataArray:
    """Read one entry of each configuration's `settings`."""
    texts = results.get("settings", xr.DataArray("")).reset_coords(drop=True)
    values = [json.loads(text or "{}").get(name) or absent for text in texts.values.ravel().tolist()]
    return texts.copy(data=np.array(values, type(absent)).reshape(texts.shape)).drop_attrs()


def caveats(results: xr.Dataset, best: xr.Dataset) -> xr.Dataset:
    """Describe each configuration of `results`. `best` is what `best_lr` made of those."""
    status, found = results["status"], {}
    runs, seeds = ([name for name in ("lr", "seed") if name in each.dims] for each in (results, best))
    found["diverged"] = (best["status"] == "diverged").sum(seeds)
    found["diverged_at_any_lr"] = (status == "diverged").sum(runs)
    found["missing"] = (status == "missing").sum(runs)
    found["definition"] = setting(best, "define", "")
    if "best_epoch" in best:
        limit = setting(best, "epochs", 0).where(~setting(best, "keep_last", False))
        late = (best["epochs"] >= limit) & (best["best_epoch"] > (1 - _LAST_EPOCHS) * limit)
        found["still_improving"] = (late & (best["status"] == "done")).sum(seeds)
    found["lr_at_edge"] = xr.DataArray("")
    if "lr" in results.dims:
        tried = results["lr"].where((status != "skipped").any([name for name in runs if name != "lr"]))
        low, high = tried.min("lr"), tried.max("lr")
        edge = xr.where(best["lr"] == low, "lowest", xr.where(best["lr"] == high, "highest", ""))
        found["lr_at_edge"] = edge.where(low < high, "")
    return xr.Dataset({name: values.reset_coords(drop=True) for name, values in found.items()})


def remarks(row: dict[Any, Any]) -> str:
    """Put the caveats of a leaderboard's row in a few words."""
    counts = {
        "diverged": row["diverged"],
        "diverged at other rates": row["diverged_at_any_lr"] - row["diverged"],
        "missing": row["missing"],
        "still improving": row.get("still_improving"),
    }
    words = [f"{count} {what}" for what, count in counts.items() if count]
    if row["lr_at_edge"]:
        words.append(f"{row['lr_at_edge']} rate tried")
    if row.get("seeds_needed", 0) > 0:
        words.append(f"needs {row['seeds_needed']:.0f} seeds")
    return "; ".join(words)


def footnotes(table: xr.Dataset) -> list[str]:
    """Sum up the caveats of a leaderboard, in sentences for under a table or figure."""
    total = {name: int(table[name].sum()) for name in ("runs", "diverged", "still_improving")}
    definitions = (each for text in table["definition"].values.tolist() for each in text.split("; ") if each)
    notes = [f"{each}." for each in dict.fromkeys(definitions)]
    if missing := table.attrs["runs_missing"]:
        notes.append(f"The sweep is incomplete: it was stopped with {missing:,} runs missing.")
    if total["diverged"]:
        notes.append(
            "{diverged:,} of {runs:,} runs diverged, and count with their best weights.".format(**total)
        )
    if total["still_improving"]:
        notes.append("{still_improving:,} of {runs:,} runs were still improving at the end.".format(**total))
    if at_edge := np.count_nonzero(table["lr_at_edge"].values != ""):
        notes.append(
            f"For {at_edge} of {table.sizes['row']}, the best learning rate is at the edge of its grid."
        )
    return notes
