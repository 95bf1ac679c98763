"""A part's words stand in `texts/PART.md`, a Jinja template that is filled in with what the part found.

A template sets `title` and `summary`. A blank line ends a paragraph, and `## ` begins a heading. `show`
places a table, a figure or a paragraph of a user's text. The filter `f` formats a number as f-strings do.
"""

import re
from typing import Any

import jinja2
import pandas as pd
from bokeh.layouts import gridplot, row

from lanes.plots.catalogue import plot
from lanes.reproduce.section import Heading, Section
from lanes.sweeps.comparison.significance import pairs_needed

# The page escapes all text, so none is escaped here.
_TEXTS = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "texts"), undefined=jinja2.StrictUndefined
)
_TEXTS.filters["f"] = format
_TEXTS.globals |= {"plot": plot, "row": row, "gridplot": gridplot, "frame": pd.DataFrame}
_TEXTS.globals["pairs_needed"] = pairs_needed
_SHOWN = "\0"  # holds the place of what `show` was given


def write_section(part: str, findings: dict[str, Any], **others: Any) -> Section:
    """Fill in the part's text. It can use the `findings`, which `--json` prints too, and the `others`."""
    shown = []

    def show(item: Any, formats: dict[str, str] | None = None, **headings: str) -> str:
        """A table's columns can be given `formats` and other `headings`."""
        if isinstance(item, pd.DataFrame):
            item = item.assign(
                **{name: item[name].map(form.format) for name, form in (formats or {}).items()}
            )
            item = item.rename(columns=headings)
        shown.append(item)
        return f"\n\n{_SHOWN}\n\n"

    text: Any = _TEXTS.get_template(f"{part}.md").make_module(findings | others | {"show": show})
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", str(text)) if each.strip())
    blocks = [
        shown.pop(0) if each == _SHOWN else Heading(each[3:]) if each.startswith("## ") else each
        for each in paragraphs
    ]
    return Section(text.title, " ".join(text.summary.split()), blocks, findings)
