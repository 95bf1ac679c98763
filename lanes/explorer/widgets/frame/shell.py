"""The frame around the tabs: the tabs, the message line, the address, and the clock that paces drawing."""

import tomllib
from pathlib import Path

import param
from panel.custom import Child

from lanes.explorer.widgets.component import Component
from lanes.models.layouts import LAYOUTS

GLOSSARY = tomllib.loads(Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))
GLOSSARY["Layouts"] = {
    f"{each.title} ({code})": f"{each.summary.capitalize()}." for code, each in LAYOUTS.items()
}


class Shell(Component):
    """The browser asks for each frame once it has painted the last, so a slow one can never fall behind.

    `frame` is the answer: its number, and whether to ask again soon. Other requests are sent the same way.
    """

    tabs = param.List([], doc="In groups, each [name, [[key, title, summary], …]]")
    glossary = param.List([[title, list(words.items())] for title, words in GLOSSARY.items()])
    tab = param.String()
    summary = param.String()
    status = param.String()
    note = param.String(doc="Why another engine took over, if one did")
    message = param.List(["", ""])
    query = param.String()
    own_pins = param.String(doc="As a query, which the browser hands back after a reload")
    downloads = param.List([], doc="The menu's entries, each [what, label]")
    frame = param.List([0, True])
    owns_page = param.Boolean(True, doc="Whether the address bar and the window are the explorer's")
    has_controls = param.Boolean(True)
    outdated = param.Boolean(False)
    controls = Child()
    dialog = Child()
    body = Child()

    assets = ("bokeh.js", "touch.js", "shell.js", "shell.css")
