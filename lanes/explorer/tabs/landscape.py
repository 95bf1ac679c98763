"""The Landscape tab: the loss over a plane of weights, and its curvature in each lane."""

from functools import partial
from typing import Any

import panel as pn
import param
import xarray as xr

from lanes.analysis.curvature import lane_curvature
from lanes.analysis.groups import group_names, unit_groups
from lanes.analysis.landscape import loss_landscape
from lanes.declarations.settings import MAX_SEED
from lanes.explorer.hosting.jobs import publish
from lanes.explorer.state.live import Snapshot
from lanes.explorer.tabs.base import CardContents, Tab, or_reason
from lanes.explorer.tabs.form import choice
from lanes.explorer.widgets import style
from lanes.explorer.widgets.card import PlotCard
from lanes.utils.watching import stage

_PLANES = {"Training path": "path", "Random": "random", "Two lanes": "lanes"}
_SPANS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
_AXES = ("across", "up")
_DRAFT = 15
_HINT = "{}, on a slice through weight space"
_SHARPNESS = "the longer the bar, the sharper the minimum"
_DIVERGED = "This run diverged, and no epoch beat its start. Lower the rate, or choose another plane."
_WAITING, _STOPPED = "Computing…", "Stopped before this was ready."


class LandscapeTab(Tab):
    key = "landscape"
    title = "Landscape"
    summary = "The loss as the weights move away from this model's, and how sharply it curves in each lane."
    follows = ("snapshot", "playing")
    link = ("plane", "across", "up", "span", "resolution", "seed")

    plane = choice("Plane", _PLANES)
    across = param.Integer(0, bounds=(0, 10_000), label="Lane across")
    up = param.Integer(1, bounds=(0, 10_000), label="Lane up")
    span = choice("Span", _SPANS, default=1.0)
    resolution = choice("Points a side", [_DRAFT, 25, 41, 61, 101], default=41)
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Directions' seed")

    def build(self) -> pn.viewable.Viewable:
        card = partial(PlotCard, note=_WAITING)
        self.cards = {
            "landscape": card("Loss landscape", _HINT, height="max(360px, 100vh - 240px)"),
            "curvature": card("Curvature", _SHARPNESS, height=360, svg=True),
        }
        self._curved: Snapshot | None = None  # the one whose curvature is shown
        self._delivered: xr.Dataset | str | None = None  # the plane drawn since the last refresh
        self.lanes = {name: self.menu(name, 130, partial(self._choose_lane, name)) for name in _AXES}
        self._seed = self.number_input("seed", 120)
        self._again = self.button("Compute again", self.invalidate)
        plane = self.select("plane", 140), *self.lanes.values()
        shape = self.select("span", 80), self.select("resolution", 100), self._seed
        toolbar = style.toolbar(*plane, *shape, self.progress, self._again)
        return style.stack(toolbar, style.grid(*self.cards.values(), columns="3fr 2fr"))

    def refresh(self) -> None:
        if (snapshot := self.state.player.fresh) is None:
            self.cancel()
            return
        options = {"plane": self.plane, "span": self.span, "seed": self.seed, "by": "auto"}
        pair = self._offer_lanes(snapshot)
        if self.plane == "lanes":
            options["lanes"] = pair
        self._seed.visible, self._again.visible = self.plane != "path", False
        self._delivered = None
        for card in self.cards.values():
            card.note = _WAITING if card.note == _STOPPED else card.note
        work = partial(_survey, snapshot, options, curvature=snapshot is not self._curved)
        draw = partial(self._draw, snapshot)
        if self.state.player.playing and not snapshot.finished:
            self.cancel()
            self.compute(partial(work, [_DRAFT]), draw)
        else:
            self.start(partial(work, sorted({_DRAFT, self.resolution})), draw)

    @property
    def awaiting(self) -> bool:
        return super().awaiting or (self.busy and self._delivered is None)

    def stopped(self) -> None:
        self._again.visible = True
        if self._delivered is None:
            self.cards["landscape"].clear(_STOPPED)
        if self._curved is not self.state.player.fresh:
            self._curved = None
            self.cards["curvature"].clear(_STOPPED)

    def close(self) -> None:
        self._curved = None

    def _offer_lanes(self, snapshot: Snapshot) -> list[int]:
        """Fill the two menus with this network's lanes. Returns the numbers chosen."""
        names = group_names(unit_groups(snapshot.settings.network(), "auto"))
        pair = [self.across % len(names), self.up % len(names)]
        if pair[0] == pair[1]:
            pair[1] = (pair[0] + 1) % len(names)
        options, self._pair = {name: number for number, name in enumerate(names)}, pair
        for select, number in zip(self.lanes.values(), pair, strict=True):
            self.put(select, options=options, value=number, visible=self.plane == "lanes")
        return pair

    def _choose_lane(self, name: str, number: int) -> None:
        """Choosing the other axis's lane swaps the two."""
        before = dict(zip(self.lanes, self._pair, strict=True))
        chosen = {axis: before[name] if lane == number else lane for axis, lane in before.items()}
        self._pair = list((chosen := chosen | {name: number}).values())
        self.param.update(chosen)

    def _draw(self, snapshot: Snapshot, results: CardContents) -> None:
        self.fill_cards(results)
        self._delivered = plane = results["landscape"]
        draft = not isinstance(plane, str) and plane.sizes["a"] < self.resolution
        self.cards["landscape"].hint = f"{{}}; a draft of {_DRAFT} points a side" if draft else _HINT
        if "curvature" in results:
            self._curved = snapshot


def _survey(
    snapshot: Snapshot, options: dict[str, Any], resolutions: list[int], curvature: bool
) -> CardContents:
    """A draft of the landscape comes first, then the curvature, then the landscape in full."""
    model, data = snapshot.model, snapshot.data
    results: CardContents = {}
    for resolution in resolutions:
        with stage(0, 1, "Landscape…"):
            results["landscape"] = _landscape(snapshot, options, resolution)
        publish(dict(results))
        if curvature and "curvature" not in results:
            with stage(0, 1, "Curvature…"):
                results["curvature"] = lane_curvature(model, data, off=snapshot.off, by="auto")
            publish(dict(results))
    return results


def _landscape(snapshot: Snapshot, options: dict[str, Any], resolution: int) -> xr.Dataset | str:
    epochs, path = snapshot.path() if options["plane"] == "path" else (None, None)
    options = options | {"off": snapshot.off, "path": path, "resolution": resolution}
    result = or_reason(loss_landscape, snapshot.model, snapshot.data, **options)
    if isinstance(result, str):  # a network of one lane, or a path that has not begun
        stuck = path is not None and snapshot.status == "diverged" and snapshot.epoch == 0
        return _DIVERGED if stuck else result
    return result if epochs is None else result.assign_coords(epoch=("step", epochs))
