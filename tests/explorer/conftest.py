import time

import pytest

from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.page import Page


@pytest.fixture
def run_until():
    """Draw frames, as a browser would ask for them, until a condition holds; by default until all is done."""

    def run(page, condition=None):
        deadline = time.monotonic() + 300
        while True:
            busy = page.tick()
            if condition() if condition else not busy:
                return page
            assert time.monotonic() < deadline, page.state.messages.line
            time.sleep(0.005)

    return run


@pytest.fixture
def open_page():
    """`open_page(query, **limits)` is a visitor's page without a browser."""
    pages = []

    def new(query="", host=None, **limits):
        pages.append(Page(host or Host(Limits(**limits)), query))
        return pages[-1]

    yield new
    for page in pages:
        page.close()
        page.state.host.queue.close(60)
