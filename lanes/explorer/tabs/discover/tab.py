"""The Discover tab: search for a formula, and see how it fares beyond the training range."""

from functools import partial
from typing import TYPE_CHECKING

import panel as pn
import param
import xarray as xr

from lanes.analysis.error_map import error_map
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.explorer.state.results import Origin
from lanes.explorer.state.viewport import Slice
from lanes.explorer.tabs.base import ModelOffer
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.component import Component
from lanes.explorer.widgets.table import Cell, Row, Table
from lanes.models.module import LaneNet
from lanes.plots.base.style import number
from lanes.tables.table import listed
from lanes.utils.errors import LanesError
from lanes.utils.watching import report

if TYPE_CHECKING:
    from lanes.discovery.output.result import Discovery

_WAITING = "Press Discover."
_MOST_COLUMNS = 200
_FORMULA: Cell = {"text": "Formula", "style": "wrapped code"}
_COLUMNS: list[Cell | str] = ["Size", "Error", _FORMULA]
_RIVALS: list[Cell | str] = [_FORMULA, "Odds", "Error", {"text": "Parts from the result", "style": "wrapped"}]
_CLASSES = "A formula needs a numeric target. Choose regression data."


class TypesetFormula(Component):
    """A typeset formula with its verdict, and the same as text to copy. Only `mathml` is markup."""

    shown = param.Dict({})
    picked = param.String(doc="Another formula than the result, if the visitor has picked one")

    assets = ("formula.js", "formula.css")


class DiscoverTab(ResultTab["Discovery"]):
    key = "discover"
    title = "Discover"
    summary = "Search for the smallest lane network that fits the data, and read it as a formula."
    follows = ("snapshot", "settings", "view_range", "inputs", "target")
    link = ("seconds", "seed", "form")

    seconds = param.Integer(20, bounds=(1, 86_400), label="Time budget (s)")
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Search seed")
    form = param.String("", label="A form of your own to fit")
    sigma = param.String("", label="Errors of the target")

    _listed: "Discovery | None" = None  # the result whose formulas can be picked

    def build(self) -> pn.viewable.Viewable:
        self.seconds = min(self.seconds, self.state.limits.discovery_seconds)
        self._search = self.button("Discover", self.discover, primary=True)
        self._take = self.button("Take the best so far", self.stop_early)
        self._save = self.download_button("map", "discovered")
        self._formula, self._subject = TypesetFormula(), Paragraph(muted=True, align="center", min_width=200)
        self.choices = Table(self.guarded(self._pick), label="Formulas by size", pickable=True)
        self.rivals = Table(label="Rivals")
        self._sigma = self.menu("sigma", 170)
        card = partial(PlotCard, height="clamp(340px, 100vh - 520px, 480px)", note=_WAITING)
        self.cards = {
            "choices": card("Shorter and longer", "pick one to see and download it", content=self.choices),
            "fit": card("Over the data"),
            "map": card("Error of the formula"),
            "trade_off": card("Trade-off", "the best network of each size", svg=True),
            "rivals": card("Rivals", "they fit about as well; measure where they part", content=self.rivals),
            "parting": card("Where they part", svg=True),
        }
        self._rivals = style.grid(self.cards["rivals"], self.cards["parting"], visible=False)
        inputs = (self.number_input(name, 110) for name in ("seconds", "seed"))
        form = self.text_input("form", placeholder="optional, as a*x/(b + x)", width=200)
        actions = self._search, self._take, self._save, self.progress, self.kept_menu
        self._draw(None)
        return style.stack(
            style.toolbar(self.target_menu, form, *inputs, self._sigma, *actions, self._subject),
            PlotCard("Formula", content=self._formula, height=None),
            self._rivals,
            style.grid(self.cards["choices"], self.cards["fit"]),
            style.grid(self.cards["map"], self.cards["trade_off"]),
        )

    def origin(self) -> Origin:
        """A formula belongs to the data and the search's options, whatever network is being trained."""
        sigma = self.sigma if self.sigma in self._sigma_columns() else ""
        options = {"target": self.state.target, "sigma": sigma}
        options |= {name: getattr(self, name) for name in self.link}
        return Origin.of(self.key, self.state.setup.data_settings(variants=True), **options)

    def _sigma_columns(self) -> tuple[str, ...]:
        """Only a table can have a column of errors, and it needs another for an input."""
        inputs = data.schema.inputs if isinstance(data := self.state.setup.settings.data, Data) else ()
        return inputs if 1 < len(inputs) <= _MOST_COLUMNS else ()

    def refresh(self) -> None:
        columns, sigma = self._sigma_columns(), self.origin().options["sigma"]
        options = {"Not given ": ""} | {name: name for name in columns}
        self.put(self._sigma, options=options, value=sigma, visible=bool(columns))
        if (found := self.result) is not self._listed:
            self._draw(found)
        if (shown := self.state.player.fresh) is None:
            return
        data = shown.data.for_target(target := self.state.target or 0)
        inputs = [name for name in data.schema.inputs if name != sigma]
        self._subject.text = f"Searches {data.name} for {data.schema.target} from {listed(inputs, 6)}."
        if found is None:
            self._formula.shown = {"summary": _CLASSES if data.schema.task.classifies else _WAITING}
        else:
            subject = self._model(found), shown.data, target, self.state.viewport.plane
            self.aside("map", _error_map, self.cards["map"].show, *subject)

    def tick(self) -> None:
        super().tick()
        ready = self.state.has_data and not self.shown.data.schema.task.classifies
        self._search.disabled = self.busy or not ready
        self._take.disabled = not self.busy
        self._save.disabled = self._listed is None

    def close(self) -> None:
        super().close()
        self._listed = None

    def discover(self) -> None:
        if not self.state.has_data:
            raise LanesError("The data are still loading. Try again in a moment.")
        self.state.limits.require("discovery_seconds", self.seconds)
        options = {name: value for name, value in self.origin().options.items() if value != ""}
        data = self.shown.data.for_target(options.pop("target", 0))

        def work() -> "Discovery":
            report(None, "Getting ready; the first search on a machine compiles its kernel…")
            from lanes.discovery.api import discover

            return discover(data, **options)

        self.produce(work)

    def _model(self, found: "Discovery") -> LaneNet:
        """Return the network of the formula that is picked."""
        size = self.choices.picked if found is self._listed else found.size
        return found.model if size == found.size else found.models[size]

    def offers(self) -> list[ModelOffer]:
        if (found := self.result) is None:
            return []
        model = self._model(found)
        label = "Formula discovered" if model is found.model else f"Formula of size {self.choices.picked}"
        return [ModelOffer(label, "discovered", model)]

    def _pick(self, message: object) -> None:
        """Show the formula of that size. A click on an outdated list does nothing."""
        match message, self._listed:
            case ["pick", int(size)], found if found is not None and size in found.fits["size"]:
                formula = str(found.trade_off["formula"].sel(size=size).item())
                self.choices.picked = size
                self.cards["fit"].show(found.fits.sel(size=size))
                self.cards["fit"].hint = self.cards["map"].hint = formula
                self._save.label = "Download model" + f" of size {size}" * (size != found.size)
                self._formula.picked = formula * (size != found.size)
                self.invalidate()

    def _draw(self, found: "Discovery | None") -> None:
        self._listed = found
        self.forget("map")
        self._rivals.visible = bool(found and found.rivals)
        for card in self.cards.values():
            card.clear(_WAITING if found is None else "Computing…")
        if found is None:
            self._formula.shown = {"summary": _WAITING}
            self.choices.fill(_COLUMNS, [])
            self.cards["fit"].hint = self.cards["map"].hint = " "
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
        table = found.trade_off.to_dataframe()[["validation_loss", "formula", "chosen"]]
        rows: list[Row] = []
        for size, loss, formula, chosen in table.itertuples():
            marked: Cell = {"text": formula, "note": "the result" * chosen}
            rows.append({"key": size, "cells": [str(size), number(loss**0.5), marked]})
        self.choices.fill(_COLUMNS, rows)
        self._pick(["pick", found.size])
        for name in "choices", "trade_off":
            self.cards[name].show(found.trade_off)
        if found.rivals:
            cells = ([r.formula, f"{r.odds:.2g}", number(r.rmse), r.where] for r in found.rivals)
            self.rivals.fill(_RIVALS, [{"cells": each} for each in cells])
            self.fill_cards(dict.fromkeys(("rivals", "parting"), found.parting))


def _error_map(model: LaneNet, data: Data, target: str | int, where: Slice) -> xr.Dataset:
    from lanes.discovery.search.rows import without_input

    data = data.for_target(target)
    if sigma := set(data.schema.inputs) - set(model.schema.inputs):
        return error_map(model, without_input(data, *sigma))  # the page's axes may name that column
    return error_map(model, data, **where)
