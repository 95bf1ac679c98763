"""One visitor's state. It knows no widget, and only the page's thread touches it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import param

from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED
from lanes.errors import LanesError, checked_int, choose
from lanes.explorer.definitions import with_definitions
from lanes.explorer.host import Host
from lanes.explorer.jobs import Job
from lanes.explorer.live import Frame, History, LiveTraining, Snapshot
from lanes.explorer.pins import MAX_PINS, Pin
from lanes.models.activations import Definitions, definitions_text
from lanes.models.layouts import build_network
from lanes.training.engines.choice import DEVICES, ENGINES
from lanes.training.settings import Settings

log = logging.getLogger("lanes.explorer")

EXAMPLE = Settings("sine", "ReLU-Sine(D)", width=16, lr=0.001)
SEEDS = 10
WATCHING_PACE = 25  # at full speed a run is over before it is drawn
REPLAY_SECONDS = 8
SAMPLING = ("samples", "noise", "range", "ood_range", "data_seed")
_DEFAULTS = Settings()


@dataclass
class _Watched:
    job: Job
    done: Callable[[Any], None] | None
    partial: Callable[[Any], None] | None
    drawn: Any = None


class State(param.Parameterized):
    """Read the parameters freely. Change what is trained through `change` and `open`, which check limits."""

    settings = param.ClassSelector(class_=Settings, default=EXAMPLE, doc="Its seed is the first one trained")
    seeds = param.Integer(SEEDS, doc="How many seeds are trained")
    engine: Any = param.Selector(objects=list(ENGINES))
    device: Any = param.Selector(objects=list(DEVICES))
    pace = param.Integer(0, bounds=(0, 1000), doc="Most epochs a second; 0 for full speed")
    playing = param.Boolean(True, doc="Whether training goes on. It turns off when training ends")
    moving = param.Boolean(True, doc="Whether more frames of the training are on their way")

    run = param.Integer(0, bounds=(0, None), doc="Which of the seeds is shown, counted from 0")
    epoch = param.Integer(None, bounds=(0, None), allow_None=True, doc="None follows the training")
    off = param.List([], item_type=int, doc="The numbers of the lanes switched off")
    view_range = param.Range(None, doc="What maps show of each input; None leaves it to the data")
    inputs = param.List([], item_type=str, doc="The two inputs that maps slice through; empty for the first")
    snapshot = param.ClassSelector(class_=Snapshot, doc="The run shown. None until the first frame")

    uploads = param.List([], item_type=Data, doc="This visitor's own data sets")
    definitions: Any = param.Parameter((), doc="This visitor's typed activations, the oldest first")
    pins = param.List([], item_type=Pin)
    shelved = param.List([], item_type=Pin, doc="The visitor's own pins, while a link's take their place")
    tab = param.String("train")
    message = param.Tuple(("", ""), doc="Its level (error or info) and its text")

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.limits = host, host.limits
        self.wake: Callable[[], None] = lambda: None
        self.open_link: Callable[[str], None] = lambda query: None
        self.ask_activation: Callable[[str, Callable[[str], None]], None] = lambda in_place_of, use: None
        self.closed = False
        self.dormant = False  # set while a page that opened on another tab has no use for its training
        self.incoming: Job | None = None  # reads data that are about to replace today's
        self._visitor = object()
        self._watched: list[_Watched] = []
        self._live: LiveTraining | None = None
        self._training: Job | None = None
        self._frame: Frame | None = None
        self._due = True
        self._replayed = 0  # the epochs of a run that is trained again, which can only be to watch it
        width = min(EXAMPLE.width, self.limits.width // 2 * 2)
        self.param.update(settings=_within(replace(EXAMPLE, width=width), self), seeds=1)
        parameters = build_network(EXAMPLE.model, width).parameters
        self.seeds = max(1, min(SEEDS, self.limits.seeds, self.limits.weights // parameters))

    # What is trained

    def change(self, **values: Any) -> None:
        """Retrain with other fields of `Settings`, or other `seeds`, `engine` or `device`.

        `data` may be a name or a `Data`. What is refused raises `LanesError` and changes nothing.
        """
        own = {name: values.pop(name, getattr(self, name)) for name in ("seeds", "engine", "device")}
        if values.get("data", self.settings.data) != self.settings.data:
            # Ranges, a learning rate and a batch size that suit one data set seldom suit the next.
            fresh = (*SAMPLING, "lr", "batch_size", "batch_norm", "double_softmax")
            values = {name: getattr(_DEFAULTS, name) for name in fresh} | values
        values.setdefault("define", self.define)
        self.adopt(replace(self.settings, **values), **own)

    @property
    def define(self) -> str:
        return definitions_text(self.definitions)

    def learn(self, new: Definitions) -> None:
        """Add these to the visitor's activations. The training is left as it is."""
        known = with_definitions(self.definitions, new, self.settings.definitions)
        if known != self.definitions:
            self.definitions = known

    def open(self, settings: Settings, *, seeds: int | None = None) -> None:
        """Show this very run in the main view, trained among its neighbouring seeds."""
        seeds = seeds or self.seeds
        run = settings.seed % seeds
        self.adopt(replace(settings, seed=settings.seed - run), seeds, self.engine, self.device)
        self.param.update(run=run, off=[], tab="train")
        self.play()

    def adopt(self, settings: Settings, seeds: int, engine: str, device: str) -> None:
        seeds = checked_int("The number of seeds", seeds, 1, MAX_SEED)
        checked_int("The last seed", settings.seed + seeds - 1, 0, MAX_SEED)
        settings = _within(settings, self)
        self.limits.check(settings, seeds)
        new = {
            "settings": settings,
            "seeds": seeds,
            "engine": choose("engine", engine, ENGINES),
            "device": choose("device", device, DEVICES),
        }
        self.learn(settings.definitions)
        if all(getattr(self, name) == value for name, value in new.items()):
            return
        if settings.data != self.settings.data:
            new |= {"view_range": None, "inputs": [], "off": []}
        if settings.model != self.settings.model:
            new["off"] = []
        if isinstance(settings.data, Data) and settings.data not in self.uploads:
            others = [data for data in self.uploads if data.name != settings.data.name]
            new["uploads"] = [*others[-3:], settings.data]
        self._restart(playing=True, run=min(self.run, seeds - 1), **new)

    def play(self) -> None:
        """Go on, or once training has ended, start again."""
        if not self._due and (self._live is None or self.status == "Finished"):
            self._replay(playing=True)
        else:
            self.param.update(playing=True, epoch=None)
            if self._live is not None:
                self._live.play()

    def pause(self) -> None:
        self.playing = False
        if self._live is not None:
            self._live.pause()

    def step(self) -> None:
        """One epoch on: through those already trained, and then by training."""
        frame, shown = self._frame, self.snapshot
        if frame is not None and shown is not None and (self.epoch is not None or frame.finished):
            epoch = shown.epoch if self.epoch is None else self.epoch
            if epoch < frame.epoch or frame.finished:
                self.epoch = min(epoch + 1, frame.epoch)
                return
        self.param.update(playing=False, epoch=None)
        if self._due:
            self._begin()
        if self._live is not None:
            self._live.step()

    def reset(self) -> None:
        """Back to the untrained weights, paused."""
        self._replay(playing=False)

    def reseed(self) -> None:
        self.change(seed=(self.settings.seed + self.seeds) % (MAX_SEED - self.seeds))

    def toggle(self, lane: int) -> None:
        """Switch a lane off, or on again."""
        self.off = sorted(set(self.off) ^ {lane})

    def pin(self) -> None:
        """Keep the run shown for the Pins tab."""
        if self.snapshot is None:
            raise LanesError("There is no run to pin yet. Wait for the first epoch.")
        pin = Pin.of(self.snapshot)
        if sum(other != pin for other in self.own_pins) >= MAX_PINS:
            raise LanesError(f"{MAX_PINS} runs are pinned, which is the limit. Remove one in the Pins tab.")
        others = [other for other in self.pins if other != pin]
        if len(others) >= MAX_PINS:  # one of a link's makes room
            others.remove(next(other for other in others if not other.own))
        self.param.update(pins=[*others, pin], shelved=[other for other in self.shelved if other != pin])
        self.say(
            f"Pinned {pin.title}. The Pins tab shows {len(self.pins)} side by side."
            if others
            else f"Pinned {pin.title}. Change something, pin again, and compare them in the Pins tab."
        )

    @property
    def own_pins(self) -> list[Pin]:
        return [pin for pin in (*self.shelved, *self.pins) if pin.own]

    def show_pins(self, linked: Sequence[Pin] = (), own: Sequence[Pin] | None = None) -> None:
        """Show a link's pins and shelve the visitor's `own`, or without any show their own again."""
        own = self.own_pins if own is None else own
        known = {pin: pin for pin in (*self.pins, *own)}  # these may need no training
        pins = [known.get(pin, pin) for pin in linked or own]
        self.param.update(pins=pins, shelved=[pin for pin in own if pin not in pins])

    @property
    def held_epoch(self) -> int | None:
        """The epoch shown, if the visitor has scrubbed to it or paused there."""
        frame, shown = self._frame, self.snapshot
        if frame is None or shown is None:
            return self.epoch
        if self.epoch is None:
            return shown.epoch if self.status == "Paused" else None
        return shown.epoch if self.epoch <= frame.epoch else self.epoch

    def seek(self, epoch: int | None) -> None:
        """Show this very epoch. If its weights were not kept, that takes training again."""
        self.epoch, frame = epoch, self._frame
        if epoch is not None and frame is not None and epoch < frame.epoch and self.held_epoch != epoch:
            self._restart(playing=True)
            self.epoch = epoch

    @property
    def status(self) -> str:
        """A few words on the training."""
        if self._frame is not None and self._frame.finished:
            return "Finished"
        if self._live is None and not self._due:
            return "Stopped"
        if self._frame is not None:
            return "Training" if self.playing else "Paused"
        return self._training.text if self._training and self._training.text else "Starting…"

    @property
    def slowed(self) -> bool:
        return self._live is not None and self._live.pace > 0

    @property
    def current(self) -> bool:
        """Whether the snapshot is of today's settings. After a change, the old one stays for a while."""
        return self._frame is not None

    @property
    def has_data(self) -> bool:
        """Whether the snapshot's data are those last asked for."""
        return self.current and not self.awaits(self.incoming)

    def _replay(self, *, playing: bool) -> None:
        frame = self._frame
        epochs = frame.epoch if frame is not None and frame.finished else self._replayed
        self._restart(playing=playing)
        self._replayed = epochs

    def _restart(self, **values: Any) -> None:
        self._replayed = 0
        self._stop_training()
        self._due, self.dormant = True, False
        self.param.update(epoch=None, message=("", ""), **values)
        self.wake()

    def _stop_training(self) -> None:
        if self._training is not None:
            self._training.cancel()
        if self._live is not None:
            self._live.pause()  # wakes it, so that it sees the cancellation
        self._live = self._training = self._frame = None

    def _begin(self) -> None:
        self._due = False
        live = LiveTraining(self.settings, self.seeds, self.engine, self.device, self.limits)
        opening = self.snapshot is None and self.settings == EXAMPLE
        watched = max(WATCHING_PACE, self._replayed // REPLAY_SECONDS) if opening or self._replayed else 0
        live.pace, live.history.held = self.pace or watched, self.epoch
        if not self.playing:
            live.pause()
        try:
            self._training, self._live = self.host.queue.submit(self._visitor, live.work), live
        except LanesError:
            self.playing = False
            raise

    @param.depends("pace", watch=True)
    def _set_pace(self) -> None:
        if self._live is not None:
            self._live.pace = self.pace

    @param.depends("run", "epoch", "off", watch=True)
    def _show(self) -> None:
        if self._frame is not None:
            run = min(self.run, len(self._frame.result.settings) - 1)
            lanes = len(self._frame.result.settings[run].network().lanes) if self.off else 0
            off = tuple(lane for lane in self.off if 0 <= lane < lanes)
            self.snapshot = Snapshot.of(self._frame, run, self.epoch, off)
        if self._live is not None:
            self._live.history.held = self.held_epoch

    # Jobs and messages

    def submit(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], None] | None = None,
        partial: Callable[[Any], None] | None = None,
    ) -> Job:
        """Run `work(job)` in the background. `done` and `partial` are called on the page's thread."""
        job = self.host.queue.submit(self._visitor, work)
        self._watched.append(_Watched(job, done, partial))
        self.wake()
        return job

    @property
    def working(self) -> bool:
        return bool(self._watched) or (self._due and not self.dormant)

    def awaits(self, job: Job | None) -> bool:
        """Whether a job's outcome has yet to be drawn."""
        return any(watched.job is job for watched in self._watched)

    def poll(self) -> bool:
        """Take in what the jobs have published. Returns whether more is to come."""
        with self.reporting():
            if self._due and not (self.closed or self.dormant):
                self._begin()
        self.moving = self._poll_training()
        for watched in list(self._watched):
            job = watched.job
            if finished := job.finished:
                self._watched.remove(watched)
            with self.reporting():
                if watched.partial and job.partial is not watched.drawn and not job.cancelled:
                    watched.drawn = job.partial
                    watched.partial(watched.drawn)
                if finished and job.error is not None:
                    raise job.error
                if finished and watched.done and not job.cancelled:
                    watched.done(job.value)
        return self.moving or self.working

    def _poll_training(self) -> bool:
        live, job = self._live, self._training
        if live is None or job is None:
            return False
        ended = job.finished
        if (frame := live.take()) is not None:
            if self._frame is None and frame.data.notes and not self.message[1]:
                self.say(" ".join(frame.data.notes))
            self._forget_history(but=frame.history)
            self._frame = frame
            self._show()
        if ended:
            self._live, self.playing = None, False
            with self.reporting():
                if job.error is not None:
                    raise job.error
        return not ended and not live.resting

    def _forget_history(self, but: History | None = None) -> None:
        """Hidden views keep the last snapshot that they drew, and with it would keep all its past weights."""
        if self.snapshot is not None and self.snapshot.frame.history is not but:
            self.snapshot.frame.history.clear()

    def say(self, text: str, level: str = "info") -> None:
        """Put plain text on the message line."""
        self.message = level, text

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Put an error on the message line instead of raising it."""
        try:
            yield
        except LanesError as error:
            self.say(str(error), "error")
        except Exception as error:  # the page must stay usable; the details are for the host alone
            log.exception("Unexpected error")
            self.say(f"Something went wrong ({type(error).__name__}). The server's log says more.", "error")

    def close(self) -> None:
        """The tab is gone: stop its work and let go of its memory."""
        self.closed = True
        self._stop_training()
        for watched in self._watched:
            watched.job.cancel()
        self._watched = []
        self._forget_history()
        with param.discard_events(self):
            self.param.update(snapshot=None, pins=[], shelved=[], uploads=[], settings=EXAMPLE)


def _within(settings: Settings, state: State) -> Settings:
    """A protocol's epochs are a default and no request, so a lower limit shortens them without a word."""
    if settings.epochs is None and settings.protocol.epochs > state.limits.epochs:
        return replace(settings, epochs=state.limits.epochs)
    return settings
