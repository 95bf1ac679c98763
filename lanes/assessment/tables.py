"""An assessment's tables and sentences, which the terminal, the page and the report share."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from lanes.assessment.comparison import CAP
from lanes.assessment.suite import FIRST_RATES, LADDER
from lanes.data.sets.pictures import psnr
from lanes.plots.base.style import number
from lanes.reproduce.page import TEMPLATES
from lanes.sweeps.comparison.latex import latex_floats, latex_number, latex_text
from lanes.sweeps.comparison.significance import BETTER, SPLITS, UNDECIDED, WORSE


def summary(runs: xr.Dataset) -> str:
    """Give the answer, and what it does not cover."""
    name, suite = runs["activation"].item(0), runs.isel(task=~runs["own"].values)
    if not runs.attrs["complete"]:
        return f"{name} has done {runs.sizes['task']} of {runs.attrs['tasks']} tasks. The verdicts need all."
    better, worse, undecided = (
        runs["rival"].values[runs["verdict"].values == each].tolist() for each in (BETTER, WORSE, UNDECIDED)
    )
    told = [f"{how} than {_listed(rivals)}" for how, rivals in ((BETTER, better), (WORSE, worse)) if rivals]
    text = f"Over the suite, {name} is {', and '.join(told)}." if told else ""
    if undecided:
        text += f" We cannot tell whether {name} is better or worse than {_listed(undecided)}."
    text = f"{text} {runs.attrs['warnings']}".strip()
    if needed := np.nan_to_num([*runs["seeds_needed"].values, *runs["task_seeds_needed"].values.flat]).max():
        text += f" {runs.sizes['seed']} seeds are too few for some verdicts: that takes {needed:.0f}."
    if at_edge := int(runs["at_edge"].sum()):
        text += f" In {at_edge} of {runs['at_edge'].size} cases no learning rate inside the limits was best."
    return (
        f"{text} These are small networks, of {int(suite['parameters'].min()):,} to "
        f"{int(suite['parameters'].max()):,} parameters, and the result need not carry over to large ones."
    )


def over_suite(runs: xr.Dataset) -> pd.DataFrame:
    table = {
        "Against": runs["rival"].values,
        "Verdict": runs["verdict"].values,
        "Loss ratio": list(map(number, runs["ratio"].values)),
        "95 % interval": [
            f"{number(low)} to {number(high)}" if np.isfinite(low) else "–"
            for low, high in zip(runs["ratio_low"].values, runs["ratio_high"].values, strict=True)
        ],
    }
    if runs.attrs["complete"]:
        by_task = runs["task_verdict"].values[~runs["own"].values]
        table["p"] = [f"{p:.2g}" for p in runs["p_value"].values]
        table |= {f"Tasks {verdict}": (by_task == verdict).sum(0) for verdict in (BETTER, WORSE)}
    return pd.DataFrame(table)


def by_task(runs: xr.Dataset) -> pd.DataFrame:
    def cell(verdict: str, ratio: float) -> str:
        return f"{verdict}, {number(ratio) if np.isfinite(ratio) else '∞' if ratio > 0 else '?'}×".strip(", ")

    return _by_task(cell, runs["task_verdict"], runs["task_ratio"])


def losses(runs: xr.Dataset) -> pd.DataFrame:
    def cell(loss: float, picture: bool) -> str:
        return f"{number(loss)} ({psnr(loss):.1f} dB)" if picture else number(loss)

    return _by_task(cell, runs["best_loss"].median("seed"), runs["picture"])


def chosen(runs: xr.Dataset) -> pd.DataFrame:
    """List the median learning rate and the size of each network."""
    return _by_task("{:g}; {:,}".format, median_rates(runs), runs["parameters"])


def median_rates(runs: xr.Dataset) -> xr.DataArray:
    return runs["best_lr"].quantile(0.5, "seed", method="lower").drop_vars("quantile")


def robustness(runs: xr.Dataset) -> pd.DataFrame:
    means = runs[["working_rates", "diverged_share"]].isel(task=~runs["own"].values).mean("task").to_pandas()
    table = pd.DataFrame({"Activation": means.index}, means.index)
    table[f"Rates that work, of {len(FIRST_RATES)}"] = means["working_rates"].map("{:.1f}".format)
    table["Runs that diverged"] = (100 * means["diverged_share"]).map("{:.1f} %".format)
    if "step_microseconds" in runs:
        times = runs["step_microseconds"].to_series()
        table[f"µs a step, {runs.attrs['timed_engine']} engine"] = times.map("{:.2f}".format)
    return table


def method(runs: xr.Dataset) -> str:
    """Say what was done, in a paragraph that a paper can take over."""
    gap = float(abs(runs["parameters"] / runs["target_parameters"] - 1).max())
    rivals, rates = runs["rival"].values.tolist(), [f"{rate:g}" for rate in FIRST_RATES]
    own, resplit = (runs["task"].values[runs[name].values].tolist() for name in ("own", "resplit"))
    values = {"runs": runs, "gap": np.ceil(100 * gap), "ladder": LADDER, "cap": CAP, "splits": SPLITS}
    lists = {"rivals": rivals, "rates": rates, "own": own, "resplit": resplit}
    text = TEMPLATES.get_template("assessment/texts/method_paragraph.md")
    return " ".join(text.render(values, **{name: _listed(each) for name, each in lists.items()}).split())


def latex(runs: xr.Dataset) -> str:
    """Make one table of the median losses, the verdicts by task, and the result over the suite."""
    name, marks = runs["activation"].item(0), {BETTER: " $(+)$", WORSE: " $(-)$"}
    said = runs["task_verdict"].rename(rival="activation").reindex_like(runs["activation"], fill_value="")
    medians = runs["best_loss"].median("seed")
    cells = _by_task(lambda loss, verdict: latex_number(loss) + marks.get(verdict, ""), medians, said)
    rows = [[latex_text(task), *row] for task, *row in cells.to_numpy()]
    rows.append([r"\midrule Ratio over the suite", "", *map(latex_number, runs["ratio"].values)])
    rows.append(["$p$", "", *(latex_number(p, 2) for p in runs["p_value"].values)])
    rows.append([latex_text(f"{name} is"), "", *runs["verdict"].values])
    caption = (
        f"Median loss of small networks over {runs.sizes['seed']} seeds, each at its best learning rate. A "
        f"plus says that {name} is better than that rival on that task, and a minus worse, at the 5 % level "
        f"after Holm's correction. A ratio under 1 favours {name}."
    )
    table = pd.DataFrame(rows, columns=["Task", *map(latex_text, runs["activation"].values)])
    return latex_floats(table, caption, left=("Task",))


def _by_task(cell: Callable[..., str], *values: xr.DataArray) -> pd.DataFrame:
    """Make a table with a row for each task. `cell` gets one of each of the `values`."""
    cells = xr.apply_ufunc(cell, *values, vectorize=True, output_dtypes=[object])
    return pd.DataFrame(cells.to_pandas()).reset_index(names="Task", allow_duplicates=True)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
