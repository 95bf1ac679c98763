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
from lanes.errors import LanesError
from lanes.explorer import style
from lanes.explorer.card import Card
from lanes.explorer.jobs import Job
from lanes.explorer.live import Snapshot
from lanes.explorer.view import View

_PLANES = {"Training path": "path", "Random": "random", "Two lanes": "lanes"}
_SPANS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
_DRAFT = 15
_HINT = "a slice through weight space, on fixed samples"
_WAITING, _STOPPED = "Computing…", "Stopped before this was ready."

Results = dict[str, xr.Dataset | str]
"""For each card a result, or the reason why there is none."""


class Landscape(View):
    title = "Landscape"
    summary = "The loss as the weights move away from this model's, and how sharply it curves in each lane."
    follows = ("snapshot", "playing")
    link = ("plane", "across", "up", "span", "resolution", "seed")

    plane: Any = param.Selector(objects=_PLANES, label="Plane")
    across = param.Integer(0, bounds=(0, 10_000), doc="The lane on the horizontal axis")
    up = param.Integer(1, bounds=(0, 10_000), doc="The lane on the vertical axis")
    span: Any = param.Selector(default=1.0, objects=_SPANS, label="Span")
    resolution: Any = param.Selector(default=41, objects=[_DRAFT, 25, 41, 61, 101], label="Points a side")
    seed = param.Integer(0, bounds=(0, MAX_SEED), label="Directions' seed")

    def build(self) -> pn.viewable.Viewable:
        wait, tall = _WAITING, "max(360px, 100vh - 240px)"
        self.cards = {
            "landscape": Card("Loss landscape", _HINT, height=tall, note=wait),
            "curvature": Card(
                "Curvature", "the longer the bar, the sharper the minimum", height=360, svg=True, note=wait
            ),
        }
        self._curved: Snapshot | None = None
        self._asked: Snapshot | None = None
        self._delivered: xr.Dataset | str | None = None  # the plane drawn since the last refresh
        self._lanes = {name: pn.widgets.Select(label=f"Lane {name}", width=130) for name in ("across", "up")}
        for name, select in self._lanes.items():
            select.param.watch(partial(self._choose_lane, name), "value")
        self._seed = self.number_input("seed", 120)
        plane, span, resolution = (
            pn.widgets.Select.from_param(self.param[name], width=width)
            for name, width in (("plane", 140), ("span", 80), ("resolution", 100))
        )
        self._offering = False
        self._again = self.button("Compute again", self.invalidate)
        toolbar = style.toolbar(
            plane, *self._lanes.values(), span, resolution, self._seed, self.progress, self._again
        )
        return style.stack(toolbar, style.grid(*self.cards.values(), columns="3fr 2fr"))

    def refresh(self) -> None:
        snapshot = self.state.snapshot
        if snapshot is None or not self.state.current:
            self.cancel()
            return
        options = {"plane": self.plane, "span": self.span, "seed": self.seed, "by": "auto"}
        pair = self._offer_lanes(snapshot)
        if self.plane == "lanes":
            options["lanes"] = pair
        self._seed.visible, self._again.visible = self.plane != "path", False
        self._asked, self._delivered = snapshot, None
        for card in self.cards.values():
            card.note = _WAITING if card.note == _STOPPED else card.note
        work = partial(_survey, snapshot, options, curvature=snapshot is not self._curved)
        draw = partial(self._draw, snapshot)
        if self.state.playing and not snapshot.finished:
            self.cancel()
            self.compute(partial(work, [_DRAFT]), draw)
        else:
            self.start(partial(work, sorted({_DRAFT, self.resolution})), draw, draw)

    @property
    def awaiting(self) -> bool:
        return super().awaiting or (self.busy and self._delivered is None)

    def stopped(self) -> None:
        self._again.visible = True
        if self._delivered is None:
            self.cards["landscape"].clear(_STOPPED)
        if self._curved is not self._asked:
            self._curved = None
            self.cards["curvature"].clear(_STOPPED)

    def close(self) -> None:
        self._curved = self._asked = None

    def _offer_lanes(self, snapshot: Snapshot) -> list[int]:
        """Fill the two menus with this network's lanes. Returns the numbers chosen."""
        names = group_names(unit_groups(snapshot.settings.network(), "auto"))
        pair = [self.across % len(names), self.up % len(names)]
        if pair[0] == pair[1]:
            pair[1] = (pair[0] + 1) % len(names)
        self._offering = True
        for select, number in zip(self._lanes.values(), pair, strict=True):
            options = {name: number for number, name in enumerate(names)}
            select.param.update(options=options, value=number, visible=self.plane == "lanes")
        self._offering = False
        return pair

    def _choose_lane(self, name: str, event: Any) -> None:
        if not self._offering:
            # Choosing the other axis's lane swaps the two.
            chosen = {key: event.old if s.value == event.new else s.value for key, s in self._lanes.items()}
            self.param.update(chosen | {name: event.new})

    def _draw(self, snapshot: Snapshot, results: Results) -> None:
        for name, result in results.items():
            if isinstance(result, str):
                self.cards[name].clear(result)
            elif result is not self.cards[name].data:
                self.cards[name].show(result)
        self._delivered = plane = results["landscape"]
        draft = not isinstance(plane, str) and plane.sizes["a"] < self.resolution
        self.cards["landscape"].hint = f"a draft of {_DRAFT} points a side" if draft else _HINT
        if "curvature" in results:
            self._curved = snapshot


def _survey(
    snapshot: Snapshot, options: dict[str, Any], resolutions: list[int], job: Job, *, curvature: bool
) -> Results:
    """A draft of the landscape comes first, then the curvature, then the landscape in full."""
    results: Results = {}
    for resolution in resolutions:
        results = results | {"landscape": _landscape(snapshot, options, resolution, job)}
        job.report(partial=results)
        if curvature and "curvature" not in results:
            progress = partial(job.report, text="Curvature…")
            found = lane_curvature(
                snapshot.model, snapshot.data, off=snapshot.off, by="auto", progress=progress
            )
            results = results | {"curvature": found}
            job.report(partial=results)
    return results


def _landscape(snapshot: Snapshot, options: dict[str, Any], resolution: int, job: Job) -> xr.Dataset | str:
    epochs, path = snapshot.path() if options["plane"] == "path" else (None, None)
    try:
        result = loss_landscape(
            snapshot.model,
            snapshot.data,
            off=snapshot.off,
            path=path,
            resolution=resolution,
            progress=partial(job.report, text="Landscape…"),
            **options,
        )
    except LanesError as error:  # a network of one lane, or a path that has not begun
        return str(error)
    return result if epochs is None else result.assign_coords(epoch=("step", epochs))
