"""The Data tab's card for a file of the visitor's own, with the menus that say how to read it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import param

from lanes.analysis.prediction_errors import splitting
from lanes.data.dataset import Data
from lanes.data.sets.picture_files import is_picture
from lanes.data.targets import TASKS, likely_target
from lanes.explorer.state.setup import EXAMPLE
from lanes.explorer.tabs.base import Tab
from lanes.explorer.tabs.form import choice
from lanes.explorer.tabs.own_data.own_table import OwnTable
from lanes.explorer.tabs.own_data.preview import MAX_COLUMNS, preview
from lanes.explorer.tabs.own_data.uploads import DataSummary, FileDrop
from lanes.explorer.widgets import style
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.table import Table
from lanes.tables.times import DATE_ORDERS
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_NAMING = ("sheet", "header_row", "separator", "encoding")  # another of these gives the columns other names
_PICTURE_WIDTH = 64
_TALLEST = "max(240px, 100vh - 450px)"
_READING = (*_NAMING, "decimal", "dates", "missing")
_SPLITTING = ("split", "group", "time", "ood_column", "ood_share", "ood_side")
_MENUS = ("target", "task", "drop_incomplete", *_SPLITTING)
_COLUMN_MENUS = ("target", "group", "time", "ood_column")
_PLACEHOLDERS = {"header_row": "automatic; 0 is none", "missing": "automatic; as -999, <0.1"}
_CHOOSING = (*_MENUS, "ticks", "more_targets")
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "iso-8859-1", "iso-8859-2", "iso-8859-15"),
    *(f"cp{page}" for page in (*range(1250, 1259), 437, 850, 932, 949)),
    *("mac-roman", "koi8-r", "euc-jp", "gb18030", "big5"),
)
_PAGE_WORDS = {
    "name it in inputs (--inputs)": "tick it",
    "inputs (--inputs)": "the ticks",
    "group, time or split (--split)": "“Split”, “Group by” or “Time column”",
    "missing to [] (--missing with no code)": "“Missing codes” to none",
}
_SEPARATORS = {"Comma": ",", "Semicolon": ";", "Tab": "tab", "Spaces": "space", "Bar |": "|", "Colon": ":"}


def _menu(label: str, first: str = "Automatic", others: dict[str, Any] | None = None) -> param.Selector:
    """The first entry leaves the choice open. Its trailing space sets it apart from any column's name."""
    return choice(label, {f"{first} ": ""} | (others or {}))


class TableForm(Tab):
    title = "Your table"
    follows = ()

    file: Any = param.Parameter(OwnTable())
    target = _menu("Target")
    more_targets = param.List([], item_type=str, label="More targets")
    ticks = param.Dict({}, doc="The columns that the visitor has ticked or unticked as inputs")
    task = _menu("Task", others={task.title(): task for task in TASKS})
    split = _menu("Split", others={"At random": "random", "By group": "group", "In time": "time"})
    group = _menu("Group by")
    time = _menu("Time column")
    ood_column = _menu("Hold out as OOD", "Nothing")
    ood_share = choice("Share of rows", {f"{n} %": n / 100 for n in (5, 10, 20, 30, 40, 50)}, default=0.2)
    ood_side = _menu("End of its range", "Both", {"High": "high", "Low": "low"})
    drop_incomplete = _menu("Incomplete rows", "Fill in", {"Drop": True})
    sheet = _menu("Sheet")
    header_row = param.String("", label="Header row")
    separator = _menu("Separator", others=_SEPARATORS)
    decimal = _menu("Decimal mark", others={"Point": "point", "Comma": "comma"})
    dates = _menu("Dates", others={order: order for order in DATE_ORDERS})
    missing = param.String("", label="Missing codes")
    encoding = _menu("Encoding", others={name: name for name in _ENCODINGS})

    own = OwnTable()  # the file as last read
    settings: Settings | None = None  # of its data, unless they were refused

    def card(self, train: Callable[[], None]) -> PlotCard:
        self.upload = FileDrop(self.state, self._take, "CSV, workbook or picture")
        self.preview = Table(self.guarded(self._tick_column), label="The first rows", tallest=_TALLEST)
        self.verdict, self._more = DataSummary(styles={"flex": "1 1 240px"}), self.chips("more_targets")
        self._controls = controls = {name: self._control(name) for name in (*_MENUS, *_READING)}
        self._train = self.button("Train on this table", train, primary=True)
        self._train.align = "start"
        self._columns = style.stack(
            style.row(controls["target"], self._more, controls["task"], controls["drop_incomplete"]),
            *(style.row(*(controls[name] for name in names)) for names in (_SPLITTING, _READING)),
            self.preview,
        )
        self._choices = style.stack(style.row(self.verdict, self._train), self._columns, visible=False)
        content = style.stack(self.upload, self._choices, margin=6)
        hint = "no other visitor sees it, and it is gone when you leave"
        return PlotCard(self.title, hint, content=content, height=None)

    def _control(self, name: str) -> Any:
        if name in _PLACEHOLDERS:
            return self.text_input(name, placeholder=_PLACEHOLDERS[name], width=165)
        return self.select(name, 150 if name in (*_COLUMN_MENUS, "sheet") else 110)

    def _take(self, name: str, content: bytes) -> None:
        """A new file. What was chosen for the last one does not apply."""
        self.own, self.settings, self.upload.caption = OwnTable(), None, f"Reading {name}…"
        usual = {each: self.param[each].default for each in (*_READING, *_CHOOSING)}
        self.param.update(usual, file=OwnTable(name, content))

    def _tick_column(self, message: object) -> None:
        match message, self.own.table:
            case ["tick", int(column), bool(ticked)], table if table is not None:
                self.ticks = self.ticks | {table.names[column - 1]: ticked}  # the first has the rows' numbers

    @param.depends("target", watch=True)
    def _promote_target(self) -> None:
        """A further target that becomes the first is no longer a further one."""
        self.more_targets = self._targets()[1:]

    def _targets(self) -> list[str]:
        table = self.own.table
        first = [self.target or likely_target(table)[0].name] if table else []
        return list(dict.fromkeys(first + self.more_targets))

    @param.depends(*_NAMING, watch=True)
    def _forget_columns(self) -> None:
        self.param.update(dict.fromkeys(_COLUMN_MENUS, ""), more_targets=[], ticks={})

    def _wanted(self) -> OwnTable:
        reading, choices = (
            {name: getattr(self, name) for name in names if getattr(self, name) != self.param[name].default}
            for names in (_READING, _CHOOSING)
        )
        ticks = choices.pop("ticks", {})
        if choices.pop("more_targets", None):
            choices["target"] = self._targets()
        if (row := reading.pop("header_row", "").strip().lower()) not in ("", "automatic"):
            reading["header_row"] = int(row) if re.fullmatch("[0-9]{1,9}", row) else {"none": 0}.get(row, row)
        if (codes := reading.pop("missing", "").strip()).lower() not in ("", "automatic"):
            # A comma before a digit is a decimal mark.
            reading["missing"] = [] if codes.lower() == "none" else re.split(r"\s*(?:;|,(?!\d))\s*", codes)
        return replace(self.file, reading=reading, choices=choices, ticks=ticks)

    def reader(self) -> Callable[[], tuple[dict[str, Any], list[str]]]:
        """Return work that gives the changes of settings to train on the file as it is set up, and notes."""
        wanted, shown, limits, run = self._wanted(), self.own, self.state.limits, self.state.setup.settings

        def read() -> tuple[dict[str, Any], list[str]]:
            own = wanted.prepared(shown, limits)
            if own.data is None:
                raise LanesError(self._in_page_words(own.refusal) or "There is none yet. Choose a file.")
            notes = [] if own is shown else list(map(self._in_page_words, own.notes))
            if own.data.picture_size and (run.model, run.width) == (EXAMPLE.model, EXAMPLE.width):
                width = min(_PICTURE_WIDTH, limits.width // 2 * 2)  # the example would learn only a blur
                notes.append(f"For a picture, the width is now {width}.")
                return {"data": own.data, "width": width}, notes
            return {"data": own.data}, notes

        return read

    def refresh(self) -> None:
        if self.file.name:
            self.compute(partial(self._wanted().prepared, self.own, self.state.limits), self._draw)

    def _draw(self, own: OwnTable) -> None:
        if own.content is not self.file.content:
            return  # another file has come meanwhile
        table, last, self.own = own.table, self.own, own
        self.settings = None if own.data is None else Settings(own.data)
        names = table.names if table else []
        if table is None or table is not last.table:
            for menu in _COLUMN_MENUS:
                self._offer(menu, names)
        if table is not None or not last.name:
            self._offer("sheet", list(table.sheets) if table else [])
        others = [name for name in names if name not in own.targets[:1]]
        self.put(self._more, options=others, value=self.more_targets)
        self.preview.fill(*preview(own))
        size = f": {len(table.rows):,} rows, {len(names):,} columns" if table else ""
        self.upload.caption = own.name + size + f", {MAX_COLUMNS} shown" * (len(names) > MAX_COLUMNS)
        self._controls["sheet"].visible = len(self.param["sheet"].objects) > 2
        self._controls["ood_share"].disabled = self._controls["ood_side"].disabled = not self.ood_column
        self._train.disabled = own.data is None
        picture = is_picture(own.name, own.content)
        self._train.label = f"Train on this {'picture' if picture else 'table'}"
        self._choices.visible, self._columns.visible = True, not picture
        lines = [own.refusal] if own.data is None else [_describe(own.data), *own.notes]
        self.verdict.say(*map(self._in_page_words, lines), refused=own.data is None)

    def _offer(self, name: str, choices: list[str]) -> None:
        first = next(iter(self.param[name].names))
        self.param[name].objects = {first: ""} | {choice: choice for choice in choices}

    def _in_page_words(self, text: str) -> str:
        """The library names an option by its keyword and flag. Here it is a menu, or a tick."""
        for words, in_page in _PAGE_WORDS.items():
            text = text.replace(words, in_page)
        names = "|".join((*_READING, *_MENUS))
        # A name in quotes is the visitor's own.
        keyword = rf"(?<![\w'\"])({names})(?: \(--[a-z-]+\)|(?<=header_row)(?= is )|(?<=separator)(?= is '))"
        return re.sub(keyword, lambda found: f"“{self.param[found[1]].label}”", text)

    def close(self) -> None:
        with param.discard_events(self):
            self.file = self.own = OwnTable()
        self.settings = None


def _describe(data: Data) -> str:
    if size := data.picture_size:
        kind = "colour" if data.schema.targets else "grey"
        return f"A {kind} picture of {size[0]} × {size[1]} pixels. The inputs are a pixel's x and y."
    task, inputs = data.schema.task, len(data.schema.columns)
    aim = f"Classification into {len(task.output_names)} classes" if task.classifies else "Regression"
    aim += f" of {len(data.schema.targets)} targets" * bool(data.schema.targets)
    split = ", split at random" * (splitting(data) == "at random")  # any other way has a note of its own
    sizes = ", ".join(f"{len(split.y):,} {name.replace('ood', 'OOD')}" for name, split in data.splits.items())
    return f"{aim} from {inputs:,} input{'s' * (inputs > 1)}. Rows: {sizes}{split}."
