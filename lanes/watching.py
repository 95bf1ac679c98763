"""The one way to watch and stop long work.

Work calls `checkpoint` at least every second, and `report` when it has something to say. Whoever starts it
wraps it in `watched_by`. `told` and `ended_by` adapt the arguments `progress`, `observer` and `cancel`.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Any, NamedTuple, ParamSpec, TypeVar

from lanes.errors import LanesError, check_callback, quote

Item = TypeVar("Item")
P = ParamSpec("P")


class Report(NamedTuple):
    """The share done, if known; a few words; and whatever else the work has to show."""

    fraction: float | None
    text: str = ""
    detail: Any = None


class _Watch(NamedTuple):
    checkpoint: Callable[[], object] = lambda: None
    listener: Callable[[Report], object] = lambda report: None
    enough: Callable[[], bool] = lambda: False


_current = ContextVar("watch", default=_Watch())  # noqa: B039  it is a tuple


def checkpoint() -> None:
    """May block, or raise to stop the work."""
    _current.get().checkpoint()


def report(fraction: float | None = None, text: str = "", detail: object = None) -> None:
    """It is a checkpoint too."""
    _current.get().listener(Report(fraction, text, detail))
    checkpoint()


def had_enough() -> bool:
    """Whether work that has a result at any time, such as a search or a sweep, should give it now."""
    return _current.get().enough()


def stoppable(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a checkpoint before each."""
    for item in items:
        checkpoint()
        yield item


def counted(items: Sequence[Item]) -> Iterator[Item]:
    """The items, with a report of the share done before each."""
    for number, item in enumerate(items):
        report(number / len(items))
        yield item


def carried(function: Callable[P, Item]) -> Callable[P, Item]:
    """The function under the present watch, wherever it is called: another thread starts with none."""
    watch = _current.get()

    def call(*arguments: P.args, **keywords: P.kwargs) -> Item:
        token = _current.set(watch)
        try:
            return function(*arguments, **keywords)
        finally:
            _current.reset(token)

    return call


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
    enough: Callable[[], bool] | None = None,
) -> AbstractContextManager[None]:
    """Within this, these answer to `checkpoint`, `report` and `had_enough`, beside any that did before.

    They may be called from any of the work's threads. Long work of their own does not call them again.
    """
    outer = _current.get()

    def then(own: Callable[..., object] | None, earlier: Callable[..., object]) -> Callable[..., object]:
        if own is None:
            return earlier
        outside = carried(own)
        return lambda *given: (outside(*given), earlier(*given))

    either = outer.enough if enough is None else lambda: enough() or outer.enough()
    return _under(_Watch(then(checkpoint, outer.checkpoint), then(listener, outer.listener), either))


@contextmanager
def stage(number: float, count: float, text: str = "") -> Iterator[None]:
    """Part `number` of `count`, from 0. What is reported within counts as a share of that part."""
    outer = _current.get()

    def listen(inner: Report) -> None:
        outer.listener(Report((number + (inner.fraction or 0)) / count, text or inner.text))

    with _under(outer._replace(listener=listen)):
        report()
        yield


def told(
    name: str, callback: Callable[..., object] | None, *fields: str, often: bool = False
) -> AbstractContextManager[None]:
    """Pass those fields of each `Report` to the user's argument `name`. With `often` it gets the latest at
    every checkpoint, so that it can stop the work by raising."""
    check_callback(name, callback)
    if callback is None:
        return watched_by()
    latest = Report(0.0)

    def call() -> None:
        callback(*(getattr(latest, field) for field in fields))

    def listen(report: Report) -> None:
        nonlocal latest
        latest = report
        if not often:
            call()

    return watched_by(call if often else None, listen)


def ended_by(cancel: Event | None) -> AbstractContextManager[None]:
    """The user has had enough once the argument `cancel` is set."""
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise LanesError(f"cancel is {quote(cancel)}. Give a threading.Event, and set it to stop the work.")
    return watched_by(enough=None if cancel is None else cancel.is_set)


@contextmanager
def progress_bar(lasting: bool = False) -> Iterator[None]:
    """Show reports on standard error, once the work has taken a second. A `lasting` bar stays afterwards,
    and also goes into a log; any other shows only on a terminal."""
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
