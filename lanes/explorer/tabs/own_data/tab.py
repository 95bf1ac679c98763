"""The Data tab: a visitor's own table or formula. An upload lives in this visitor's objects alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import param

from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.data.selection import TASKS, likely_target
from lanes.errors import LanesError
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer, Tab, choice
from lanes.explorer.tabs.own_data.best_mix import BestMix
from lanes.explorer.tabs.own_data.own_table import OwnTable
from lanes.explorer.tabs.own_data.uploads import PREVIEW_COLUMNS, DataSummary, FileDrop, TablePreview
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Chips, Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.formulas.parser import FUNCTIONS, FormulaError, parse_constant, parse_formula
from lanes.sweeps.keys import DATA_SETTINGS
from lanes.tables.table import listed
from lanes.training.settings import Settings

_READING = ("sheet", "header_row", "separator", "decimal", "encoding")
_MENUS = ("target", "task", "ood_column", "ood_share", "ood_side", "drop_incomplete")
_CHOOSING = (*_MENUS, "inputs", "more_targets")
_WIDE = ("target", "ood_column", "sheet")
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "iso-8859-1", "iso-8859-2", "iso-8859-15"),
    *(f"cp{page}" for page in (*range(1250, 1259), 437, 850, 932, 949)),
    *("mac-roman", "koi8-r", "euc-jp", "gb18030", "big5"),
)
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
    inputs = param.List(None, item_type=str, allow_None=True, label="Inputs")
    task = _menu("Task", others={task.title(): task for task in TASKS})
    ood_column = _menu("Hold out as OOD", "Nothing")
    ood_share = choice("Share of rows", {f"{n} %": n / 100 for n in (5, 10, 20, 30, 40, 50)}, default=0.2)
    ood_side = _menu("End of its range", "Both", {"High": "high", "Low": "low"})
    drop_incomplete = _menu("Incomplete rows", "Refuse", {"Drop": True})
    sheet = _menu("Sheet")
    header_row = param.String("", label="Header row")
    separator = _menu("Separator", others=_SEPARATORS)
    decimal = _menu("Decimal mark", others={"Point": "point", "Comma": "comma"})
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
        self.mix = BestMix(state, self.find_mix, lambda: setattr(self, "_unused", None))
        state.find_mix = self.find_mix
        state.watch(self._data_changed, ["settings"])

    def build(self) -> pn.viewable.Viewable:
        cards = self._table_card(), self._formula_card()
        return style.stack(
            self.mix.build(), style.grid(*cards, columns="5fr 2fr", styles={"align-items": "start"})
        )

    def find_mix(self) -> None:
        """It starts once the data in hand have been read."""
        self.state.tab, self._search_wanted = self.key, True

    def tick(self) -> None:
        super().tick()
        if not (self._stale or self.awaiting or self.busy):
            subject = self._subject()
            if self._search_wanted and subject and not self.mix.searches(subject):
                self.mix.search(subject)
            self._search_wanted = False
            self.mix.follow(subject)
        self.mix.tick()

    def _data_changed(self, *_: object) -> None:
        """Elsewhere on the page. While this tab is open, `tick` notices."""
        if self.mix.cards and self.state.tab != self.key:
            self.mix.follow(self._subject())

    def _subject(self) -> Settings | None:
        """The data in hand: what was last edited here, or else those of the Train tab."""
        if self._unused == "table":
            return Settings(self._shown.data) if self._shown.data else None
        if self._unused == "formula":
            return self._formula
        return Settings(**{name: getattr(self.state.setup.settings, name) for name in DATA_SETTINGS})

    def offer(self) -> ModelOffer | None:
        return self.mix.offer()

    def _table_card(self) -> PlotCard:
        limits = self.state.limits
        allowed = (
            f"or drop one here: CSV or workbook, up to {limits.upload_mb} MB and {limits.samples:,} rows"
        )
        caption = allowed if limits.upload_mb else "This server takes no uploads."
        self.upload = FileDrop(self.state, self.take, caption=caption)
        self.preview = TablePreview(self.guarded(lambda ticked: self.toggle(*ticked)))
        self.table_verdict = DataSummary(styles={"flex": "1 1 240px"})
        self._selects: dict[str, Any] = {
            name: self.text_input(name, placeholder="automatic; 0 is none", width=165)
            if name == "header_row"
            else self.select(name, 170 if name in _WIDE else 125)
            for name in (*_MENUS, *_READING)
        }
        self._more = Chips(
            label=self.param.more_targets.label, sizing_mode=None, styles={"max-width": "100%"}
        )
        self.on_edit(self._more, partial(setattr, self, "more_targets"))
        self._train_table = self.button("Train on this table", self.train_on_table, primary=True)
        self._train_table.align = "start"
        self._choices = style.stack(
            style.row(self._selects["target"], self._more, *(self._selects[name] for name in _MENUS[1:])),
            self.preview,
            style.row(*(self._selects[name] for name in _READING)),
            style.row(self._train_table, self.table_verdict),
            visible=False,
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

    def toggle(self, position: int, ticked: bool) -> None:
        if (table := self._shown.table) is not None:
            chosen = set(self._shown.inputs if self.inputs is None else self.inputs)
            chosen = chosen | {table.names[position]} if ticked else chosen - {table.names[position]}
            self.inputs = [name for name in table.names if name in chosen]

    @param.depends("target", "more_targets", watch=True)
    def _free_targets(self) -> None:
        if self.inputs:
            self.inputs = [name for name in self.inputs if name not in self._targets()]

    def _targets(self) -> list[str]:
        table = self._shown.table
        first = [self.target or likely_target(table)[0].name] if table else []
        return list(dict.fromkeys(first + self.more_targets))

    @param.depends(*_READING, watch=True)
    def _forget_columns(self) -> None:
        """Another sheet, header or encoding gives other names."""
        self.param.update(target="", more_targets=[], inputs=None, ood_column="")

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
        wanted, shown, typed = self._wanted(), self._shown, (self.formula, self.low, self.high)
        refusing = partial(self._refusing, what, state.setup.settings.data_name)

        def work() -> tuple[dict[str, Any], tuple[str, ...]]:
            with refusing():
                if what == "formula":
                    data = _formula_data(*typed)
                    return {"data": data.name, "range": data.range}, ()
                own = wanted.prepared(shown, state.limits)
                if own.data is None:
                    raise LanesError(own.refusal or "There is none yet. Choose a file.")
            return {"data": own.data}, () if own is shown else own.notes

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
        if choices.pop("more_targets", None):
            choices["target"] = self._targets()
        if (row := reading.pop("header_row", "").strip().lower()) not in ("", "automatic"):
            reading["header_row"] = (
                int(row) if re.fullmatch("[0-9]{1,9}", row) else 0 if row == "none" else row
            )
        return replace(self._file, reading=reading, choices=choices)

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

        self.compute(work, draw)

    def _show(self, own: OwnTable) -> None:
        table, last, self._shown = own.table, self._shown, own
        names = table.names if table else []
        if table is None or table is not last.table:
            self.preview.fill(table)
            self._offer("target", names)
            self._offer("ood_column", names)
        if table is not None or not last.name:
            self._offer("sheet", list(table.sheets) if table else [])
        others = [name for name in names if name not in own.targets[:1]]
        self.put(self._more, options=others, value=list(own.targets[1:]))
        self.preview.roles = [
            "target" if name in own.targets else "input" if name in own.inputs else "left out"
            for name in names[:PREVIEW_COLUMNS]
        ]
        size = f": {len(table.rows):,} rows, {len(names):,} columns" if table else ""
        self.upload.caption = own.name + size + f", {PREVIEW_COLUMNS} shown" * (len(names) > PREVIEW_COLUMNS)
        self._selects["sheet"].visible = len(self.param["sheet"].objects) > 2
        self._selects["ood_share"].disabled = self._selects["ood_side"].disabled = not self.ood_column
        self._train_table.disabled = own.data is None
        self._choices.visible = True
        lines = [own.refusal] if own.data is None else [_describe_table(own.data), *own.notes]
        self.table_verdict.say(*map(self._in_page_words, lines), refused=own.data is None)

    def _offer(self, name: str, choices: list[str]) -> None:
        first = next(iter(self.param[name].names))
        self.param[name].objects = {first: ""} | {choice: choice for choice in choices}

    def _in_page_words(self, text: str) -> str:
        """The library names an option by its keyword and flag. Here it is a menu, or a tick."""
        text = text.replace("Name it in inputs (--inputs)", "Tick it").replace(
            "inputs (--inputs)", "the ticks"
        )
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
    task, inputs = data.schema.task, len(data.schema.inputs)
    aim = f"Classification into {len(task.output_names)} classes" if task.classifies else "Regression"
    aim += f" of {len(data.schema.targets)} targets" * bool(data.schema.targets)
    sizes = ", ".join(f"{len(split.y):,} {name.replace('ood', 'OOD')}" for name, split in data.splits.items())
    return f"{aim} from {inputs:,} input{'s' * (inputs > 1)}. Rows: {sizes}."
