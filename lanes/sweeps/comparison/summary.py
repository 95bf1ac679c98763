"""Seeds summarised by statistics with intervals."""

import numpy as np
import xarray as xr
from scipy import stats

from lanes.sweeps.comparison.baselines import Baseline, compare
from lanes.sweeps.comparison.caveats import caveats
from lanes.sweeps.comparison.metrics import METRICS, best_lr, check_results, finished, scores
from lanes.utils.errors import LanesError, checked_float, choose

STATISTICS = (
    "mean",
    "mean_low",
    "mean_high",
    "median",
    "median_low",
    "median_high",
    "min",
    "lower_quartile",
    "upper_quartile",
    "max",
)
RESAMPLES = 2000


def summarise(
    results: xr.Dataset,
    *,
    confidence: float = 0.95,
    against: Baseline | None = None,
    metric: str = "test_loss",
) -> xr.Dataset:
    """Statistics over seeds, and comparisons with a baseline. A diverged run counts, with its best weights.

    Parameters
    ----------
    results
        What `sweep` returned, or a selection of it.
    confidence
        The level of the intervals, from 0.5 to 0.9999.
    against
        The baseline: a model, or labels such as `{"optimiser": "adam"}`. Each configuration is then taken at
        its best learning rate, and compared with the baseline that has its other settings.
    metric
        What is compared: "test_loss", "ood_loss", "validation_loss" or "accuracy".

    Returns
    -------
    xr.Dataset
        The figures with the dimension `statistic` in place of `seed`, and counts of the finished `runs` and
        of those that `diverged`. `mean_low` to `mean_high` is a bootstrap interval, and `median_low` to
        `median_high` an exact one from the seeds' order, which at 95 % takes six seeds. A comparison adds
        `ratio`, from `ratio_low` to `ratio_high` over `pairs` of seeds, a corrected `p_value`, and a
        `verdict`; `attrs["method"]` says how they were found. docs/sweeps.md lists every variable.
    """
    check_results(results, "seed")
    confidence = checked_float("confidence", confidence, 0.5, 0.9999)
    metric = choose("metric", metric, METRICS)
    whole, results = results, results if against is None else best_lr(results)
    summary = results.drop_dims("seed")
    for name, values in results.data_vars.items():
        if "seed" in values.dims and "epoch" not in values.dims and values.dtype.kind in "fi":
            counted = scores(results, str(name)) if str(name).endswith("_loss") else values
            summary[name] = xr.apply_ufunc(
                describe,
                counted,
                confidence,
                input_core_dims=[["seed"], []],
                output_core_dims=[["statistic"]],
            ).assign_attrs(values.attrs)
    summary["runs"] = finished(results).sum("seed").assign_attrs(long_name="finished runs")
    summary["diverged"] = (
        (results["status"] == "diverged").sum("seed").assign_attrs(long_name="diverged runs")
    )
    summary.attrs = {name: value for name, value in results.attrs.items() if name != "plot"}
    if against is not None:
        compared = compare(results, against, metric, confidence)
        if not compared["pairs"].any():
            raise LanesError(
                f"No run can be paired with one of {compared.attrs['against']} that has a {METRICS[metric]}. "
                "Choose another metric or baseline, or finish the sweep."
            )
        summary = summary.assign(caveats(whole, results)).assign(compared).assign_attrs(compared.attrs)
    summary = summary.drop_vars("epoch", errors="ignore")
    return summary.assign_coords(statistic=list(STATISTICS)).assign_attrs(confidence=confidence)


def describe(values: np.ndarray, confidence: float = 0.95) -> np.ndarray:
    """(..., statistics) from (..., seeds). NaN stands for a seed that is not there."""
    ordered = np.sort(values.reshape(-1, values.shape[-1]).astype(float))
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    described = np.full((len(ordered), len(STATISTICS)), np.nan)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for chunk in np.array_split(rows, 1 + len(rows) // 1000):
            # A huge number stands in for infinity, which would turn sums and differences into NaN.
            described[chunk] = _describe(ordered[chunk, :count].clip(max=1e300), confidence)
    described[described > 1e290] = np.inf
    return described.reshape(*values.shape[:-1], len(STATISTICS))


def _describe(ordered: np.ndarray, confidence: float) -> np.ndarray:
    count, unknown = ordered.shape[1], np.full((2, len(ordered)), np.nan)
    mean_limits = median_limits = unknown
    if count > 1:
        tail = bootstrap_tail(count, confidence)
        mean_limits = np.quantile(ordered @ (resamples(count).T / count), [tail, 1 - tail], axis=1)
    outside = np.count_nonzero(stats.binom.cdf(np.arange(count), count, 0.5) <= (1 - confidence) / 2)
    if outside:
        median_limits = ordered[:, [outside - 1, -outside]].T
    low, lower, median, upper, high = np.quantile(ordered, [0, 0.25, 0.5, 0.75, 1], axis=1)
    return np.stack([ordered.mean(1), *mean_limits, median, *median_limits, low, lower, upper, high], 1)


def resamples(count: int) -> np.ndarray:
    """(resamples, count): how often each seed is drawn. They are the same every time."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)


def bootstrap_tail(count: int, confidence: float) -> float:
    """The share of resamples to leave out at each end. A plain percentile interval is too narrow for few
    seeds, so this widens it as Student's t widens a normal one."""
    reach = np.sqrt(count / (count - 1)) * stats.t.ppf((1 + confidence) / 2, count - 1)
    return float(stats.norm.cdf(-reach))
