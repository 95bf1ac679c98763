"""Photographs the product, for the manual and the Gallery.

`python docs/pictures.py` renews all pictures, and with names as arguments only those. It needs Chromium.
"""

import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from lanes.bench.browser import PAGE, serve
from lanes.explorer.tabs.gallery.tab import GALLERY, PICTURES
from lanes.plots.browser import chromium

IMAGES = Path(__file__).with_name("images")
LAPTOP, PHONE = (1366, 768), (390, 844)
OPENING = "data=sine&model=ReLU-Sine(D)&width=16&lr=0.001"
NESTED = "data=sin-plus-cos&model=ReLU-Sine(D)&width=16"
FADE = "data=sin-plus-cos&model=Tanh-Identity-ReLU-Sine(DQL)&width=32&seeds=2&lane_loss=fade"
_PRESSED = {"eliminate": "Eliminate", "formula": "Discover", "stages": "Eliminate"}


class Shot(NamedTuple):
    """Of one `card`, or of the window. `act` does more on the page first."""

    query: str
    card: str = ""
    act: Callable[[Any], object] | None = None
    window: tuple[int, int] = LAPTOP


def type_activation(page: Any) -> None:
    page.get_by_label("Activation 1", exact=True).select_option("Your own…")
    page.get_by_role("dialog").get_by_role("textbox").fill("Swish = z*sigmoid(b*z), b = 1")


def find_best_mix(page: Any) -> None:
    page.get_by_role("button", name="Find the best mix").first.click()


def press(name: str) -> Callable[[Any], object]:
    return lambda page: page.get_by_role("button", name=name, exact=True).click()


MANUAL = {
    "explorer": Shot(OPENING),
    "contributions": Shot(OPENING, "Contributions"),
    "error-map": Shot(NESTED, "Error map"),
    "stages": Shot(f"{NESTED}&tab=eliminate", "Stages"),
    "formula": Shot(f"{NESTED}&tab=discover"),
    "phone": Shot(OPENING, window=PHONE),
    "own-activation": Shot(OPENING, act=type_activation),
    "shapes": Shot("data=sine&model=Snake-PReLU(D)&width=8&seeds=2&tab=inside", "Learnt shapes"),
    "layout": Shot("data=max&model=Tanh-Identity-ReLU-Sine(DQL)&width=16&seeds=1", "Network"),
    "data-sets": Shot(OPENING, "Training", press("Choose data by picture")),
    "curves": Shot(OPENING, "Loss"),
    "landscape": Shot(f"{OPENING}&seeds=1&tab=landscape", "Loss landscape"),
    "fade": Shot(f"{FADE}&tab=eliminate", "Lane shares"),
    "best-mix": Shot("data=y%3Dsin(2*x1)%2Babs(x2)&samples=500&noise=0.05&seeds=1", act=find_best_mix),
    "assess": Shot("tab=assess&assess.activation=GELU", act=press("Assess"), window=(1366, 1120)),
    "picture": Shot("data=picture&model=ReLU-Sine(D)&width=64&seeds=1", "Contributions"),
    "compare": Shot("tab=compare&compare.family=D", "Loss against size"),
    "published": Shot(
        "tab=compare&compare.family=B&compare.statistic=mean&compare.published=true", "Loss against size"
    ),
    "theory": Shot("tab=theory"),
}


def settle(page: Any) -> None:
    for _ in range(2):  # an answer may ask for more
        page.wait_for_timeout(700)
        page.locator(f"{PAGE}[aria-busy=false]").wait_for()


def opened(browser: Any, url: str, query: str, window: tuple[int, int]) -> Any:
    page = browser.new_page(viewport={"width": window[0], "height": window[1]})
    page.set_default_timeout(300_000)
    page.goto(f"{url}?{query}")
    page.locator(PAGE).wait_for()
    return page


def photograph(browser: Any, url: str, name: str, shot: Shot) -> Image.Image:
    page = opened(browser, url, shot.query, shot.window)
    settle(page)
    if act := press(_PRESSED[name]) if name in _PRESSED else shot.act:
        act(page)
        settle(page)
    subject = page.get_by_role("region", name=shot.card, exact=True).first if shot.card else page
    image = Image.open(io.BytesIO(subject.screenshot()))
    page.goto("about:blank")
    page.close()
    return image


def film(browser: Any, url: str) -> Iterator[Image.Image]:
    """The opening example, scrubbed through its first epochs, and then with its Sine lane off."""
    page = opened(browser, url, OPENING, LAPTOP)
    settle(page)
    for epoch in (0, 1, 2, 3, 5, 7, 10, 14, 20, 30, 45, None):
        if epoch is None:
            page.get_by_role("switch", name="Lane Sine").click()
        else:
            page.get_by_label("Epoch", exact=True).fill(str(epoch))
        settle(page)
        yield Image.open(io.BytesIO(page.screenshot())).resize((1024, 576), Image.Resampling.LANCZOS)
    page.close()


def main(names: list[str]) -> None:
    exhibits = [one for some in GALLERY.values() for one in some]
    shots = [(IMAGES, name, shot) for name, shot in MANUAL.items()]
    shots += [(PICTURES, one["picture"], Shot(one["query"], one["card"])) for one in exhibits]
    command = ["lanes", "explore", "--no-browser", "--port={port}"]
    with (
        tempfile.TemporaryDirectory() as store,
        serve(command, "", {"LANES_STORE": store}) as server,
        chromium() as browser,
    ):
        for folder, name, shot in shots:
            if not names or name in names:
                image = photograph(browser, server.url, name, shot)
                if folder == PICTURES:
                    image.thumbnail((560, 350), Image.Resampling.LANCZOS)
                image.save(folder / f"{name}.webp", quality=70, method=6)
                print(name, flush=True)
        if not names or "training" in names:
            first, *rest = film(browser, server.url)
            pauses = [700, *[350] * (len(rest) - 2), 1500, 2000]
            first.save(
                IMAGES / "training.webp", save_all=True, append_images=rest, duration=pauses, quality=55
            )


if __name__ == "__main__":
    main(sys.argv[1:])
