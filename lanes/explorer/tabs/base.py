"""What a tab of the page is."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import panel as pn
import xarray as xr

from lanes.explorer.hosting.jobs import Job
from lanes.explorer.state.live import Snapshot
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.form import Form
from lanes.explorer.widgets.basics import JobBar
from lanes.explorer.widgets.card import PlotCard
from lanes.models.files import model_bytes
from lanes.models.module import LaneNet
from lanes.utils.errors import LanesError

T = TypeVar("T")
CardContents = dict[str, xr.Dataset | str]
"""For each card a result, or the reason why there is none."""


class ModelOffer(NamedTuple):
    """A model that a tab has made, for the page's Download menu."""

    label: str
    file: str
    model: LaneNet


def or_reason(work: Callable[..., T], *arguments: Any, **keywords: Any) -> T | str:
    """Return the result for a card, or the reason why the library refuses to give one."""
    try:
        return work(*arguments, **keywords)
    except LanesError as error:
        return str(error)


class Tab(Form):
    """A tab. Declare its controls as parameters, lay it out in `build`, and draw in `refresh`.

    Every visitor has an instance of each tab, so `__init__` must be cheap. `build` is called when the tab
    is first opened. `refresh` is called only while it is visible: once after `build`, and then whenever one
    of its own parameters, or a parameter of the state named in `follows`, has changed. Both run on the page's
    thread, which serves all visitors: hand anything slower than a few milliseconds to `compute` or `start`.
    """

    key: ClassVar[str]
    """Its name in links, which must never change."""
    title: ClassVar[str]
    summary: ClassVar[str]
    """One line on what the tab shows."""
    follows: ClassVar[tuple[str, ...]] = ("snapshot",)
    """A tab that follows `snapshot` has the training controls above it, and is not refreshed without one."""
    link: ClassVar[tuple[str, ...]] = ()
    """Its parameters that belong in the URL. Their bounds and choices hold for what arrives there."""
    sections: "tuple[Tab, ...]" = ()
    """Its parts with parameters and jobs of their own. It builds them, and its key is theirs in links."""

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.job: Job | None = None
        self.cards: dict[str, PlotCard] = {}
        self._stale = True
        self._computing: Job | None = None
        self._subject_asked: object = None  # the training and the controls at the last refresh
        self._subject_drawn: object = None  # the same, once that has drawn
        self._subjects: dict[str, tuple[object, ...]] = {}
        self._side_jobs: dict[str, Job] = {}
        self.param.watch(self.invalidate, list(self.param))
        state.watch(self.invalidate, self.follows)

    @property
    def shown(self) -> Snapshot:
        """The run shown, which a tab that follows `snapshot` has from its first `refresh` on."""
        assert self.state.player.snapshot is not None
        return self.state.player.snapshot

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring what `build` made up to date, in place."""

    def stopped(self) -> None:
        """The visitor has cancelled the job that `start` began, or it has failed. Take down what is stale."""

    def leave(self) -> None:
        """The visitor has chosen another tab."""

    def offers(self) -> list[ModelOffer]:
        """List the models that it shows, for the Download menu."""
        return [offer for section in self.sections for offer in section.offers()]

    def close(self) -> None:
        """The visitor has left. Jobs are cancelled already; release anything else."""
        self._subjects = {}
        for section in self.sections:
            section.close()

    def invalidate(self, *_: object) -> None:
        """Ask for a `refresh`."""
        self._stale = True
        self.state.wake()

    def changed(self, name: str, *subject: object) -> bool:
        """For `refresh`: say whether what has that name must be drawn, since it last showed another subject.

        Texts, numbers, lists and dictionaries are compared by value, and anything else by identity.
        """
        before, self._subjects[name] = self._subjects.get(name), subject
        return before is None or not all(map(_same, before, subject))

    def aside(self, name: str, work: Callable[..., T], draw: Callable[[T], None], *subject: object) -> bool:
        """If the subject has `changed`, draw `work(*subject)` by a job that nothing waits for. Say if so."""
        if not self.changed(name, *subject):
            return False
        self.forget(name)
        self._side_jobs[name] = self.state.work.submit(partial(work, *subject), draw)
        self._subjects[name] = subject
        return True

    def forget(self, name: str) -> None:
        """Count what has that name as not drawn, and drop its job."""
        self._subjects.pop(name, None)
        if name in self._side_jobs:
            self._side_jobs.pop(name).cancel()

    def compute(self, work: Callable[[], T], draw: Callable[[T], None]) -> None:
        """For `refresh`: run `work()` in the background, then `draw(value)`. The next refresh waits."""
        self._computing = self.state.work.submit(work, draw)

    def start(self, work: Callable[[], T], draw: Callable[[T], None]) -> None:
        """Run a long job in place of this tab's last one, shown by `self.progress`.

        `work()` must touch no widget, figure or parameter. What it tells `watching.report` is shown. `draw`
        runs on the page's thread, with each value given to `publish`, and with the one returned.
        """
        self.cancel()
        self.job = self.state.work.submit(work, draw, draw)

    def cancel(self) -> None:
        """Drop the job, as one that is no longer wanted."""
        if self.job is not None:
            self.job.cancel()
        self.job = None

    @property
    def busy(self) -> bool:
        """Whether the job's outcome is still to come. The job itself may have ended."""
        return self.job is not None and not self.job.cancelled and self.state.work.awaits(self.job)

    @cached_property
    def progress(self) -> JobBar:
        """A bar with the job's words and a Cancel button, to place in the layout. It is empty when idle."""
        return JobBar(self.interrupt)

    def interrupt(self) -> None:
        """Act on the visitor's Cancel."""
        if self.job is not None:
            self.job.cancel()

    def fill_cards(self, results: Mapping[str, xr.Dataset | str]) -> None:
        for name, result in results.items():
            self.cards[name].fill(result)

    def download_button(self, card: str, name: str) -> pn.widgets.Button:
        """It sends the model on offer, by way of one of the cards."""

        def send() -> None:
            for offer in self.offers():
                self.cards[card].send_file(f"{name}.safetensors", model_bytes(offer.model))

        return self.button("Download model", send)

    @cached_property
    def target_menu(self) -> pn.widgets.Select:
        """A menu of the targets, to place in the layout. It shows only if the data have several."""
        select = pn.widgets.Select(label="Target", width=150, visible=False)
        self.on_edit(select, partial(setattr, self.state.viewport, "target"))
        return select

    def tick(self) -> None:
        """The page calls this for each frame while the tab is visible."""
        ready = "snapshot" not in self.follows or self.state.player.snapshot is not None
        if self.job is not None and not self.busy and (self.job.cancelled or self.job.error):
            self.job = None
            self.stopped()
        self._note_drawn()
        if self._stale and ready and not self.state.work.awaits(self._computing):
            self._stale, self._computing = False, None
            self.refresh()
            self._subject_asked = self._subject_wanted()
            self._note_drawn()
        if "target_menu" in vars(self):
            targets = list(self.state.targets)
            self.put(self.target_menu, options=targets, value=self.state.target, visible=bool(targets))
        if "progress" in vars(self):
            self.progress.follow(self.job if self.busy else None)
        for section in self.sections:
            section.tick()

    @property
    def outdated(self) -> bool:
        """Whether its cards still show what the controls said before. The page then fades them."""
        waiting = "snapshot" in self.follows and self.state.player.fresh is None
        behind = self._subject_drawn != self._subject_wanted()
        return waiting or behind or any(section.outdated for section in self.sections)

    @property
    def awaiting(self) -> bool:
        """Whether the last `refresh` has yet to draw."""
        return self.state.work.awaits(self._computing)

    @property
    def settled(self) -> bool:
        """Whether it has nothing left to do or to draw."""
        return not (self._stale or self.awaiting or self.busy)

    def _subject_wanted(self) -> object:
        shown = self.state.player.snapshot if "snapshot" in self.follows else None
        return shown and shown.frame.history, [getattr(self, name) for name in self.link]

    def _note_drawn(self) -> None:
        if not self.awaiting:
            self._subject_drawn = self._subject_asked


def _same(one: object, other: object) -> bool:
    return one is other or (isinstance(one, str | int | float | list | dict) and one == other)
