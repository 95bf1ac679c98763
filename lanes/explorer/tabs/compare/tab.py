"""Which layout wins: a sweep of the visitor's own, or our reproduction of the thesis."""

import re
from functools import partial

import panel as pn
import param

from lanes.data.catalogue import SOURCES, is_formula
from lanes.data.dataset import Data
from lanes.explorer.state.definitions import on_offer
from lanes.explorer.state.results import Origin, fingerprint
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.compare import sweep_form
from lanes.explorer.tabs.compare.grid_form import GridForm
from lanes.explorer.tabs.compare.own_sweep import OwnSweep, run_sweep
from lanes.explorer.tabs.compare.results import SweepResults
from lanes.explorer.tabs.form import choice
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_FORM = ("sets", "models", "widths", "parameters", "seeds", "more", "formulas")
_WAITING = "Waiting for the sweep's first runs."
_NO_SWEEP = "Choose what to compare above, and press Run sweep."


class CompareTab(ResultTab[OwnSweep]):
    key = "compare"
    title = "Compare"
    summary = "Which layout wins, over data sets, widths and seeds. Pick a point or a row to open that run."
    follows = ("settings", "uploads", "definitions")
    link = (*_FORM, "source")
    lingers = True

    sets = param.List(["sine", "max"], item_type=str, label="Data sets")
    models = param.String("ReLU(B), Sine(B), ReLU-Sine(D), ReLU-Sine(E)", label="Models")
    widths = param.String("8, 16, 32", label="Widths")
    parameters = param.String("", label="Or parameters")
    seeds = param.Integer(12, bounds=(1, 10_000), label="Seeds")
    more = param.String("", label="More settings")
    formulas = param.List([], item_type=str, doc="How each formula among the sets is sampled, as a query")
    source = choice("Results", {"Thesis, reproduced": "thesis", "Your sweep": "own"})

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.view = SweepResults(state)
        self.sections = (self.view,)

    def build(self) -> pn.viewable.Viewable:
        self._grid = GridForm(lambda _: self.state.ask_activation("", self._add_model))
        self._grid.styles, self.progress.min_width = {"flex-basis": "100%"}, 220
        self.on_edit(self._grid, lambda texts: self.param.update(sweep_form.join_form(texts)))
        self._sets = self.chips("sets", min_width=220)
        self._run = self.button("Run sweep", self.run_sweep, primary=True)
        self.status = Paragraph(strong=True, visible=False)
        form = style.toolbar(self._grid, self._sets, self.number_input("seeds", 64), self._run, self.progress)
        return style.stack(form, self.view.arrange([self.select("source", 175), self.kept_menu], self.status))

    def _own_sets(self) -> dict[str, Settings]:
        """Return the visitor's tables and formulas by name. A formula is sampled as Train last had it."""
        setup, sets = self.state.setup, []
        for query in self.formulas:
            with self.state.messages.reporting():  # it may come from a link
                sets.append(sweep_form.read_sampling(query, self.state.limits))
        if isinstance(setup.settings.data, str) and is_formula(setup.settings.data):
            sets.append(setup.data_settings())
        return {each.data_name: each for each in (*sets, *map(Settings, setup.uploads))}

    def origin(self) -> Origin:
        """A sweep belongs to the form, and to what the names in it mean."""
        chosen = [each for name, each in self._own_sets().items() if name in self.sets]
        formulas = [sweep_form.write_sampling(each) for each in chosen if isinstance(each.data, str)]
        tables = [fingerprint(each.data) for each in chosen if isinstance(each.data, Data)]
        define = self.state.setup.define_only(re.findall(r"\w+", self.models))
        form = {name: getattr(self, name) for name in _FORM} | {"formulas": formulas}
        return Origin.of(self.key, None, **form, define=define, rows=tables)

    def restore(self, origin: Origin) -> None:
        super().restore(origin)
        self.source = "own"

    @property
    def own(self) -> OwnSweep | None:
        """The visitor's sweep, if that is what they look at."""
        return self.result if self.source == "own" else None

    def _add_model(self, activation: str) -> None:
        models = [model.strip() for model in self.models.split(",") if model.strip()]
        self.models = ", ".join(dict.fromkeys([*models, f"{activation}(B)"]))

    def run_sweep(self) -> None:
        if not self.sets:
            raise LanesError("No data set is chosen. Choose at least one.")
        axes = sweep_form.read_form(self.models, self.widths, self.more, self.parameters)
        own, define, running = self._own_sets(), self.origin().options["define"], self.state.setup.running
        data = [own.get(name) or Settings(name) for name in self.sets]
        keywords = partial(sweep_form.within_limits, data, axes, self.seeds, self.state.limits, define)
        self.produce(lambda: run_sweep(**keywords(), **running))
        self.source = "own"

    def refresh(self) -> None:
        setup, own = self.state.setup, self.own
        self.formulas = self.origin().options["formulas"]  # Train may move on, as after a click on a row
        self.put(self._sets, value=self.sets, options=[*self._own_sets() | SOURCES])
        texts = sweep_form.split_form(self.models, self.widths, self.more, self.parameters)
        activations = list(on_offer(setup.definitions))
        self.put(self._grid, value=texts, activations=activations, shown=setup.settings.model)
        self.status.text = text = self._describe_status()
        self.status.visible, self._run.disabled = bool(text), self.busy
        self.view.show(None if self.source == "thesis" else own or ("Starting…" if self.busy else _NO_SWEEP))

    def _describe_status(self) -> str:
        """Say what the sweep shown has come to, and whether it is another than the form asks for."""
        own, shown, wanted, words = self.own, self.shown_origin(), self.origin(), []
        if self.job_origin == wanted and wanted not in self.state.results and self.source == "own":
            words.append(_WAITING if self.busy else "The sweep ended with no run.")
        if own is not None and shown is not None and shown != wanted:
            words.append(f"The results below are of an earlier sweep, with {shown.describe(wanted)}.")
        if own is not None and not (self.busy and shown == self.job_origin):
            words.append(own.summary())
        return " ".join(words)
