"""The Data tab: a visitor's own table or formula. An upload lives in this visitor's objects alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import param

from lanes.analysis.prediction_errors import splitting
from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.data.sets.picture_files import is_picture
from lanes.data.targets import TASKS, likely_target
from lanes.explorer.state.setup import EXAMPLE
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer, Tab, choice
from lanes.explorer.tabs.own_data.best_mix import BestMix
from lanes.explorer.tabs.own_data.own_table import OwnTable
from lanes.explorer.tabs.own_data.predictions import Predictions
from lanes.explorer.tabs.own_data.preview import MAX_COLUMNS, preview
from lanes.explorer.tabs.own_data.uploads import DataSummary, FileDrop
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Chips, Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.table import Table
from lanes.formulas.parser import FUNCTIONS, FormulaError, parse_constant, parse_formula
from lanes.tables.table import listed
from lanes.tables.times import DATE_ORDERS
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_NAMING = ("sheet", "header_row", "separator", "encoding")  # another of these gives the columns other names
_PICTURE_WIDTH = 64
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


class OwnDataTab(Tab):
    key = "own_data"
    title = "Data"
    summary = "Train on a table of your own or on a formula, or find the mix that suits it best."
    follows = ()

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

    formula = param.String("sin(x1)*x2^2", label="Formula")
    low = param.String("", label="Inputs from")
    high = param.String("", label="to")

    _file = _shown = OwnTable()
    _unused: str | None = None  # "table" or "formula", from its last edit until it is trained on
    _formula: Settings | None = None
    _search_wanted = False

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.mix = BestMix(state, self._subject, partial(setattr, self, "_unused", None))
        state.find_mix = self.find_mix

    def build(self) -> pn.viewable.Viewable:
        self.predictions = Predictions(self.state, self.mix.offers)
        cards = self._table_card(), style.stack(self._formula_card(), self.predictions.card)
        return style.stack(
            self.mix.build(), style.grid(*cards, columns="5fr 2fr", styles={"align-items": "start"})
        )

    def find_mix(self) -> None:
        """It starts once the data in hand have been read."""
        self.state.tab, self._search_wanted = self.key, True

    def tick(self) -> None:
        super().tick()
        if not (self._stale or self.awaiting or self.busy):
            wanted, self._search_wanted = self._search_wanted, False
            if wanted:
                self.mix.search()
        self.mix.tick()
        self.predictions.draw()

    def _subject(self) -> Settings | None:
        """The data in hand: what was last edited here, or else those of the Train tab."""
        if self._unused == "table":
            return Settings(self._shown.data) if self._shown.data else None
        if self._unused == "formula":
            return self._formula
        return self.state.setup.data_settings()

    def offers(self) -> list[ModelOffer]:
        return self.mix.offers()

    def _table_card(self) -> PlotCard:
        self.upload = FileDrop(self.state, self.take, "CSV, workbook or picture")
        self.preview = Table(
            self.guarded(self._tick_column), label="The first rows", tallest="max(240px, 100vh - 450px)"
        )
        self.table_verdict = DataSummary(styles={"flex": "1 1 240px"})
        self._selects: dict[str, Any] = {
            name: self.text_input(name, placeholder=_PLACEHOLDERS[name], width=165)
            if name in _PLACEHOLDERS
            else self.select(name, 150 if name in (*_COLUMN_MENUS, "sheet") else 110)
            for name in (*_MENUS, *_READING)
        }
        self._more = Chips(
            label=self.param.more_targets.label, sizing_mode=None, styles={"max-width": "100%"}
        )
        self.on_edit(self._more, partial(setattr, self, "more_targets"))
        self._train_table = self.button("Train on this table", self.train_on_table, primary=True)
        self._train_table.align = "start"
        self._columns = style.stack(
            style.row(
                self._selects["target"], self._more, self._selects["task"], self._selects["drop_incomplete"]
            ),
            *(style.row(*map(self._selects.__getitem__, names)) for names in (_SPLITTING, _READING)),
            self.preview,
        )
        self._choices = style.stack(
            style.row(self.table_verdict, self._train_table), self._columns, visible=False
        )
        hint = "no other visitor sees it, and it is gone when you leave"
        return PlotCard(
            "Your table", hint, content=style.stack(self.upload, self._choices, margin=6), height=None
        )

    def _formula_card(self) -> PlotCard:
        self.formula_verdict = DataSummary()
        content = style.stack(
            self.text_input("formula", sizing_mode="stretch_width"),
            style.row(
                *(self.text_input(name, placeholder="automatic", width=110) for name in ("low", "high"))
            ),
            self.formula_verdict,
            style.row(self.button("Train on this formula", self.train_on_formula, primary=True)),
            Paragraph(
                "Write + - * / ^, brackets, pi, e and the functions below. Every other name is an input.\n\n"
                + ", ".join(FUNCTIONS),
                muted=True,
            ),
            margin=6,
        )
        return PlotCard("Your formula", content=content, height=None)

    def take(self, name: str, content: bytes) -> None:
        """A new file. What was chosen for the last one does not apply."""
        self._file = OwnTable(name, content)
        self.param.update({each: self.param[each].default for each in (*_READING, *_CHOOSING)})
        self.upload.caption = f"Reading {name}…"
        self._shown = OwnTable()
        self._edited("table")
        self.invalidate()

    def _tick_column(self, message: object) -> None:
        match message, self._shown.table:
            case ["tick", int(column), bool(ticked)], table if table is not None:
                self.ticks = self.ticks | {
                    table.names[column - 1]: ticked
                }  # the first holds the rows' numbers

    @param.depends("target", watch=True)
    def _promote_target(self) -> None:
        """A further target that becomes the first is no longer a further one."""
        self.more_targets = self._targets()[1:]

    def _targets(self) -> list[str]:
        table = self._shown.table
        first = [self.target or likely_target(table)[0].name] if table else []
        return list(dict.fromkeys(first + self.more_targets))

    @param.depends(*_NAMING, watch=True)
    def _forget_columns(self) -> None:
        self.param.update(dict.fromkeys(_COLUMN_MENUS, ""), more_targets=[], ticks={})

    @param.depends(*_READING, *_CHOOSING, watch=True)
    def _table_edited(self) -> None:
        self._edited("table")

    @param.depends("formula", "low", "high", watch=True)
    def _formula_edited(self) -> None:
        self._edited("formula")

    def _edited(self, what: str) -> None:
        self._unused = what
        if self.state.tab != self.key:  # it was still on its way when the visitor moved on
            self.leave()

    def leave(self) -> None:
        """Whoever sets up data and moves on means the next tab to use them."""
        if self._unused is not None:
            self._use(self._unused)

    def train_on_table(self) -> None:
        self._use("table", tab="train")

    def train_on_formula(self) -> None:
        self._use("formula", tab="train")

    def _use(self, what: str, tab: str | None = None) -> None:
        state, self._unused = self.state, None
        self.mix.invalidate()
        wanted, shown, typed = self._wanted(), self._shown, (self.formula, self.low, self.high)
        refusing = partial(self._refusing, what, state.setup.settings.data_name)
        untouched = (state.setup.settings.model, state.setup.settings.width) == (EXAMPLE.model, EXAMPLE.width)

        def work() -> tuple[dict[str, Any], tuple[str, ...]]:
            with refusing():
                if what == "formula":
                    data = _formula_data(*typed)
                    return {"data": data.name, "range": data.range}, ()
                own = wanted.prepared(shown, state.limits)
                if own.data is None:
                    raise LanesError(own.refusal or "There is none yet. Choose a file.")
            notes = () if own is shown else own.notes
            if own.data.picture_size and untouched:  # the opening example would learn only a blur
                width = min(_PICTURE_WIDTH, state.limits.width // 2 * 2)
                return {"data": own.data, "width": width}, (
                    *notes,
                    f"For a picture, the width is now {width}.",
                )
            return {"data": own.data}, notes

        def use(outcome: tuple[dict[str, Any], tuple[str, ...]]) -> None:
            settings, notes = outcome
            with refusing():
                state.setup.change(**settings)
            state.tab = tab or state.tab
            if notes or tab is None:
                news = f"The data are now {state.setup.settings.data_name}."
                state.messages.say(" ".join([news, *map(self._in_page_words, notes)]))

        self.start(work, use)
        state.work.incoming = self.job

    @contextmanager
    def _refusing(self, what: str, in_use: str) -> Iterator[None]:
        try:
            yield
        except LanesError as error:
            why = self._in_page_words(str(error))
            raise LanesError(f"Your {what} cannot be used, so the data are still {in_use}. {why}") from None

    def _wanted(self) -> OwnTable:
        reading, choices = (
            {name: getattr(self, name) for name in names if getattr(self, name) != self.param[name].default}
            for names in (_READING, _CHOOSING)
        )
        ticks = choices.pop("ticks", {})
        if choices.pop("more_targets", None):
            choices["target"] = self._targets()
        if (row := reading.pop("header_row", "").strip().lower()) not in ("", "automatic"):
            reading["header_row"] = (
                int(row) if re.fullmatch("[0-9]{1,9}", row) else 0 if row == "none" else row
            )
        if (codes := reading.pop("missing", "").strip()).lower() not in ("", "automatic"):
            # A comma before a digit is a decimal mark.
            reading["missing"] = [] if codes.lower() == "none" else re.split(r"\s*(?:;|,(?!\d))\s*", codes)
        return replace(self._file, reading=reading, choices=choices, ticks=ticks)

    def refresh(self) -> None:
        wanted, shown, typed = self._wanted(), self._shown, (self.formula, self.low, self.high)

        def work() -> tuple[OwnTable, Data | LanesError]:
            own = wanted.prepared(shown, self.state.limits)
            try:
                return own, _formula_data(*typed)
            except LanesError as error:
                return own, error

        def draw(outcome: tuple[OwnTable, Data | LanesError]) -> None:
            own, formula = outcome
            if isinstance(formula, Data):
                self._formula = Settings(formula.name, range=formula.range)
                self.formula_verdict.say(*_describe_formula(formula))
            else:
                self._formula = None
                self.formula_verdict.say(str(formula), refused=True, mistake=_mistake(*typed))
            if own is not self._shown and own.name and own.content is self._file.content:
                self._show(own)
            self.mix.invalidate()

        self.compute(work, draw)

    def _show(self, own: OwnTable) -> None:
        table, last, self._shown = own.table, self._shown, own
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
        self._selects["sheet"].visible = len(self.param["sheet"].objects) > 2
        self._selects["ood_share"].disabled = self._selects["ood_side"].disabled = not self.ood_column
        self._train_table.disabled = own.data is None
        picture = is_picture(own.name, own.content)
        self._train_table.label = f"Train on this {'picture' if picture else 'table'}"
        self._choices.visible, self._columns.visible = True, not picture
        lines = [own.refusal] if own.data is None else [_describe_table(own.data), *own.notes]
        self.table_verdict.say(*map(self._in_page_words, lines), refused=own.data is None)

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
        self._file = self._shown = OwnTable()
        self.mix.close()


def _formula_data(text: str, low: str, high: str) -> Data:
    if bool(low.strip()) != bool(high.strip()):
        raise LanesError("The range has only one end. Give both, or neither.")
    interval = (parse_constant(low), parse_constant(high)) if low.strip() else None
    return load_data(str(parse_formula(text)), range=interval)


def _mistake(text: str, *ends: str) -> tuple[str, int] | None:
    """The first of these that cannot be read, and where."""
    for read, typed in (parse_formula, text), *((parse_constant, end) for end in ends if end.strip()):
        try:
            read(typed)
        except FormulaError as error:
            return None if error.position is None else (typed, error.position)
    return None


def _describe_formula(data: Data) -> list[str]:
    ranges = [f"{low:.4g} to {high:.4g}" for low, high in filter(None, (data.range, data.ood_range))]
    return [data.name, f"Draws {listed(data.schema.inputs, 6)} from {', and for OOD from '.join(ranges)}."]


def _describe_table(data: Data) -> str:
    if size := data.picture_size:
        kind = "colour" if data.schema.targets else "grey"
        return f"A {kind} picture of {size[0]} × {size[1]} pixels. The inputs are a pixel's x and y."
    task, inputs = data.schema.task, len(data.schema.columns)
    aim = f"Classification into {len(task.output_names)} classes" if task.classifies else "Regression"
    aim += f" of {len(data.schema.targets)} targets" * bool(data.schema.targets)
    split = ", split at random" * (splitting(data) == "at random")  # any other way has a note of its own
    sizes = ", ".join(f"{len(split.y):,} {name.replace('ood', 'OOD')}" for name, split in data.splits.items())
    return f"{aim} from {inputs:,} input{'s' * (inputs > 1)}. Rows: {sizes}{split}."
