"""The parts of one visitor's state, put together. Only the page's thread touches them."""

from collections.abc import Callable, Collection
from dataclasses import replace

import param
from param.parameterized import Event

from lanes.data.dataset import Data
from lanes.explorer.hosting.host import Host
from lanes.explorer.state.messages import Messages
from lanes.explorer.state.pins import Pinboard
from lanes.explorer.state.player import Player
from lanes.explorer.state.results import Results
from lanes.explorer.state.setup import EXAMPLE, Setup
from lanes.explorer.state.viewport import Viewport
from lanes.explorer.state.work import Work
from lanes.models.activations import definitions_text
from lanes.training.settings import Settings


class VisitorState(param.Parameterized):
    """It holds only which tab is open, and does only what takes several parts. The page sets the hooks."""

    tab = param.String("train")

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.limits, self.closed = host, host.limits, False
        self.wake: Callable[[], None] = lambda: None
        self.open_link: Callable[[str], None] = lambda query: None
        self.find_mix: Callable[[], None] = lambda: None
        self.assess: Callable[[str], None] = lambda name: None
        self.ask_activation: Callable[[str, Callable[[str], None]], None] = lambda in_place_of, use: None
        self.messages, self.viewport, self.setup = Messages(), Viewport(), Setup(host.limits)
        self.work = Work(host.queue, self.messages, lambda: self.wake())
        self.player = Player(self.setup, self.work, self.messages)
        self.pinboard, self.results = Pinboard(self.messages), Results(self.messages)
        self._parts = self, self.messages, self.viewport, self.setup, self.player, self.pinboard
        self.setup.param.watch(self._retrain, "settings", onlychanged=False)

    def holder(self, name: str) -> param.Parameterized:
        """The part that has a parameter."""
        return next(part for part in self._parts if name in part.param)

    def watch(self, callback: Callable[..., None], names: Collection[str] | None = None) -> None:
        """Call back when one of these parameters changes, whichever part has it; by default any."""
        for part in self._parts:
            if watched := [name for name in part.param if names is None or name in names]:
                part.param.watch(callback, watched)

    def open(self, settings: Settings, tab: str = "train") -> None:
        """Show this very run in a tab, trained among its neighbouring seeds."""
        seeds = self.setup.seeds
        run = settings.seed % seeds
        self.setup.borrow(replace(settings, seed=settings.seed - run))
        self.player.param.update(run=run, off=[], edits=[], epoch=None)
        self.tab = tab
        if self.player.status != "Finished":
            self.player.play()
        if earlier := self.setup.earlier_definitions:
            self.messages.say(
                f"This run uses an earlier formula: {definitions_text(earlier)}. "
                "Sweeps and searches go on with the one that you typed last."
            )

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the data's targets if they have several, which only a table can."""
        data = self.setup.settings.data
        return data.schema.targets if isinstance(data, Data) else ()

    @property
    def target(self) -> str:
        """Of several targets the one shown, and else an empty text."""
        return self.viewport.target_among(self.targets or [""])

    @property
    def has_data(self) -> bool:
        """Whether the snapshot's data are those last asked for."""
        return self.player.fresh is not None and not self.work.awaits(self.work.incoming)

    @property
    def working(self) -> bool:
        return bool(self.work.awaited) or self.player.starting

    def poll(self) -> bool:
        """Take in what the jobs have published. Returns whether more is to come."""
        self.player.poll()
        self.work.poll()
        return self.player.moving or self.working

    def close(self) -> None:
        """The tab is gone: stop its work and let go of its memory."""
        self.closed = True
        self.player.close()
        self.work.close()
        self.results.clear()
        with param.discard_events(self.setup), param.discard_events(self.pinboard):
            self.setup.param.update(uploads=[], settings=EXAMPLE)
            self.pinboard.param.update(pins=[], shelved=[])

    def _retrain(self, change: Event) -> None:
        other_data = change.new.data != change.old.data
        off = [] if other_data or change.new.model != change.old.model else self.player.off
        self.player.restart(playing=True, run=min(self.player.run, self.setup.seeds - 1), off=off, edits=[])
        if other_data:
            self.viewport.param.update(view_range=None, inputs=[], target="")
