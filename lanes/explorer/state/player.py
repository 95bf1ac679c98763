"""The training of a visitor's setup, played, paused and scrubbed, and the moment of it that is shown."""

import param

from lanes.explorer.hosting.jobs import Job
from lanes.explorer.state.edits import Edit, read_edits
from lanes.explorer.state.live import Frame, LiveTraining, Snapshot, WeightHistory
from lanes.explorer.state.messages import Messages
from lanes.explorer.state.setup import EXAMPLE, Setup
from lanes.explorer.state.work import Work
from lanes.utils.errors import LanesError

WATCHING_PACE = 25  # at full speed a run is over before it is drawn
REPLAY_SECONDS = 8


class Player(param.Parameterized):
    pace = param.Integer(0, bounds=(0, 1000), doc="Most epochs a second; 0 for full speed")
    playing = param.Boolean(True, doc="Whether training goes on. It turns off when training ends")
    moving = param.Boolean(True, doc="Whether more frames of the training are on their way")
    run = param.Integer(0, bounds=(0, None), doc="Which of the seeds is shown, counted from 0")
    epoch = param.Integer(None, bounds=(0, None), allow_None=True, doc="None follows the training")
    off = param.List([], item_type=int, doc="The numbers of the lanes switched off")
    edits = param.List([], item_type=str, doc="Weights changed by hand, each as an `Edit` writes itself")
    snapshot = param.ClassSelector(class_=Snapshot, doc="The run shown. None until the first frame")
    restarts = param.Integer(0, doc="Counts them, since a restart may change nothing else")

    def __init__(self, setup: Setup, work: Work, messages: Messages) -> None:
        super().__init__()
        self.dormant = False  # set while a page that opened on another tab has no use for its training
        self._setup, self._work, self._messages = setup, work, messages
        self._live: LiveTraining | None = None
        self._training: Job | None = None
        self._frame: Frame | None = None
        self._due = True
        self._edits: tuple[Edit, ...] = ()
        self._before_edits: tuple[bool, int | None] = False, None  # whether it was paused, and its held epoch
        self._return_to: int | None = None
        self._replayed = 0  # the epochs of a run that is trained again, which can only be to watch it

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
                self.epoch = min(epoch + 1, shown.last_epoch if frame.finished else frame.epoch)
                return
        self.param.update(playing=False, epoch=None)
        if self._due:
            self._begin()
        if self._live is not None:
            self._live.step()

    def reset(self) -> None:
        """Back to the untrained weights, paused, and without edits."""
        self.edits = []
        self._replay(playing=False)

    def toggle(self, lane: int) -> None:
        """Switch a lane off, or on again."""
        self.off = sorted(set(self.off) ^ {lane})

    def edit(self, place: int, value: float) -> None:
        """Change one weight of the run shown. Training pauses at that epoch, and Play goes on from there."""
        if (shown := self.fresh) is None:
            raise LanesError("The network is not ready. Try again in a moment.")
        new = Edit(shown.run, shown.epoch, place, value)
        if not self._edits:
            self._before_edits = self.status == "Paused", self.held_epoch
        # This run's later edits were made to weights that it will no longer reach.
        kept = [old for old in self._edits if old.run != new.run or old.epoch <= new.epoch]
        self._rewrite([*(old for old in kept if old[:3] != new[:3]), new], shown.epoch)

    def undo_edits(self) -> None:
        """Go back to the training as it was before the first edit: paused there, or trained to its end."""
        paused, epoch = self._before_edits
        if self._edits and paused and epoch is not None:
            self._rewrite([], epoch)
        elif self._edits:
            self.edits = []
            self.epoch = epoch

    def _rewrite(self, edits: list[Edit], epoch: int) -> None:
        """Pause at that epoch with these edits, which may take training up to it again."""
        texts, before = list(map(str, edits)), self._edits
        self._edits = read_edits(texts)
        in_time = all(edit.epoch >= epoch for edit in set(before) ^ set(self._edits))
        if in_time and self._live is not None and self._live.rests_at(epoch):
            self._live.edits = self._edits
        else:
            self.restart(playing=False)
            self._return_to = epoch
        self.param.update(edits=texts, epoch=epoch)
        self._show()

    @param.depends("edits", watch=True)
    def _follow_edits(self) -> None:
        """A link has brought others."""
        try:
            edits = read_edits(self.edits)
        except LanesError:
            self.edits = list(map(str, self._edits))
            raise
        if edits != self._edits:
            self._edits, self._before_edits = edits, (False, None)
            if not self._due or self._return_to is not None:
                self.restart(playing=True)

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
            self.restart(playing=True)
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
    def fresh(self) -> Snapshot | None:
        """The snapshot, if it is of today's settings. After a change, the old one stays for a while."""
        return None if self._frame is None else self.snapshot

    @property
    def starting(self) -> bool:
        return self._due and not self.dormant

    def _replay(self, *, playing: bool) -> None:
        frame = self._frame
        epochs = frame.epoch if frame is not None and frame.finished else self._replayed
        self.restart(playing=playing)
        self._replayed = epochs

    def restart(self, **values: object) -> None:
        self._replayed, self._return_to = 0, None
        self._stop_training()
        self._due, self.dormant = True, False
        self.param.update(epoch=None, restarts=self.restarts + 1, **values)
        self._messages.say("")

    def _stop_training(self) -> None:
        if self._training is not None:
            self._training.cancel()
        self._live = self._training = self._frame = None

    def _begin(self) -> None:
        self._due = False
        live = LiveTraining(self._setup)
        opening = self.snapshot is None and self._setup.settings == EXAMPLE
        watched = max(WATCHING_PACE, self._replayed // REPLAY_SECONDS) if opening or self._replayed else 0
        live.pace, live.history.held = self.pace or watched, self.epoch
        live.edits = self._edits
        if self._return_to is not None and not self.playing:
            live.return_to(self._return_to)
        elif not self.playing:
            live.pause()
        try:
            self._training, self._live = self._work.enqueue(live.work), live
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
            self.snapshot = Snapshot.of(self._frame, run, self.epoch, off, self._edits)
        if self._live is not None:
            self._live.history.held = self.held_epoch

    def poll(self) -> None:
        """Start the training that is due, and take in its newest frame."""
        with self._messages.reporting():
            if self.starting:
                self._begin()
        self.moving = self._poll_training()

    def _poll_training(self) -> bool:
        live, job = self._live, self._training
        if live is None or job is None:
            return False
        ended = job.finished
        if (frame := live.take()) is not None:
            if self._frame is None and frame.data.notes and not self._messages.line[1]:
                self._messages.say(" ".join(frame.data.notes))
            self._forget_history(but=frame.history)
            self._frame = frame
            self._show()
        if ended:
            self._live, self.playing = None, False
            with self._messages.reporting():
                if job.error is not None:
                    raise job.error
        return not ended and not live.resting

    def _forget_history(self, but: WeightHistory | None = None) -> None:
        """Hidden tabs keep the last snapshot that they drew, and with it would keep all its past weights."""
        if self.snapshot is not None and self.snapshot.frame.history is not but:
            self.snapshot.frame.history.clear()

    def close(self) -> None:
        self._stop_training()
        self._forget_history()
        self._due = False
        with param.discard_events(self):
            self.snapshot = None
