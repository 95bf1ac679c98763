"""One server and one Chromium for the browser tests, and a new session for each, so that their order is free.

What needs no script of ours belongs in tests/explorer. On a very slow machine, set `BROWSER_TEST_SECONDS` to
wait longer for the page.
"""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import lanes
from lanes.bench.browser import PAGE, serve
from lanes.plots.browser import chromium, find_chromium

ROOT = Path(__file__).parents[2]
LAPTOP = 1280, 768
TINY = "width=4&seeds=1&epochs=1&samples=100"
TIMEOUT_MS = 1000 * int(os.environ.get("BROWSER_TEST_SECONDS", "90"))
LONG_MS = 3 * TIMEOUT_MS  # for a process that has to start, or a kernel that has to compile
_FOLLOW = """(query) => {
  history.pushState(null, "", `?${query}`)
  dispatchEvent(new PopStateEvent("popstate"))
}"""


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def _installed():
    if find_chromium() is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("browser tests need Chromium on PATH")


@pytest.fixture(scope="package")
def browser(_installed):
    from playwright.sync_api import expect

    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as instance:
        yield instance


@pytest.fixture(scope="session")
def server(_installed, _own_folders):
    lanes.train(width=4, seeds=1, epochs=1, samples=100)  # if the kernel has to compile, no page waits for it
    command = ["lanes", "explore", "--no-browser", "--port={port}", "--max-search-seconds=1"]
    with serve(command, environment={"OMP_NUM_THREADS": "1"}) as running:
        yield running


class Visitor:
    """A browser tab on the explorer. `page` is Playwright's."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(TIMEOUT_MS)

    def on_console(self, message):
        if message.type == "error":
            self.faults.append(message.text)

    def on_error(self, error):
        self.faults.append(f"{error}\n{error.stack}")

    def on_request(self, request):
        address = urlsplit(request.url)
        if address.scheme not in ("blob", "data") and address.netloc != urlsplit(self.url).netloc:
            self.faults.append(f"outside request: {request.url}")

    def open(self, query):
        self.page.goto(f"{self.url}?{query}", timeout=LONG_MS)
        self.page.locator(PAGE).wait_for(timeout=LONG_MS)
        return self

    def follow(self, query):
        """Open a link in place, as Back does."""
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
        frame = self.page.locator(PAGE).element_handle()  # a locator would search the whole page at each look
        self.page.wait_for_function("(frame) => frame.ariaBusy === 'false'", arg=frame, polling=50)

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
    """`visit(server)` gives a new tab, for another server or another kind of device."""
    with ExitStack() as stack:

        def new_tab(server, size=LAPTOP, **device):
            page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **device)
            stack.callback(page.close)
            return stack.enter_context(_visiting(page, server))

        yield new_tab


@pytest.fixture(scope="package")
def _tab(browser):
    """A tab that has loaded the page before takes half as long for it."""
    return browser.new_page(viewport={"width": LAPTOP[0], "height": LAPTOP[1]})


@pytest.fixture
def visitor(_tab, server):
    """A blank tab for the usual server. Opening the page begins a new session there."""
    with _visiting(_tab, server) as visitor:
        yield visitor
        if _tab.url.startswith(server.url):
            _tab.evaluate("sessionStorage.clear()")  # all that the page keeps in the browser


@contextmanager
def _visiting(page, server):
    """A console error, an outside request or a server's traceback fails the test."""
    visitor, start = Visitor(page, server.url), len(server.log)
    listeners = {"console": visitor.on_console, "pageerror": visitor.on_error, "request": visitor.on_request}
    for event, listener in listeners.items():
        page.on(event, listener)
    yield visitor
    faults, log = list(visitor.faults), server.log[start:]
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    if not page.is_closed():
        page.goto("about:blank")  # says goodbye, so that its work stops at once
    assert not faults and "Traceback" not in log, "\n".join([*faults, log])
