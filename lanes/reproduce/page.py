"""A report is one HTML file that needs no network. It is made of sections.

A section's words stand in a Jinja template in a package's folder `texts/`, which is filled in with what was
found. The template sets `title`, and may set `summary`. A blank line ends a paragraph, and `## ` begins a
heading. `show` places a table, a figure or a paragraph of a user's text, and `code` places text to copy. The
filter `f` formats a number as f-strings do.
"""

import datetime
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from bokeh.embed import components
from bokeh.embed.bundle import bundle_for_objs_and_resources
from bokeh.layouts import gridplot, row
from bokeh.resources import INLINE

from lanes import __version__
from lanes.plots.base import style
from lanes.plots.catalogue import plot
from lanes.sweeps.comparison.significance import pairs_needed
from lanes.training.settings import NUMERICS_VERSION

# Only the page escapes text, and it escapes all of it.
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lanes", ""),
    undefined=jinja2.StrictUndefined,
    autoescape=jinja2.select_autoescape(["html"]),
)
TEMPLATES.filters["f"] = format
TEMPLATES.globals |= {"plot": plot, "row": row, "gridplot": gridplot, "frame": pd.DataFrame}
TEMPLATES.globals["pairs_needed"] = pairs_needed
_SHOWN = "\0"  # holds the place of what `show` was given


class Section(NamedTuple):
    """Each of `blocks` is an HTML tag and its content: text, a table's cells, or a Bokeh figure.

    `summary` is a line or two for the terminal, and `findings` holds the plain values that `--json` prints.
    """

    title: str
    summary: str
    blocks: list[tuple[str, Any]]
    findings: Mapping[str, Any]


def write_section(
    part: str, findings: dict[str, Any], package: str = "reproduce", /, **others: Any
) -> Section:
    """Fill in the part's text, which can use the `findings` and the `others`."""
    shown = []

    def place(tag: str, content: Any) -> str:
        shown.append((tag, content))
        return f"\n\n{_SHOWN}\n\n"

    def show(item: Any, formats: dict[str, str] | None = None, **headings: str) -> str:
        """A table's columns can be given `formats` and other `headings`."""
        if not isinstance(item, pd.DataFrame):
            return place("p" if isinstance(item, str) else "figure", item)
        formatted = {name: item[name].map(form.format) for name, form in (formats or {}).items()}
        return place("table", _lines(item.assign(**formatted).rename(columns=headings)))

    values = findings | others | {"show": show, "code": lambda text: place("pre", text)}
    text: Any = TEMPLATES.get_template(f"{package}/texts/{part}.md").make_module(values)
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", str(text)) if each.strip())
    blocks = [
        shown.pop(0) if each == _SHOWN else ("h3", each[3:]) if each.startswith("## ") else ("p", each)
        for each in paragraphs
    ]
    return Section(text.title, " ".join(getattr(text, "summary", "").split()), blocks, findings)


def render(title: str, remark: str, sections: Mapping[str, Section], footer: str = "") -> str:
    figures = {item.id: item for part in sections.values() for tag, item in part.blocks if tag == "figure"}
    script, divs = components(figures) if figures else ("", {})
    # Only the inline code: once Panel has been imported, Bokeh would also link to scripts on the web.
    libraries = bundle_for_objs_and_resources(list(figures.values()), INLINE).js_raw if figures else []
    made = f"lanes {__version__}, numerics version {NUMERICS_VERSION}, {datetime.date.today()}."
    texts = {"title": title, "remark": f"{made} {remark}", "sections": sections, "footer": footer}
    page = TEMPLATES.get_template("reproduce/report.html")
    return page.render(texts, script=script, figures=divs, libraries=libraries)


def _lines(table: pd.DataFrame) -> list[list[tuple[str, bool]]]:
    """List the headings and then the rows. Each cell has its text, and whether its column has numbers."""
    numeric = list(map(pd.api.types.is_numeric_dtype, table.dtypes))
    lines = [table.columns, *table.itertuples(index=False)]
    return [list(zip(map(_cell, line), numeric, strict=True)) for line in lines]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if pd.isna(value) else style.number(value)
    return "–" if value is None else str(value)
