"""The one epoch loop: early stopping, divergence, and the means to watch, pause and cancel."""

import logging
import pkgutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
import xarray as xr

from lanes.data.dataset import Data
from lanes.data.tasks import Task
from lanes.declarations.settings import FADE_BOUNDS, SETTINGS
from lanes.models.activations import parse_definitions, warn_of
from lanes.models.module import LaneNet, check_model
from lanes.models.network import Network
from lanes.models.weights import vector_size
from lanes.training.engines.base import Epoch, Group
from lanes.training.engines.choice import start_engine
from lanes.training.further import continued, further_settings
from lanes.training.result import Result
from lanes.training.schedules import Schedule
from lanes.training.settings import Settings, sized_settings, starting_weights
from lanes.utils.errors import LanesError, check_callback
from lanes.utils.values import as_list
from lanes.utils.watching import Control, checkpoint, report, watched_by, with_callback


class WeightBounds(Protocol):
    """Bounds on the weights that change from epoch to epoch.

    It is built from the group, its engine, and the keywords with which to start trainings of its own.
    """

    end: int
    """The last epoch, from 0, in which the bounds move. Earlier weights do not count as the best."""

    def prepare(self, epoch: int, active: np.ndarray) -> None:
        """Set the engine's bounds for this epoch."""

    def rate_factor(self, epoch: int) -> float:
        """Return the factor on every learning rate in this epoch."""

    def shares(self) -> np.ndarray:
        """Return (runs, lanes): the share of its module that each lane has under the bounds."""


class Training:
    """Runs that differ only in learning rate and seed, advanced together one epoch at a time.

    `pause`, `resume` and `cancel` may be called from any thread; all else belongs to the one that steps, or
    to its observer. The attribute `epoch` counts the epochs done, and `seconds` their wall clock.

    Parameters
    ----------
    runs
        The runs, as from `Settings.runs`.
    engine
        "fused", "torch", or "auto" for the one that is estimated to finish first.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    threads
        The most CPU threads to use. None leaves the number to the engine.
    weights
        (runs, vector size), to continue from in place of fresh weights. They are taken in the scaling of the
        runs' data.
    start
        In place of `weights`: a model that every run trains further, or a result with one for each run. It
        keeps the scaling that it was trained with, also on other rows.
    checkpoint
        Called before each epoch, and now and then within a long epoch or a long `result`, from any of the
        engine's threads. It may block or raise.
    """

    def __init__(
        self,
        runs: Sequence[Settings] | Group,
        *,
        engine: str = "auto",
        device: str = "auto",
        threads: int | None = None,
        weights: np.ndarray | None = None,
        start: LaneNet | Result | None = None,
        checkpoint: Callable[[], None] | None = None,
    ) -> None:
        check_callback("checkpoint", checkpoint)
        self._callers_checkpoint = checkpoint
        group = runs if isinstance(runs, Group) else Group.of(as_list(runs))
        if start is not None:
            if weights is not None:
                raise LanesError("Both start and weights are given, but start brings its own. Leave one out.")
            group, weights = continued(group, start)
        self._group = group
        initial = partial(_starting_weights, group, weights)
        self._engine, backend, self.note = start_engine(group, initial, engine, device, threads)
        self.settings = group.runs
        self.engine, self.device = backend.engine, backend.device
        self.epoch = 0
        self.seconds = 0.0

        count = len(group.runs)
        self._units = np.array([Task.of(d.schema, vars(group.settings)).loss_scale for d in group.datasets])
        self._active = np.arange(count)
        self._status = np.full(count, "running", dtype="U9")
        self._epochs = np.zeros(count, int)
        self._run_seconds = np.zeros(count)
        self._best_epoch = np.zeros(count, int)
        self._best_loss = np.full(count, np.inf)
        self._curves: list[np.ndarray] = []
        self._schedule = Schedule(group)
        self._bounds: WeightBounds | None = None
        if group.fades:
            running = {"engine": backend.engine, "device": backend.device, "threads": threads}
            self._bounds = pkgutil.resolve_name(FADE_BOUNDS)(group, self._engine, running)
        self._shares = [np.full((count, len(group.network.lanes)), np.nan)]
        self._control = Control()

    @property
    def finished(self) -> bool:
        """Whether every run has ended."""
        return not len(self._active)

    @property
    def active(self) -> np.ndarray:
        """The numbers of the runs that are still training."""
        return self._active.copy()

    @property
    def best_losses(self) -> np.ndarray:
        """Each run's lowest validation loss so far."""
        return self._best_loss * self._units

    def stop(self, runs: Sequence[int]) -> None:
        """End some runs early. They keep their best weights so far, with the status `cancelled`.

        Parameters
        ----------
        runs
            Their numbers, from 0.
        """
        self._status[np.intersect1d(self._active, np.array(runs, int))] = "cancelled"
        self._active = np.setdiff1d(self._active, runs)

    def pause(self) -> None:
        """Hold `step` and `run` until `resume` or `cancel`."""
        self._control.pause()

    def resume(self) -> None:
        """Go on after `pause`."""
        self._control.resume()

    def cancel(self) -> None:
        """End all runs. They keep their best weights so far, with the status `cancelled`."""
        self._control.cancel()

    def run(self, observer: Callable[["Training"], None] | None = None) -> Result:
        """Train to the end.

        Parameters
        ----------
        observer
            Called with this training after each epoch.

        Returns
        -------
        Result
            The runs with their best-validation weights.
        """
        with with_callback("observer", observer, "detail"):
            while not self.finished:
                before = self.epoch
                self.step()
                if self.epoch > before:
                    report(self.epoch / self._group.epochs, f"epoch {self.epoch:,}", self)
        return self.result()

    def step(self) -> None:
        """Train every unfinished run for one epoch."""
        if self.finished:
            return
        active, outcome = self._active, None
        with self._control.applied(), watched_by(self._callers_checkpoint):
            checkpoint()
            self._score_untrained()
            started = time.perf_counter()
            outcome = self._advance(active)
        if outcome is None:  # it was cancelled
            self.stop(active.tolist())
            return
        self.epoch += 1
        self._epochs[active] = self.epoch
        losses = np.array(outcome[:2], float)
        self._curves.append(self._for_all_runs(losses, active))
        if self._group.settings.lane_loss:
            self._shares.append(self._for_all_runs(outcome.lane_shares.T.astype(float), active).T)
        self._judge(active, outcome.validation_loss, np.isfinite(losses).all(0))
        self._schedule.update(self.epoch, active, outcome.validation_loss)
        seconds = time.perf_counter() - started
        self.seconds += seconds
        self._run_seconds[active] += seconds / len(active)

    def _for_all_runs(self, values: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Widen (n, active runs) to (n, runs), with NaN for the runs that have ended."""
        if len(active) == len(self.settings):
            return values
        widened = np.full((len(values), len(self.settings)), np.nan)
        widened[:, active] = values
        return widened

    def _advance(self, active: np.ndarray) -> Epoch:
        rates, bounds = self._schedule.rates, self._bounds
        if not bounds:
            return self._engine.advance(self.epoch, active, rates)
        bounds.prepare(self.epoch, active)
        outcome = self._engine.advance(self.epoch, active, rates * bounds.rate_factor(self.epoch))
        if self.epoch <= bounds.end:  # weights from looser bounds do not count, however good they were
            sound = np.isfinite(outcome.train_loss) & np.isfinite(outcome.validation_loss)
            self._best_loss[active[sound]] = np.inf
            self._schedule.forget()
        return outcome._replace(lane_shares=bounds.shares()[active])

    def _score_untrained(self) -> None:
        """Epoch 0 of the curves. It is not scored on construction, when nobody could cancel it yet."""
        if not self._curves:
            untrained = self._engine.evaluate("validation", False).loss
            self._best_loss = np.where(np.isfinite(untrained), untrained, np.inf)
            self._curves.append(np.stack([np.full_like(untrained, np.nan), untrained]))

    def _judge(self, active: np.ndarray, validation: np.ndarray, finite: np.ndarray) -> None:
        """Keep the weights of runs that improved, and retire those that diverged or are done."""
        better = finite if self._group.settings.keep_last else finite & (validation < self._best_loss[active])
        improved = active[better]
        if len(improved):
            self._engine.keep(improved)
            self._best_loss[improved] = validation[better]
            self._best_epoch[improved] = self.epoch
        patience = self._group.patience or self._group.epochs
        going = finite & (self.epoch < self._group.epochs)
        if self.epoch >= patience:
            going &= self._best_epoch[active] > self.epoch - patience
        if not going.all():
            self._status[active[~going]] = np.where(finite[~going], "done", "diverged")
            self._active = active[going]

    def weights(self, best: bool = True) -> np.ndarray:
        """Copy the runs' weights.

        Parameters
        ----------
        best
            Take each run's best-validation weights, or if false its latest.

        Returns
        -------
        np.ndarray
            (runs, vector size). A row suits `Settings.build_model`.
        """
        return self._engine.weights(best)

    def set_weights(self, weights: np.ndarray) -> None:
        """Go on from other weights. The optimiser keeps its state, and each run its best weights so far.

        Parameters
        ----------
        weights
            (runs, vector size), such as a changed copy of `weights(best=False)`.
        """
        self._score_untrained()
        self._engine.load(_starting_weights(self._group, np.asarray(weights)))

    def result(self, best: bool = True) -> Result:
        """Score the runs as they stand.

        A paused or cancelled training has a result too, so only `checkpoint` can hold or stop the scoring.

        Parameters
        ----------
        best
            Take each run's best-validation weights, or if false its latest.

        Returns
        -------
        Result
            Their figures, curves and weights so far.
        """
        group = self._group
        score = partial(self._engine.evaluate, best=best)
        with watched_by(self._callers_checkpoint):
            self._score_untrained()
            test = score("test")
            ood = np.full_like(test.loss, np.nan) if group.data.ood is None else score("ood").loss
            validation = self._best_loss if best else score("validation").loss
        curves = np.stack(self._curves, -1) * self._units[:, None]
        runs = xr.Dataset(
            {
                "status": ("run", self._status.copy()),
                "epochs": ("run", self._epochs.copy()),
                "best_epoch": ("run", self._best_epoch.copy()),
                "validation_loss": ("run", validation * self._units),
                "test_loss": ("run", test.loss * self._units),
                "ood_loss": ("run", ood * self._units),
                "accuracy": ("run", test.accuracy),
                "seconds": ("run", self._run_seconds.copy()),
                "train_curve": (("run", "epoch"), curves[0]),
                "validation_curve": (("run", "epoch"), curves[1]),
            },
            {
                "seed": ("run", [run.seed for run in group.runs]),
                "lr": ("run", [run.lr for run in group.runs]),
                "epoch": np.arange(self.epoch + 1),
            },
            {"plot": "curves"},
        )
        if group.settings.lane_loss:
            runs["lane_share"] = ("run", "epoch", "lane"), np.stack(self._shares, 1)
            modules = ("lane", list(group.network.lane_modules))
            runs = runs.assign_coords(lane=list(group.network.lane_names), module=modules)
        return Result(group.runs, runs, self.weights(best), self.engine, self.device, self.seconds, self.note)


def _starting_weights(group: Group, given: np.ndarray | None) -> np.ndarray:
    if given is None:
        return np.stack(list(map(starting_weights, group.runs, group.networks, group.datasets)))
    shape = len(group.runs), vector_size(group.network)
    if np.shape(given) != shape:
        raise LanesError(f"The weights have shape {np.shape(given)}. Give one row for each run: {shape}.")
    return np.array(given, np.float32)


def train(
    data: str | Data = "sine",
    model: str | Network = "ReLU-Sine(D)",
    *,
    seeds: int | Iterable[int] = 10,
    lr: float | Iterable[float] | None = None,
    parameters: int | None = None,
    start: LaneNet | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    observer: Callable[[Training], None] | None = None,
    **settings: Any,
) -> Result:
    """Train one model for every seed and learning rate.

    Parameters
    ----------
    data
        A data set, or the name or formula of one.
    model
        A name such as "ReLU-Sine(D)", or a hand-built `Network` or its text.
    seeds
        A number n, for seeds 0 to n − 1, or the seeds themselves.
    lr
        One learning rate or several. By default all those of the data set's protocol.
    parameters
        In place of `width`: the width is taken that comes nearest to so many parameters.
    start
        A model that every run trains further. It brings its network and keeps its scaling, and seeds only
        order the batches.
    engine
        "fused", "torch", or "auto" for the one that is estimated to finish first.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    threads
        The most CPU threads to use. None leaves the number to the engine.
    observer
        Called with the `Training` after each epoch.
    **settings
        Any other field of `Settings` but `seed`.

    Returns
    -------
    Result
        A run for each learning rate and seed, with its best-validation weights.
    """
    if "seed" in settings:
        raise LanesError(f"train takes seeds, not seed. For that one run, give seeds=[{settings['seed']}].")
    given = {"data": data, "model": model, **settings}
    if start is None:
        runs = sized_settings(given, parameters).runs(seeds, lr)
    else:
        given |= {"model": None if model == Settings.model else model, "parameters": parameters}
        runs = further_settings(check_model(start), given).runs(seeds, lr)
    _note_idle(runs[0], settings)
    warn_of(runs[0].definitions)
    return Training(runs, engine=engine, device=device, threads=threads, start=start).run(observer)


def _note_idle(run: Settings, given: Mapping[str, Any]) -> None:
    note = logging.getLogger("lanes").warning
    for name, declared in SETTINGS.items():
        if declared.needs and given.get(name) and declared.is_idle(vars(run)):
            other, values = declared.needs
            note("%s has no effect unless %s is %s.", name, other, " or ".join(map(str, values)))
    for entry in parse_definitions(given.get("define")):
        if entry not in run.definitions:
            note("%s is defined, but the model %s does not use it.", entry.name, run.model)
