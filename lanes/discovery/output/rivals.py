"""The formulas that fit about as well as the result, and where each parts from it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from lanes.data.schema import Schema
from lanes.discovery.graph import Fit, Graph, predict
from lanes.discovery.output.formula import rounded_text
from lanes.discovery.selection.hall_of_fame import Member
from lanes.discovery.selection.parting import CLEAR, Probe, beyond

MAX_RIVALS = 8

_SHOWN_ROWS = 1000
_CURVE_POINTS = 400


class Rival(NamedTuple):
    """Another `formula`, with rounded constants, its `odds` against the result and its `rmse`.

    It parts from the result `at` these inputs. There it has this `value`, and the result has `result_value`.
    `gap` is their difference in units of the noise.
    """

    formula: str
    odds: float
    rmse: float
    at: dict[str, float]
    value: float
    result_value: float
    gap: float

    @property
    def where(self) -> str:
        """Where it parts from the result, in words."""
        if self.gap < CLEAR:
            return "nowhere near the rows by much more than the noise"
        place = ", ".join(f"{name} = {value:.10g}" for name, value in self.at.items())
        digits = max(3, 2 + int(math.log10(abs(self.value) / abs(self.value - self.result_value) + 1)))
        return f"at {place}: {self.value:.{digits}g} against {self.result_value:.{digits}g}"


def rivals_of(
    result: Fit, description: float, contenders: Iterable[Member], same: Graph, schema: Schema
) -> tuple[tuple[Rival, ...], xr.Dataset]:
    """List the contenders that are distinct functions, and lay them out as curves beside the result.

    `same` is the result before its constants were snapped, which is no rival of it.
    """
    probe, rivals, graphs = Probe(result), list[Rival](), [result.graph]
    seen, read = [probe.values, predict(same, probe.x)], result.graph.inputs_read
    for member in contenders:
        values = predict(member.graph, probe.x)
        if len(rivals) == MAX_RIVALS or min(probe.gaps(values, each).max() for each in seen) < 1:
            continue
        place = probe.place(gaps := probe.gaps(values, probe.values))
        both = sorted({*read, *member.graph.inputs_read})
        at = {schema.inputs[j - 1]: float(probe.x[j - 1, place]) for j in both}
        odds, rmse = math.exp(min(description - member.description, 700)), np.mean(member.misses**2) ** 0.5
        numbers = float(values[place]), float(probe.values[place]), float(gaps[place])
        rivals.append(Rival(rounded_text(member.whole, schema.inputs), odds, float(rmse), at, *numbers))
        seen, graphs = [*seen, values], [*graphs, member.graph]
    return tuple(rivals), _curves(result, graphs, rivals, schema)


def _curves(result: Fit, graphs: list[Graph], rivals: list[Rival], schema: Schema) -> xr.Dataset:
    """Follow the input along which the formulas part most. The others stay where the first rival parts."""
    middle = [beyond(column, np.array(0.5)) for column in result.samples.x]
    at = np.array(list(map((rivals[0].at if rivals else {}).get, schema.inputs, middle)))
    samples, sweeps = result.samples.take(slice(_SHOWN_ROWS)), []
    read = sorted({j - 1 for graph in graphs for j in graph.inputs_read}) or [0]
    for j in read:
        x = np.tile(at[:, None], _CURVE_POINTS)
        ends = [*beyond(samples.x[j], np.array([-0.25, 1.25])), at[j]]
        x[j] = np.linspace(min(ends), max(ends), _CURVE_POINTS)
        values = np.array([predict(graph, x) for graph in graphs])
        sweeps.append((np.nan_to_num(np.median(np.ptp(values[:2], axis=0))), j, x[j], values))
    _, j, along, values = max(sweeps, key=lambda sweep: sweep[:2])
    # Each row is shown where the result would put it, were the other inputs held too.
    held = np.tile(at[:, None], len(samples))
    held[j] = samples.x[j]
    target = samples.y + predict(result.graph, held) - predict(result.graph, samples.x)
    others = ", ".join(f"{schema.inputs[k]} = {at[k]:.6g}" for k in read if k != j)
    name = schema.label(schema.inputs[j])
    return xr.Dataset(
        {
            "curve": (("formula", "point"), values),
            "parts_at": ("formula", [np.nan, *(rival.at.get(schema.inputs[j], np.nan) for rival in rivals)]),
            "row_x": ("row", samples.x[j]),
            "row_target": ("row", target),
        },
        {"formula": ["result", *(rival.formula for rival in rivals)], "x": ("point", along)},
        {"plot": "rivals", "target": schema.label(schema.target), "input": name, "held": others},
    )
