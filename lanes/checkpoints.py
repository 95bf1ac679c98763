"""How a host holds or stops long work that has no callback of its own, such as an analysis or the theory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_current: ContextVar[Callable[[], None]] = ContextVar("checkpoint", default=lambda: None)


@contextmanager
def watched_by(function: Callable[[], None]) -> Iterator[None]:
    """Within this, the thread's long work calls `function` now and then. It may block or raise."""
    token = _current.set(function)
    try:
        yield
    finally:
        _current.reset(token)


def current_checkpoint() -> Callable[[], None]:
    """The host's function itself, for work that goes on in other threads."""
    return _current.get()


def checkpoint() -> None:
    _current.get()()


def stoppable(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a checkpoint before each."""
    for item in items:
        checkpoint()
        yield item
