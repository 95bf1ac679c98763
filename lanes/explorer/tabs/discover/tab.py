"""The Discover tab: search for a formula, and see how it fares beyond the training range."""

import threading
from collections.abc import Mapping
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
_MOST_COLUMNS = 200
_CLASSES = "A formula needs a numeric target. Choose regression data."


class TypesetFormula(Component):
    """A typeset formula with its verdict, and the same as text to copy. Only `mathml` is markup."""

    shown = param.Dict({})

    assets = ("formula.js", "formula.css")


class FormulaChoices(Component):
    """The trade-off's formulas, as text. A click sends the size of one."""

    rows = param.List([])
    picked = param.Integer(0)

    assets = ("choices.js", "choices.css")


class DiscoverTab(Tab):
    key = "discover"
    title = "Discover"
    summary = "Search for the smallest lane network that fits the data, and read it as a formula."
    follows = ("snapshot", "view_range", "inputs", "target")
    link = ("seconds", "seed")

    seconds = param.Integer(20, bounds=(1, 86_400), label="Time budget (s)")
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Search seed")
    sigma = param.String("", label="Errors of the target")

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
        self._choices = FormulaChoices(self.guarded(self.pick), sizing_mode="stretch_both")
        self._sigma = self.menu("sigma", 170)
        card = partial(PlotCard, height="clamp(340px, 100vh - 520px, 480px)", note=_WAITING)
        self.cards = {
            "choices": card("Shorter and longer", "pick one to see it over the data", content=self._choices),
            "fit": card("Over the data"),
            "map": card("Error of the formula", "within and beyond the training range"),
            "trade_off": card("Trade-off", "the best network of each size", svg=True),
        }
        inputs = (self.number_input(name, 110) for name in self.link)
        return style.stack(
            style.toolbar(
                *inputs, self._sigma, self._search, self._take, self._save, self.progress, self._subject
            ),
            PlotCard("Formula", content=self._formula, height=None),
            style.grid(self.cards["choices"], self.cards["fit"]),
            style.grid(self.cards["map"], self.cards["trade_off"]),
        )

    @property
    def _wanted(self) -> Data:
        """Of several targets, the one that Train shows."""
        data = self.shown.data
        return (
            data.for_target(self.state.viewport.target_among(data.schema.targets))
            if data.schema.targets
            else data
        )

    def refresh(self) -> None:
        data = self._wanted
        if data is not self._data:  # a result belongs to the data alone, whatever network is being trained
            self._data = data
            self.cancel()
            self._show(None)
            self._offer_columns(data)
        inputs = [name for name in data.schema.inputs if name != self.sigma]
        self._subject.text = f"Searches {data.name} for {data.schema.target} from {listed(inputs, 6)}."
        where = self.state.viewport.plane
        if (found := self.found) is not None and self._mapped != (found, where):
            self._mapped = found, where
            self.compute(partial(_error_map, found, data, where), partial(self._draw_map, found))

    def _offer_columns(self, data: Data) -> None:
        """Only a table can have a column of errors, and it needs another for an input."""
        offered = data.truth is None and 1 < len(data.schema.inputs) <= _MOST_COLUMNS
        columns = {name: name for name in data.schema.inputs} if offered else {}
        self.sigma = ""
        self.put(self._sigma, options={"Not given ": ""} | columns, value="", visible=offered)

    def pick(self, size: object) -> None:
        """Show the formula of that size over the data. A click on an outdated list does nothing."""
        if self.found is not None and isinstance(size, int) and size in self.found.fits["size"]:
            self._choices.picked = size
            self.cards["fit"].show(self.found.fits.sel(size=size))
            self.cards["fit"].hint = str(self.found.trade_off["formula"].sel(size=size).item())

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
        data, self._enough = self._wanted, threading.Event()
        options: dict[str, Any] = {"seconds": self.seconds, "seed": self.seed, "cancel": self._enough}
        options["sigma"] = self.sigma or None

        def work() -> "Discovery":
            report(None, "Getting ready; the first search on a machine compiles its kernel…")
            from lanes.discovery.search import discover

            return discover(data, **options, observer=lambda now: report(now.fraction, str(now)))

        self.start(work, self._show)

    def offer(self) -> ModelOffer | None:
        if self.found is None or self._wanted is not self._data:
            return None
        return ModelOffer("Formula discovered", "discovered", self.found.model)

    def _show(self, found: "Discovery | None") -> None:
        self.found = found
        if found is None:
            note = _WAITING if self._data is None or self._data.schema.task.least_squares else _CLASSES
            self._formula.shown = {"summary": note}
            for card in self.cards.values():
                card.clear(note)
            self._choices.rows, self.cards["fit"].hint = [], ""
            return
        self._formula.shown = {
            "mathml": found.mathml,
            "verdict": found.verdict,
            "summary": found.summary,
            "details": [
                ["SymPy", found.formula],
                ["LaTeX", found.latex],
                ["Constants", ", ".join(map(str, found.constants)) or "none"],
                ["Network", f"{found.model.network}, {found.parameters:,} parameters"],
                ["Error", f"RMS {number(found.rmse)}; validation loss {number(found.validation_loss)}"],
            ],
        }
        table = found.trade_off.to_dataframe()
        self.pick(found.size)
        self._choices.rows = [
            {"size": size, "error": number(loss**0.5), "formula": formula, "chosen": chosen}
            for size, loss, formula, chosen in table[["validation_loss", "formula", "chosen"]].itertuples()
        ]
        for name in "choices", "trade_off":
            self.cards[name].show(found.trade_off)
        self.invalidate()

    def _draw_map(self, found: "Discovery", errors: xr.Dataset) -> None:
        if found is self.found:
            self.cards["map"].show(errors)


def _error_map(found: "Discovery", data: Data, where: Mapping[str, Any]) -> xr.Dataset:
    from lanes.discovery.rows import without_input

    for sigma in set(data.schema.inputs) - set(found.model.schema.inputs):
        data, where = without_input(data, sigma), {}  # the page's axes may name that column
    return error_map(found.model, data, **where)
