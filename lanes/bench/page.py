"""How the explorer feels: its delays in a real browser, and a server's memory and threads over many visits.

Delays are timed inside the page, from the visitor's action until the answer is painted.
"""

import importlib.util
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from lanes.bench.browser import PAGE, Server, serve
from lanes.bench.figure import Figure
from lanes.plots.browser import chromium, find_chromium
from lanes.utils.errors import LanesError

WIDTH_32 = "?v=1&data=sine&model=ReLU-Sine(D)&width=32&lr=0.001&seeds=10"
ENDLESS = WIDTH_32 + "&epochs=10000&patience=0"
VISITORS = 10
_DEMO = Path(__file__).parents[2] / "app" / "demo.py"
_TIMEOUT_MS = 300_000

_HELPERS = """
const frame = () => new Promise(requestAnimationFrame)
window.until = async (condition) => {
  while (!condition()) await frame()
  await frame()  // Bokeh paints in the frame after its data arrives
  await new Promise((resolve) => setTimeout(resolve))
  return performance.now()
}
window.curve = () => {
  const roots = window.Bokeh?.index?.roots ?? []
  const models = roots.flatMap((root) => [...root.model.document?.all_models ?? []])
  const data = models.find((model) => model.name === "picked run")?.data
  return data && (data.validation ?? data.get("validation"))
}
"""
_FIRST_PLOT = """
const drawn = (view) => view.model.data_source?.name === "picked run" && view.has_finished()
window.firstPlot = until(() => curve()?.length > 1 && [...Bokeh.index.all_views()].some(drawn))
"""
_CHANGE = """async (select, name) => {
  const untrained = curve()[0], start = performance.now()
  select.value = name
  select.dispatchEvent(new Event("change"))
  return await until(() => curve()[0] !== untrained && curve().length > 1) - start
}"""
# Pause has acted once the button has turned and the epoch shown has moved for the last time.
_PAUSE = """async (button) => {
  const epoch = button.getRootNode().querySelector("[aria-label='Epoch shown']"), start = performance.now()
  button.click()
  let acted = await until(() => button.getAttribute("aria-label") === "Play")
  const observer = new MutationObserver(() => { acted = performance.now() })
  observer.observe(epoch, {childList: true})
  await until(() => performance.now() > acted + 2000)
  observer.disconnect()
  return acted - start
}"""


def measure(quick: bool) -> Iterator[Figure]:
    if find_chromium() is None or importlib.util.find_spec("playwright") is None:
        raise LanesError("The page's benchmark needs Chromium on PATH and Playwright. Install them both.")
    repeats, tabs = (1, 10) if quick else (5, 50)
    with serve(["lanes", "explore", "--no-browser", "--port={port}"]) as server, chromium() as browser:
        with _tab(browser, server, WIDTH_32) as page:  # warms the server
            _settle(page)
        opening = statistics.median(_first_plot(browser, server) for _ in range(repeats))
        yield Figure("first plot after opening the page", opening, "s", at_most=3)
        changing = _change(browser, server, repeats)
        yield Figure("new curves after a change at width 32", changing, "s", at_most=0.5)
        for name, slowdown, most in ("Pause acts", 1, 0.5), ("Pause acts, browser throttled fivefold", 5, 2):
            yield Figure(name, _pause(browser, server, slowdown, repeats), "s", at_most=most)
        slowest = _crowd(browser, server)
        yield Figure(f"slowest of {VISITORS} visitors training at once", slowest, "epochs/s", at_least=0.1)
        yield from _churn(browser, server, tabs)
        yield from _voila(browser, repeats)


def _voila(browser: Any, repeats: int) -> Iterator[Figure]:
    """Each visitor finds a process ready. The demo is part of a checkout, and not of the package."""
    if not _DEMO.exists():
        return
    frames, plots = [], []
    with serve([str(_DEMO), "--no-browser", "--port={port}"]) as server:
        for _ in range(repeats):
            _await_rest(server)
            with _tab(browser, server, script=_FIRST_PLOT) as page:
                plots.append(page.evaluate("firstPlot") / 1000)
                frames.append(page.evaluate("performance.getEntriesByType('paint')[0].startTime") / 1000)
    yield Figure("under Voilà: the frame shows", statistics.median(frames), "s")
    yield Figure("under Voilà: first plot", statistics.median(plots), "s", at_most=6)


def _await_rest(server: Server) -> None:
    """Until it has one kernel, which has had nothing to do for a while."""
    while True:
        with suppress(psutil.NoSuchProcess):  # the last visitor's is on its way out
            kernels = server.process.children()
            if len(kernels) == 1 and kernels[0].cpu_percent(3) < 2:
                return
        time.sleep(0.2)


@contextmanager
def _tab(browser: Any, server: Server, query: str = "", script: str = "") -> Iterator[Any]:
    """A tab with an empty cache."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    try:
        page.set_default_timeout(_TIMEOUT_MS)
        page.add_init_script(_HELPERS + script)
        page.goto(server.url + query)
        yield page
    finally:
        page.goto("about:blank")  # says goodbye as a closing tab does, which `close` does not wait for
        page.close()


def _settle(page: Any) -> None:
    page.locator(f"{PAGE}[aria-busy=false]").wait_for()


def _first_plot(browser: Any, server: Server) -> float:
    with _tab(browser, server, script=_FIRST_PLOT) as page:
        return page.evaluate("firstPlot") / 1000


def _change(browser: Any, server: Server, repeats: int) -> float:
    delays = []
    with _tab(browser, server, WIDTH_32) as page:
        for number in range(repeats):
            _settle(page)
            delays.append(
                page.get_by_label("Activation 1", exact=True).evaluate(_CHANGE, ("Tanh", "ReLU")[number % 2])
            )
    return statistics.median(delays) / 1000


def _pause(browser: Any, server: Server, slowdown: int, repeats: int) -> float:
    delays = []
    with _tab(browser, server, ENDLESS) as page:
        page.get_by_label("Test loss, seed 0").wait_for()
        page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        for _ in range(repeats):
            page.wait_for_timeout(2000)  # time for a slow browser to fall behind, if it can
            delays.append(page.get_by_role("button", name="Pause").evaluate(_PAUSE))
            page.get_by_role("button", name="Play", exact=True).click()
    return statistics.median(delays) / 1000


def _crowd(browser: Any, server: Server) -> float:
    def epochs() -> list[tuple[int, float]]:
        return [(int(page.get_by_label("Epoch shown").inner_text()), time.monotonic()) for page in pages]

    with ExitStack() as stack:
        pages = []
        for _ in range(VISITORS):  # each waits paused, so that the next can open quickly
            pages.append(stack.enter_context(_tab(browser, server, ENDLESS)))
            pages[-1].get_by_role("button", name="Pause").dispatch_event("click")
            _settle(pages[-1])
        for page in pages:
            page.get_by_role("button", name="Play", exact=True).dispatch_event("click")
        before = epochs()
        time.sleep(10)
        after = epochs()
    return min(
        (last - first) / (end - start) for (first, start), (last, end) in zip(before, after, strict=True)
    )


def _churn(browser: Any, server: Server, tabs: int) -> Iterator[Figure]:
    """Each tab is closed while it trains."""
    memory, threads = _resting_level(server)
    for _ in range(tabs):
        with _tab(browser, server, ENDLESS) as page:
            page.get_by_label("Test loss, seed 0").wait_for()
    memory_after, threads_after = _resting_level(server)
    yield Figure(f"memory after {tabs} tabs, against before", memory_after / memory, "×", at_most=1.1)
    yield Figure(f"threads left over from {tabs} tabs", threads_after - threads, "threads", at_most=0)


def _resting_level(server: Server) -> tuple[int, int]:
    """Resident bytes and threads. Libraries' pages do not count: the system drops them when it likes."""
    time.sleep(30)  # the server drops a closed tab within 16 seconds, and collects its garbage soon after
    memory = server.process.memory_info()
    return memory.rss - getattr(memory, "shared", 0), server.process.num_threads()
