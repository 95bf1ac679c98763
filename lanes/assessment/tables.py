"""An assessment's tables and sentences, which the terminal, the page and the report share."""

import numpy as np
import pandas as pd
import xarray as xr

from lanes.assessment.comparison import CAP, TOLERANCE
from lanes.assessment.suite import FIRST_RATES, LADDER
from lanes.data.sets.pictures import psnr
from lanes.plots.base.style import number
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
    ratios, verdicts = runs["task_ratio"].values, runs["task_verdict"].values
    cells = [
        f"{verdict}, {_ratio(r)}×".strip(", ") for r, verdict in zip(ratios.flat, verdicts.flat, strict=True)
    ]
    return _by_task(runs, np.reshape(cells, ratios.shape), "rival")


def losses(runs: xr.Dataset) -> pd.DataFrame:
    medians = runs["best_loss"].median("seed").values
    cells = [
        [number(loss) + f" ({psnr(loss):.1f} dB)" * picture for loss in row]
        for row, picture in zip(medians, runs["picture"].values.tolist(), strict=True)
    ]
    return _by_task(runs, cells)


def chosen(runs: xr.Dataset) -> pd.DataFrame:
    """List the median learning rate and the size of each network."""
    rates = np.quantile(runs["best_lr"].values, 0.5, axis=-1, method="lower")
    cells = [
        f"{rate:g}; {size:,}" for rate, size in zip(rates.flat, runs["parameters"].values.flat, strict=True)
    ]
    return _by_task(runs, np.reshape(cells, rates.shape))


def robustness(runs: xr.Dataset) -> pd.DataFrame:
    suite = runs.isel(task=~runs["own"].values)
    table = {
        "Activation": runs["activation"].values,
        f"Rates that work, of {len(FIRST_RATES)}": [
            f"{n:.1f}" for n in suite["working_rates"].mean("task").values
        ],
        "Runs that diverged": [
            f"{100 * share:.1f} %" for share in suite["diverged_share"].mean("task").values
        ],
    }
    if "step_microseconds" in runs:
        table[f"µs a step, {runs.attrs['timed_engine']} engine"] = [
            f"{time:.2f}" for time in runs["step_microseconds"].values
        ]
    return pd.DataFrame(table)


def method(runs: xr.Dataset) -> str:
    """Say what was done, in a paragraph that a paper can take over."""
    name, rivals, own = runs["activation"].item(0), runs["rival"].values.tolist(), runs["own"].values
    gap = float(abs(runs["parameters"] / runs["target_parameters"] - 1).max())
    size = f"within {np.ceil(100 * gap):.0f} % of" if gap else "equal to"
    rates, version = _listed([f"{rate:g}" for rate in FIRST_RATES]), runs.attrs["suite_version"]
    text = f"""
        {name} was compared with {_listed(rivals)} on the {(~own).sum()} tasks of version {version} of the
        suite of lanes, with one fixed sample of each. Every network was dense, had one activation, and had
        a width at which its number of parameters was {size} that of the task's ReLU network, counting those
        that an activation learns. Initial weights were matched to the activation and the data. Training was
        by Adam, with a cosine schedule over a fixed number of epochs. Each run kept the weights with its
        lowest validation loss, even if it diverged later. Each of {runs.sizes["seed"]} seeds tried the
        learning rates {rates}, and further ones in such steps for as long as its best was the lowest or
        highest tried, within {LADDER[0]:g} to {LADDER[-1]:g}. It then took the rate with its lowest
        validation loss. The loss compared is that run's mean squared error or cross-entropy on the test
        samples, or for extrapolation on samples from a wider range. A task's ratio is the geometric mean over
        seeds of {name}'s loss divided by the rival's. Over the suite, each seed's ratios were limited to
        between 1/{CAP} and {CAP}, and averaged geometrically over the tasks. Verdicts are at the 5 % level,
        by a two-sided paired permutation test of the mean log ratio over seeds, with Holm's correction for
        the number of rivals and, separately, for the {runs["task_ratio"].size} comparisons by task. Intervals
        are Student's, at 95 %, and are not corrected. The verdicts hold for these tasks and samples only.
    """
    if own.any():
        text += f"""
            The same was done on {_listed(runs["task"].values[own].tolist())}, but at a constant learning rate
            with early stopping, and with no part in the verdict over the suite.
        """
    if resplit := runs["task"].values[runs["resplit"].values].tolist():
        text += SPLITS["by seed"].replace("a table", _listed(resplit))
    return " ".join(text.split())


ROBUSTNESS = (
    f"A rate works if its median validation loss is within a factor of {TOLERANCE} of the same activation's "
    f"best among the {len(FIRST_RATES)} rates from {FIRST_RATES[0]:g} to {FIRST_RATES[-1]:g}, two to a "
    "decade, and most seeds did not diverge. Many work if little is learnt at any. A run diverged "
    "if its validation loss ended higher than it began, or not finite. Both are means over the suite, at "
    "those rates. A step is one batch of the first task on one CPU core, timed afresh."
)


def latex(runs: xr.Dataset) -> str:
    """Make one table of the median losses, the verdicts by task, and the result over the suite."""
    name, marks = runs["activation"].item(0), {BETTER: " $(+)$", WORSE: " $(-)$"}
    rows = [
        [
            latex_text(task),
            *(latex_number(x) + marks.get(v, "") for x, v in zip(row, ["", *said], strict=True)),
        ]
        for task, row, said in zip(
            runs["task"].values,
            runs["best_loss"].median("seed").values,
            runs["task_verdict"].values,
            strict=True,
        )
    ]
    rows.append([r"\midrule Ratio over the suite", "", *map(latex_number, runs["ratio"].values)])
    rows.append(["$p$", "", *(latex_number(p, 2) for p in runs["p_value"].values)])
    rows.append([latex_text(f"{name} is"), "", *runs["verdict"].values])
    caption = (
        f"Median loss of small networks over {runs.sizes['seed']} seeds, each at its best learning rate. A "
        f"plus says that {name} is better than that rival on that task, and a minus worse, at the 5 % level "
        f"after Holm's correction. A ratio under 1 favours {name}."
    )
    cells = pd.DataFrame(rows, columns=["Task", *map(latex_text, runs["activation"].values)])
    return latex_floats(cells, caption, left=("Task",))


def _by_task(runs: xr.Dataset, cells: object, columns: str = "activation") -> pd.DataFrame:
    table = pd.DataFrame(np.asarray(cells), columns=runs[columns].values)
    table.insert(0, "Task", runs["task"].values, allow_duplicates=True)
    return table


def _ratio(ratio: float) -> str:
    return number(ratio) if np.isfinite(ratio) else "∞" if ratio > 0 else "?"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
