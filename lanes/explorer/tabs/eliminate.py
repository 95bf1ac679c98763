"""The Eliminate tab: Lane-Loss while the network trains, then a cut, stage by stage."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import panel as pn
import param
import xarray as xr

from lanes.analysis.error_map import error_map
from lanes.analysis.lane_choice import chosen_lanes, unit_contributions
from lanes.declarations.kinds import Number
from lanes.declarations.settings import FADE, LANE_LOSSES, SETTINGS
from lanes.elimination.stages import Elimination, eliminate
from lanes.errors import LanesError
from lanes.explorer.state.live import Snapshot
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer, Results, Tab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.models.module import LaneNet
from lanes.plots.style import number
from lanes.training.cuts import check_choice
from lanes.training.settings import Settings

_STAGES = {
    "trained": "before the cut",
    "deleted": "lanes just taken out",
    "refitted": "by least squares",
    "fine-tuned": "the result",
    "control": "uncut, trained as long",
}
_OFF = "off"
_LANE_LOSS = (
    "Or let training choose. With fade it ends on one lane in each module. The others are the thesis's "
    "penalties, which pick a lane but leave the rest in use."
)
_MOST_RUNS = 50


class _Cut(NamedTuple):
    """An elimination of the model that `origin` describes, with each stage's error map."""

    origin: str
    result: Elimination
    maps: dict[str, xr.Dataset]


class EliminateTab(Tab):
    key = "eliminate"
    title = "Eliminate"
    summary = "Cut the network down to one lane in each module, and see what that costs."
    follows = ("snapshot", "settings")
    link = ("control",)

    keep = param.List([], item_type=str, doc="The lanes to keep; a module with none named keeps its best")
    control = param.Boolean(True, label="Train it uncut too, as a control")

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self._cuts: dict[Settings, list[_Cut]] = {}  # by run, the one cut longest ago first
        self._cutting: Settings | None = None
        self._drawn: _Cut | None = None

    @property
    def cuts(self) -> list[_Cut]:
        """Those of the run shown. Its later epochs leave them be."""
        shown = self.state.player.snapshot
        return self._cuts.get(shown.settings, []) if shown is not None else []

    def build(self) -> pn.viewable.Viewable:
        self._lane_loss = {
            "lane_loss": pn.widgets.Select(label="Lane-Loss", options=[_OFF, *LANE_LOSSES, FADE], width=115),
            "lane_alpha": _number_input("lane_alpha", "α", step=1e-5, format="0[.][0000000000]", width=95),
            "lane_alpha_growth": _number_input("lane_alpha_growth", "α growth", step=0.05, width=80),
        }
        for name, widget in self._lane_loss.items():
            self.on_edit(widget, partial(self._change, name))
        self._keep = pn.widgets.CheckButtonGroup.from_param(
            self.param.keep, options=[], align="end", description=None
        )
        self._cut_button = self.button("Eliminate", self.eliminate, primary=True)
        self._undo = self.button("Undo", self.undo)
        self._save = self.download_button("stages", "eliminated")
        self._status = Paragraph(styles={"flex-basis": "100%", "font-weight": "600"})

        card = partial(PlotCard, height="max(280px, 50vh - 110px)", svg=True)
        self.cards = {
            "stages": card("Stages", "loss and size"),
            "shares": card("Lane shares", "by epoch", kind="lane_shares"),
            "chosen": card("Chosen", "over all seeds"),
            "units": card("Units and lanes", note="Computing…"),
        }
        self.maps = {stage: card(stage.capitalize(), hint, svg=False) for stage, hint in _STAGES.items()}
        trained, deleted, refitted, tuned, uncut = self.maps.values()
        self._result = style.grid(self.cards["stages"], trained, tuned, columns="4fr 3fr 3fr")
        self._steps = style.grid(deleted, refitted, uncut)
        self._choices = style.grid(self.cards["shares"], self.cards["chosen"], columns="3fr 2fr")
        control = self.check("control", 230)
        actions = self._cut_button, self._keep, control, self._undo, self._save, self.progress
        return style.stack(
            style.toolbar(*actions, self._status),
            self._result,
            self._steps,
            style.toolbar(
                *self._lane_loss.values(), Paragraph(_LANE_LOSS, muted=True, align="end", min_width=300)
            ),
            self._choices,
            self.cards["units"],
        )

    def refresh(self) -> None:
        self._sync_controls(self.shown)
        if (cut := self.cuts[-1] if self.cuts else None) is not self._drawn:
            self._drawn = cut
            self._draw_cut()
        self.compute(partial(_inspect, self.shown), self.fill_cards)

    def close(self) -> None:
        self._cuts, self._drawn, self._cutting = {}, None, None

    def stopped(self) -> None:
        self.invalidate()

    def offer(self) -> ModelOffer | None:
        if not self.cuts:
            return None
        result = self.cuts[-1].result
        return ModelOffer(f"Model cut to {', '.join(result.kept[0])}", "cut", result.model())

    def eliminate(self) -> None:
        """Cut the model shown, or cut further what the last cut left."""
        state = self.state
        if not state.has_data:
            raise LanesError("The network has not begun to train. Try again in a moment.")
        snapshot, keep = self.shown, list(self.keep) or None
        model = self._model(snapshot)
        check_choice(model.network, keep, None)
        first = f"Seed {snapshot.settings.seed} at epoch {snapshot.epoch}"
        origin = self.cuts[-1].origin if self.cuts else first
        epochs = min(2 * (snapshot.settings.epochs or 1), state.limits.epochs)
        cut = partial(eliminate, keep=keep, control=self.control, epochs=epochs, **state.setup.computing)
        view = state.viewport.plane

        def work() -> _Cut:
            result = cut(model, snapshot.data, threads=1)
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
        return self.busy and self.shown.settings == self._cutting

    def _add(self, run: Settings, cut: _Cut) -> None:
        cuts = [*self._cuts.pop(run, []), cut]
        self._cuts = {other: some for other, some in self._cuts.items() if some} | {run: cuts}
        while len(self._cuts) > 1 and (
            len(self._cuts) > _MOST_RUNS or self._weights() > self.state.limits.weights
        ):
            del self._cuts[oldest := next(iter(self._cuts))]
            self.state.messages.say(
                f"To make room, the cuts of seed {oldest.seed} of {oldest.model} were dropped."
            )
        self.invalidate()

    def _weights(self) -> int:
        return sum(int(cut.result.runs["parameters"].sum()) for cuts in self._cuts.values() for cut in cuts)

    def _model(self, snapshot: Snapshot) -> LaneNet:
        return self.cuts[-1].result.model() if self.cuts else snapshot.model

    def _change(self, name: str, value: str | float | None) -> None:
        self.invalidate()  # which puts a refused value back
        self.state.setup.change(**{name: None if value == _OFF else value})

    def _sync_controls(self, snapshot: Snapshot) -> None:
        settings, network = self.state.setup.settings, self._model(snapshot).network
        for name, widget in self._lane_loss.items():
            value, idle = getattr(settings, name), SETTINGS[name].is_idle(vars(settings))
            self.put(widget, value=_OFF if value is None else value, disabled=idle)
        if self._keep.options != (names := list(network.lane_names)):
            self.keep = []
            self._keep.options = names
        self._result.visible = self._steps.visible = bool(self.cuts)
        self._choices.visible = settings.lane_loss is not None
        several = len(network.lanes) > len(network.modules)
        self._keep.disabled = not several
        self._cut_button.disabled = self.busy or not several
        self._undo.disabled = not (self.cuts or self._cutting_shown)
        self._save.disabled = not self.cuts
        if self.cuts:
            text = _describe(self.cuts[-1])
        elif several:
            text = (
                "Press Eliminate. It finds the best lanes by validation loss, unless you mark those to keep."
            )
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
                card.clear(" ")
            return
        cut = self.cuts[-1]
        self.cards["stages"].show(cut.result.runs.drop_dims("candidate"))
        for stage, card in self.maps.items():
            card.fill(cut.maps.get(stage, "Not run."))
        if cut.maps["trained"].attrs["plot"] == "error_map":  # one colour must mean one error in all maps
            mappers = [self.maps[stage].plot.scale.mapper for stage in cut.maps]
            shared = {"low": min(m.low for m in mappers), "high": max(m.high for m in mappers)}
            for mapper in mappers:
                mapper.update(**shared)


def _number_input(setting: str, label: str, **look: object) -> pn.widgets.FloatInput:
    low, high = cast(Number, SETTINGS[setting].kind)
    return pn.widgets.FloatInput(label=label, start=low, end=high, **look)


def _inspect(snapshot: Snapshot) -> Results:
    runs, model = snapshot.result.runs, snapshot.model
    results: Results = {"units": unit_contributions(model, snapshot.data, samples=500)}
    if "lane_share" not in runs or runs["lane_share"].isnull().all():
        why = "No epoch has finished." if "lane_share" in runs else "Choose a Lane-Loss criterion."
        return results | {"shares": why, "chosen": why}
    return results | {"shares": runs[["lane_share"]].isel(run=snapshot.run), "chosen": chosen_lanes(runs)}


def _describe(cut: _Cut) -> str:
    run = cut.result.runs.isel(run=0).sel(stage=["trained", "fine-tuned"])
    (many, few), (before, after) = run["parameters"].values, run["test_loss"].values
    return (
        f"{cut.origin}, cut to {', '.join(cut.result.kept[0])}: {few:,} of {many:,} parameters. "
        f"Test loss {number(before)} before, {number(after)} after."
    )
