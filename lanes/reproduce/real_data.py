"""The main claim of Brändle (2023), §5.2.2: on real data a quad-lane network beats ReLU of equal size."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from lanes.data.sets.real import SETS
from lanes.models.layouts import build_network
from lanes.reproduce.rows import REAL
from lanes.reproduce.section import Heading, Request, Section
from lanes.sweeps.bundled import published_results
from lanes.sweeps.paired import MIN_PAIRS
from lanes.sweeps.runner import sweep_rows
from lanes.training.settings import Settings

QUAD, RELU = "ReLU-Tanh-Sigmoid-Sine(Q)", "ReLU(B)"
DEFAULT_SETS = ("mnist", "fashion-mnist")
SMALL_WIDTH = 32
GAP = 0.1
"""In points of accuracy: about the size of the thesis's own differences."""
_LIKE_SIZE = 1.15
_CONFIDENCE, _POWER = 0.95, 0.8
_TITLE = "Quad-lane against ReLU on real data"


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
    results = sweep_rows(settings, ["data"], request.seeds, **request.running, curves=False).isel(lr=0)
    rows = [
        _compare(pair, results.isel(row=2 * number), results.isel(row=2 * number + 1))
        for number, pair in enumerate(asked)
    ]
    ran = {pair[:2] for pair in asked}
    left_out = [_name(pair) for name in REAL for pair in pairs(name)[2:] if pair[:2] not in ran]
    found = pd.DataFrame(rows)
    found[["quad", "relu"]] = found[["quad", "relu"]].map("{:.2f} %".format)
    blocks = [
        f"{QUAD} against {RELU}, by the thesis's protocol, with {request.seeds} seed(s). Both networks of a "
        "seed see the same batches. The difference is the quad-lane's test accuracy less ReLU's, in points, "
        "with Student's 95 % interval over seeds. The claim is supported if that lies wholly above zero, and "
        f"contradicted if wholly below; a verdict takes {MIN_PAIRS} seeds. Each row stands alone, and speaks "
        "of its own sizes and of this one test set.",
        *dict.fromkeys(note for each in settings for note in each.load_data().notes),
        found.drop(columns=["loss_difference", "loss_low", "loss_high"]).rename(columns=_HEADINGS),
        f"For an undecided row, 'seeds needed' would find a true difference of {GAP} points four times in "
        "five, at the spread seen.",
        Heading("The test loss"),
        "The thesis plots the loss. Here a negative difference favours the quad-lane network.",
        found[["data", "widths", "double_softmax", "loss_difference", "loss_low", "loss_high"]].rename(
            columns=_HEADINGS
        ),
        Heading("Not run"),
        f"Pairs of like size in Appendix C: {'; '.join(left_out)}." if left_out else "Nothing.",
    ]
    summary = " ".join(
        f"{_name(pair)}{'' if row['double_softmax'] else ', single softmax'}: {row['verdict']}, "
        f"{row['difference']:+.2f} points ({row['low']:+.2f} to {row['high']:+.2f})."
        for pair, row in zip(asked, rows, strict=True)
    )
    return Section(_TITLE, summary, blocks, {"table": rows, "not_run": left_out})


_HEADINGS = {
    "double_softmax": "double softmax",
    "relu": "ReLU",
    "low": "95 % from",
    "high": "to",
    "paper": "thesis",
    "seeds_needed": "seeds needed",
    "loss_difference": "difference",
    "loss_low": "95 % from",
    "loss_high": "to",
}


def _name(pair: Pair) -> str:
    return f"{pair.quad.data} at {pair.quad.width} against {pair.relu.width}"


def _compare(pair: Pair, quad: xr.Dataset, relu: xr.Dataset) -> dict[str, Any]:
    points = 100 * (quad["accuracy"] - relu["accuracy"]).dropna("seed").values
    mean, low, high = mean_and_interval(points)
    loss = mean_and_interval((quad["test_loss"] - relu["test_loss"]).dropna("seed").values)
    return {
        "data": pair.quad.data,
        "widths": f"{pair.quad.width}, {pair.relu.width}",
        "parameters": f"{quad['parameters'].item():,}; {relu['parameters'].item():,}",
        "double_softmax": pair.quad.double_softmax,
        "seeds": len(points),
        "quad": 100 * float(quad["accuracy"].mean()),
        "relu": 100 * float(relu["accuracy"].mean()),
        "difference": mean,
        "low": low,
        "high": high,
        "paper": pair.published,
        "verdict": "supported" if low > 0 else "contradicted" if high < 0 else "undecided",
        "seeds_needed": seeds_needed(points.std(ddof=1)) if low <= 0 <= high else None,
    } | dict(zip(("loss_difference", "loss_low", "loss_high"), loss, strict=True))


def mean_and_interval(differences: np.ndarray) -> tuple[float, float, float]:
    """Too few, or all equal, give no interval."""
    if len(differences) < MIN_PAIRS or np.ptp(differences) < 1e-9:
        return float(differences.mean()) if len(differences) else np.nan, np.nan, np.nan
    low, high = stats.ttest_1samp(differences, 0).confidence_interval(_CONFIDENCE)
    return float(differences.mean()), float(low), float(high)


def seeds_needed(spread: float) -> int:
    """For the paired t-test to find a difference of `GAP`, by the noncentral t distribution."""
    least = max(MIN_PAIRS, int((stats.norm.ppf([(1 + _CONFIDENCE) / 2, _POWER]).sum() * spread / GAP) ** 2))
    seeds = np.arange(least, least + 10)  # t needs a few more than the normal distribution would
    power = stats.nct.sf(stats.t.ppf((1 + _CONFIDENCE) / 2, seeds - 1), seeds - 1, GAP / spread * seeds**0.5)
    return int(seeds[np.argmax(power >= _POWER)])
