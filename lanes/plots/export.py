"""A figure as PDF, SVG or PNG. Bokeh exports the SVG, and the browser prints or photographs that."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bokeh.embed import json_item
from bokeh.models import LayoutDOM
from bokeh.resources import Resources

from lanes.plots.browser import chromium
from lanes.plots.catalogue import Drawable, plot
from lanes.utils.errors import LanesError, checked_float
from lanes.utils.files import check_destination, write_file

SUFFIXES = (".pdf", ".svg", ".png")
MAX_PIXELS = 100_000_000
_STAGE = "position: absolute; left: 0; top: 0; width: 720px; height: 420px"  # for a figure to fill
_PIXELS_PER_INCH = 96
_EXPORT = """async (item) => {
  const [view] = (await Bokeh.embed.embed_item(JSON.parse(item), document.getElementById("stage"))).roots
  const plots = (each) => each.frame ? [each] : (each.child_views ?? []).flatMap(plots)
  // A legend beside a plot is measured after Bokeh calls itself finished, so lay out until all is still.
  for (let round = 0, last = null; ; round++) {
    if (round > 3000) throw new Error("Bokeh did not finish drawing")
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))
    if (!view.has_finished()) continue
    for (const each of plots(view)) each.invalidate_layout()
    await view.ready
    const frames = plots(view).map((each) => each.frame.bbox.toString()).join()
    if (frames === last) break
    last = frames
  }
  const {width, height} = view.bbox
  return [view.export("svg").ctx.get_serialized_svg(true), Math.ceil(width), Math.ceil(height)]
}"""


def save_figure(
    figure: "LayoutDOM | Drawable",
    path: str | os.PathLike[str],
    kind: str | None = None,
    *,
    dpi: float = 300,
    **options: Any,
) -> None:
    """Write a figure as PDF, SVG or PNG. It needs Playwright and a browser.

    Parameters
    ----------
    figure
        A Bokeh figure or layout, or a result that `plot` draws.
    path
        The file to write, which ends in .pdf, .svg or .png.
    kind
        As for `plot`, if `figure` is a result.
    dpi
        A PNG's dots to the inch. 96 of the figure's pixels make an inch.
    **options
        As for `plot`, if `figure` is a result.
    """
    path, scale = check_destination(path, SUFFIXES), checked_float("dpi", dpi, 24, 2400) / _PIXELS_PER_INCH
    if not isinstance(figure, LayoutDOM):
        figure = plot(figure, kind, **options)
    elif kind or options:
        raise LanesError(
            f"{next(iter(options), 'kind')} applies to a result, but this is drawn already. Give it to plot."
        )
    item = json.loads(json.dumps(json_item(figure)), object_hook=_for_print)
    write_file(path, _in_browser(partial(_rendered, json.dumps(item), path.suffix.lower(), scale)))


def check_figure(path: str) -> Path:
    """Refuse now what would fail after a long job."""
    destination = check_destination(path, SUFFIXES)
    _in_browser(lambda _: None)
    return destination


def _in_browser(work: Callable[[Any], Any]) -> Any:
    """Playwright cannot work in a thread that runs an event loop, as a notebook's does."""

    def run() -> Any:
        with chromium() as browser:
            return work(browser)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


def _for_print(part: dict[str, Any]) -> dict[str, Any]:
    """Take the toolbar from a serialised plot, and have it drawn as SVG."""
    if part.get("type") == "object" and part.get("name") in ("Figure", "Plot", "GridPlot"):
        part.setdefault("attributes", {})["toolbar_location"] = None
        if part["name"] != "GridPlot":
            part["attributes"]["output_backend"] = "svg"
    return part


def _rendered(item: str, suffix: str, scale: float, browser: Any) -> bytes:
    page = browser.new_page(device_scale_factor=scale if suffix == ".png" else 1)
    page.set_content(f'<!DOCTYPE html><div id="stage" style="{_STAGE}"></div>')
    for script in Resources("inline", components=["bokeh"]).js_raw:
        page.add_script_tag(content=script)
    svg, width, height = page.evaluate(_EXPORT, item)
    if suffix == ".svg":
        return str(svg).encode()
    page.set_content(f"<style>* {{margin: 0}} body > svg {{display: block}}</style>{svg}")
    if suffix == ".pdf":
        return bytes(page.pdf(width=f"{width}px", height=f"{height}px", page_ranges="1"))
    if width * height * scale**2 > MAX_PIXELS:
        raise LanesError(f"The PNG would have more than {MAX_PIXELS:,} dots, the limit. Give a lower dpi.")
    page.set_viewport_size({"width": width, "height": height})
    return bytes(page.screenshot())
