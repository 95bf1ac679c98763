"""One server, one Chromium and one open page for most browser tests.

Loading the page and starting a server are what takes time here. So a test uses `visitor` and begins with
`follow`, unless it is about loading. What needs no script of ours belongs in tests/explorer.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from lanes.bench.browser import PAGE, serve
from lanes.plots.browser import chromium, find_chromium

ROOT = Path(__file__).parents[2]
TINY = "width=4&seeds=1&epochs=1&samples=100"
TIMEOUT_MS = 180_000  # the first test may wait for the kernel to compile
_FOLLOW = """(query) => {
  history.pushState(null, "", `?${query}`)
  dispatchEvent(new PopStateEvent("popstate"))
}"""


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="package")
def browser():
    if find_chromium() is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("browser tests need Chromium on PATH")
    from playwright.sync_api import expect

    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as instance:
        yield instance


@pytest.fixture(scope="package")
def server(browser, _own_folders):
    command = ["lanes", "explore", "--no-browser", "--port={port}", "--max-search-seconds=1"]
    with serve(command, environment={"OMP_NUM_THREADS": "1"}) as running:
        yield running


class Visitor:
    """A browser tab on the explorer. `page` is Playwright's."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(f"{error}\n{error.stack}"))
        page.on("request", self._check_request)

    def _check_request(self, request):
        address = urlsplit(request.url)
        if address.scheme not in ("blob", "data") and address.netloc != urlsplit(self.url).netloc:
            self.faults.append(f"outside request: {request.url}")

    def open(self, query=""):
        self.page.goto(f"{self.url}?{query}" if query else self.url)
        self.page.locator(PAGE).wait_for()
        return self

    def follow(self, query):
        """Open a link in place, as Back does, which spares loading the page again."""
        self.page.evaluate(_FOLLOW, query)
        self.page.wait_for_function("location.search.startsWith('?v=')")  # as the server writes it back
        return self

    def fill(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")

    def tab(self, title):
        self.page.get_by_role("tab", name=title, exact=True).click()
        self.page.get_by_role("tab", name=title, exact=True, selected=True).wait_for()

    def settle(self):
        """Wait until all jobs have ended and are drawn. After a click, first await its effect."""
        self.page.locator(f"{PAGE}[aria-busy=false]").wait_for()

    def finished(self):
        """Wait until the training has ended and is drawn."""
        self.page.get_by_role("status").filter(has_text="Finished").wait_for()
        self.settle()
        return self

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).filter(visible=True).select_option(option)

    def upload(self, name, content):
        """Return what the page makes of the file."""
        file = {"name": name, "mimeType": "text/csv", "buffer": content}
        self.card("Your table").locator("input[type=file]").set_input_files(file)
        return self.card("Your table").get_by_role("status")

    def saved(self, button):
        """The path of the file that a button downloads."""
        with self.page.expect_download() as started:
            self.button(button).click()
        return Path(started.value.path())

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    @property
    def message(self):
        return self.page.get_by_role("alert")

    def download(self, card, label):
        """The path of a file from a card's menu, such as `Data as CSV`."""
        self.card(card).get_by_label("Download").click()
        with self.page.expect_download() as started:
            self.card(card).get_by_role("button", name=label).click()
        return Path(started.value.path())


@pytest.fixture
def visit(browser):
    """`visit(server)` gives a new tab. A console error, an outside request or a server traceback fails."""
    opened = []

    def new_tab(server, size=(1280, 768), **device):
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **device)
        opened.append((Visitor(context.new_page(), server.url), server, len(server.log)))
        return opened[-1][0]

    yield new_tab
    faults = [fault for visitor, _, _ in opened for fault in visitor.faults]
    for visitor, server, start in opened:
        if visitor.faults or "Traceback" in server.log[start:]:
            faults.append(server.log[start:])
        if not visitor.page.is_closed():
            visitor.page.goto("about:blank")  # says goodbye, so that its training stops at once
        visitor.page.context.close()
    assert not faults, "\n".join(faults)


@pytest.fixture(scope="package")
def _open_page(browser, server):
    context = browser.new_context(viewport={"width": 1280, "height": 768})
    yield Visitor(context.new_page(), server.url).open("tab=gallery")
    context.close()


@pytest.fixture
def visitor(_open_page, server):
    """The page that stays open from test to test."""
    start = len(server.log)
    yield _open_page
    _open_page.follow(f"tab=gallery&{TINY}")
    faults, _open_page.faults[:] = list(_open_page.faults), []
    assert not faults and "Traceback" not in server.log[start:], "\n".join([*faults, server.log[start:]])
