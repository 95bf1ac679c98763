"""Pinned runs, side by side."""

from typing import NamedTuple

import numpy as np
import panel as pn
import xarray as xr

from lanes.analysis.contributions import lane_contributions
from lanes.analysis.error_map import error_map
from lanes.data.dataset import Data
from lanes.explorer.hosting.jobs import publish
from lanes.explorer.state.editing import activations_of
from lanes.explorer.state.pins import MAX_PINS, Pin
from lanes.explorer.state.results import Origin
from lanes.explorer.state.values import write_value
from lanes.explorer.tabs.base import ModelOffer, Tab
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.scores import LABELS, score_text, scores
from lanes.explorer.widgets.style import grid, stack, tiles, toolbar
from lanes.explorer.widgets.table import BUTTONS, Cell, Row, Table
from lanes.models.module import LaneNet
from lanes.plots.base.style import category_colour, lane_colour

_HEADINGS = {"define": "Definitions", "lr": "Learning rate", "epochs": "Most epochs"}
LETTERS = "ABCD"
_EMPTY = "Nothing is pinned yet. Press Pin above the Train tab, change something, and pin again."
_MAP_HEIGHT = "max(300px, 40vh)"


class _Findings(NamedTuple):
    cells: dict[str, str]
    errors: xr.Dataset
    contributions: xr.Dataset
    curve: np.ndarray
    model: LaneNet


def _examine(pin: Pin) -> _Findings:
    assert pin.curve is not None
    model, data = pin.settings.build_model(pin.weights), pin.settings.load_data()
    cells = {"lanes off": ", ".join(model.network.lane_names[lane] for lane in pin.off)} if pin.off else {}
    cells["parameters"] = f"{model.network.parameters:,}"
    cells |= {LABELS[name]: score_text(name, value) for name, value in scores(model, data, pin.off).items()}
    errors = error_map(model, data, off=pin.off, resolution=96)
    return _Findings(cells, errors, lane_contributions(model, data, off=pin.off, by="auto"), pin.curve, model)


def differences(pins: list[Pin]) -> list[dict[str, str]]:
    """Give each pin's data, width and typed activations, and any other setting in which they differ."""
    values = [pin.settings.to_dict() for pin in pins]
    for pin, own in zip(pins, values, strict=True):
        schema = pin.settings.data.schema if isinstance(pin.settings.data, Data) else None
        own |= {"target": schema and schema.target, "inputs": schema and schema.inputs}
    differing = {name for name in values[0] if any(v[name] != values[0][name] for v in values)}
    differing |= {"define"} if any(pin.settings.define for pin in pins) else set()
    names = [name for name in values[0] if name in {"data", "width", *differing} - {"model"}]
    return [{name.replace("_", " "): write_value(v[name]) or "–" for name in names} for v in values]


def pin_colours(pins: list[Pin]) -> list[str]:
    """Their activations' own colours, where those tell the pins apart."""
    names = [activations_of(pin.settings) for pin in pins]
    if all(len(some) == 1 and names.count(some) == 1 for some in names):
        return [lane_colour(name) for (name,) in names]
    return [category_colour(number) for number in range(len(pins))]


class PinsTab(Tab):
    key = "pins"
    title = "Pins"
    summary = "Runs that you pinned, side by side: their settings, losses, errors and lanes."
    follows = ("pins", "shelved")

    def _origin(self, pin: Pin) -> Origin:
        return Origin.of(self.key, pin.settings, epoch=pin.epoch, off=pin.off)

    @property
    def _found(self) -> dict[Pin, _Findings]:
        """What has been worked out for the pins shown."""
        kept = {pin: self.state.results.get(self._origin(pin)) for pin in self.state.pinboard.pins}
        return {pin: findings for pin, findings in kept.items() if findings is not None}

    def build(self) -> pn.viewable.Viewable:
        self.table = Table(self.guarded(self._act), label="Pinned runs", tallest="none", folding=True)
        self._again = self.button("Train the rest", self.invalidate)
        self._again.align = "start"
        content = stack(self.table, self.progress, self._again)
        self.overview = PlotCard("Pinned runs", content=content, height=None)
        self.overview.min_height = 230
        self.curves = PlotCard("Validation loss", kind="compared_curves", height=230, svg=True)
        self.errors = [PlotCard("", height=_MAP_HEIGHT) for _ in range(MAX_PINS)]
        self.parts = [PlotCard("", height=_MAP_HEIGHT, shape=(340, 290)) for _ in range(MAX_PINS)]
        pairs = zip(self.errors, self.parts, strict=True)
        self._columns = [tiles(*cards, visible=False) for cards in pairs]
        restore = self.button("Bring them back", lambda: self.state.pinboard.show_pins())
        self._shelf = toolbar(restore, Paragraph("Your own pins have been put aside.", align="center"))
        return stack(self._shelf, grid(self.overview, self.curves, columns="3fr 2fr"), tiles(*self._columns))

    def refresh(self) -> None:
        pins, found, limits = list(self.state.pinboard.pins), self._found, self.state.limits
        self._shelf.visible, self._again.visible = bool(self.state.pinboard.shelved), False
        self.cancel()
        self._draw(found)

        def work() -> dict[Pin, _Findings]:
            for pin in pins:
                if pin not in found:
                    found[pin] = _examine(pin if pin.weights is not None else pin.trained(limits))
                    publish(dict(found))
            return found

        if len(found) < len(pins):
            self.start(work, self._draw)

    def stopped(self) -> None:
        self._again.visible = True

    def offers(self) -> list[ModelOffer]:
        found = self._found
        return [
            ModelOffer(f"Pin {letter}: {pin.title}", f"pin-{letter}", found[pin].model)
            for letter, pin in zip(LETTERS, self.state.pinboard.pins, strict=False)
            if pin in found
        ]

    def _draw(self, found: dict[Pin, _Findings]) -> None:
        pins = self.state.pinboard.pins
        for pin, findings in found.items():
            self.state.results.put(self._origin(pin), findings)
        self.overview.note = "" if pins else _EMPTY
        self._draw_table(pins, found)
        for number, column in enumerate(self._columns):
            column.visible = number < len(pins) and pins[number] in found
            if column.visible:
                pin = pins[number]
                self.errors[number].fill(found[pin].errors)
                self.parts[number].fill(found[pin].contributions)
                self.errors[number].title = self.parts[number].title = f"{LETTERS[number]}: {pin.title}"
        self._share_colours(len(pins))
        curves = {number: found[pin].curve for number, pin in enumerate(pins) if pin in found}
        self.curves.visible = bool(pins)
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
        by_data: dict[str, list[PlotCard]] = {}
        for card in self.errors[:count]:
            if card.data is not None and card.data.attrs["plot"] == "error_map" and "error" in card.data:
                by_data.setdefault(card.data.attrs["data"], []).append(card)
        for cards in by_data.values():
            drawn = np.concatenate([card.plot.map.data["image"][0] for card in cards])
            for card in cards:
                card.plot.scale.fit(drawn, decades=14, reach=cards[0].data.attrs["variance"])

    def _draw_table(self, pins: list[Pin], found: dict[Pin, _Findings]) -> None:
        rows = differences(pins) if pins else []
        for pin, row in zip(pins, rows, strict=True):
            row["epoch"] = "best" if pin.epoch is None else str(pin.epoch)
            row |= found[pin].cells if pin in found else {}
        columns = list(dict.fromkeys(name for row in rows for name in row))
        lines: list[Row] = []
        for number, (pin, row, colour) in enumerate(zip(pins, rows, pin_colours(pins), strict=True)):
            letter = LETTERS[number]
            model: Cell = {"text": f"{letter}: {pin.settings.model}", "colours": [colour]}
            cells = [row.get(name, "–") for name in columns]
            buttons = [[action, f"{action} {letter}"] for action in ("Open", "Remove")]
            lines.append({"key": number, "cells": [model, *cells, {"text": "", "buttons": buttons}]})
        headings = [_HEADINGS.get(name, name[0].upper() + name[1:]) for name in columns]
        self.table.fill([{"text": "Model", "style": "wrapped strong"}, *headings, BUTTONS], lines)

    def _act(self, request: object) -> None:
        state, pins = self.state, self.state.pinboard.pins
        match request:
            case ["Open", int(number)] if 0 <= number < len(pins):
                pin = pins[number]
                state.open(pin.settings)
                state.player.off = list(pin.off)
                state.player.seek(pin.epoch)
            case ["Remove", int(number)]:
                state.pinboard.pins = [pin for place, pin in enumerate(pins) if place != number]
