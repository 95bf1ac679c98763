import pytest

from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.page import Page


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


@pytest.fixture
def downloads(monkeypatch):
    """The contents of the files that any page sends to its browser."""
    from lanes.explorer.widgets.component import Component

    sent = []
    monkeypatch.setattr(Component, "send_file", lambda self, name, content, **_: sent.append(content))
    return sent
