"""A report as one HTML file that needs no network."""

import datetime
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
import pandas as pd
from bokeh.embed import components
from bokeh.embed.bundle import bundle_for_objs_and_resources
from bokeh.resources import INLINE

from lanes import __version__
from lanes.plots.base import style
from lanes.reproduce.section import Code, Heading, Section
from lanes.training.settings import NUMERICS_VERSION


def render(title: str, remark: str, sections: Mapping[str, Section], footer: str = "") -> str:
    figures: list[Any] = []

    def block(item: Any) -> tuple[str, Any]:
        if isinstance(item, str):
            return "text", item
        if isinstance(item, Heading | Code):
            return type(item).__name__.lower(), item.text
        if isinstance(item, pd.DataFrame):
            numeric = [pd.api.types.is_numeric_dtype(kind) for kind in item.dtypes]
            lines = [zip(map(_cell, line), numeric, strict=True) for line in item.itertuples(index=False)]
            return "table", (zip(item.columns, numeric, strict=True), lines)
        figures.append(item)
        return "figure", len(figures) - 1

    variables: dict[str, Any] = {
        "parts": [(name, part, [block(item) for item in part.blocks]) for name, part in sections.items()],
        "title": title,
        "remark": remark,
        "footer": footer,
        "version": __version__,
        "numerics": NUMERICS_VERSION,
        "date": datetime.date.today().isoformat(),
    }
    source = (resources.files(__package__) / "report.html").read_text(encoding="utf-8")
    if figures:
        variables["script"], variables["figures"] = components(figures)
        # Only the inline code: once Panel has been imported, Bokeh would also link to scripts on the web.
        variables["libraries"] = bundle_for_objs_and_resources(figures, INLINE).js_raw
    return jinja2.Environment(autoescape=True).from_string(source).render(variables)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if pd.isna(value) else style.number(value)
    return "–" if value is None else str(value)
