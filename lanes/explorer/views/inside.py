"""The Inside tab: what each lane's units do, and for classifiers what each lane is for."""

from functools import partial
from typing import Any

import panel as pn
import param
import xarray as xr

from lanes.analysis.ablation import lane_ablation
from lanes.analysis.classes import confusion_matrix
from lanes.analysis.contributions import class_contributions
from lanes.analysis.histograms import activation_histograms
from lanes.analysis.images import lane_images
from lanes.analysis.probe import SAMPLES
from lanes.analysis.shapes import learnt_shapes
from lanes.explorer import style
from lanes.explorer.card import Card
from lanes.explorer.components import Text
from lanes.explorer.editing import network_of
from lanes.explorer.jobs import Job
from lanes.explorer.live import Snapshot
from lanes.explorer.view import View

_GROUPINGS = {"Automatic": "auto", "Lane": "lane", "Activation": "activation"}
_SPLITS = {"Test": "test", "Training": "train", "Out of range": "ood"}
_ROW_PIXELS = 95
_HINT = "dead: units that never vary; saturated: values in a flat tail"


class Inside(View):
    title = "Inside"
    summary = (
        "How each lane's activations are spread, the shapes that they learn, and each lane's part in a class."
    )
    link = ("by", "split")

    by: Any = param.Selector(objects=_GROUPINGS, label="Group units by")
    split: Any = param.Selector(objects=_SPLITS, label="Samples")

    def build(self) -> pn.viewable.Viewable:
        wait, height = "Computing…", "max(270px, 34vh)"
        self.cards = {
            "histograms": Card("Activation histograms", _HINT, height=height, svg=True, note=wait),
            "shapes": Card(
                "Learnt shapes", "each unit's own activation, named layer.unit", svg=True, note=wait
            ),
            "confusion": Card("Confusion matrix", height=height, svg=True, note=wait),
            "classes": Card("Contribution by class", height=height, svg=True, note=wait),
            "accuracy": Card("Accuracy lost", height=height, svg=True, note=wait),
            "images": Card("What lanes look for", "first-layer weights and input saliency", note=wait),
        }
        self._classes = style.grid(*(self.cards[name] for name in ("confusion", "classes", "accuracy")))
        self._remark = Text(muted=True, align="end", min_width=300)
        selects = [pn.widgets.Select.from_param(self.param[name], width=150) for name in self.link]
        self._arrange(self.state.snapshot)
        return style.stack(
            style.toolbar(*selects, self._remark),
            self.cards["shapes"],
            self._classes,
            self.cards["images"],
            self.cards["histograms"],
        )

    def refresh(self) -> None:
        snapshot = self.state.snapshot
        assert snapshot is not None
        split = self.split if self.split in snapshot.data.splits else "test"
        self.compute(partial(_analyse, snapshot, self.by, split), partial(self._draw, snapshot, split))

    def _draw(self, snapshot: Snapshot, split: str, results: dict[str, xr.Dataset]) -> None:
        self._arrange(snapshot)
        rows = int(results["histograms"]["dead"].notnull().sum("lane").max())
        least = "0px" if snapshot.data.schema.classes else "100vh - 270px"
        self.cards["histograms"].resize(f"max({110 + _ROW_PIXELS * rows}px, {least})")
        for name, result in results.items():
            self.cards[name].show(result)
        if "shapes" in results:
            card = self.cards["shapes"]
            card.resize(f"{max(270, 100 + _ROW_PIXELS * card.plot.rows)}px")
        if "images" in results:
            card, sizes = self.cards["images"], results["images"].sizes
            card.resize(f"max(270px, {90 + _ROW_PIXELS * sizes['lane']}px)")
            card.plot.figure.max_width = 200 + _ROW_PIXELS * (sizes["rank"] + 1)  # keeps them about square
        lacking = (
            ""
            if split == self.split
            else " This data set has no out-of-range samples, so these are the test's."
        )
        self._remark.text = f"Seed {snapshot.settings.seed} at epoch {snapshot.epoch}.{lacking}"

    def _arrange(self, snapshot: Snapshot | None) -> None:
        self._classes.visible = snapshot is not None and bool(snapshot.data.schema.classes)
        learnable = snapshot is not None and network_of(snapshot.settings).shape_parameters > 0
        self.cards["shapes"].visible = learnable
        self.cards["images"].visible = snapshot is not None and snapshot.data.image_shape is not None


def _analyse(snapshot: Snapshot, by: str, split: str, job: Job) -> dict[str, xr.Dataset]:
    analyses = {"histograms": partial(activation_histograms, by=by)}
    if snapshot.data.schema.classes:
        # Whole splits are slow to score many times a second, so a sample serves until training ends.
        samples = None if snapshot.finished else SAMPLES
        analyses["confusion"] = partial(confusion_matrix, samples=samples)
        analyses["classes"] = partial(class_contributions, by=by)
        analyses["accuracy"] = partial(lane_ablation, samples=samples)
    if snapshot.data.image_shape is not None:
        analyses["images"] = partial(lane_images, by=by, units=11)
    results = {"shapes": learnt_shapes(snapshot.model)} if snapshot.model.network.shape_parameters else {}
    for name, analysis in analyses.items():
        job.checkpoint()
        results[name] = analysis(snapshot.model, snapshot.data, off=snapshot.off, split=split)
    return results
