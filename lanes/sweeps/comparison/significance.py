"""The one test of whether something beats a baseline: SciPy's paired permutation test, on log ratios."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

BETTER, WORSE, UNDECIDED, BASELINE = "better", "worse", "cannot tell", "baseline"
CONFIDENCE = 0.95

_USUAL_SEEDS = 10
_FEWEST_FOR_INTERVAL = 3
_RESAMPLES = 9999, 2_000_000  # the fewest and the most
_STATISTICS_AT_ONCE = 10_000_000
_INFINITE_LOG = 1500.0  # beyond the logarithm of any ratio of finite numbers
_TEST_OVER_OTHER_ROWS = 15 / 85


def pairs_needed(comparisons: int, confidence: float = CONFIDENCE) -> int:
    """Return the fewest pairs that can give a verdict. With n pairs, p is never below 2 / 2^n."""
    return math.ceil(math.log2(2 * max(comparisons, 1) / (1 - confidence)) - 1e-9)


def default_seeds(comparisons: int) -> int:
    """Return enough seeds for a verdict, with one to spare."""
    return max(_USUAL_SEEDS, pairs_needed(comparisons) + 1)


def paired_test(
    values: np.ndarray,
    baselines: np.ndarray,
    confidence: float = CONFIDENCE,
    comparisons: int = 1,
    resplit: np.ndarray | bool = False,
) -> dict[str, np.ndarray]:
    """Compare two (rows, pairs) arrays row by row. NaN stands for a run that is not there.

    The result has each row's geometric mean `ratio`, its interval, its number of `pairs` and its `p_value`.
    That is not yet corrected, but is precise enough to be corrected for so many `comparisons`.

    `resplit` marks the rows whose pairs come from random splits of one table. Such splits share rows, so the
    pairs agree more than independent ones would. These must also pass the corrected resampled t-test of
    Nadeau and Bengio (2003).
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.where(values == baselines, 0.0, np.log(values) - np.log(baselines))
        pairs = np.count_nonzero(~np.isnan(logs), axis=1)
        mean = np.nansum(logs, 1) / pairs
        variance = np.nansum((logs - mean[:, None]) ** 2, 1) / (pairs - 1)
        error = np.sqrt(variance * (1 / pairs + resplit * _TEST_OVER_OTHER_ROWS))
        reach = error * stats.t.ppf((1 + confidence) / 2, pairs - 1)
        reach[(pairs < _FEWEST_FOR_INTERVAL) | ~np.isfinite(mean) | (error < 1e-12)] = np.nan
        ratio, low, high = np.exp([mean, mean - reach, mean + reach])
        across_splits = np.where(resplit, 2 * stats.t.sf(np.abs(mean / error), pairs - 1), 0)

    logs, p_value = logs.clip(-_INFINITE_LOG, _INFINITE_LOG), np.where(pairs, 1.0, np.nan)
    resamples = int(np.clip(16 * comparisons / (1 - confidence), *_RESAMPLES))
    for count in np.unique(pairs[pairs > 1]):
        rows = np.flatnonzero(pairs == count)
        parts = math.ceil(len(rows) * min(resamples, 2 ** int(count)) / _STATISTICS_AT_ONCE)
        for part in np.array_split(rows, parts):
            present = logs[part][~np.isnan(logs[part])].reshape(-1, count)
            p_value[part] = np.fmax(_permutation_p_values(present, resamples), across_splits[part])
    found = {"ratio": ratio, "ratio_low": low, "ratio_high": high, "p_value": p_value, "pairs": pairs}
    return found | {"lower": np.nansum(logs, 1) < 0}


def _permutation_p_values(logs: np.ndarray, resamples: int) -> np.ndarray:
    """Test each row's mean, exactly if there are no more than `resamples` ways to flip the signs."""

    def sums(signs: np.ndarray, axis: int) -> np.ndarray:
        return signs @ logs.T  # SciPy flips one vector of signs, which then serves every row

    options: dict[str, Any] = {"permutation_type": "samples", "n_resamples": resamples, "rng": 0}
    return stats.permutation_test([np.ones(logs.shape[1])], sums, vectorized=True, **options).pvalue


def holm(p_values: np.ndarray) -> np.ndarray:
    """Apply Holm's correction, which holds however the comparisons depend on each other. NaN stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def paired_verdicts(
    values: np.ndarray,
    baselines: np.ndarray,
    confidence: float = CONFIDENCE,
    resplit: np.ndarray | bool = False,
    higher_is_better: bool = False,
    tested: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Do `paired_test`, correct its p-values for their number, and add `verdict` and `seeds_needed`.

    `tested` marks the rows that get a p-value, and count among the comparisons. By default all do.
    """
    tested = np.ones(len(values), bool) if tested is None else tested
    found = paired_test(values, baselines, confidence, tested.sum(), resplit)
    p_value = found["p_value"] = holm(np.where(tested, found["p_value"], np.nan))
    needed, level = pairs_needed(np.isfinite(p_value).sum(), confidence), 1 - confidence
    direction = np.where(found.pop("lower") == higher_is_better, WORSE, BETTER)
    found["verdict"] = np.where(p_value <= level, direction, UNDECIDED)
    found["seeds_needed"] = np.where((p_value > level) & (found["pairs"] < needed), needed, np.nan)
    return found


SPLITS = {
    "by seed": "Each seed has its own random split of a table. As those splits share rows, p is the larger "
    "of that test's and the corrected resampled t-test's (Nadeau and Bengio 2003), whose correction widens "
    "the interval too.",
    "in time": "A table in time is tested on its latest rows, so all seeds share one test period, and the "
    "verdict holds for that period only.",
    "shared": "All seeds share one split of a data set, and the verdict holds for that split only.",
}


def describe_method(compared: xr.Dataset) -> str:
    """Say what a table of comparisons shows, for its caption."""
    attrs, count = compared.attrs, compared.attrs["comparisons"]
    comparisons, needed = f"{count} comparison{'s' * (count != 1)}", pairs_needed(count, attrs["confidence"])
    too_few = f" Some have too few seeds: a verdict on {comparisons} needs at least {needed}."
    return (
        f"Ratio of the {attrs['compared']} to that of {attrs['against']} with the same other settings: the "
        f"geometric mean over paired seeds, with Student's {100 * attrs['confidence']:g} % interval. The "
        "test is a two-sided paired permutation test of the mean log ratio. "
        + "".join(f"{SPLITS[kind]} " for kind in attrs["splits"].split(", ") if kind)
        + f"The p-value is corrected for {comparisons} by Holm's method, and the interval is not."
        + too_few * bool(compared["seeds_needed"].notnull().any())
    )
