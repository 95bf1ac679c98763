"""A training that the page can watch, pause, step and scrub through."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.data.catalogue import find_source
from lanes.data.dataset import Data
from lanes.explorer.hosting.jobs import running_job
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.edits import Edit, edited
from lanes.explorer.state.setup import Setup
from lanes.models.module import LaneNet
from lanes.training.engines import hardware
from lanes.training.loop import Training
from lanes.training.result import Result
from lanes.training.settings import Settings
from lanes.utils.watching import Control, checkpoint, idle, report, watched_by

HISTORY_BYTES = 64_000_000
SLOW_EPOCH = 1e9  # weights times samples: about a tenth of a second


class WeightHistory:
    """All runs' weights by epoch. Past the memory budget only every second is kept, then every fourth.

    The epoch `held` is kept regardless.
    """

    def __init__(self, budget: int = HISTORY_BYTES) -> None:
        self.held: int | None = None
        self._budget, self._stride = budget, 1
        self._kept: list[tuple[int, np.ndarray]] = []

    def wants(self, epoch: int) -> bool:
        return epoch % self._stride == 0 or epoch == self.held

    def add(self, epoch: int, weights: np.ndarray) -> None:
        self._kept.append((epoch, weights))
        if len(self._kept) > max(2, self._budget // weights.nbytes):
            self._stride *= 2
            self._kept = [entry for entry in self._kept if self.wants(entry[0])]

    def until(self, epoch: int) -> list[tuple[int, np.ndarray]]:
        return [entry for entry in self._kept if entry[0] <= epoch]

    def clear(self) -> None:
        self._kept = []


@dataclass(frozen=True, eq=False)
class Frame:
    """A training at one moment: `result` is scored with the best weights, and `latest` are the newest."""

    result: Result
    latest: np.ndarray
    epoch: int
    finished: bool
    data: Data
    history: WeightHistory
    device: str  # as a visitor knows it: a GPU by its name


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One run at one epoch, as the tabs show it. A job may keep it: only its `path` ever changes,
    which is forgotten once another training is shown.
    """

    frame: Frame
    run: int
    epoch: int
    weights: np.ndarray
    off: tuple[int, ...] = ()
    edits: tuple[Edit, ...] = ()  # of this run, up to this epoch
    at_best: bool = False  # the run has ended, and this is its best epoch, which no edit follows

    @classmethod
    def of(
        cls, frame: Frame, run: int, epoch: int | None, off: tuple[int, ...], edits: Sequence[Edit] = ()
    ) -> "Snapshot":
        """Without an epoch, take the best of a run that has ended, or else the newest.

        A best epoch from before an edit does not count, since it would hide that edit.
        """
        runs, edits = frame.result.runs.variables, [edit for edit in edits if edit.run == run]
        last, best = int(runs["epochs"].values[run]), int(runs["best_epoch"].values[run])
        status = runs["status"].values[run]
        has_best = status != "running" and all(edit.epoch < best for edit in edits)
        if epoch is None:
            epoch = best if has_best else last
        epoch = min(epoch, max(last - 1, 0) if status == "diverged" else last)
        if epoch == best:
            weights = frame.result.weights
        elif epoch == last:
            weights = frame.latest
        else:
            epoch, weights = frame.history.until(epoch)[-1]
        own = tuple(edit for edit in edits if edit.epoch <= epoch)
        at_best = bool(has_best and epoch == best)
        return cls(frame, run, epoch, edited(weights, own, epoch)[run], off, own, at_best)

    @property
    def result(self) -> Result:
        """All seeds, as they stand."""
        return self.frame.result

    @property
    def settings(self) -> Settings:
        """This run's own, resolved and with its seed."""
        return self.result.settings[self.run]

    @property
    def data(self) -> Data:
        return self.frame.data

    @property
    def finished(self) -> bool:
        return self.frame.finished

    @property
    def last_epoch(self) -> int:
        """This run's. Others may have trained on."""
        return int(self.result.runs.variables["epochs"].values[self.run])

    @property
    def status(self) -> str:
        """This run's: running, done or diverged."""
        return str(self.result.runs.variables["status"].values[self.run])

    @cached_property
    def model(self) -> LaneNet:
        return self.settings.build_model(self.weights)

    def calibrated_model(self) -> LaneNet:
        """Return a model to take away: a regression's can give intervals."""
        model = self.settings.build_model(self.weights)
        if not model.schema.task.classifies:
            model.calibrate(self.data)
        return model

    def path(self) -> tuple[np.ndarray, np.ndarray]:
        """The epochs kept, from 0 up to this one, and the run's weights at each: (epochs, vector size)."""
        kept = self.frame.history.until(self.epoch - 1)
        epochs = [epoch for epoch, _ in kept] + [self.epoch]
        return np.array(epochs), np.stack([weights[self.run] for _, weights in kept] + [self.weights])


def start_training(
    runs: Sequence[Settings], limits: Limits, engine: str = "auto", device: str = "auto"
) -> Training:
    """Start a training within the host's limits, and report what it is waiting for."""
    report(text=_loading(runs[0]))
    limits.require("weights", runs[0].network().parameters * len(runs))
    report(text="Starting…")
    return Training(runs, engine=engine, device=device)


class LiveTraining:
    """`work` runs as a job and publishes frames. The page's thread steers it and takes the frames."""

    def __init__(self, setup: Setup) -> None:
        self.pace = 0
        self.edits: tuple[Edit, ...] = ()
        self._unseen = 0  # the epochs that are trained again only to get back to an edit
        self.history = WeightHistory()
        self._settings, self._seeds, self._limits = setup.settings, setup.seeds, setup.limits
        self._options = setup.computing
        self._control, self._lock, self._steered = Control(), threading.Lock(), threading.Event()
        self._stop_at: float = math.inf
        self._epoch = 0
        self._held = self._stepping = self._ended = False
        self._frame: Frame | None = None
        self._wanted = True

    @property
    def resting(self) -> bool:
        """Whether it is paused and has published all there is."""
        return self._rests() and self._frame is None

    def play(self) -> None:
        self._steer(math.inf)

    def pause(self) -> None:
        self._steer(0)

    def step(self) -> None:
        self._steer(max(self._epoch, 0 if self._stop_at == math.inf else self._stop_at) + 1)

    def return_to(self, epoch: int) -> None:
        """Before it starts: train up to that epoch with no frame on the way, and rest there."""
        self._unseen = epoch
        self._steer(epoch)

    def rests_at(self, epoch: int) -> bool:
        """Whether it has yet to begin the epoch after, so that an edit comes in time."""
        return self._rests() and not self._stepping and self._epoch == epoch

    def take(self) -> Frame | None:
        """The newest frame, once. Taking it asks for the next, so that none is made that nobody draws."""
        with self._lock:
            if self._stop_at == 0 and not (self._held or self._ended):
                return None  # just paused: the frame on which it rests is about to replace this one
            frame, self._frame, self._wanted = self._frame, None, True
        return frame

    def work(self) -> None:
        self._idle, first = running_job().idle, self._settings.resolved()
        runs = first.runs(range(first.seed, first.seed + self._seeds))
        training = start_training(runs, self._limits, **self._options)
        self._data = first.load_data()
        self._device = (training.device == "cuda" and hardware.gpu_name()) or training.device
        self.history.add(0, training.weights(best=False))
        # The first frame of a quick training waits for the first epoch, which is less than drawing takes.
        work = training.settings[0].network().parameters * self._seeds * len(self._data.train.y)
        published = -1
        if not self._unseen and (training.engine == "torch" or work > SLOW_EPOCH):
            report(text="Starting: scoring the untrained network…")
            published = self._publish(training)
        while True:
            stopping = training.finished or training.epoch >= self._stop_at
            if training.epoch != published and (stopping or (training.epoch > self._unseen and self._wanted)):
                published = self._publish(training)
            if training.finished:
                return
            began = self._train_epoch(training)
            if self.history.wants(training.epoch):
                self.history.add(training.epoch, training.weights(best=False))
            if (pace := self.pace) and training.epoch > self._unseen:
                self._steered.clear()
                published = self._publish(training)
                with idle():
                    self._steered.wait(began + 1 / pace - time.monotonic())

    def _train_epoch(self, training: Training) -> float:
        """Return when the epoch began. A pause holds it before that, or within it if it is a long one."""
        with watched_by(idle=self._hold), self._control.applied():
            checkpoint()
            began, self._stepping = time.monotonic(), True
            if any(edit.epoch == training.epoch for edit in self.edits):
                training.set_weights(edited(training.weights(best=False), self.edits, training.epoch))
            training.step()
        self._epoch, self._stepping = training.epoch, False
        self._steer()
        return began

    def _publish(self, training: Training) -> int:
        moment = training.result(), training.weights(best=False), training.epoch, training.finished
        frame = Frame(*moment, self._data, self.history, self._device)
        with self._lock:
            self._frame, self._wanted, self._ended = frame, False, frame.finished
        return training.epoch

    def _steer(self, stop_at: float | None = None) -> None:
        with self._lock:
            self._stop_at = self._stop_at if stop_at is None else stop_at
            (self._control.pause if self._epoch >= self._stop_at else self._control.resume)()
        self._steered.set()

    def _rests(self) -> bool:
        return self._held and self._epoch >= self._stop_at

    @contextmanager
    def _hold(self, reason: str) -> Iterator[None]:
        with self._idle(reason):
            self._held = True
            yield
            self._held = False


def _loading(settings: Settings) -> str:
    if isinstance(settings.data, str) and not (source := find_source(settings.data)).at_hand():
        return f"Downloading {source.name} ({source.download_mb} MB), this once…"
    return "Loading the data…"
