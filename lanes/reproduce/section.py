"""What a part of the report is asked, and what it gives.

A part is a module of this package, named in `report.PARTS`, with two functions of a `Request`: `planned`
lists the `Settings` that it trains through the store, and `section` gives its `Section`. Its words stand in
`texts/`, as `writing.py` describes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from lanes.models.layouts import ModelName
from lanes.sweeps.running.runner import sweep_rows
from lanes.training.settings import Settings


@dataclass(frozen=True)
class Request:
    """How much to run. `data` names data sets, and `models` narrows the rows of Appendix C. `running` holds
    keywords for `lanes.sweep`: the store, engine, device, threads, scheduler and progress."""

    max_width: int = 16
    seeds: int = 10
    data: tuple[str, ...] = ()
    running: Mapping[str, Any] = field(default_factory=dict)
    models: tuple[str, ...] = ()
    own: tuple[ModelName, ...] = ()
    """Models with typed activations, which have no rows there."""

    def sweep(self, rows: Sequence[Settings], labels: Sequence[str] = ("data",)) -> xr.Dataset:
        """Train these configurations, or take them from the store."""
        return sweep_rows(rows, labels, self.seeds, **self.running, curves=False)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Section:
    """`blocks` are shown in order: a string is a paragraph of plain text, a `Heading` a subheading, `Code`
    text to copy, a DataFrame a table without its index, and anything else a Bokeh figure or layout.

    `summary` is a line or two for the terminal, and `findings` holds the plain values that `--json` prints.
    """

    title: str
    summary: str
    blocks: Sequence[Any]
    findings: Mapping[str, Any] = field(default_factory=dict)
