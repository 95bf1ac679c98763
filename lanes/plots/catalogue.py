"""Figures by name. Each is a file with a class `Plot` in a subject's folder, so none need be registered."""

import importlib
import inspect
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from lanes.utils.errors import LanesError, checked_int, choose

if TYPE_CHECKING:
    import xarray as xr
    from bokeh.models import LayoutDOM

    from lanes.discovery.output.result import Discovery
    from lanes.elimination.stages import Elimination
    from lanes.training.result import Result

MAX_SIDE = 10_000

Drawable: TypeAlias = "xr.Dataset | Result | Elimination | Discovery"


def plot(data: Drawable, kind: str | None = None, **options: Any) -> "LayoutDOM":
    """Draw a result.

    Parameters
    ----------
    data
        What an analysis, a sweep, the theory, `train`, `eliminate` or `discover` returned.
    kind
        The figure's name, such as "sweep_robustness". By default the one in the result's `attrs["plot"]`.
    **options
        Those of that kind, such as `width` and `height` in pixels, where None fills the space.

    Returns
    -------
    LayoutDOM
        A Bokeh figure or layout, for `bokeh.io.show`, `bokeh.io.save` or `save_figure`.
    """
    return make_plot(data, kind, **options).figure


def make_plot(data: Any, kind: str | None = None, **options: Any) -> Any:
    """Return the `Plot` itself: it has the `figure`, and `update(data)` redraws that in place."""
    if not hasattr(data, "attrs"):  # a training, an elimination or a discovery, which holds its figures
        data = getattr(data, "runs", getattr(data, "trade_off", data))
    kind = kind or getattr(data, "attrs", {}).get("plot")
    if kind is None:
        raise LanesError(
            f"This {type(data).__name__} does not say how it is drawn. Give the result of an analysis, "
            f"or name a kind: {', '.join(kinds())}."
        )
    kind = choose("kind of plot", str(kind).replace("-", "_"), kinds())
    plot_class = importlib.import_module(_modules()[kind]).Plot
    names = list(inspect.signature(plot_class).parameters)[1:]
    options = {choose(f"option of the {kind} plot", name, names): options[name] for name in options}
    for side in {"width", "height"} & options.keys():
        options[side] = None if options[side] is None else checked_int(side, options[side], 50, MAX_SIDE)
    try:
        return plot_class(data, **options)
    except (LookupError, AttributeError, ValueError) as error:
        usual = getattr(data, "attrs", {}).get("plot", kind)
        if usual == kind or isinstance(error, LanesError):
            raise
        raise LanesError(f"This result cannot be drawn as {kind!r}. Its own kind is {usual!r}.") from error


def kinds() -> list[str]:
    return sorted(_modules())


@cache
def _modules() -> dict[str, str]:
    """Return the module of each kind of figure, without importing any."""
    files = (file for file in Path(__file__).parent.glob("*/[a-z]*.py") if file.parent.name != "base")
    return {file.stem: f"lanes.plots.{file.parent.name}.{file.stem}" for file in files}
