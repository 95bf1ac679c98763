"""The Discover tab: search for a formula, and see how it fares beyond the training range."""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
import param

from lanes.analysis.error_map import error_map
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.errors import LanesError
from lanes.explorer import style
from lanes.explorer.card import Card, file_message
from lanes.explorer.components import Component, Text, script, sheets
from lanes.explorer.jobs import Job
from lanes.explorer.view import Offer, View
from lanes.models.files import model_bytes
from lanes.plots.style import number
from lanes.tables.table import listed

if TYPE_CHECKING:
    from lanes.discovery.result import Discovery

_WAITING = "Press Discover."
_CLASSES = "A formula needs a numeric target. Choose regression data."


class Formula(Component):
    """A typeset formula with its verdict, and the same as text to copy. Only `mathml` is markup."""

    shown = param.Dict({})

    _esm = script("formula.js")
    _stylesheets = sheets("formula.css")


class Discover(View):
    title = "Discover"
    summary = "Search for the smallest lane network that fits the data, and read it as a formula."
    follows = ("snapshot", "view_range", "inputs")
    link = ("seconds", "seed")

    seconds = param.Integer(20, bounds=(1, 86_400), label="Time budget (s)")
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Search seed")

    found: "Discovery | None" = None

    def build(self) -> pn.viewable.Viewable:
        self._data: Data | None = None
        self._mapped: Any = None
        self._enough = threading.Event()
        self.seconds = min(self.seconds, self.state.limits.discovery_seconds)
        self._buttons = {
            "Discover": self.button("Discover", self.discover, primary=True),
            "Take the best so far": self.button("Take the best so far", lambda: self._enough.set()),
            "Download model": self.button("Download model", self.download),
        }
        self._enable_buttons()
        self._formula, self._subject = Formula(), Text(muted=True, align="center", min_width=200)
        size: dict[str, Any] = {"height": "max(280px, 100vh - 430px)", "note": _WAITING}
        self.cards = {
            "map": Card("Error of the formula", "within and beyond the training range", **size),
            "trade_off": Card("Trade-off", "the best network of each size", svg=True, **size),
        }
        inputs = (self.number_input(name, 110) for name in self.link)
        return style.stack(
            style.toolbar(*inputs, *self._buttons.values(), self.progress, self._subject),
            Card("Formula", content=self._formula, height=None),
            style.grid(*self.cards.values()),
        )

    def refresh(self) -> None:
        if self.state.snapshot is None:
            return
        data = self.state.snapshot.data
        if data is not self._data:  # a result belongs to the data alone, whatever network is being trained
            self._data = data
            self.cancel()
            self._show(None)
            self._subject.text = (
                f"Searches {data.name} for {data.schema.target} from {listed(data.schema.inputs, 6)}."
            )
        where: dict[str, Any] = {"view": self.state.view_range, "inputs": tuple(self.state.inputs) or None}
        if (found := self.found) is not None and self._mapped != (found, where):
            self._mapped = found, where
            self.compute(lambda job: error_map(found.model, data, **where), partial(self._draw_map, found))

    def tick(self) -> None:
        super().tick()
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        ready = self.state.has_data and self._data is not None and not self._data.schema.classes
        self._buttons["Discover"].disabled = self.busy or not ready
        self._buttons["Take the best so far"].disabled = not self.busy
        self._buttons["Download model"].disabled = self.found is None

    def close(self) -> None:
        self.found = self._data = self._mapped = None

    def discover(self) -> None:
        state = self.state
        if state.snapshot is None or not state.has_data:
            raise LanesError("The data are still loading. Try again in a moment.")
        state.limits.require("discovery_seconds", self.seconds)
        self.refresh()
        data, seconds, seed = state.snapshot.data, self.seconds, self.seed
        self._enough = enough = threading.Event()

        def work(job: Job) -> "Discovery":
            job.report(None, "Getting ready; the first search on a machine compiles its kernel…")
            from lanes.discovery.search import discover

            return discover(
                data,
                seconds=seconds,
                seed=seed,
                cancel=enough,
                observer=lambda p: job.report(p.fraction, str(p)),
            )

        self.start(work, self._show)

    def offer(self) -> Offer | None:
        if self.found is None or self.state.snapshot is None or self.state.snapshot.data is not self._data:
            return None
        return Offer("Formula discovered", "discovered", self.found.model)

    def download(self) -> None:
        if self.found is not None:
            self.cards["map"]._send_msg(file_message("discovered.safetensors", model_bytes(self.found.model)))

    def _show(self, found: "Discovery | None") -> None:
        self.found = found
        if found is None:
            note = _CLASSES if self._data is not None and self._data.schema.classes else _WAITING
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

    def _draw_map(self, found: "Discovery", errors: Any) -> None:
        if found is self.found:
            self.cards["map"].show(errors)
