"""Which layout wins: a sweep of the visitor's own, or our reproduction of the thesis."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.data.catalogue import SOURCES, is_formula
from lanes.data.dataset import Data
from lanes.explorer.state.definitions import on_offer
from lanes.explorer.state.results import Origin, fingerprint
from lanes.explorer.tabs.base import choice
from lanes.explorer.tabs.compare.grid_form import GridForm
from lanes.explorer.tabs.compare.leaderboard import leaderboard_table, row_keys
from lanes.explorer.tabs.compare.own_sweep import OwnSweep, run_sweep
from lanes.explorer.tabs.compare.sweep_form import (
    baselines,
    join_form,
    read_form,
    read_sampling,
    split_form,
    within_limits,
    write_sampling,
)
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Chips, Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.table import Table
from lanes.models.activations import definitions_text
from lanes.models.layouts import LAYOUTS
from lanes.sweeps import export
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.comparison.caveats import footnotes
from lanes.sweeps.comparison.latex import latex_table
from lanes.sweeps.comparison.leaderboard import METRICS, leaderboard
from lanes.sweeps.comparison.significance import describe_method
from lanes.sweeps.models import settings_values
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_SOURCES = {"Thesis, reproduced": "thesis", "Your sweep": "own"}
_FAMILIES = {"the best ten": "best", "all": "all", "baselines": "B"} | {
    f"B and {c}": c for c in LAYOUTS if c != "B"
}
_HINTS = {"median": "{}; bars are quartiles", "mean": "{}; bars are 95 % intervals"}
_NOTHING = "nothing"
_NO_SWEEP = "There is nothing to download yet. Run a sweep first."
_ROWS = "max(340px, 38vh)"
_MOST_MODELS = 36  # as many as have colours
_ROW_PIXELS = 17
_FORM = ("sets", "models", "widths", "parameters", "seeds", "more", "formulas")
_VIEW = ("data", "metric", "against", "family", "by", "lanes_of", "statistic", "published")
_MENU_WIDTHS = {"data": 130, "against": 170, "lanes_of": 270}


class CompareTab(ResultTab[OwnSweep]):
    key = "compare"
    title = "Compare"
    summary = "Which layout wins, over data sets, widths and seeds. Pick a point or a row to open that run."
    follows = ("settings", "uploads", "definitions")
    link = (*_FORM, "source", *_VIEW)
    lingers = True

    sets = param.List(["sine", "max"], item_type=str)
    models = param.String("ReLU(B), Sine(B), ReLU-Sine(D), ReLU-Sine(E)", label="Models")
    widths = param.String("8, 16, 32", label="Widths")
    parameters = param.String("", label="Or parameters")
    seeds = param.Integer(12, bounds=(1, 10_000), label="Seeds")
    more = param.String("", label="More settings")
    formulas = param.List([], item_type=str, doc="How each formula among the sets is sampled, as a query")

    source = choice("Results", _SOURCES)
    data = param.String("sine", label="Data set")
    metric = choice("Measure", {label: name for name, label in METRICS.items()})
    against = param.String(_NOTHING, label="Against")
    family = choice("Models shown", _FAMILIES)
    statistic = choice("Over seeds", list(_HINTS))
    published = param.Boolean(False, label="Thesis's figures")
    by = choice("Robustness by", ["model", "layout"])
    lanes_of = param.String("ReLU-Identity(D)", label="Lane gradients of")

    _drawn: tuple[object, ...] = ()
    _own_drawn: OwnSweep | None = None  # the sweep that the cards show, if it is the visitor's
    _listed = xr.Dataset()  # the rows of the leaderboard

    def build(self) -> pn.viewable.Viewable:
        self._sets = Chips(label="Data sets", value=self.sets, options=self._offered(), min_width=220)
        self.on_edit(self._sets, partial(setattr, self, "sets"))
        self._grid = GridForm(lambda _: self.state.ask_activation("", self._add_model))
        self.on_edit(self._grid, lambda texts: self.param.update(join_form(texts)))
        self.progress.min_width = 220
        self._run = self.button("Run sweep", self.run_sweep, primary=True)
        form = style.toolbar(self._grid, self._sets, self.number_input("seeds", 64), self._run, self.progress)
        self._grid.styles = {"flex-basis": "100%"}
        self._menus = {name: self.menu(name, width) for name, width in _MENU_WIDTHS.items()}
        self.caption = Paragraph(muted=True)
        showing = style.toolbar(
            self.select("source", width=175),
            self.kept_menu,
            self._menus["data"],
            self.select("metric", width=135),
            self._menus["against"],
            self.button("Save netCDF", lambda: self._download("sweep.nc", export.netcdf_bytes)),
            self.button("Save CSV", lambda: self._download("sweep.csv", export.csv_bytes)),
            self.button("Save LaTeX", self._download_latex),
        )
        pick = self.guarded(self.open_run)
        card = partial(PlotCard, height=_ROWS, note="Loading…")
        plot = partial(card, svg=True)
        self.leaderboard = Table(self.guarded(self._pick), label="Leaderboard", pickable=True, sortable=True)
        self.cards = {
            "losses": plot(
                "Loss against size", kind="sweep_losses", on_pick=pick, if_narrow={"compact": True}
            ),
            "board": card("Leaderboard", content=self.leaderboard),
            "robustness": plot(
                "Robustness",
                "how far behind the best; {}",
                kind="sweep_robustness",
                if_narrow={"compact": True},
            ),
            "gradients": plot("Lane gradients", "{}: medians and quartiles", kind="sweep_gradients"),
        }
        self.status = Paragraph(styles={"font-weight": "600"}, visible=False)
        losses, board, robustness, gradients = self.cards.values()
        return style.stack(
            form,
            showing,
            self.status,
            style.row(
                self.select("family", width=115), self.select("statistic", width=90), self.check("published")
            ),
            style.grid(losses, board),
            self.caption,
            style.grid(
                style.stack(self.select("by", width=110), robustness, styles={"gap": "4px"}),
                style.stack(self._menus["lanes_of"], gradients, styles={"gap": "4px"}),
            ),
        )

    # Sweeping

    def _offered(self) -> list[str]:
        return list(dict.fromkeys([*self._own_sets(), *SOURCES, *self.sets]))

    def _own_sets(self) -> dict[str, Settings]:
        """Return the visitor's tables and formulas by name. A formula is sampled as Train last had it."""
        setup, sets = self.state.setup, []
        for query in self.formulas:
            with self.state.messages.reporting():  # it may come from a link
                sets.append(read_sampling(query, self.state.limits))
        if isinstance(setup.settings.data, str) and is_formula(setup.settings.data):
            sets.append(setup.data_settings())
        return {each.data_name: each for each in (*sets, *map(Settings, setup.uploads))}

    def origin(self) -> Origin:
        """A sweep belongs to the form, and to what the names in it mean."""
        chosen = [each for name, each in self._own_sets().items() if name in self.sets]
        formulas = [write_sampling(each) for each in chosen if isinstance(each.data, str)]
        tables = [fingerprint(each.data) for each in chosen if isinstance(each.data, Data)]
        named = re.findall(r"\w+", self.models.lower())
        define = definitions_text(tuple(d for d in self.state.setup.definitions if d.name.lower() in named))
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
        axes, limits = read_form(self.models, self.widths, self.more, self.parameters), self.state.limits
        own, seeds, define = self._own_sets(), self.seeds, self.origin().options["define"]
        data, running = [own.get(name) or Settings(name) for name in self.sets], self.state.setup.running
        self.produce(lambda: run_sweep(**within_limits(data, axes, seeds, limits, define), **running))
        self.source = "own"

    def _pick(self, message: list[object]) -> None:
        if message[1] in (keys := row_keys(self._listed)):
            row = self._listed.isel(row=keys.index(str(message[1])))
            self.open_run(row, row["typical_seed"].item())

    def open_run(self, row: xr.Dataset, seed: int) -> None:
        values = settings_values(row.sel(seed=seed))
        if self._own_drawn is not None:
            values["data"] = self._own_drawn.uploads.get(values["data"], values["data"])
        self.state.open(_with_defaults(Settings(**values)))

    def close(self) -> None:
        self._own_drawn = None

    def _download(self, name: str, encode: Callable[..., bytes]) -> None:
        if (own := self.own) is None and self.source == "own":
            raise LanesError(_NO_SWEEP)
        results, metric = own.results if own else thesis_results(), self.metric
        self._save(name, partial(encode, results, baselines(results).get(self.against), metric))

    def _download_latex(self) -> None:
        """All of the visitor's own sweep. Of the thesis's thousand rows, those on the leaderboard."""
        if (shown := self.cards["board"].data) is None:
            raise LanesError(_NO_SWEEP)
        table = self._table if self.source == "own" else shown
        self._save("comparison.tex", lambda: latex_table(table).encode())

    def _save(self, name: str, make: Callable[[], bytes]) -> None:
        self.state.work.submit(make, partial(self.cards["board"].send_file, name))

    # Drawing

    def _describe_status(self) -> str:
        """Say what the sweep shown has come to, and whether it is another than the form asks for."""
        own, shown, wanted, words = self.own, self.shown_origin(), self.origin(), []
        if self.job_origin == wanted and wanted not in self.state.results and self.source == "own":
            words.append(
                "Waiting for the sweep's first runs." if self.busy else "The sweep ended with no run."
            )
        if own is not None and shown is not None and shown != wanted:
            words.append(f"The results below are of an earlier sweep, with {shown.describe(wanted)}.")
        if own is not None and not (self.busy and shown == self.job_origin):
            words.append(own.summary())
        return " ".join(words)

    def refresh(self) -> None:
        self.formulas = self.origin().options["formulas"]  # Train may move on, as after a click on a row
        self._sets.param.update(value=self.sets, options=self._offered())
        self.put(
            self._grid,
            value=split_form(self.models, self.widths, self.more, self.parameters),
            activations=list(on_offer(self.state.setup.definitions)),
            shown=self.state.setup.settings.model,
        )
        own, asked = self.own, (self.metric, self.against)
        self.status.text = text = self._describe_status()
        self.status.visible, self._run.disabled = bool(text), self.busy
        if self.source == "own" and own is None:
            self._clear("Starting…" if self.busy else "Choose what to compare above, and press Run sweep.")
        elif self._drawn != self._choices(own):
            self.compute(
                lambda: _leaderboard(own.results, *asked) if own else _thesis_leaderboard(*asked),
                lambda found: self._draw(found[0], found[1], own, asked),
            )

    def _choices(self, own: OwnSweep | None) -> tuple[object, ...]:
        return id(own), *(getattr(self, name) for name in _VIEW)

    def _offer(self, name: str, names: np.ndarray) -> str:
        """The parameter keeps the visitor's wish. While the results lack that, their first stands in."""
        options, wish = list(dict.fromkeys(names.tolist())), getattr(self, name)
        self.put(self._menus[name], options=options, value=wish if wish in options else options[0])
        return str(self._menus[name].value)

    def _clear(self, note: str) -> None:
        self._drawn, self.caption.text = (), ""
        for card in self.cards.values():
            card.clear(note)

    def _draw(
        self, table: xr.Dataset, offered: list[str], own: OwnSweep | None, asked: tuple[str, str]
    ) -> None:
        if (asked, own is not None) != ((self.metric, self.against), self.source == "own"):
            return  # the choice has changed meanwhile, so another refresh is due
        if not table.sizes["row"]:
            self._clear("No run has finished.")
            return
        self._table, self._own_drawn, compared = table, own, "verdict" in table
        self._offer("against", np.array([_NOTHING, *offered]))
        data = self._offer("data", table["data"].values)
        rows = table.isel(row=table["data"].values == data)
        lanes = (rows["lane_name"].values != "").sum(1)
        lanes_of = self._offer("lanes_of", rows["name"].values[np.argsort(-lanes, stable=True)])
        self._drawn = self._choices(own)

        plotted = rows.drop_dims("lane")
        if self.family not in ("best", "all"):
            plotted = plotted.isel(row=plotted["layout"].isin(["B", self.family]).values)
        if plotted.sizes["row"]:
            most = 10 if self.family == "best" else _MOST_MODELS
            self.cards["losses"].show(plotted, most=most, statistic=self.statistic, published=self.published)
            self.cards["losses"].hint = _HINTS[self.statistic]
            lines = min(most, len(set(plotted["name"].values)))
            beside = 70 + 14 * lines
            self.cards["board"].resize(f"max({_ROWS}, {beside}px)")
            # On a phone the legend goes under the plot.
            self.cards["losses"].resize(
                f"max({_ROWS}, {beside}px, min({beside + 260}px, (500px - 100vw) * 99))"
            )
        else:
            self.cards["losses"].clear(f"No such model was run on {data}.")
        self._listed = plotted
        self.caption.text = " ".join([*([describe_method(table)] if compared else []), *footnotes(plotted)])
        self.leaderboard.fill(*leaderboard_table(plotted))
        self.cards["board"].hint = f"{METRICS[self.metric]} over seeds; best first by mean validation loss"
        self.cards["board"].show(plotted.drop_dims("seed"))
        self.cards["robustness"].show(table.drop_dims(["lane", "seed"]), by=self.by, metric=self.metric)
        count = -min(self.cards["robustness"].plot.cells.data["y"], default=0) + 1
        for name in ("robustness", "gradients"):
            self.cards[name].resize(f"max({_ROWS}, {130 + _ROW_PIXELS * count}px)")
        self.cards["gradients"].show(rows.isel(row=rows["name"].values == lanes_of).drop_dims("seed"))


def _leaderboard(results: xr.Dataset, metric: str, against: str) -> tuple[xr.Dataset, list[str]]:
    """Compared with `against` if that is among the baselines, which are returned too."""
    offered = baselines(results)
    return leaderboard(results, metric, offered.get(against)), list(offered)


@lru_cache(maxsize=8)
def _thesis_leaderboard(metric: str, against: str) -> tuple[xr.Dataset, list[str]]:
    return _leaderboard(thesis_results(), metric, against)


def _with_defaults(settings: Settings) -> Settings:
    """The same run, leaving to the protocol what it says: the main view's link stays short."""
    for name in ("depth", "epochs", "patience", "batch_size", "batch_norm"):
        looser = Settings.from_dict(vars(settings) | {name: None})
        if looser.resolved() == settings.resolved():
            settings = looser
    return settings
