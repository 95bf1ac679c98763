"""The look that all figures share, and the pieces that keep them readable whatever the numbers are."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from bokeh import models, palettes, plotting
from bokeh.models.annotations import ColorBar
from numpy.typing import ArrayLike

from lanes.models.activations import activation_colour
from lanes.utils.text import shortened, shortened_apart

INK = "#222222"
MUTED = "#666666"
GRID = "#E8E8E8"
MISSING = "#D9D9D9"
ON_WHITE: dict[str, Any] = {"background_fill_color": "white", "background_fill_alpha": 0.85}
DIAMOND: dict[str, Any] = {"marker": "diamond", "size": 11, "fill_color": INK, "line_color": "white"}
BAR: dict[str, Any] = {"color": "colour", "fill_alpha": 0.5}
TOOLS = "pan,box_zoom,reset,save"

# All suit colour-blind readers. CATEGORIES is for classes and runs; lanes have their activations' colours.
SEQUENTIAL = palettes.Viridis256
HEAT = palettes.Inferno256
DIVERGING = palettes.interp_palette(palettes.BuRd[9], 255)
CATEGORIES = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9",
    "#D55E00", "#332288", "#505A00", "#882255", "#222222",
)  # fmt: skip

# BokehJS hangs or draws nothing when asked for ticks far outside these.
_SMALLEST, _LARGEST = 1e-100, 1e100
ROUNDING = 1e-12  # about the square of float32's precision
# Under two decades Bokeh's own log ticks are evenly spaced numbers, which leave most of an axis unlabelled.
_LOG_TICKS = """
const {start, end} = cb_data, decades = Math.log10(end / start), ticks = []
if (!(decades > 0 && decades < 300)) return ticks
if (decades < 0.8) {
  const step = Number(((end - start) / 4).toPrecision(1))
  return [0, 1, 2, 3, 4, 5].map((n) => (Math.ceil(start / step) + n) * step).filter((tick) => tick <= end)
}
const stride = Math.ceil(decades / 6), leads = decades < 1.6 ? [1, 2, 5] : decades < 3 ? [1, 3] : [1]
for (let power = stride * Math.floor(Math.log10(start) / stride); 10 ** power <= end; power += stride)
  ticks.push(...leads.map((lead) => lead * 10 ** power))
return ticks.filter((tick) => start <= tick && tick <= end)
"""
_SHORT_NUMBER = """
const size = Math.abs(tick), short = Number(tick.toPrecision(digits))
const text = size != 0 && (size < 1e-3 || size >= 10 ** (digits - 1)) ? short.toExponential() : String(short)
return text.replace("e+", "e").replace(/^-/, "−")
"""


def plain(text: object, limit: int = 60) -> str:
    """Prepare a user's text for a title, axis label, legend or tick.

    Bokeh would typeset `$$…$$` and `\\(…\\)`.
    """
    line = shortened(" ".join(str(text).split()), limit)
    return re.sub(r"(\$(?=\$)|\\(?=[\[\]()]))", "\\1\u2060", line)


def plain_apart(texts: Iterable[object], limit: int) -> list[str]:
    """Apply `plain` to some names, which stay unlike each other however short."""
    return [plain(text, limit) for text in shortened_apart((" ".join(str(t).split()) for t in texts), limit)]


def number(value: float) -> str:
    """Write three significant digits, as in `0.0123`, `1234` and `1.23e-5`."""
    if not np.isfinite(value):
        return "not finite"
    text = f"{value:.0f}" if 999 < abs(value) < 1e5 else f"{value:.3g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", text)


def figure(
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    *,
    width: int | None = None,
    height: int | None = 320,
    aspect: float | None = None,
    log: str = "",
    **options: Any,
) -> Any:
    """Make a Bokeh figure in the house style. A width or height of None fills the space there is.

    `aspect` stops a figure of fixed height from stretching to more than that many times as wide.
    `log` names the logarithmic axes: "x", "y" or "xy". Ranges do not follow the data, but `set_range`.
    Other keywords go to `bokeh.plotting.figure`.
    """
    defaults: dict[str, Any] = {
        "tools": TOOLS,
        "toolbar_location": "above" if title else "right",  # beside the title it takes little room
        "min_border": 6,
    }
    for side in "xy":
        defaults[f"{side}_axis_type"] = "log" if side in log else "linear"
        defaults[f"{side}_range"] = models.Range1d(start=0.1, end=1) if side in log else models.Range1d()
    if aspect and height and width is None:
        defaults["max_width"] = round(aspect * height)
    plot: Any = plotting.figure(title=plain(title, 120), **(defaults | size(width, height) | options))
    plot.toolbar.update(logo=None, autohide=True)
    plot.title.update(text_font_size="12px", text_color=INK, standoff=3, visible=bool(title))
    plot.xaxis.axis_label, plot.yaxis.axis_label = plain(x_label) or None, plain(y_label) or None
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font_size="11px",
            axis_label_text_color=INK,
            axis_label_standoff=2,
            axis_line_color=MUTED,
            major_label_text_font_size="10px",
            major_label_standoff=2,
            major_tick_line_color=MUTED,
            major_tick_in=0,
            major_tick_out=3,
            minor_tick_line_color=None,
        )
        if isinstance(axis, models.LogAxis):
            axis.update(ticker=_log_ticker(), major_label_policy=models.NoOverlap())
        if type(axis.formatter).__name__ in ("BasicTickFormatter", "LogTickFormatter"):
            axis.formatter = short_numbers()
    plot.grid.grid_line_color = GRID
    return plot


def size(width: int | None, height: int | None) -> dict[str, Any]:
    """Return keywords that size a figure or a layout. None stretches."""
    across = {True: "stretch_both", False: "stretch_width"}[height is None]
    mode = across if width is None else "stretch_height" if height is None else "fixed"
    return {"width": width, "height": height, "sizing_mode": mode}


def _log_ticker() -> models.CustomJSTicker:
    return models.CustomJSTicker(major_code=_LOG_TICKS)


def short_numbers(digits: int = 6) -> models.CustomJSTickFormatter:
    """Write ticks such as `0.25` and `2e-5`, where Bokeh would write `2.000e-5`."""
    return models.CustomJSTickFormatter(args={"digits": digits}, code=_SHORT_NUMBER)


def source(*columns: str, name: str | None = None) -> models.ColumnDataSource:
    """Return an empty source for glyphs, which an update fills."""
    return models.ColumnDataSource({column: [] for column in columns}, name=name)


def by_column(rows: Sequence[tuple], *columns: str) -> dict[str, Any]:
    """Turn rows into a source's data."""
    return {name: [row[i] for row in rows] for i, name in enumerate(columns)}


def hover(plot: Any, renderers: list[Any], tooltips: str | list[tuple[str, str]], **options: Any) -> None:
    """Add tooltips that are always on, with no button in the toolbar."""
    plot.add_tools(models.HoverTool(renderers=renderers, tooltips=tooltips, visible=False, **options))


def set_ticks(axis: Any, labels: dict[float, str], limit: int = 24) -> None:
    """Show exactly these ticks, with at most `limit` characters each."""
    labels = dict(zip(map(float, labels), plain_apart(labels.values(), limit), strict=True))
    if not isinstance(axis.ticker, models.FixedTicker):
        axis.ticker = models.FixedTicker(ticks=[])
    if labels != axis.major_label_overrides:
        axis.ticker.ticks = list(labels)
        axis.major_label_overrides = labels


def tidy_legend(plot: Any, location: str = "top_right") -> None:
    """Make a figure's legends compact. Call it once they exist."""
    for legend in plot.legend:
        legend.update(location=location, label_text_font_size="10px", background_fill_alpha=0.8)
        legend.update(glyph_height=12, glyph_width=16, label_height=12, spacing=1, padding=4, margin=4)


def legend_above(plot: Any) -> None:
    """Move a figure's legend into a line of its own, where it covers no curve."""
    (legend,) = plot.legend
    plot.center = [each for each in plot.center if each is not legend]
    plot.add_layout(legend, "above")
    plot.min_border_top = 24
    tidy_legend(plot, "top_left")
    legend.update(orientation="horizontal", border_line_color=None, spacing=8, padding=2, margin=3)


def lane_colour(name: str) -> str:
    """Return the colour for an activation or a lane's name, such as `2:ReLU+Sine#2`.

    Mixed lanes get the blend.
    """
    return blend(map(activation_colour, str(name).rpartition(":")[2].partition("#")[0].split("+")))


def channels(colours: Iterable[str]) -> np.ndarray:
    """Return the red, green and blue of each colour, from 0 to 255."""
    return np.array([list(bytes.fromhex(colour[1:7])) for colour in colours], float)


def blend(colours: Iterable[str]) -> str:
    return "#" + np.sqrt((channels(colours) ** 2).mean(0)).round().astype(np.uint8).tobytes().hex().upper()


def category_colour(number: int) -> str:
    """Return the colour of a class or a run. After ten they come again, paler."""
    colour = CATEGORIES[number % len(CATEGORIES)]
    return blend([colour, *["#FFFFFF"] * (number // len(CATEGORIES) % 3)])


def dot_size(count: int) -> float:
    """Return a size in pixels. A few samples are drawn large, so that their colours can be read."""
    return float(np.clip(60 / np.sqrt(max(count, 1)), 5, 10))


def finite(values: ArrayLike) -> np.ndarray:
    """Return floats with NaN, which Bokeh leaves out, in place of what it cannot draw."""
    numbers = np.asarray(values, float)
    return np.where(np.abs(numbers) <= _LARGEST, numbers, np.nan)


def positive(values: ArrayLike, floor: float | None = None) -> np.ndarray:
    """Return `finite` values for a log axis: zero and less become NaN, or are lifted to `floor`."""
    numbers = finite(values)
    return np.where(numbers >= _SMALLEST, numbers, np.nan) if floor is None else np.maximum(numbers, floor)


def limits(values: ArrayLike, *, pad: float = 0.05, zero: bool = False) -> tuple[float, float]:
    """Return a finite, non-empty range around the values, for a linear axis. `zero` keeps 0 within it."""
    numbers = finite(values)
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.size:
        return 0.0, 1.0
    low, high = float(numbers.min()), float(numbers.max())
    low, high = (min(low, 0.0), max(high, 0.0)) if zero else (low, high)
    if high - low <= max(1e-9 * abs(high), _SMALLEST):
        return (0.0, 1.0) if zero else (low - (abs(low) * 0.1 or 1.0), high + (abs(high) * 0.1 or 1.0))
    margin = (high - low) * pad
    return low - margin * (low != 0 or not zero), high + margin * (high != 0 or not zero)


def log_limits(
    values: ArrayLike, *, pad: float = 0.05, decades: float = 30, least: float = 1
) -> tuple[float, float]:
    """Return such a range for a log axis.

    It spans `least` decades or more, but no more than `decades` of values.
    """
    numbers = positive(values)
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.size:
        return 0.1, 10.0
    high = float(np.log10(numbers.max()))
    low = max(float(np.log10(numbers.min())), high - decades)
    margin = max((high - low) * pad, (least - (high - low)) / 2)
    return 10 ** (low - margin), 10 ** (high + margin)


def set_range(axis_range: models.Range1d, bounds: tuple[float, float]) -> None:
    """Move a `Range1d`, and what the reset tool returns to. Unchanged bounds leave a user's zoom alone."""
    start, end = map(float, bounds)
    if (axis_range.reset_start, axis_range.reset_end) != (start, end):
        axis_range.update(start=start, end=end, reset_start=start, reset_end=end)


class ColourScale:
    """A colour scale is a mapper with its bars. `diverging` is symmetric about zero. NaN is drawn grey."""

    def __init__(self, kind: Literal["linear", "log", "diverging"], palette: Sequence[str] = ()) -> None:
        self.kind = kind
        palette = palette or (DIVERGING if kind == "diverging" else SEQUENTIAL)
        mapper = models.LogColorMapper if kind == "log" else models.LinearColorMapper
        self.mapper: Any = mapper(palette=palette, low=0.1, high=1, nan_color=MISSING)

    def bar(self, title: str = "") -> ColorBar:
        """Return a slim bar, for `Chart.add(bar, "right")`."""
        ticker = _log_ticker() if self.kind == "log" else models.BasicTicker(desired_num_ticks=4)
        bar = ColorBar(color_mapper=self.mapper, ticker=ticker, formatter=short_numbers(), width=8)
        bar.update(padding=4, label_standoff=3, major_label_text_font_size="10px", major_tick_line_color=None)
        bar.update(title=plain(title) or None, title_text_font_size="11px", title_text_font_style="normal")
        return bar

    def ink(self, values: np.ndarray) -> list[str]:
        """Return the colour in which text can be read on each value's colour."""
        warp: Any = np.log if self.kind == "log" else np.asarray
        ends, palette = [self.mapper.low, self.mapper.high], self.mapper.palette
        low, high = warp(ends)
        brightness = channels(palette) @ (0.3, 0.6, 0.1)
        behind = np.interp(warp(np.clip(values, *ends)), np.linspace(low, high, len(palette)), brightness)
        return np.where(behind < 135, "white", INK).tolist()

    def fit(self, values: ArrayLike, *, decades: float = 8, least: float = 1, reach: float = 0) -> np.ndarray:
        """Span the values, a log scale as `log_limits` does. Returns them as float32, ready to draw.

        A log scale goes up to `reach` at least, and leaves out what is mere rounding beside that.
        """
        with np.errstate(over="ignore"):
            drawn = np.asarray(values, np.float32)
        drawn = np.where(np.isfinite(drawn), drawn, np.float32("nan"))
        if self.kind == "log":
            low, high = log_limits(drawn, pad=0, decades=decades, least=least)
            if _SMALLEST < reach < 1e37:
                if not (drawn > 0).any():
                    low = high = 0.0
                high = max(high, reach)
                low = min(max(low, reach * ROUNDING), high / 10**least)
            drawn = np.maximum(drawn, np.float32(1e-37))  # not at `low`: another plot may share the scale
        elif self.kind == "diverging":
            high = limits(np.abs(drawn), pad=0, zero=True)[1]
            low = -high
        else:
            low, high = limits(drawn, pad=0)
        self.mapper.update(low=low, high=high)
        return drawn
