"""The line on which the page speaks to its visitor."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import param

from lanes.utils.errors import LanesError

log = logging.getLogger("lanes.explorer")


class Messages(param.Parameterized):
    line = param.Tuple(("", ""), doc="Its level (error or info) and its plain text")

    def say(self, text: str, level: str = "info") -> None:
        self.line = level if text else "", text

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Put an error on the line instead of raising it."""
        try:
            yield
        except LanesError as error:
            self.say(str(error), "error")
        except Exception as error:  # the page must stay usable; the details are for the host alone
            log.exception("Unexpected error")
            self.say(f"Something went wrong ({type(error).__name__}). The server's log says more.", "error")
