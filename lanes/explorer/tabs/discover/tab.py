"""The Discover tab: search for a formula, and see how it fares beyond the training range."""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
import param
import xarray as xr

from lanes.analysis.error_map import error_map
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.errors import LanesError
from lanes.explorer.tabs.base import ModelOffer, Tab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.component import Component
from lanes.plots.style import number
from lanes.tables.table import listed
from lanes.watching import report

if TYPE_CHECKING:
    from lanes.discovery.result import Discovery

_WAITING = "Press Discover."
_CLASSES = "A formula needs a numeric target. Choose regression data."


class TypesetFormula(Component):
    """A typeset formula with its verdict, and the same as text to copy. Only `mathml` is markup."""

    shown = param.Dict({})

    assets = ("formula.js", "formula.css")


class DiscoverTab(Tab):
    key = "discover"
    title = "Discover"
    summary = "Search for the smallest lane network that fits the data, and read it as a formula."
    follows = ("snapshot", "view_range", "inputs")
    link = ("seconds", "seed")

    seconds = param.Integer(20, bounds=(1, 86_400), label="Time budget (s)")
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Search seed")

    found: "Discovery | None" = None

    def build(self) -> pn.viewable.Viewable:
        self._data: Data | None = None
        self._mapped: object = None
        self._enough = threading.Event()
        self.seconds = min(self.seconds, self.state.limits.discovery_seconds)
        self._search = self.button("Discover", self.discover, primary=True)
        self._take = self.button("Take the best so far", lambda: self._enough.set())
        self._save = self.download_button("map", "discovered")
        self._enable_buttons()
        self._formula, self._subject = TypesetFormula(), Paragraph(muted=True, align="center", min_width=200)
        card = partial(PlotCard, height="max(280px, 100vh - 430px)", note=_WAITING)
        self.cards = {
            "map": card("Error of the formula", "within and beyond the training range"),
            "trade_off": card("Trade-off", "the best network of each size", svg=True),
        }
        inputs = (self.number_input(name, 110) for name in self.link)
        return style.stack(
            style.toolbar(*inputs, self._search, self._take, self._save, self.progress, self._subject),
            PlotCard("Formula", content=self._formula, height=None),
            style.grid(*self.cards.values()),
        )

    def refresh(self) -> None:
        data = self.shown.data
        if data is not self._data:  # a result belongs to the data alone, whatever network is being trained
            self._data = data
            self.cancel()
            self._show(None)
            self._subject.text = (
                f"Searches {data.name} for {data.schema.target} from {listed(data.schema.inputs, 6)}."
            )
        where = self.state.viewport.plane
        if (found := self.found) is not None and self._mapped != (found, where):
            self._mapped = found, where
            self.compute(lambda: error_map(found.model, data, **where), partial(self._draw_map, found))

    def tick(self) -> None:
        super().tick()
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        ready = self.state.has_data and self._data is not None and self._data.schema.task.least_squares
        self._search.disabled = self.busy or not ready
        self._take.disabled = not self.busy
        self._save.disabled = self.found is None

    def close(self) -> None:
        self.found = self._data = self._mapped = None

    def discover(self) -> None:
        state = self.state
        if not state.has_data:
            raise LanesError("The data are still loading. Try again in a moment.")
        state.limits.require("discovery_seconds", self.seconds)
        self.refresh()
        data, self._enough = self.shown.data, threading.Event()
        options: dict[str, Any] = {"seconds": self.seconds, "seed": self.seed, "cancel": self._enough}

        def work() -> "Discovery":
            report(None, "Getting ready; the first search on a machine compiles its kernel…")
            from lanes.discovery.search import discover

            return discover(data, **options, observer=lambda now: report(now.fraction, str(now)))

        self.start(work, self._show)

    def offer(self) -> ModelOffer | None:
        if self.found is None or self.shown.data is not self._data:
            return None
        return ModelOffer("Formula discovered", "discovered", self.found.model)

    def _show(self, found: "Discovery | None") -> None:
        self.found = found
        if found is None:
            note = _WAITING if self._data is None or self._data.schema.task.least_squares else _CLASSES
            self._formula.shown = {"summary": note}
            for card in self.cards.values():
                card.clear(note)
            return
        self._formula.shown = {
            "mathml": found.mathml,
            "verdict": found.verdict,
            "summary": found.summary,
            "details": [
                ["SymPy", found.formula],
                ["LaTeX", found.latex],
                ["Network", f"{found.model.network}, {found.parameters:,} parameters"],
                ["Validation loss", number(found.validation_loss)],
            ],
        }
        self.cards["trade_off"].show(found.trade_off)
        self.invalidate()

    def _draw_map(self, found: "Discovery", errors: xr.Dataset) -> None:
        if found is self.found:
            self.cards["map"].show(errors)
