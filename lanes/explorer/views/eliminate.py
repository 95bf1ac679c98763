"""The Eliminate tab: Lane-Loss while the network trains, then a cut, stage by stage."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import panel as pn
import param
import xarray as xr

from lanes.analysis.error_map import error_map
from lanes.analysis.lane_choice import chosen_lanes, unit_contributions
from lanes.declarations.settings import LANE_LOSSES
from lanes.elimination.cut import check_choice
from lanes.elimination.stages import Elimination, eliminate
from lanes.errors import LanesError
from lanes.explorer import style
from lanes.explorer.card import Card, file_message
from lanes.explorer.components import Text
from lanes.explorer.jobs import Job
from lanes.explorer.live import Snapshot
from lanes.explorer.state import State
from lanes.explorer.view import Offer, View
from lanes.models.files import model_bytes
from lanes.models.module import LaneNet
from lanes.plots.style import number
from lanes.training.settings import Settings

_STAGES = {
    "trained": "before the cut",
    "deleted": "lanes just taken out",
    "refitted": "by least squares",
    "fine-tuned": "the result",
    "control": "uncut, trained as long",
}
_OFF = "off"
_WAITING = "Press Eliminate."
_MOST_RUNS = 50


class _Cut(NamedTuple):
    """An elimination of the model that `origin` describes, with each stage's error map."""

    origin: str
    result: Elimination
    maps: dict[str, xr.Dataset]


class Eliminate(View):
    title = "Eliminate"
    summary = "Let Lane-Loss choose lanes, then cut the network down and see what each step costs."
    follows = ("snapshot", "settings")
    link = ("control",)

    keep = param.List([], item_type=str, doc="The lanes to keep; a module with none named keeps its best")
    control = param.Boolean(True, label="Control")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._cuts: dict[Settings, list[_Cut]] = {}  # by run, the one cut longest ago first
        self._cutting: Settings | None = None
        self._drawn: _Cut | None = None

    @property
    def cuts(self) -> list[_Cut]:
        """Those of the run shown. Its later epochs leave them be."""
        shown = self.state.snapshot
        return self._cuts.get(shown.settings, []) if shown is not None else []

    def build(self) -> pn.viewable.Viewable:
        self._syncing = False
        self._lane_loss = {
            "lane_loss": pn.widgets.Select(label="Lane-Loss", options=[_OFF, *LANE_LOSSES], width=115),
            "lane_alpha": pn.widgets.FloatInput(
                label="α", start=0, step=1e-5, format="0[.][0000000000]", width=95
            ),
            "lane_alpha_growth": pn.widgets.FloatInput(
                label="α growth", start=0.1, end=10, step=0.05, width=80
            ),
        }
        for name, widget in self._lane_loss.items():
            widget.param.watch(self.guarded(partial(self._change, name)), "value")
        self._keep = pn.widgets.CheckButtonGroup.from_param(
            self.param.keep, options=[], align="end", description=None
        )
        self._buttons = {
            "Eliminate": self.button("Eliminate", self.eliminate, primary=True),
            "Undo": self.button("Undo", self.undo),
            "Download model": self.button("Download model", self.download),
        }
        self._status = Text()

        size: dict[str, Any] = {"height": "max(255px, 50vh - 135px)", "svg": True}
        self.cards = {
            "shares": Card("Lane shares", "Lane-Loss's, by epoch", kind="lane_shares", **size),
            "chosen": Card("Chosen", "over all seeds", **size),
            "units": Card("Units and lanes", "small units can add up", note="Computing…", **size),
            "stages": Card("Stages", "", note=_WAITING, **size),
        }
        small: dict[str, Any] = {"height": "max(235px, 50vh - 175px)", "note": _WAITING}
        self.maps = {stage: Card(stage.capitalize(), hint, **small) for stage, hint in _STAGES.items()}
        control = pn.widgets.Checkbox.from_param(self.param.control, align="end", width=70)
        toolbar = style.toolbar(
            *self._lane_loss.values(), self._keep, control, *self._buttons.values(), self.progress
        )
        return style.stack(
            toolbar,
            self._status,
            style.grid(*self.cards.values(), columns="5fr 3fr 5fr 5fr"),
            style.grid(*self.maps.values()),
        )

    def refresh(self) -> None:
        snapshot = self.state.snapshot
        assert snapshot is not None
        if (cut := self.cuts[-1] if self.cuts else None) is not self._drawn:
            self._drawn = cut
            self._draw_cut()
        self._sync_controls(snapshot)
        self.compute(partial(_inspect, snapshot), self._draw_live)

    def close(self) -> None:
        self._cuts, self._drawn, self._cutting = {}, None, None

    def stopped(self) -> None:
        self.invalidate()

    def offer(self) -> Offer | None:
        if not self.cuts:
            return None
        result = self.cuts[-1].result
        return Offer(f"Model cut to {', '.join(result.kept[0])}", "cut", result.model())

    def eliminate(self) -> None:
        """Cut the model shown, or cut further what the last cut left."""
        state = self.state
        if state.snapshot is None or not state.has_data:
            raise LanesError("The network has not begun to train. Try again in a moment.")
        snapshot, keep = state.snapshot, list(self.keep) or None
        model = self._model(snapshot)
        check_choice(model.network, keep, None)
        origin = (
            self.cuts[-1].origin if self.cuts else f"Seed {snapshot.settings.seed} at epoch {snapshot.epoch}"
        )
        epochs = min(2 * (snapshot.settings.epochs or 1), state.limits.epochs)
        options: dict[str, Any] = {
            "keep": keep,
            "control": self.control,
            "engine": state.engine,
            "device": state.device,
        }
        view: dict[str, Any] = {"view": state.view_range, "inputs": tuple(state.inputs) or None}

        def work(job: Job) -> _Cut:
            result = eliminate(model, snapshot.data, epochs=epochs, threads=1, progress=job.report, **options)
            maps = {stage: error_map(each, snapshot.data, **view) for stage, each in result.models[0].items()}
            return _Cut(origin, result, maps)

        self._cutting = snapshot.settings
        self.start(work, partial(self._add, snapshot.settings))
        self.invalidate()

    def undo(self) -> None:
        """The last step, which may be a cut still under way."""
        if self._cutting_shown:
            self.cancel()
        elif self.cuts:
            self.cuts.pop()
        self.invalidate()

    @property
    def _cutting_shown(self) -> bool:
        shown = self.state.snapshot
        return self.busy and shown is not None and shown.settings == self._cutting

    def _add(self, run: Settings, cut: _Cut) -> None:
        cuts = [*self._cuts.pop(run, []), cut]
        self._cuts = {other: some for other, some in self._cuts.items() if some} | {run: cuts}
        while len(self._cuts) > 1 and (
            len(self._cuts) > _MOST_RUNS or self._weights() > self.state.limits.weights
        ):
            del self._cuts[oldest := next(iter(self._cuts))]
            self.state.say(f"To make room, the cuts of seed {oldest.seed} of {oldest.model} were dropped.")
        self.invalidate()

    def _weights(self) -> int:
        return sum(int(cut.result.runs["parameters"].sum()) for cuts in self._cuts.values() for cut in cuts)

    def download(self) -> None:
        if self.cuts:
            content = model_bytes(self.cuts[-1].result.model())
            self.cards["stages"]._send_msg(file_message("eliminated.safetensors", content))

    def _model(self, snapshot: Snapshot) -> LaneNet:
        return self.cuts[-1].result.model() if self.cuts else snapshot.model

    def _change(self, name: str, event: Any) -> None:
        if not self._syncing:
            self.invalidate()  # which puts a refused value back
            self.state.change(**{name: None if event.new == _OFF else event.new})

    def _sync_controls(self, snapshot: Snapshot) -> None:
        settings, network = self.state.settings, self._model(snapshot).network
        self._syncing = True
        try:
            for name, widget in self._lane_loss.items():
                widget.value = _OFF if getattr(settings, name) is None else getattr(settings, name)
                widget.disabled = name != "lane_loss" and settings.lane_loss is None
        finally:
            self._syncing = False
        if self._keep.options != (names := list(network.lane_names)):
            self.keep = []
            self._keep.options = names
        several = len(network.lanes) > len(network.modules)
        self._keep.disabled = not several
        self._buttons["Eliminate"].disabled = self.busy or not several
        self._buttons["Undo"].disabled = not (self.cuts or self._cutting_shown)
        self._buttons["Download model"].disabled = not self.cuts
        if self.cuts:
            text = _describe(self.cuts[-1])
        elif several:
            text = "Mark the lanes to keep, or none to have each module's best found by validation loss."
        else:
            text = "This network has one lane per module. Choose a layout with several, such as D or DQL."
        self._status.text = text + self._elsewhere(snapshot.settings)

    def _elsewhere(self, shown: Settings) -> str:
        runs = [run for run, cuts in self._cuts.items() if cuts and run != shown]
        names = [
            f"seed {run.seed}" + ("" if replace(run, seed=shown.seed) == shown else " with other settings")
            for run in runs
        ]
        return f" Cuts are kept for {', '.join(dict.fromkeys(names))}: go back to see them." if runs else ""

    def _draw_cut(self) -> None:
        if not self.cuts:
            for card in (self.cards["stages"], *self.maps.values()):
                card.clear(_WAITING)
            return
        cut = self.cuts[-1]
        self.cards["stages"].show(cut.result.runs.drop_dims("candidate"))
        for stage, card in self.maps.items():
            if stage in cut.maps:
                card.show(cut.maps[stage])
            else:
                card.clear("Not run.")
        if cut.maps["trained"].attrs["plot"] == "error_map":  # one colour must mean one error in all maps
            mappers = [self.maps[stage].plot.scale.mapper for stage in cut.maps]
            shared = {"low": min(m.low for m in mappers), "high": max(m.high for m in mappers)}
            for mapper in mappers:
                mapper.update(**shared)

    def _draw_live(self, results: dict[str, xr.Dataset | str]) -> None:
        for name, result in results.items():
            if isinstance(result, str):
                self.cards[name].clear(result)
            else:
                self.cards[name].show(result)


def _inspect(snapshot: Snapshot, job: Job) -> dict[str, xr.Dataset | str]:
    runs, model = snapshot.result.runs, snapshot.model
    results: dict[str, xr.Dataset | str] = {"units": unit_contributions(model, snapshot.data, samples=500)}
    if "lane_share" not in runs:
        return results | dict.fromkeys(("shares", "chosen"), "Choose a Lane-Loss criterion.")
    if runs["lane_share"].isnull().all():
        return results | dict.fromkeys(("shares", "chosen"), "No epoch has finished.")
    return results | {"shares": runs[["lane_share"]].isel(run=snapshot.run), "chosen": chosen_lanes(runs)}


def _describe(cut: _Cut) -> str:
    run = cut.result.runs.isel(run=0).sel(stage=["trained", "fine-tuned"])
    (many, few), (before, after) = run["parameters"].values, run["test_loss"].values
    return (
        f"{cut.origin}, cut to {', '.join(cut.result.kept[0])}: {few:,} of {many:,} parameters. "
        f"Test loss {number(before)} before, {number(after)} after."
    )
