"""The one way to watch, pause and stop long work.

The work calls `checkpoint` at least every second, and `report` when it has come further. Whoever starts the
work wraps it in `watched_by`, or in `Control.applied` to pause and cancel it from another thread.
`with_progress`, `with_callback` and `with_cancel` serve the public `progress`, `observer` and `cancel`.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple, ParamSpec, TypeVar

from lanes.utils.errors import LanesError, check_callback, quote

Item = TypeVar("Item")
P = ParamSpec("P")
Idle = Callable[[str], AbstractContextManager[object]]
_Hook = Callable[..., object]

_POLL_SECONDS = 0.05


class Report(NamedTuple):
    """A report has the share done, if that is known, a few words, and whatever else the work can show."""

    fraction: float | None
    text: str = ""
    detail: Any = None


class _Watch(NamedTuple):
    checkpoint: Callable[[], object] = lambda: None
    listener: Callable[[Report], object] = lambda report: None
    stop: Callable[[], bool] = lambda: False
    idle: Idle = nullcontext


_current = ContextVar("watch", default=_Watch())  # noqa: B039  it is a tuple


def checkpoint() -> None:
    """Give the watchers a chance to pause the work by blocking, or to abort it by raising."""
    _current.get().checkpoint()


def report(fraction: float | None = None, text: str = "", detail: object = None) -> None:
    """Tell the watchers how far the work has come. This is a checkpoint too."""
    _current.get().listener(Report(fraction, text, detail))
    checkpoint()


def stop_requested() -> bool:
    """Return whether work that has a result at any time, such as a search or a sweep, should give it now."""
    return _current.get().stop()


def idle(reason: str = "") -> AbstractContextManager[object]:
    """Mark a wait, such as for a compilation. A server shows the reason, and runs other jobs."""
    return _current.get().idle(reason)


def stoppable(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, with a checkpoint before each."""
    for item in items:
        checkpoint()
        yield item


def counted(items: Sequence[Item]) -> Iterator[Item]:
    """Yield the items, with a report of the share done before each."""
    for number, item in enumerate(items):
        report(number / len(items))
        yield item


@contextmanager
def stage(number: float, count: float, text: str = "", size: float = 1) -> Iterator[None]:
    """Enter the `size` parts from part `number` of `count`. What is reported within is a share of them."""
    outer = _current.get()

    def listen(inner: Report) -> None:
        outer.listener(Report(min(1, (number + size * (inner.fraction or 0)) / count), text or inner.text))

    with _under(outer._replace(listener=listen)):
        report()
        yield


def bind_context(function: Callable[P, Item]) -> Callable[P, Item]:
    """Bind the function to the present watchers, since another thread starts with none."""
    context = copy_context()  # which only one thread may be in, so each call gets a copy
    return lambda *arguments, **keywords: context.copy().run(function, *arguments, **keywords)


def in_background(work: Callable[[], object], name: str) -> "Future[object]":
    """Start work that has no checkpoints in a thread of its own, which does not keep the process alive."""
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # whoever waits raises it
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


def wait_for(future: "Future[object]") -> None:
    """Wait for work in the background, and keep calling `checkpoint` meanwhile."""
    while not wait([future], _POLL_SECONDS).done:
        checkpoint()
    future.result()


@contextmanager
def _under(watch: _Watch) -> Iterator[None]:
    token = _current.set(watch)
    try:
        yield
    finally:
        _current.reset(token)


def watched_by(
    checkpoint: Callable[[], object] | None = None,
    listener: Callable[[Report], object] | None = None,
    stop: Callable[[], bool] | None = None,
    idle: Idle | None = None,
) -> AbstractContextManager[None]:
    """Let these answer `checkpoint`, `report`, `stop_requested` and `idle`, before any outer watchers do.

    They may be called from any of the work's threads. Long work of their own does not call them again.
    """
    outer = _current.get()

    def then(own: _Hook | None, earlier: _Hook) -> _Hook:
        if own is None:
            return earlier
        outside = bind_context(own)
        return lambda *given: (outside(*given), earlier(*given))

    either = outer.stop if stop is None else lambda: stop() or outer.stop()
    return _under(
        _Watch(then(checkpoint, outer.checkpoint), then(listener, outer.listener), either, idle or outer.idle)
    )


class _Cancelled(BaseException):
    """This leaves cancelled work. It is no `Exception`, so that no library's handler swallows it."""


class Control:
    """Any thread may pause, resume or cancel the work that runs within `applied`."""

    def __init__(self) -> None:
        self.cancelled = False
        self._going = threading.Event()
        self._going.set()

    def pause(self) -> None:
        self._going.clear()

    def resume(self) -> None:
        self._going.set()

    def cancel(self) -> None:
        self.cancelled = True
        self._going.set()

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Hold the block at its checkpoints while paused, and leave it quietly once cancelled."""
        try:
            with watched_by(self._checkpoint):
                yield
        except _Cancelled as cancelled:
            if cancelled.args[0] is not self:
                raise

    def _checkpoint(self) -> None:
        if not self._going.is_set():
            with idle():
                while not (self.cancelled or self._going.wait(_POLL_SECONDS)):
                    checkpoint()  # an outer watcher may still cancel
        if self.cancelled:
            raise _Cancelled(self)


def with_callback(
    name: str, callback: Callable[..., object] | None, *fields: str, often: bool = False
) -> AbstractContextManager[None]:
    """Pass those fields to the user's argument `name`, for each `Report` that has them.

    With `often`, it gets the latest at every checkpoint, so that it can stop the work by raising.
    """
    check_callback(name, callback)
    if callback is None:
        return nullcontext()
    latest = [getattr(Report(0.0), field) for field in fields]

    def listen(report: Report) -> None:
        values = [getattr(report, field) for field in fields]
        if all(value is not None for value in values):
            latest[:] = values
            if not often:
                callback(*latest)

    return watched_by((lambda: callback(*latest)) if often else None, listen)


def with_progress(
    progress: bool | Callable[..., object] | None, *fields: str, lasting: bool = False
) -> AbstractContextManager[None]:
    """Serve an argument `progress` that is a callback for those fields, or says whether to show a bar."""
    if callable(progress):
        return with_callback("progress", progress, *fields)
    return progress_bar(lasting) if progress else nullcontext()


def with_cancel(cancel: threading.Event | None) -> AbstractContextManager[None]:
    """Make `stop_requested` true once the user's argument `cancel` is set."""
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise LanesError(f"cancel is {quote(cancel)}. Give a threading.Event, and set it to stop the work.")
    return watched_by(stop=None if cancel is None else cancel.is_set)


@contextmanager
def progress_bar(lasting: bool = False) -> Iterator[None]:
    """Show reports on standard error, once the work has taken a second.

    A `lasting` bar stays afterwards, and also goes into a log. Any other shows only on a terminal.
    """
    from tqdm import tqdm

    with tqdm(
        total=1.0,
        bar_format="{percentage:5.1f}%|{bar:20}| {desc}",
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
        maxinterval=60,
        miniters=0,
        leave=lasting,
        disable=False if lasting else None,
    ) as bar:

        def show(report: Report) -> None:
            bar.set_description_str(report.text, refresh=False)
            bar.update(max(0, min(report.fraction or 0, 1) - bar.n))

        with watched_by(listener=show):
            yield
