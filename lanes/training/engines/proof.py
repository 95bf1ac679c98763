"""An engine shows that it works on this machine, by training a few steps beside the oracle."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from lanes.models.activations import BUILT_IN, Activation, definitions_text, typed_among
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.oracle import Plain, train_plainly
from lanes.training.settings import Settings

Start = Callable[[Group, np.ndarray], Engine]

PLAIN = tuple(entry for entry in BUILT_IN if isinstance(entry, Activation))
_EPOCHS = 2


def trials(
    activations: Sequence[Activation] = PLAIN, batch_size: int = 16, batch_norm: bool = False
) -> list[Settings]:
    """Small trainings with a short last batch, which between them take every path of a step."""
    units = "+".join(f"{entry.name}:1" for entry in activations)
    regression = Settings(
        model=f"[{units} > Tanh:3 | Sine:2 > ReLU:2]",
        define=definitions_text(typed_among(activations)),
        samples=3 * batch_size + 5,
        range=(0.5, 2),
        batch_size=batch_size,
        epochs=_EPOCHS,
        lr=1e-3,
    )
    # SGD shows a gradient's size, which Adam hides.
    plain = replace(regression, optimiser="sgd", l1=0.01, l2=0.1, lane_alpha=10)
    return [
        replace(regression, optimiser="adamw", weight_decay=3),
        replace(plain, lane_loss="contribution"),
        replace(plain, data="xor", range=None, lane_loss="variance"),
        *([replace(plain, model="Tanh-Sine(D)", width=6, batch_norm=True)] if batch_norm else []),
    ]


def prove(start: Start, cases: Sequence[Settings]) -> None:
    """Raises `Unusable` unless the engines that `start` makes agree with the oracle."""
    for settings in cases:
        _compare(start, Group.of(settings.runs(2)))


def _compare(start: Start, group: Group) -> None:
    """The last run may stray from the oracle in float64 by a thousandth of the distance that its weights
    moved, plus a few times what the oracle itself loses to float32."""
    before = np.stack([run.build_model().vector() for run in group.runs])
    engine, runs = start(group, before.copy()), np.arange(len(before))
    rates = np.array([run.lr for run in group.runs])
    epochs = [engine.advance(epoch, runs, rates) for epoch in range(group.epochs)]
    exact, rounded = (train_plainly(group.runs[-1], group.epochs, t) for t in (torch.float64, torch.float32))

    def figures(plain: Plain) -> list[np.ndarray]:
        return [plain.model.vector() - before[-1], plain.train_loss, plain.validation_loss]

    found = {
        "weights": engine.weights(best=False)[-1] - before[-1],
        "training losses": np.array([epoch.train_loss[-1] for epoch in epochs]),
        "validation losses": np.array([epoch.validation_loss[-1] for epoch in epochs]),
    }
    for (what, ours), truth, near in zip(found.items(), figures(exact), figures(rounded), strict=True):
        size, error = np.linalg.norm(truth), np.linalg.norm(ours - truth)
        if not error <= 1e-3 * size + 5 * np.linalg.norm(near - truth):
            raise Unusable(f"in a trial its {what} differ from PyTorch's own by {error / size:.2%}")
