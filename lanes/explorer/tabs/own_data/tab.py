"""The Data tab: a visitor's own table or formula. An upload lives in this visitor's objects alone."""

from functools import partial
from typing import Any

import panel as pn

from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import Tab, or_reason
from lanes.explorer.tabs.own_data.best_mix import BestMix
from lanes.explorer.tabs.own_data.formula_form import FormulaForm
from lanes.explorer.tabs.own_data.predictions import Predictions
from lanes.explorer.tabs.own_data.table_form import TableForm
from lanes.explorer.widgets import style
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

DataForm = TableForm | FormulaForm
_AT_THE_TOP = {"align-items": "start"}


class OwnDataTab(Tab):
    key = "own_data"
    title = "Data"
    summary = "Train on a table of your own or on a formula, or find the mix that suits it best."
    follows = ()

    _unused: DataForm | None = None  # the form last edited, until its data are trained on
    _search_wanted = False

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.table, self.formula = TableForm(state), FormulaForm(state)
        self.mix = BestMix(state, self._subject, partial(setattr, self, "_unused", None))
        self.sections = self.table, self.formula, self.mix
        for form in self.table, self.formula:
            form.param.watch(partial(self._edited, form), list(form.param))
        state.find_mix = self.find_mix

    def build(self) -> pn.viewable.Viewable:
        self.predictions = Predictions(self.state, self.mix.offers)
        table, formula = (form.card(partial(self.use, form, "train")) for form in (self.table, self.formula))
        cards = table, style.stack(formula, self.predictions.card)
        return style.stack(self.mix.build(), style.grid(*cards, columns="5fr 2fr", styles=_AT_THE_TOP))

    def find_mix(self) -> None:
        """It starts once the data in hand have been read."""
        self.state.tab, self._search_wanted = self.key, True

    def tick(self) -> None:
        if self.changed("in hand", self._unused, self._unused and self._unused.settings):
            self.mix.invalidate()
        super().tick()
        if self._search_wanted and self.settled and self.table.settled and self.formula.settled:
            self._search_wanted = False
            self.mix.search()
            self.mix.tick()
        self.predictions.draw()

    def _subject(self) -> Settings | None:
        """The data in hand: what was last edited here, or else those of the Train tab."""
        return self.state.setup.data_settings() if self._unused is None else self._unused.settings

    def _edited(self, form: DataForm, *_: object) -> None:
        self._unused = form
        if self.state.tab != self.key:  # it was still on its way when the visitor moved on
            self.leave()

    def leave(self) -> None:
        """Whoever sets up data and moves on means the next tab to use them."""
        if self._unused is not None:
            self.use(self._unused)

    def use(self, form: DataForm, tab: str | None = None) -> None:
        """Train on a form's data once they are read, and then open that tab."""
        state, self._unused = self.state, None

        def train(outcome: tuple[dict[str, Any], list[str]] | str) -> None:
            refusal = outcome if isinstance(outcome, str) else or_reason(state.setup.change, **outcome[0])
            in_use = state.setup.settings.data_name
            if refusal:
                raise LanesError(f"{form.title} cannot be used, so the data are still {in_use}. {refusal}")
            state.tab = tab or state.tab
            if (notes := outcome[1]) or tab is None:
                state.messages.say(" ".join([f"The data are now {in_use}.", *notes]))

        self.start(partial(or_reason, form.reader()), train)
        state.work.incoming = self.job
