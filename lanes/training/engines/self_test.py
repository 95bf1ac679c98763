"""An engine shows that it works on this machine, by training a few steps beside plain PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from lanes.models.activations import BUILT_IN, ActivationSpec, definitions_text, typed_among
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.oracle import train_plainly
from lanes.training.settings import Settings

Start = Callable[[Group, np.ndarray], Engine]

PLAIN = tuple(entry for entry in BUILT_IN if isinstance(entry, ActivationSpec))
_EPOCHS = 2


def self_test_cases(
    activations: Sequence[ActivationSpec] = PLAIN, batch_size: int = 16, batch_norm: bool = False
) -> list[Settings]:
    """Return small trainings with a short last batch, which between them take every path of a step."""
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


def self_test(starts: Sequence[Start], cases: Sequence[Settings]) -> None:
    """Raise `Unusable` unless the engines that each of `starts` makes agree with the oracle.

    The last run may stray from the oracle in float64 by a thousandth of the distance that its weights moved,
    plus a few times what the oracle itself loses to float32.
    """
    for group in (Group.of(settings.runs(2)) for settings in cases):
        before = np.stack([run.build_model().vector() for run in group.runs])
        oracles = (train_plainly(group.runs[-1], group.epochs, t) for t in (torch.float64, torch.float32))
        exact, rounded = ([o.model.vector() - before[-1], o.train_loss, o.validation_loss] for o in oracles)
        for start in starts:
            found = _train(start(group, before.copy()), group, before)
            for (what, ours), truth, near in zip(found.items(), exact, rounded, strict=True):
                size, error = np.linalg.norm(truth), np.linalg.norm(ours - truth)
                if not error <= 1e-3 * size + 5 * np.linalg.norm(near - truth):
                    raise Unusable(
                        f"in a self-test its {what} differ from PyTorch's own by {error / size:.2%}"
                    )


def _train(engine: Engine, group: Group, before: np.ndarray) -> dict[str, np.ndarray]:
    runs, rates = np.arange(len(before)), np.array([run.lr for run in group.runs])
    epochs = [engine.advance(epoch, runs, rates) for epoch in range(group.epochs)]
    return {
        "weights": engine.weights(best=False)[-1] - before[-1],
        "training losses": np.array([epoch.train_loss[-1] for epoch in epochs]),
        "validation losses": np.array([epoch.validation_loss[-1] for epoch in epochs]),
    }
