"""The one epoch loop: early stopping, divergence, and the means to watch, pause and cancel."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lanes.data.dataset import Data
from lanes.declarations.settings import SETTINGS
from lanes.errors import LanesError, as_list, check_callback, quote
from lanes.models.activations import parse_definitions
from lanes.models.module import LaneNet, check_model
from lanes.models.network import Network
from lanes.models.weights import Weights, vector_size
from lanes.training.engines.base import Engine, Epoch, Group
from lanes.training.engines.choice import start_engine
from lanes.training.fade import Fade
from lanes.training.further import further_settings, in_terms_of, with_schema
from lanes.training.result import Result
from lanes.training.schedules import Schedule
from lanes.training.settings import Settings, sized_settings, starting_weights
from lanes.watching import checkpoint, report, told, watched_by


class _Cancelled(Exception):
    """Leaves an epoch halfway."""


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
        (runs, vector size), to continue from in place of fresh weights. Those of a result or a model keep the
        scaling that they were trained with, also on other rows.
    checkpoint
        Called before each epoch, and now and then within a long epoch or a long `result`, from any of the
        engine's threads. It may block or raise.
    """

    def __init__(
        self,
        runs: Sequence[Settings],
        *,
        engine: str = "auto",
        device: str = "auto",
        threads: int | None = None,
        weights: np.ndarray | None = None,
        checkpoint: Callable[[], None] | None = None,
    ) -> None:
        check_callback("checkpoint", checkpoint)
        runs = as_list(runs)
        for run in runs:
            if not isinstance(run, Settings):
                raise LanesError(
                    f"A run is {quote(run)}. Give Settings, as from `Settings(...).runs(seeds)`."
                )
        self._callers_checkpoint = checkpoint
        self._group = group = in_terms_of(Group.of(runs), weights)
        start = partial(_starting_weights, group, weights)
        self._engine, way, self.note = start_engine(group, start, engine, device, threads)
        self.settings = group.runs
        self.engine, self.device = way.engine, way.device
        self.epoch = 0
        self.seconds = 0.0

        count = len(group.runs)
        self._units = group.task.loss_scale
        self._active = np.arange(count)
        self._status = np.full(count, "running", dtype="U9")
        self._epochs = np.zeros(count, int)
        self._run_seconds = np.zeros(count)
        self._best_epoch = np.zeros(count, int)
        self._best_loss = np.full(count, np.inf)
        self._curves: list[np.ndarray] = []
        self._schedule = Schedule(group)
        rivals = partial(_start_rivals, way.engine, way.device, threads)
        self._fade = Fade(group, self._engine, rivals) if group.fades else None
        self._shares = [np.full((count, len(group.network.lanes)), np.nan)]
        self._unpaused, self._cancelled = threading.Event(), threading.Event()
        self._unpaused.set()

    @property
    def finished(self) -> bool:
        """Whether every run has ended."""
        return not len(self._active)

    @property
    def active(self) -> np.ndarray:
        """The numbers of the runs that are still training."""
        return self._active.copy()

    def pause(self) -> None:
        """Hold `step` and `run` until `resume` or `cancel`."""
        if not self._cancelled.is_set():
            self._unpaused.clear()

    def resume(self) -> None:
        """Go on after `pause`."""
        self._unpaused.set()

    def cancel(self) -> None:
        """End all runs. They keep their best weights so far, with the status `cancelled`."""
        self._cancelled.set()
        self._unpaused.set()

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
        with told("observer", observer, "detail"):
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
        active = self._active
        try:
            with watched_by(self._checkpoint):
                checkpoint()
                self._score_untrained()
                started = time.perf_counter()
                outcome = self._advance(active)
        except _Cancelled:
            self._status[active] = "cancelled"
            self._active = active[:0]
            return
        self.epoch += 1
        self._epochs[active] = self.epoch
        self._curves.append(np.full_like(self._curves[0], np.nan))
        self._curves[-1][:, active] = outcome.train_loss, outcome.validation_loss
        if self._group.settings.lane_loss:
            self._shares.append(np.full_like(self._shares[0], np.nan))
            self._shares[-1][active] = outcome.lane_shares
        self._judge(active, outcome.validation_loss, np.isfinite(outcome.train_loss))
        self._schedule.update(self.epoch, active, outcome.validation_loss)
        seconds = time.perf_counter() - started
        self.seconds += seconds
        self._run_seconds[active] += seconds / len(active)

    def _advance(self, active: np.ndarray) -> Epoch:
        rates, fade = self._schedule.rates, self._fade
        if not fade:
            return self._engine.advance(self.epoch, active, rates)
        fade.prepare(self.epoch, active)
        outcome = self._engine.advance(self.epoch, active, rates * fade.rate_factor(self.epoch))
        if self.epoch <= fade.end:  # weights that used more lanes do not count, however good they were
            sound = np.isfinite(outcome.train_loss) & np.isfinite(outcome.validation_loss)
            self._best_loss[active[sound]] = np.inf
            self._schedule.forget()
        return outcome._replace(lane_shares=fade.shares[active])

    def _score_untrained(self) -> None:
        """Epoch 0 of the curves. It is not scored on construction, when nobody could cancel it yet."""
        if not self._curves:
            untrained = self._engine.evaluate("validation", False).loss
            self._best_loss = np.where(np.isfinite(untrained), untrained, np.inf)
            self._curves.append(np.stack([np.full_like(untrained, np.nan), untrained]))

    def _judge(self, active: np.ndarray, validation: np.ndarray, finite: np.ndarray) -> None:
        """Keep the weights of runs that improved, and retire those that diverged or are done."""
        finite = finite & np.isfinite(validation)
        better = finite & ((validation < self._best_loss[active]) | self._group.settings.keep_last)
        improved = active[better]
        if len(improved):
            self._engine.keep(improved)
            self._best_loss[improved] = validation[better]
            self._best_epoch[improved] = self.epoch
        patience = self._group.patience or self._group.epochs
        going = (
            finite & (self.epoch - self._best_epoch[active] < patience) & (self.epoch < self._group.epochs)
        )
        if not going.all():
            self._status[active[~going]] = np.where(finite[~going], "done", "diverged")
            self._active = active[going]

    def _checkpoint(self) -> None:
        if self._callers_checkpoint:
            self._callers_checkpoint()
        while not self._cancelled.is_set():
            if self._unpaused.wait(0.1):
                break
        if self._cancelled.is_set():
            raise _Cancelled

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
        return Weights.of(self._engine.weights(best), self._group.data.schema)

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
        curves = np.stack(self._curves, -1) * self._units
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


def _start_rivals(engine: str, device: str, threads: int | None, group: Group, weights: np.ndarray) -> Engine:
    return start_engine(group, lambda: weights, engine, device, threads)[0]


def _starting_weights(group: Group, given: np.ndarray | None) -> np.ndarray:
    if given is None:
        return np.stack(
            [starting_weights(run, n, group.data) for n, run in zip(group.networks, group.runs, strict=True)]
        )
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
    given, weights = {"data": data, "model": model, **settings}, None
    if start is None:
        runs = sized_settings(given, parameters).runs(seeds, lr)
    else:
        given |= {"model": None if model == Settings.model else model, "parameters": parameters}
        runs = with_schema(further_settings(check_model(start), given).runs(seeds, lr), start.schema)
        weights = start.vector()[None].repeat(len(runs), 0)
    _note_idle(runs[0], settings)
    return Training(runs, engine=engine, device=device, threads=threads, weights=weights).run(observer)


def _note_idle(run: Settings, given: Mapping[str, Any]) -> None:
    note = logging.getLogger("lanes").warning
    for name, declared in SETTINGS.items():
        if declared.needs and given.get(name) and declared.is_idle(vars(run)):
            other, values = declared.needs
            note("%s has no effect unless %s is %s.", name, other, " or ".join(map(str, values)))
    for entry in parse_definitions(given.get("define")):
        if entry not in run.definitions:
            note("%s is defined, but the model %s does not use it.", entry.name, run.model)
