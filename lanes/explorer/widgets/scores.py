"""The figures that sum a model up."""

import numpy as np

from lanes.analysis.ablation import lane_ablation
from lanes.data.dataset import Data
from lanes.models.module import LaneNet
from lanes.plots.base.style import number

LABELS = {
    "test_loss": "Test loss",
    "ood_loss": "OOD loss",
    "accuracy": "Test accuracy",
    "train_loss": "Training loss",
}


def scores(model: LaneNet, data: Data, off: tuple[int, ...], samples: int | None = None) -> dict[str, float]:
    """Those of `LABELS` that apply to the data, with these lanes off."""
    found = {}
    for split in ("test", "ood", "train"):
        if split in data.splits:
            outcome = lane_ablation(model, data, off=off, sets=[], split=split, samples=samples).variables
            found[f"{split}_loss"] = float(outcome["loss"].values[-1])
            if split == "test" and "accuracy" in outcome:
                found["accuracy"] = float(outcome["accuracy"].values[-1])
    return found


def score_text(name: str, value: float) -> str:
    if name == "r2" and abs(value) < 100:
        return f"{value:z.3f}"
    return f"{value:.1%}" if name == "accuracy" and np.isfinite(value) else number(value)
