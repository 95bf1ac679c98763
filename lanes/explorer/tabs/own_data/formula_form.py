"""The Data tab's card for a formula of the visitor's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import param

from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.explorer.tabs.base import Tab, or_reason
from lanes.explorer.tabs.own_data.uploads import DataSummary
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.formulas.parser import FUNCTIONS, FormulaError, parse_constant, parse_formula
from lanes.tables.table import listed
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_GUIDE = "Write + - * / ^, brackets, pi, e and the functions below. Every other name is an input."


class FormulaForm(Tab):
    title = "Your formula"
    follows = ()

    formula = param.String("sin(x1)*x2^2", label="Formula")
    low = param.String("", label="Inputs from")
    high = param.String("", label="to")

    settings: Settings | None = None  # of the data as last read, unless they were refused

    def card(self, train: Callable[[], None]) -> PlotCard:
        self.verdict = DataSummary()
        content = style.stack(
            self.text_input("formula", sizing_mode="stretch_width"),
            style.row(*(self.text_input(end, placeholder="automatic", width=110) for end in ("low", "high"))),
            self.verdict,
            style.row(self.button("Train on this formula", train, primary=True)),
            Paragraph(f"{_GUIDE}\n\n{', '.join(FUNCTIONS)}", muted=True),
            margin=6,
        )
        return PlotCard(self.title, content=content, height=None)

    def reader(self) -> Callable[[], tuple[dict[str, Any], list[str]]]:
        """Return work that gives the changes of settings to train on what is typed now, and any notes."""
        typed = self.formula, self.low, self.high

        def read() -> tuple[dict[str, Any], list[str]]:
            data = _load(*typed)
            return {"data": data.name, "range": data.range}, []

        return read

    def refresh(self) -> None:
        typed = self.formula, self.low, self.high
        self.compute(partial(or_reason, _load, *typed), partial(self._draw, typed))

    def _draw(self, typed: tuple[str, ...], data: Data | str) -> None:
        if isinstance(data, str):
            self.settings = None
            self.verdict.say(data, refused=True, mistake=_mistake(*typed))
            return
        self.settings = Settings(data.name, range=data.range)
        ranges = [f"{low:.4g} to {high:.4g}" for low, high in filter(None, (data.range, data.ood_range))]
        drawn = f"Draws {listed(data.schema.inputs, 6)} from {', and for OOD from '.join(ranges)}."
        self.verdict.say(data.name, drawn)


def _load(text: str, low: str, high: str) -> Data:
    if bool(low.strip()) != bool(high.strip()):
        raise LanesError("The range has only one end. Give both, or neither.")
    interval = (parse_constant(low), parse_constant(high)) if low.strip() else None
    return load_data(str(parse_formula(text)), range=interval)


def _mistake(text: str, *ends: str) -> tuple[str, int] | None:
    """The first of these that cannot be read, and where."""
    for read, typed in (parse_formula, text), *((parse_constant, end) for end in ends if end.strip()):
        try:
            read(typed)
        except FormulaError as error:
            return None if error.position is None else (typed, error.position)
    return None
