"""The part of the inputs' space that maps show."""

from collections.abc import Sequence
from typing import TypedDict

import param

from lanes.data.dataset import Interval


class Slice(TypedDict):
    view: Interval | None
    inputs: tuple[str, ...] | None


class Viewport(param.Parameterized):
    view_range = param.Range(None, doc="What maps show of each input; None leaves it to the data")
    inputs = param.List([], item_type=str, doc="The two inputs that maps slice through; empty for the first")
    target = param.String("", doc="Which of several targets maps show; empty for the first")

    def target_among(self, names: Sequence[str]) -> str:
        return self.target if self.target in names else names[0]

    @property
    def plane(self) -> Slice:
        """As keywords of an analysis."""
        return {"view": self.view_range, "inputs": tuple(self.inputs) or None}
