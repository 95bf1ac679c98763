"""What a tab of the page is."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, ClassVar, NamedTuple

import panel as pn
import param

from lanes.errors import LanesError, checked_int
from lanes.explorer.components import Progress
from lanes.explorer.jobs import Job
from lanes.explorer.state import State
from lanes.explorer.style import dress
from lanes.models.module import LaneNet


class Offer(NamedTuple):
    """A model that a view has made, for the page's Download menu."""

    label: str
    file: str
    model: LaneNet


class View(param.Parameterized):
    """A tab. Declare its controls as parameters, lay it out in `build`, and draw in `refresh`.

    Every visitor has an instance of each view, so `__init__` must be cheap. `build` is called when the tab
    is first opened. `refresh` is called only while it is visible: once after `build`, and then whenever one
    of its own parameters, or a parameter of the state named in `follows`, has changed. Both run on the page's
    thread, which serves all visitors: hand anything slower than a few milliseconds to `compute` or `start`.
    """

    title: ClassVar[str]
    summary: ClassVar[str]
    """One line on what the tab shows."""
    follows: ClassVar[tuple[str, ...]] = ("snapshot",)
    """A view that follows `snapshot` has the training controls above it, and is not refreshed without one."""
    link: ClassVar[tuple[str, ...]] = ()
    """Its parameters that belong in the URL. Their bounds and choices hold for what arrives there."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.job: Job | None = None
        self._stale = True
        self._computing: Job | None = None
        self._subject_asked: object = None
        self._subject_drawn: object = None
        self.param.watch(self.invalidate, list(self.param))
        if self.follows:
            state.param.watch(self.invalidate, list(self.follows))

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring what `build` made up to date, in place."""

    def stopped(self) -> None:
        """The visitor has cancelled the job that `start` began, or it has failed. Take down what is stale."""

    def leave(self) -> None:
        """The visitor has chosen another tab."""

    def offer(self) -> Offer | None:
        """The model that it has made of the run shown, if any."""
        return None

    def close(self) -> None:
        """The visitor has left. Jobs are cancelled already; release anything else."""

    def invalidate(self, *_: Any) -> None:
        """Ask for a `refresh`."""
        self._stale = True
        self.state.wake()

    def compute(self, work: Callable[[Job], Any], draw: Callable[[Any], None]) -> None:
        """For `refresh`: run `work(job)` in the background, then `draw(value)`. The next refresh waits."""
        self._computing = self.state.submit(work, draw)

    def start(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], None] | None = None,
        partial: Callable[[Any], None] | None = None,
    ) -> Job:
        """Run a long job in place of this view's last one, shown by `self.progress`.

        `work(job)` must touch no widget, figure or parameter, and should call `job.report` or
        `job.checkpoint` often. `done(value)` and `partial(value)` run on the page's thread.
        """
        self.cancel()
        self.job = self.state.submit(work, done, partial)
        return self.job

    def cancel(self) -> None:
        """Drop the job, as one that is no longer wanted."""
        if self.job is not None:
            self.job.cancel()
        self.job = None

    @property
    def busy(self) -> bool:
        """Whether the job's outcome is still to come. The job itself may have ended."""
        return self.job is not None and not self.job.cancelled and self.state.awaits(self.job)

    @cached_property
    def progress(self) -> Progress:
        """A bar with the job's words and a Cancel button, to place in the layout. It is empty when idle."""
        return Progress(lambda: self.job.cancel() if self.job else None)

    def guarded(self, action: Callable[..., Any]) -> Callable[..., None]:
        """`action` as a widget's callback: its errors go to the message line."""

        @wraps(action)
        def call(*arguments: Any) -> None:
            with self.state.reporting(), pn.io.unlocked():
                action(*arguments)
            self.state.wake()

        return call

    def button(self, label: str, action: Callable[[], Any], *, primary: bool = False) -> pn.widgets.Button:
        """A button that clears the message line and calls `action()`, guarded."""

        def click(_: Any) -> None:
            self.state.say("")
            action()

        button = pn.widgets.Button(label=label, color="primary" if primary else "default", align="end")
        button.on_click(self.guarded(click))
        return dress(button)

    def number_input(self, name: str, width: int) -> pn.widgets.IntInput:
        """A field for a whole-numbered parameter. Left empty, it goes back to its value with a message."""
        parameter = self.param[name]
        low, high = parameter.bounds
        field = pn.widgets.IntInput(
            label=parameter.label, value=getattr(self, name), start=low, end=high, width=width
        )

        def typed(event: Any) -> None:
            if event.new is None:
                field.value = getattr(self, name)
                raise LanesError(
                    f"{parameter.label} was empty, so it stays {field.value}. Give a whole number."
                )
            setattr(self, name, checked_int(field.label, event.new, low, high))

        field.param.watch(self.guarded(typed), "value")
        self.param.watch(lambda event: setattr(field, "value", event.new), name)
        return field

    def tick(self) -> None:
        """The page calls this for each frame while the view is visible."""
        ready = "snapshot" not in self.follows or self.state.snapshot is not None
        if self.job is not None and not self.busy and (self.job.cancelled or self.job.error):
            self.job = None
            self.stopped()
        self._note_drawn()
        if self._stale and ready and not self.state.awaits(self._computing):
            self._stale, self._computing = False, None
            self.refresh()
            self._subject_asked = self._subject_wanted()
            self._note_drawn()
        if "progress" in vars(self):
            self.progress.follow(self.job if self.busy else None)

    @property
    def outdated(self) -> bool:
        """Whether its cards still show what the controls said before. The page then fades them."""
        waiting = "snapshot" in self.follows and not self.state.current
        return waiting or self._subject_drawn != self._subject_wanted()

    @property
    def awaiting(self) -> bool:
        """Whether the last `refresh` has yet to draw."""
        return self.state.awaits(self._computing)

    def _subject_wanted(self) -> object:
        shown = self.state.snapshot if "snapshot" in self.follows else None
        return shown and shown.frame.history, [getattr(self, name) for name in self.link]

    def _note_drawn(self) -> None:
        if not self.awaiting:
            self._subject_drawn = self._subject_asked
