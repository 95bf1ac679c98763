"""The main claim of Brändle (2023), §5.2.2: on real data a quad-lane network beats ReLU of equal size."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from lanes.data.sets.real import SETS
from lanes.models.layouts import build_network
from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import REAL, Request, data_notes
from lanes.sweeps.bundled import published_results
from lanes.sweeps.comparison.significance import BETTER, CONFIDENCE, WORSE, paired_verdicts, pairs_needed
from lanes.training.settings import Settings

QUAD, RELU = "ReLU-Tanh-Sigmoid-Sine(Q)", "ReLU(B)"
DEFAULT_SETS = ("mnist", "fashion-mnist")
SMALL_WIDTH = 32
GAP = 0.1
"""In points of accuracy: about the size of the thesis's own differences."""
_LIKE_SIZE = 1.15
_POWER = 0.8


class Pair(NamedTuple):
    """`published` is the thesis's difference in points of accuracy, if it has these two."""

    quad: Settings
    relu: Settings
    published: float = np.nan


def pairs(name: str) -> list[Pair]:
    """A small pair of ours with both losses, and then those of like size in Appendix C."""
    schema = next(real.schema for real in SETS if real.name == name)

    def size(model: str, width: int) -> int:
        inputs, outputs = len(schema.inputs), schema.outputs
        return build_network(model, width, inputs=inputs, outputs=outputs, batch_norm=True).parameters

    def pair(quad: int, relu: int, twice: bool = True, published: float = np.nan) -> Pair:
        first = Settings(name, QUAD, width=quad, double_softmax=twice)
        return Pair(first, replace(first, model=RELU, width=relu), published)

    equal = min(range(1, SMALL_WIDTH + 1), key=lambda width: abs(size(RELU, width) - size(QUAD, SMALL_WIDTH)))
    rows = published_results().query("data == @name").sort_values("width")
    both = rows[rows["model"] == QUAD].merge(rows[rows["model"] == RELU], "cross", suffixes=("", "_relu"))
    like = both[(both["parameters"] / both["parameters_relu"]).between(1 / _LIKE_SIZE, _LIKE_SIZE)]
    return [pair(SMALL_WIDTH, equal, twice) for twice in (True, False)] + [
        pair(row["width"], row["width_relu"], True, 100 * (row["accuracy"] - row["accuracy_relu"]))
        for row in like.to_dict("records")
    ]


def _asked(request: Request) -> list[Pair]:
    """The small pair is always there."""
    names = [name for name in request.data if name in REAL] or DEFAULT_SETS
    widest = max(request.max_width, SMALL_WIDTH)
    return [pair for name in names for pair in pairs(name) if pair.quad.width <= widest]


def planned(request: Request) -> list[Settings]:
    return [run for pair in _asked(request) for run in (pair.quad, pair.relu)]


def section(request: Request) -> Section:
    asked, settings = _asked(request), planned(request)
    results = request.sweep(settings).isel(lr=0)
    rows = compare(asked, results)
    ran = {pair[:2] for pair in asked}
    left_out = [_name(pair) for name in REAL for pair in pairs(name)[2:] if pair[:2] not in ran]
    about = {"quad": QUAD, "relu": RELU, "gap": GAP, "names": list(map(_name, asked))}
    findings = {"table": rows, "not_run": left_out}
    return write_section("real_data", findings, request=request, notes=data_notes(settings), **about)


def _name(pair: Pair) -> str:
    return f"{pair.quad.data} at {pair.quad.width} against {pair.relu.width}"


def compare(asked: list[Pair], results: xr.Dataset) -> list[dict[str, Any]]:
    """Make a row for each pair. Along `row`, `results` has each quad-lane network and then its ReLU."""
    quad, relu = (results.isel(row=slice(first, None, 2)) for first in (0, 1))
    accuracies = quad["accuracy"].values, relu["accuracy"].values
    tested = paired_verdicts(*accuracies, higher_is_better=True)
    points, losses = 100 * np.subtract(*accuracies), (quad["test_loss"] - relu["test_loss"]).values
    rows = []
    for number, pair in enumerate(asked):
        verdict = {BETTER: "supported", WORSE: "contradicted"}.get(tested["verdict"][number], "undecided")
        needed = max(pairs_needed(len(asked)), seeds_needed(pd.Series(points[number]).std(), len(asked)))
        rows.append(
            {
                "data": pair.quad.data,
                "widths": f"{pair.quad.width}, {pair.relu.width}",
                "parameters": "; ".join(f"{each['parameters'].values[number]:,}" for each in (quad, relu)),
                "double_softmax": pair.quad.double_softmax,
                "seeds": int(tested["pairs"][number]),
                "quad": 100 * float(quad["accuracy"][number].mean()),
                "relu": 100 * float(relu["accuracy"][number].mean()),
                **_mean_and_interval(points[number]),
                "paper": pair.published,
                "p_value": float(tested["p_value"][number]),
                "verdict": verdict,
                "seeds_needed": needed if verdict == "undecided" else None,
                **_mean_and_interval(losses[number], "loss_"),
            }
        )
    return rows


def _mean_and_interval(differences: np.ndarray, prefix: str = "") -> dict[str, float]:
    """Fewer than three differences, or equal ones, give no interval."""
    there, low, high = pd.Series(differences).dropna(), np.nan, np.nan
    if len(there) > 2 and np.ptp(there) > 1e-9:
        low, high = stats.ttest_1samp(there, 0).confidence_interval(CONFIDENCE)
    return {f"{prefix}difference": there.mean(), f"{prefix}low": float(low), f"{prefix}high": float(high)}


def seeds_needed(spread: float, comparisons: int) -> int:
    """Estimate the seeds that find a difference of `GAP`, by the t-test's power, which is much the same."""
    if not spread > 0:
        return 0
    level = 1 - (1 - CONFIDENCE) / 2 / comparisons
    least = max(3, int((stats.norm.ppf([level, _POWER]).sum() * spread / GAP) ** 2))
    seeds = np.arange(least, least + 10)  # t needs a few more than the normal distribution would
    power = stats.nct.sf(stats.t.ppf(level, seeds - 1), seeds - 1, GAP / spread * seeds**0.5)
    return int(seeds[np.argmax(power >= _POWER)])
