"""Whether a configuration beats a baseline: ratios seed by seed, tested and corrected for their number."""

import numpy as np
import xarray as xr
from scipy import special, stats

MIN_PAIRS = 3  # two seeds that both stick would pass for a difference too often
_EVERY_SWAP, _NO_SWAP = 13, 100  # seeds up to which all swaps are tried, and from which t needs no check
BETTER, WORSE, UNDECIDED, BASELINE = "better", "worse", "cannot tell", "baseline"


def paired_ratios(values: np.ndarray, baselines: np.ndarray, confidence: float) -> dict[str, np.ndarray]:
    """From two (comparisons, seeds) arrays, with NaN for a run that is not there. `p_value` is uncorrected.

    Losses spread over orders of magnitude, so Student's t is applied to the logarithms of the ratios.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(values == baselines, 0.0, np.log(values) - np.log(baselines))
        pairs = np.count_nonzero(~np.isnan(logs), axis=1)
        mean = np.nansum(logs, 1) / pairs
        error = np.sqrt(np.nansum((logs - mean[:, None]) ** 2, 1) / (pairs - 1) / pairs)
        reach = error * stats.t.ppf((1 + confidence) / 2, pairs - 1)
        p_value = 2 * stats.t.sf(np.abs(mean / error), pairs - 1)
        found = np.stack([mean, mean - reach, mean + reach, np.maximum(p_value, _by_swaps(logs))])
    # An infinite ratio has no mean, and equal ratios, as from a few test samples, have no spread.
    for row in np.flatnonzero((pairs > 0) & (np.isinf(logs).any(1) | ~(error > 1e-12))):
        found[:, row] = _by_signs(logs[row][~np.isnan(logs[row])], confidence)
    found[1:, pairs < MIN_PAIRS] = np.nan
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(found[:3])
    return {"ratio": ratio, "ratio_low": low, "ratio_high": high, "p_value": found[3], "pairs": pairs}


def _by_swaps(logs: np.ndarray) -> np.ndarray:
    """The share of ways to swap the runs of some pairs that give a mean further from zero.

    Stuck seeds split losses into two heaps, and t alone then raises too many false alarms.
    """
    seeds = logs.shape[1]
    if seeds >= _NO_SWAP:
        return np.zeros(len(logs))
    if seeds <= _EVERY_SWAP:
        swapped = np.arange(2 ** (seeds - 1))[:, None] >> np.arange(seeds) & 1
    else:
        swapped = np.random.default_rng(0).integers(0, 2, (2 ** (_EVERY_SWAP - 1), seeds))
    chunks = np.array_split(np.where(np.isfinite(logs), logs, 0), 1 + len(logs) // 1000)
    larger = (
        np.abs(chunk @ (1.0 - 2 * swapped.T)) > np.abs(chunk.sum(1))[:, None] + 1e-9 for chunk in chunks
    )
    return np.concatenate([each.mean(1) for each in larger])


def _by_signs(logs: np.ndarray, confidence: float) -> tuple[float, float, float, float]:
    """The median, its exact interval and the sign test. A tie speaks against a difference."""
    ordered, count = np.sort(logs).clip(-1e300, 1e300), len(logs)
    outside = np.count_nonzero(special.bdtr(np.arange(count), count, 0.5) <= (1 - confidence) / 2)
    low, high = ordered[[outside - 1, -outside]] if outside else (-np.inf, np.inf)
    against = count - max(np.count_nonzero(logs > 0), np.count_nonzero(logs < 0))
    return float(np.median(ordered)), low, high, min(1.0, 2 * special.bdtr(against, count, 0.5))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction, which holds however the comparisons depend on each other. NaN is no comparison."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def verdicts(ratio: np.ndarray, p_value: np.ndarray, confidence: float, higher_is_better: bool) -> np.ndarray:
    direction = np.where((ratio > 1) == higher_is_better, BETTER, WORSE)
    return np.where(p_value <= 1 - confidence, direction, UNDECIDED)


def describe_method(compared: xr.Dataset) -> str:
    """What a table of comparisons shows, for its caption."""
    attrs, count = compared.attrs, compared.attrs["comparisons"]
    return (
        f"Ratio of the {attrs['compared']} to that of {attrs['against']} with the same other settings: the "
        f"geometric mean over paired seeds, with its {100 * attrs['confidence']:g} % interval. The p-value "
        f"(the larger of a paired t-test and a permutation test of the logarithms) is corrected for {count} "
        f"comparison{'s' * (count != 1)} by Holm's method, and the interval is not. "
        f"A verdict takes {MIN_PAIRS} seeds or more."
    )
