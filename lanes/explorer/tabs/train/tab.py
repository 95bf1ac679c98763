"""The main view: the network, its losses, and the four analyses of the seed shown."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import panel as pn
from bokeh.events import Tap

from lanes.analysis.ablation import lane_ablation
from lanes.analysis.classes import confusion_matrix
from lanes.analysis.contributions import lane_contributions
from lanes.analysis.error_map import error_map
from lanes.analysis.gradients import activation_gradients
from lanes.analysis.prediction_errors import is_measured, prediction_errors
from lanes.data.catalogue import SOURCES
from lanes.data.dataset import Data
from lanes.data.sets.pictures import psnr
from lanes.data.tasks import Task
from lanes.explorer.state.live import Snapshot
from lanes.explorer.state.viewport import Slice
from lanes.explorer.tabs.base import Tab
from lanes.explorer.tabs.train.diagram import Diagram
from lanes.explorer.tabs.train.picture import picture
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.errors import ErrorCards
from lanes.explorer.widgets.scores import LABELS, score_text, scores
from lanes.explorer.widgets.style import css_grid, stack
from lanes.plots.base.style import number
from lanes.utils.text import shortened
from lanes.utils.watching import stoppable

_QUICK_WORK = 1e8  # weights times samples; beyond it, frames in passing are scored on fewer samples
_QUICK_SAMPLES = 1000
_LAYOUT = Path(__file__).with_name("train.css").read_text(encoding="utf-8")
_WRONG_INPUTS = "The link's inputs are not two of this data set's. Choose them above the network."
_ERROR_MAP = "Error map", "{}: bright is wrong"
_PREDICTIONS = "Predictions", "{}, against the truth"


def _analyse(
    shown: Snapshot, parts: Sequence[str], where: Slice, target: str, passing: bool
) -> dict[str, Any]:
    """The diagram's picture, the scores, and the analyses named in `parts`."""
    model, data, network = shown.model, shown.data, shown.model.network
    heavy = network.parameters * len((data.ood or data.test).y) > _QUICK_WORK
    samples = _QUICK_SAMPLES if heavy and passing else None
    resolution = (36 if heavy else 56) if passing else (64 if heavy else 96)
    if data.picture_size and not heavy:
        resolution = max(data.picture_size)
    plane: dict[str, Any] = dict(where, resolution=resolution, target=target if data.schema.targets else 0)
    on_table = (isinstance(shown.settings.data, Data) and not data.picture_size) or is_measured(data)
    measure = confusion_matrix if data.schema.task.classifies else prediction_errors
    steps = {
        "picture": lambda: picture(shown, **where),
        "scores": lambda: scores(model, data, shown.off, samples),
        "errors": lambda: error_map(model, data, off=shown.off, **plane),
        "contributions": lambda: lane_contributions(model, data, off=shown.off, by="auto", **plane),
        "gradients": lambda: activation_gradients(model, data, off=shown.off, by="auto"),
        "ablation": lambda: lane_ablation(model, data, off=shown.off, samples=samples),
        "in_units": lambda: measure(model, data, off=shown.off) if on_table else None,
    }
    return {name: steps[name]() for name in stoppable(("picture", "scores", "in_units", *parts))}


class TrainTab(Tab):
    key = "train"
    title = "Train"
    summary = (
        "A network whose lanes have different activations, as it learns. Change anything and it retrains."
    )
    follows = ("snapshot", "view_range", "inputs", "target", "moving")

    def build(self) -> pn.viewable.Viewable:
        self.diagram = Diagram(self.state)
        card = partial(PlotCard, height="100%")
        self.network = card("Network", content=self.diagram)
        self.curves = card("Loss", "pick a curve to show that seed", kind="curves", svg=True)
        self.cards = {
            "errors": card(*_ERROR_MAP),
            "contributions": card("Contributions", shape=(860, 220), if_narrow={"width": 340, "height": 300}),
            "ablation": card("Ablation", "how much the model needs each lane", svg=True),
            "gradients": card("Gradients", "at each lane; ◆ times its activation", svg=True),
        }
        # What each card shows, the stalest first.
        self._showing: dict[str, Snapshot | None] = dict.fromkeys(self.cards)
        self.diagram.draw_controls()
        cards = self.network, self.curves, *self.cards.values()
        self.errors = ErrorCards(self.state.viewport, "this seed")
        return stack(css_grid(cards, _LAYOUT, {}), self.errors.layout)

    def tick(self) -> None:
        """The curves are cheap, so they do not wait for the analyses of the frame before."""
        player, shown = self.state.player, self.state.player.fresh
        self.diagram.draw_controls()
        if shown is not None and self.changed("curves", shown):
            self._chart(shown)
        elif shown is None and (player.snapshot is None or player.status == "Stopped"):
            self.curves.clear("Nothing was trained." if player.status == "Stopped" else player.status)
            self.diagram.plan = {}
            self.network.param.update(hint="", formats=[])
            for card in self.cards.values():
                card.clear(" ")
            self.errors.show(None)
        if player.moving and shown is not None and self._behind(shown):
            self.invalidate()  # between the frames of a slow training, all cards catch up
        super().tick()

    def refresh(self) -> None:
        state, shown = self.state, self.state.player.fresh
        if shown is None:
            return
        self._check_inputs(shown)
        where, passing = state.viewport.plane, state.player.moving
        target = state.viewport.target_among(shown.data.schema.task.output_names)
        if self.changed("plane", where, target):
            self._showing = dict.fromkeys(self.cards)
        parts = self._next_parts(shown) if passing else list(self.cards)
        if self.changed("picture", shown) or parts:
            analyse = partial(_analyse, shown, parts, where, target, passing)
            self.compute(analyse, partial(self._draw, shown, target, passing))

    def _behind(self, shown: Snapshot) -> list[str]:
        """The cards on screen that show something else, the stalest first."""
        return [name for name, old in self._showing.items() if old is not shown and self.cards[name].in_view]

    def _next_parts(self, shown: Snapshot) -> list[str]:
        """While one run trains, the cards take turns, so that each frame is quick to paint."""
        behind = {name: self._showing[name] for name in self._behind(shown)}
        same = shown.settings, shown.off
        others = [name for name, drawn in behind.items() if not drawn or (drawn.settings, drawn.off) != same]
        return others or list(behind)[:1]

    def _check_inputs(self, shown: Snapshot) -> None:
        """A link's inputs cannot be checked until its data has loaded."""
        inputs = self.state.viewport.inputs
        if len(set(inputs) & set(shown.data.schema.inputs)) != len(inputs) or inputs[2:]:
            self.state.viewport.inputs = []
            self.state.messages.say(_WRONG_INPUTS, "error")

    def _chart(self, shown: Snapshot) -> None:
        first = self.curves.plot is None
        loss = Task.of(shown.data.schema, vars(shown.settings)).loss_name
        self.curves.show(shown.result.runs.assign_attrs(run=shown.run, epoch=shown.epoch, loss=loss))
        if first:
            self.curves.plot.figure.on_event(Tap, self._pick)

    def _pick(self, tap: Tap) -> None:
        run = self.curves.plot.nearest_run(tap.x, tap.y)
        if run is not None and run < self.state.setup.seeds:
            self.state.player.run = run

    def _title_cards(self, shown: Snapshot, found: dict[str, Any]) -> None:
        if "errors" in found:
            title, hint = _ERROR_MAP if found["errors"].attrs["plot"] == "error_map" else _PREDICTIONS
            self.cards["errors"].param.update(title=title, hint=hint)
        source = SOURCES.get(shown.settings.data) if isinstance(shown.settings.data, str) else None
        target = f"; the target is {source.summary}" if source and source.group == "synthetic" else ""
        self.cards["contributions"].hint = f"{{}}{target}"

    def _draw(self, shown: Snapshot, target: str, passing: bool, found: dict[str, Any]) -> None:
        network = shown.model.network
        self.diagram.draw(found["picture"])
        self.network.show(found["picture"].numbers)
        self.network.hint = f"{network.parameters:,} parameters · press a lane to switch it off"
        for name in found.keys() & self.cards.keys():
            self.cards[name].show(found[name])
            del self._showing[name]
            self._showing[name] = shown
        self._title_cards(shown, found)
        runs = shown.result.runs.variables
        figures: list[list[str]] = []
        for name, value in found["scores"].items():
            remark, label = "", LABELS[name]
            if name != "train_loss" and len(shown.result.settings) > 1:
                others = np.nan_to_num(runs[name].values, nan=np.inf, posinf=np.inf)
                remark = f"median {score_text(name, np.median(others))}"
            if not figures:  # once is enough, and the card is narrow
                label += f", seed {shown.settings.seed}" + (f", {len(shown.off)} off" if shown.off else "")
            figures.append([label, score_text(name, value), remark])
        if shown.data.picture_size:
            figures.insert(1, ["Test PSNR", f"{psnr(found['scores']['test_loss']):.1f} dB", ""])
        errors = found["in_units"]
        if errors is None or not passing or self.errors.in_view:
            self.errors.show(errors)
        if errors is not None and "rmse" in errors:
            own = errors.sel(target=target, predictor="network")
            rmse = f"{number(own['rmse'].item())} {own['unit'].item()}".strip()
            figures.insert(1, [f"RMSE of {shortened(target, 16)}", rmse, f"R² {own['r2'].item():z.3f}"])
        self.curves.figures = figures
