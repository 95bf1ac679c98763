"""Which lane of each module should stay? Every choice is cut out and trained, and the worse drop out.

Asking instead which lane is missed least keeps those that carry the most now, such as an Identity lane that
holds a polynomial's size but can never bend.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lanes.data.dataset import thin
from lanes.models.activations import definitions_text
from lanes.models.module import LaneNet
from lanes.threads import cpu_threads
from lanes.training.cuts import Kept, check_choice, refitted_cuts
from lanes.training.engines.base import Engine, Group
from lanes.training.oracle import score_plainly
from lanes.training.settings import Settings
from lanes.watching import stoppable

ROUNDS = (0.1, 0.2, 0.4, 0.75)
"""Where they end, as shares of the epochs. Sixteen choices take all four, and two only the last."""
_REFIT_SAMPLES = 2_000

Start = Callable[[Group, np.ndarray], Engine]


class _Heat:
    """One choice of lanes, for the runs that have it. Their small networks train side by side."""

    def __init__(self, group: Group, cuts: dict[int, LaneNet], start: Start) -> None:
        network = next(iter(cuts.values())).network
        model, define = str(network), definitions_text(network.definitions)
        self._group = Group.of(
            [replace(group.runs[run], model=model, define=define, lane_loss=None) for run in cuts]
        )
        self._engine = start(self._group, np.stack([cut.vector() for cut in cuts.values()]))
        self._places = {run: place for place, run in enumerate(cuts)}
        self._lowest = np.fmin(self._engine.evaluate("validation", False).loss, np.inf)

    def train(self, runs: Sequence[int], epochs: range) -> None:
        places = np.array([self._places[run] for run in runs])
        rates = np.array([run.lr for run in self._group.runs], float)
        for epoch in stoppable(epochs if runs else ()):
            losses = self._engine.advance(epoch, places, rates).validation_loss
            better = losses < self._lowest[places]
            self._engine.keep(places[better])
            self._lowest[places[better]] = losses[better]

    def loss(self, run: int) -> float:
        return self._lowest[self._places[run]]

    def weights(self, run: int) -> np.ndarray:
        return self._engine.weights(best=True)[self._places[run]]


def race(group: Group, weights: dict[int, np.ndarray], start: Start) -> dict[int, tuple[Kept, np.ndarray]]:
    """For each run whose weights are given, the lanes that reach the lowest validation loss by themselves,
    and the weights of their cut network then."""
    entrants: dict[Kept, dict[int, LaneNet]] = {}
    left: dict[int, list[Kept]] = {run: [] for run in weights}
    for run, vector in weights.items():
        for kept, cut in _cuts(group, run, vector).items():
            entrants.setdefault(kept, {})[run] = cut
            left[run].append(kept)
    heats = {kept: _Heat(group, entrants.pop(kept), start) for kept in stoppable(list(entrants))}
    epochs, halvings = range(0), math.ceil(math.log2(max(map(len, left.values()))))
    for share in ROUNDS[len(ROUNDS) - halvings :]:
        epochs = range(epochs.stop, math.ceil(share * group.epochs))
        for kept, heat in heats.items():
            heat.train([run for run in left if kept in left[run]], epochs)
        for run, choices in left.items():
            left[run] = sorted(choices, key=lambda kept: heats[kept].loss(run))[: math.ceil(len(choices) / 2)]
    return {run: (kept, heats[kept].weights(run)) for run, (kept,) in left.items()}


def _cuts(group: Group, run: int, vector: np.ndarray) -> dict[Kept, LaneNet]:
    network = group.networks[run]
    model = LaneNet(network, group.data.schema, weights=vector)
    options = check_choice(network, keep=None, remove=None)
    with cpu_threads(1):  # so that the choice does not depend on the number of threads
        loss = partial(_validation_loss, group.runs[run])
        return refitted_cuts(model, thin(group.data.train, _REFIT_SAMPLES), options, loss)


def _validation_loss(settings: Settings, model: LaneNet) -> float:
    return score_plainly(model, settings, "validation")[0]
