"""The Eliminate tab: Lane-Loss while the network trains, then a cut, stage by stage."""

from functools import partial
from typing import NamedTuple, cast

import panel as pn
import param
import xarray as xr

from lanes.analysis.error_map import error_map
from lanes.analysis.lane_choice import chosen_lanes, unit_contributions
from lanes.data.dataset import Data
from lanes.declarations.kinds import Number
from lanes.declarations.settings import FADE, LANE_LOSSES, SETTINGS
from lanes.elimination.cuts import check_choice
from lanes.elimination.stages import Elimination, eliminate
from lanes.explorer.state.edits import read_edits
from lanes.explorer.state.live import Snapshot
from lanes.explorer.state.results import Origin
from lanes.explorer.state.viewport import Slice
from lanes.explorer.tabs.base import CardContents, ModelOffer
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.models.module import LaneNet
from lanes.plots.base.style import number
from lanes.utils.errors import LanesError

_STAGES = {
    "trained": "before the cut",
    "deleted": "lanes just taken out",
    "refitted": "by least squares",
    "fine-tuned": "the result",
    "control": "uncut, trained as long",
}
_OFF = "off"
_UNCUT = "Press Eliminate. It finds the best lanes by validation loss, unless you mark those to keep."
_NO_CHOICE = "This network has one lane per module. Choose a layout with several, such as D or DQL."
_LANE_LOSS = (
    "Or let training choose. With fade it ends on one lane in each module. The others are the thesis's "
    "penalties, which pick a lane but leave the rest in use."
)


class _Cut(NamedTuple):
    """An elimination, and words for the model with which the first cut of its run began."""

    start: str
    result: Elimination


class EliminateTab(ResultTab[tuple[_Cut, ...]]):
    """Its result is a run's cuts, each made of what the one before left."""

    key = "eliminate"
    title = "Eliminate"
    summary = "Cut the network down to one lane in each module, and see what that costs."
    follows = ("snapshot", "settings", "view_range", "inputs", "target")
    link = ("control",)

    keep = param.List([], item_type=str, doc="The lanes to keep; a module with none named keeps its best")
    control = param.Boolean(True, label="Train it uncut too, as a control")

    def origin(self) -> Origin | None:
        """Cuts belong to a run with its edited weights. Its later epochs leave them be."""
        if (shown := self.state.player.fresh) is None:
            return None
        return Origin.of(self.key, shown.settings, edits=[str(edit._replace(run=0)) for edit in shown.edits])

    def restore(self, origin: Origin) -> None:
        assert origin.settings is not None
        self.state.open(origin.settings, self.key)
        player, edits = self.state.player, read_edits(origin.options["edits"])
        player.edits = [str(edit._replace(run=player.run)) for edit in edits]

    @property
    def cuts(self) -> tuple[_Cut, ...]:
        return self.result or ()

    def build(self) -> pn.viewable.Viewable:
        self._lane_loss = {
            "lane_loss": pn.widgets.Select(label="Lane-Loss", options=[_OFF, *LANE_LOSSES, FADE], width=115),
            "lane_alpha": _number_input("lane_alpha", "α", step=1e-5, format="0[.][0000000000]", width=95),
            "lane_alpha_growth": _number_input("lane_alpha_growth", "α growth", step=0.05, width=80),
        }
        for name, widget in self._lane_loss.items():
            self.on_edit(widget, partial(self._change, name))
        self._keep = pn.widgets.CheckButtonGroup(options=[], align="end")
        self.on_edit(self._keep, partial(setattr, self, "keep"))
        self._cut_button = self.button("Eliminate", self.eliminate, primary=True)
        self._undo = self.button("Undo", self.undo)
        self._save = self.download_button("stages", "eliminated")
        self.status = Paragraph(strong=True, styles={"flex-basis": "100%"})

        card = partial(PlotCard, height="max(280px, 50vh - 110px)", svg=True)
        self.cards = {
            "stages": card("Stages", "loss and size"),
            "shares": card("Lane shares", "by epoch", kind="lane_shares"),
            "chosen": card("Chosen", "over all seeds"),
            "units": card("Units and lanes", note="Computing…"),
        }
        self.maps = {stage: card(stage.capitalize(), hint, svg=False) for stage, hint in _STAGES.items()}
        trained, deleted, refitted, tuned, uncut = self.maps.values()
        self._result = style.grid(self.cards["stages"], trained, tuned, columns="4fr 3fr 3fr", visible=False)
        self._steps = style.grid(deleted, refitted, uncut, visible=False)
        self._choices = style.grid(self.cards["shares"], self.cards["chosen"], columns="3fr 2fr")
        actions = self._cut_button, self._keep, self.check("control"), self._undo, self._save, self.progress
        advice = Paragraph(_LANE_LOSS, muted=True, align="end", min_width=300)
        return style.stack(
            style.toolbar(*actions, self.target_menu, self.kept_menu, self.status),
            self._result,
            self._steps,
            style.toolbar(*self._lane_loss.values(), advice),
            self._choices,
            self.cards["units"],
        )

    def refresh(self) -> None:
        if (shown := self.state.player.fresh) is None:
            return  # the page fades the cards until the new training's first frame
        self._sync_controls(shown)
        self.compute(partial(_inspect, shown), self.fill_cards)
        cut = self.cuts[-1].result if self.cuts else None
        if self.changed("stages", cut):
            self._draw_stages(cut)
        if cut is not None:
            where, target = self.state.viewport.plane, self.state.target or 0
            self.aside("maps", _maps, self._draw_maps, cut, shown.data, where, target)

    def offers(self) -> list[ModelOffer]:
        last = [cut.result for cut in self.cuts[-1:]]
        return [ModelOffer(f"Model cut to {', '.join(each.kept[0])}", "cut", each.model()) for each in last]

    def eliminate(self) -> None:
        """Cut the model shown, or cut further what the last cut left."""
        state = self.state
        if not state.has_data:
            raise LanesError("The network has not begun to train. Try again in a moment.")
        snapshot, keep, earlier = self.shown, list(self.keep) or None, self.cuts
        model = self._model(snapshot)
        check_choice(model.network, keep, None)
        start = earlier[0].start if earlier else f"Seed {snapshot.settings.seed} at epoch {snapshot.epoch}"
        epochs = min(2 * (snapshot.settings.epochs or 1), state.limits.epochs)
        cut = partial(eliminate, keep=keep, control=self.control, epochs=epochs, **state.setup.computing)
        self.produce(lambda: (*earlier, _Cut(start, cut(model, snapshot.data, threads=1))))

    def undo(self) -> None:
        """Undo the last step, which may be a cut still under way."""
        origin, rest = self.origin(), self.cuts[:-1]
        if self.producing:
            self.cancel()
        elif origin and rest:
            self.state.results.put(origin, rest)
        elif origin:
            self.state.results.remove(origin)
        self.invalidate()

    def _model(self, snapshot: Snapshot) -> LaneNet:
        return self.cuts[-1].result.model() if self.cuts else snapshot.model

    def _change(self, name: str, value: str | float | None) -> None:
        self.invalidate()  # which puts a refused value back
        self.state.setup.change(**{name: None if value == _OFF else value})

    def _sync_controls(self, snapshot: Snapshot) -> None:
        settings, network = self.state.setup.settings, self._model(snapshot).network
        several = len(network.lanes) > len(network.modules)
        for name, widget in self._lane_loss.items():
            value, idle = getattr(settings, name), SETTINGS[name].is_idle(vars(settings))
            self.put(widget, value=_OFF if value is None else value, disabled=idle)
        if self.changed("lanes", names := list(network.lane_names)):
            self.keep = []
        self.put(self._keep, options=names, value=self.keep, disabled=not several)
        self._choices.visible = settings.lane_loss is not None
        self._cut_button.disabled = self.busy or not several
        self._undo.disabled = not (self.cuts or self.producing)
        self._save.disabled = not self.cuts
        self.status.text = _describe(self.cuts[-1]) if self.cuts else _UNCUT if several else _NO_CHOICE

    def _draw_stages(self, cut: Elimination | None) -> None:
        self.forget("maps")
        self._result.visible = self._steps.visible = cut is not None
        self.cards["stages"].fill(" " if cut is None else cut.runs.drop_dims("candidate"))
        for card in self.maps.values():
            card.clear("Computing…")

    def _draw_maps(self, maps: dict[str, xr.Dataset]) -> None:
        for stage, card in self.maps.items():
            card.fill(maps.get(stage, "Not run."))
        if maps["trained"].attrs["plot"] == "error_map":  # one colour must mean one error in all maps
            mappers = [self.maps[stage].plot.scale.mapper for stage in maps]
            shared = {"low": min(m.low for m in mappers), "high": max(m.high for m in mappers)}
            for mapper in mappers:
                mapper.update(**shared)


def _number_input(setting: str, label: str, **look: object) -> pn.widgets.FloatInput:
    low, high = cast(Number, SETTINGS[setting].kind)
    return pn.widgets.FloatInput(label=label, start=low, end=high, **look)


def _maps(cut: Elimination, data: Data, where: Slice, target: str | int) -> dict[str, xr.Dataset]:
    return {stage: error_map(model, data, **where, target=target) for stage, model in cut.models[0].items()}


def _inspect(snapshot: Snapshot) -> CardContents:
    runs, model = snapshot.result.runs, snapshot.model
    results: CardContents = {"units": unit_contributions(model, snapshot.data, samples=500)}
    if "lane_share" not in runs or runs["lane_share"].isnull().all():
        why = "No epoch has finished." if "lane_share" in runs else "Choose a Lane-Loss criterion."
        return results | {"shares": why, "chosen": why}
    return results | {"shares": runs[["lane_share"]].isel(run=snapshot.run), "chosen": chosen_lanes(runs)}


def _describe(cut: _Cut) -> str:
    run = cut.result.runs.isel(run=0).sel(stage=["trained", "fine-tuned"])
    (many, few), (before, after) = run["parameters"].values, run["test_loss"].values
    return (
        f"{cut.start}, cut to {', '.join(cut.result.kept[0])}: {few:,} of {many:,} parameters. "
        f"Test loss {number(before)} before, {number(after)} after."
    )
