"""The Inside tab: what each lane's units do, and for classifiers what each lane is for."""

from functools import partial

import panel as pn
import xarray as xr

from lanes.analysis.ablation import lane_ablation
from lanes.analysis.classes import confusion_matrix
from lanes.analysis.contributions import class_contributions
from lanes.analysis.histograms import activation_histograms
from lanes.analysis.images import lane_images
from lanes.analysis.probe import SAMPLES
from lanes.analysis.shapes import learnt_shapes
from lanes.explorer.state.editing import network_of
from lanes.explorer.state.live import Snapshot
from lanes.explorer.tabs.base import Tab
from lanes.explorer.tabs.form import choice
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.utils.watching import stoppable

_GROUPINGS = {"Automatic": "auto", "Lane": "lane", "Activation": "activation"}
_SPLITS = {"Test": "test", "Training": "train", "Out of range": "ood"}
_ROW_PIXELS = 95
_NO_OOD = " This data set has no out-of-range samples, so these are the test's."
_HINT = "dead: units that never vary; saturated: values in a flat tail"


class InsideTab(Tab):
    key = "inside"
    title = "Inside"
    summary = (
        "How each lane's activations are spread, the shapes that they learn, and each lane's part in a class."
    )
    link = ("by", "split")

    by = choice("Group units by", _GROUPINGS)
    split = choice("Samples", _SPLITS)

    def build(self) -> pn.viewable.Viewable:
        card = partial(PlotCard, note="Computing…")
        plot = partial(card, height="max(270px, 34vh)", svg=True)
        self.cards = {
            "histograms": plot("Activation histograms", _HINT),
            "shapes": card("Learnt shapes", "each unit's own, named layer.unit; dashed, its start", svg=True),
            "confusion": plot("Confusion matrix"),
            "classes": plot("Contribution by class"),
            "accuracy": plot("Accuracy lost", "with each lane off"),
            "images": card("What lanes look for", "{}"),
        }
        self.cards["images"].param.watch(self.invalidate, "narrow")
        self._classes = style.grid(*(self.cards[name] for name in ("confusion", "classes", "accuracy")))
        self.remark = Paragraph(muted=True, align="end", min_width=300)
        selects = [self.select(name, 150) for name in self.link]
        self._arrange(self.state.player.snapshot)
        return style.stack(
            style.toolbar(*selects, self.remark),
            self.cards["shapes"],
            self._classes,
            self.cards["images"],
            self.cards["histograms"],
        )

    def refresh(self) -> None:
        snapshot = self.shown
        split = self.split if self.split in snapshot.data.splits else "test"
        units = 2 if self.cards["images"].narrow else 11  # as many as stay square
        self.compute(partial(_analyse, snapshot, self.by, split, units), partial(self._draw, snapshot, split))

    def _draw(self, snapshot: Snapshot, split: str, results: dict[str, xr.Dataset]) -> None:
        self._arrange(snapshot)
        rows = int(results["histograms"]["dead"].notnull().sum("lane").max())
        least = "0px" if snapshot.data.schema.task.classifies else "100vh - 270px"
        self.cards["histograms"].resize(f"max({110 + _ROW_PIXELS * rows}px, {least})")
        self.fill_cards(results)
        if "shapes" in results:
            card = self.cards["shapes"]
            card.resize(f"{max(270, 100 + _ROW_PIXELS * card.plot.rows)}px")
        if "images" in results:
            card, sizes = self.cards["images"], results["images"].sizes
            card.resize(f"{110 + (70 if card.narrow else _ROW_PIXELS) * sizes['lane']}px")
            card.plot.figure.max_width = 200 + _ROW_PIXELS * (sizes["rank"] + 1)  # keeps them about square
        lacking = "" if split == self.split else _NO_OOD
        self.remark.text = f"Seed {snapshot.settings.seed} at epoch {snapshot.epoch}.{lacking}"

    def _arrange(self, snapshot: Snapshot | None) -> None:
        self._classes.visible = snapshot is not None and snapshot.data.schema.task.classifies
        learnable = snapshot is not None and network_of(snapshot.settings).shape_parameters > 0
        self.cards["shapes"].visible = learnable
        self.cards["images"].visible = snapshot is not None and snapshot.data.image_shape is not None


def _analyse(snapshot: Snapshot, by: str, split: str, units: int) -> dict[str, xr.Dataset]:
    analyses = {"histograms": partial(activation_histograms, by=by)}
    if snapshot.data.schema.task.classifies:
        # Whole splits are slow to score many times a second, so a sample serves until training ends.
        samples = None if snapshot.finished else SAMPLES
        analyses["confusion"] = partial(confusion_matrix, samples=samples)
        analyses["classes"] = partial(class_contributions, by=by)
        analyses["accuracy"] = partial(lane_ablation, samples=samples)
    if snapshot.data.image_shape is not None:
        analyses["images"] = partial(lane_images, by=by, units=units)
    results = {"shapes": learnt_shapes(snapshot.model)} if snapshot.model.network.shape_parameters else {}
    for name, analysis in stoppable(analyses.items()):
        results[name] = analysis(snapshot.model, snapshot.data, off=snapshot.off, split=split)
    return results
