"""A headless browser, in which Bokeh draws."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lanes.utils.errors import LanesError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def chromium() -> Iterator[Any]:
    """Open a Playwright browser: the one on the PATH, or else Playwright's own, or an installed Chrome or
    Edge.
    """
    try:
        from playwright.sync_api import Error, sync_playwright
    except ModuleNotFoundError:
        raise LanesError(
            "This needs the package playwright. Install it with: pip install playwright"
        ) from None

    with sync_playwright() as playwright:
        for choice in {"executable_path": find_chromium()}, {"channel": "chrome"}, {"channel": "msedge"}:
            with suppress(Error):
                browser = playwright.chromium.launch(args=["--disable-gpu"], **choice)
                break
        else:
            raise LanesError(
                "This needs a browser, and none would start. Install Chromium, Chrome or Edge, or run: "
                "playwright install chromium"
            )
        try:
            yield browser
        finally:
            browser.close()
