"""A tab whose results are made by a button, and kept."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import ClassVar, Generic, TypeVar

import panel as pn

from lanes.declarations.settings import SAMPLING, VARIANTS
from lanes.explorer.state.results import Origin
from lanes.explorer.tabs.base import Tab
from lanes.models.activations import parse_definitions
from lanes.utils.errors import LanesError

T = TypeVar("T")


class ResultTab(Tab, Generic[T]):
    """The tab holds no result itself, and so never has to wipe one.

    It says in `origin` what a result made now would belong to, makes one with `produce`, and draws `result`
    in `refresh`. The visitor's `Results` keep them all, and `kept_menu` leads back to the others.
    """

    lingers: ClassVar[bool] = False
    """Whether the last result stays in view, marked, while the controls ask for one that is not there."""

    job_origin: Origin | None = None
    _last: Origin | None = None  # the origin last made or picked from the menu
    _picked_at: Origin | None = None  # what the controls asked for once it was picked

    def origin(self) -> Origin | None:
        """Say what the controls now ask for, or None if they ask for nothing that can be made."""
        raise NotImplementedError

    def shown_origin(self) -> Origin | None:
        """Say whose result is shown. Picking one cannot set every control back: typed formulas stay."""
        wanted = self.origin()
        picked = wanted is not None and wanted == self._picked_at
        stays = picked or (self.lingers and wanted not in self.state.results)
        return self._last if stays and self._last in self.state.results else wanted

    @property
    def result(self) -> T | None:
        results = self.state.results
        return results.get(self.shown_origin()) if results.of_tab(self.key) else None

    @property
    def producing(self) -> bool:
        """Whether the result that the controls ask for is on its way."""
        return self.busy and self.job_origin == self.origin()

    def produce(self, work: Callable[[], T]) -> None:
        """Run `work()` in the background, and keep what it publishes and returns under today's origin.

        It goes on whatever the visitor changes meanwhile. An earlier job is asked for its best so far.
        """
        if (origin := self.origin()) is None:
            raise LanesError("The data are not ready. Try again in a moment.")

        def keep(value: T, last: bool = False) -> None:
            self.state.results.put(origin, value, complete=last and not job.stop_requested)
            if job is self.job and self._picked_at is None:
                self._last = origin
            self.invalidate()

        job = self.state.work.submit(work, partial(keep, last=True), keep)
        self.stop_early()
        self.job, self.job_origin, self._picked_at = job, origin, None
        self.invalidate()

    def stop_early(self) -> None:
        if self.job is not None:
            self.job.stop_requested = True

    def stopped(self) -> None:
        self.invalidate()

    def restore(self, origin: Origin) -> None:
        """Set the controls to what made a kept result."""
        if origin.settings is not None:
            names = ("data", *SAMPLING, *VARIANTS)
            self.state.setup.change(**{name: getattr(origin.settings, name) for name in names})
        self.state.viewport.target = origin.options.get("target", self.state.viewport.target)
        self.param.update({name: value for name, value in origin.options.items() if name in self.param})

    def restore_definitions(self, origin: Origin) -> None:
        """For a tab whose menus name the activations: give them their formulas of then, and say so."""
        setup, then = self.state.setup, origin.options["define"]
        earlier = parse_definitions(then)
        if (now := setup.define_only(entry.name for entry in earlier)) != then:
            setup.learn(earlier)
            replaced = f" It was {now}." if now else ""
            self.state.messages.say(f"You have {then} again, as in this result.{replaced}")

    @cached_property
    def kept_menu(self) -> pn.widgets.Select:
        """A menu of the tab's results, to place in the layout. It shows once one of them is out of sight."""
        select = pn.widgets.Select(width=230, visible=False)
        self.on_edit(select, self._pick_kept)
        return select

    def _pick_kept(self, number: int) -> None:
        self.invalidate()
        for entry in self.state.results.of_tab(self.key):
            if entry.number == number:
                self.restore(entry.origin)
                self.hold(entry.origin)

    def hold(self, origin: Origin | None) -> None:
        """Show that origin's result for as long as the controls stay as they are."""
        self._last, self._picked_at = origin, self.origin()

    def tick(self) -> None:
        stale = self._stale
        super().tick()
        if stale and (entries := self.state.results.of_tab(self.key)):
            wanted, shown = self.origin(), self.shown_origin()
            options = {f"{each.number}. {each.origin.describe(wanted)}": each.number for each in entries}
            value = next((each.number for each in entries if each.origin == shown), 0)
            options = options if value else {f"{len(entries)} for other settings…": 0} | options
            label = "Kept results" if shown == wanted else "Shown: a result of other settings"
            visible = any(each.origin != wanted for each in entries)
            self.put(self.kept_menu, label=label, options=options, value=value, visible=visible)
        elif stale:
            self.kept_menu.visible = False
        if self.busy and self.job_origin is not None and not self.producing:
            self.progress.follow(self.job, f"For {self.job_origin.describe(self.origin())}: ")
