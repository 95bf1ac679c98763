"""Pinned runs, side by side."""

from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.analysis.contributions import lane_contributions
from lanes.analysis.error_map import error_map
from lanes.explorer.card import Card
from lanes.explorer.components import Component, Text, script, sheets
from lanes.explorer.editing import activations_of
from lanes.explorer.jobs import Job
from lanes.explorer.link import write_value
from lanes.explorer.pins import MAX_PINS, Pin
from lanes.explorer.scores import LABELS, score_text, scores
from lanes.explorer.style import grid, stack, tiles, toolbar
from lanes.explorer.view import View
from lanes.plots.style import category_colour, lane_colour

_HEADINGS = {"define": "Definitions", "lr": "Learning rate", "epochs": "Most epochs"}
LETTERS = "ABCD"
_EMPTY = "Nothing is pinned yet. Press Pin above the Train tab, change something, and pin again."
_MAP_HEIGHT = "max(300px, 40vh)"


class PinTable(Component):
    """A row for each pin, with buttons to open it and to remove it."""

    table = param.Dict({"columns": [], "rows": []})

    _esm = script("pins.js")
    _stylesheets = sheets("pins.css")


def examine(pin: Pin) -> dict[str, Any]:
    model, data = pin.settings.build_model(pin.weights), pin.settings.load_data()
    return {
        "parameters": model.network.parameters,
        "off": ", ".join(model.network.lane_names[lane] for lane in pin.off),
        "scores": scores(model, data, pin.off),
        "errors": error_map(model, data, off=pin.off, resolution=96),
        "contributions": lane_contributions(model, data, off=pin.off, by="auto"),
    }


def differences(pins: list[Pin]) -> list[dict[str, str]]:
    """For each pin its data and width, and every other setting in which the pins differ."""
    values = [pin.settings.to_dict() for pin in pins]
    names = [
        name
        for name in values[0]
        if name in ("data", "width") or any(v[name] != values[0][name] for v in values)
    ]
    return [
        {name.replace("_", " "): write_value(v[name]) or "–" for name in names if name != "model"}
        for v in values
    ]


def pin_colours(pins: list[Pin]) -> list[str]:
    """Their activations' own colours, where those tell the pins apart."""
    names = [activations_of(pin.settings) for pin in pins]
    if all(len(some) == 1 and names.count(some) == 1 for some in names):
        return [lane_colour(name) for (name,) in names]
    return [category_colour(number) for number in range(len(pins))]


class PinsView(View):
    title = "Pins"
    summary = "Runs that you pinned, side by side: their settings, losses, errors and lanes."
    follows = ("pins", "shelved")

    def build(self) -> pn.viewable.Viewable:
        self.table = PinTable()
        self.table.on_msg(self.guarded(self._act))
        self._again = self.button("Train the rest", self.invalidate)
        self._again.align = "start"
        self.overview = Card("Pinned runs", content=stack(self.table, self.progress, self._again), height=230)
        self.curves = Card("Validation loss", kind="compared_curves", height=230, svg=True)
        self.errors = [Card("", "error map", height=_MAP_HEIGHT) for _ in range(MAX_PINS)]
        self.parts = [
            Card("", "contributions", height=_MAP_HEIGHT, shape=(340, 290)) for _ in range(MAX_PINS)
        ]
        pairs = zip(self.errors, self.parts, strict=True)
        self._columns = [tiles(*cards, visible=False) for cards in pairs]
        self._found: dict[Pin, dict[str, Any]] = {}
        restore = self.button("Bring them back", lambda: self.state.show_pins())
        self._shelf = toolbar(restore, Text("Your own pins have been put aside.", align="center"))
        return stack(self._shelf, grid(self.overview, self.curves, columns="3fr 2fr"), tiles(*self._columns))

    def refresh(self) -> None:
        pins, found, limits = list(self.state.pins), dict(self._found), self.state.limits
        self._shelf.visible, self._again.visible = bool(self.state.shelved), False
        if all(pin in found for pin in pins):
            self.cancel()
            self._draw(found)
            return

        def work(job: Job) -> dict[Pin, dict[str, Any]]:
            for pin in pins:
                if pin not in found:
                    ready = pin if pin.weights is not None else pin.trained(job, limits)
                    found[pin] = examine(ready) | {"curve": ready.curve}
                    job.report(partial=dict(found))
            return found

        self._draw(found)
        self.start(work, self._draw, self._draw)

    def stopped(self) -> None:
        self._again.visible = True

    def _draw(self, found: dict[Pin, dict[str, Any]]) -> None:
        pins = self.state.pins
        self._found = {pin: found[pin] for pin in pins if pin in found}
        self.overview.note = "" if pins else _EMPTY
        self._draw_table(pins)
        for number, column in enumerate(self._columns):
            column.visible = number < len(pins) and pins[number] in found
            for card, name in (self.errors[number], "errors"), (self.parts[number], "contributions"):
                if column.visible and card.data is not found[pins[number]][name]:
                    card.show(found[pins[number]][name])
                if column.visible:
                    card.title = f"{LETTERS[number]}: {pins[number].title}"
        self._share_colours(len(pins))
        curves = {number: found[pin]["curve"] for number, pin in enumerate(pins) if pin in found}
        if not curves:
            self.curves.clear(" ")
            return
        losses = np.full((len(pins), max(map(len, curves.values()))), np.nan)
        for number, curve in curves.items():
            losses[number, : len(curve)] = curve
        coords = {"run": list(LETTERS[: len(pins)]), "epoch": np.arange(losses.shape[1])}
        runs = xr.Dataset({"validation_curve": (("run", "epoch"), losses)}, coords)
        self.curves.show(runs.assign_attrs(colours=pin_colours(pins)))

    def _share_colours(self, count: int) -> None:
        """Error maps of one data set get one colour scale, so that equal colours are equal errors."""
        by_data: dict[str, list[Card]] = {}
        for card in self.errors[:count]:
            if card.data is not None and card.data.attrs["plot"] == "error_map" and "error" in card.data:
                by_data.setdefault(card.data.attrs["data"], []).append(card)
        for cards in by_data.values():
            drawn = np.concatenate([card.plot.map.data["image"][0] for card in cards])
            for card in cards:
                card.plot.scale.fit(drawn, decades=14, reach=cards[0].data.attrs["variance"])

    def _draw_table(self, pins: list[Pin]) -> None:
        rows = differences(pins) if pins else []
        for pin, row in zip(pins, rows, strict=True):
            found = self._found.get(pin, {"scores": {}})
            row["epoch"] = "best" if pin.epoch is None else str(pin.epoch)
            row |= {"lanes off": found["off"]} if found.get("off") else {}
            row |= {"parameters": f"{found['parameters']:,}"} if "parameters" in found else {}
            row |= {LABELS[name]: score_text(name, value) for name, value in found["scores"].items()}
        columns = list(dict.fromkeys(name for row in rows for name in row))
        colours = pin_colours(pins)
        self.table.table = {
            "columns": [_HEADINGS.get(name, name[0].upper() + name[1:]) for name in columns],
            "rows": [
                [LETTERS[n], colours[n], pin.settings.model, [row.get(name, "–") for name in columns]]
                for n, (pin, row) in enumerate(zip(pins, rows, strict=True))
            ],
        }

    def _act(self, event: Any) -> None:
        state = self.state
        match event.data:
            case ["open", int(number)] if 0 <= number < len(state.pins):
                pin = state.pins[number]
                state.open(pin.settings)
                state.off = list(pin.off)
                state.seek(pin.epoch)
            case ["remove", int(number)]:
                state.pins = [pin for place, pin in enumerate(state.pins) if place != number]
