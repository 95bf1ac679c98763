"""Which layout wins: a sweep of the visitor's own, or our reproduction of the thesis."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.data.catalogue import SOURCES, is_formula
from lanes.declarations.settings import SAMPLING
from lanes.errors import LanesError
from lanes.explorer.hosting.jobs import Job
from lanes.explorer.state.definitions import YOUR_OWN, on_offer
from lanes.explorer.tabs.base import Tab, choice
from lanes.explorer.tabs.compare.grid_form import GridForm
from lanes.explorer.tabs.compare.leaderboard import Leaderboard
from lanes.explorer.tabs.compare.own_sweep import Origins, OwnSweep, run_sweep
from lanes.explorer.tabs.compare.sweep_form import (
    baselines,
    join_form,
    read_form,
    read_sampling,
    split_form,
    within_limits,
    write_sampling,
)
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Chips, Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.models.layouts import LAYOUTS
from lanes.sweeps import export
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.latex import latex_table
from lanes.sweeps.models import settings_values
from lanes.sweeps.paired import describe_method
from lanes.sweeps.standings import METRICS, standings
from lanes.sweeps.summary import best_lr, comparison
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import Settings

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
_MENU_WIDTHS = {"data": 130, "against": 170, "lanes_of": 270}


class CompareTab(Tab):
    key = "compare"
    title = "Compare"
    summary = "Which layout wins, over data sets, widths and seeds. Pick a point or a row to open that run."
    follows = ("settings", "uploads", "definitions")
    link = (
        *("sets", "models", "widths", "parameters", "seeds", "more", "formulas"),
        *("data", "metric", "against", "family", "by", "lanes_of", "statistic", "published"),
    )

    sets = param.List(["sine", "max"], item_type=str)
    models = param.String("ReLU(B), Sine(B), ReLU-Sine(D), ReLU-Sine(E)", label="Models")
    widths = param.String("8, 16, 32", label="Widths")
    parameters = param.String("", label="Or parameters")
    seeds = param.Integer(5, bounds=(1, 10_000), label="Seeds")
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

    _own: OwnSweep | None = None
    _own_job: Job | None = None  # the one that gave it
    _drawn: tuple[object, ...] = ()
    _behind: Job | None = None  # a sweep that goes on until the next is accepted
    _begun: Job | None = None

    def build(self) -> pn.viewable.Viewable:
        self._sets = Chips(label="Data sets", value=self.sets, options=self._offered(), min_width=220)
        self.on_edit(self._sets, partial(setattr, self, "sets"))
        self._grid = GridForm()
        self.on_edit(self._grid, lambda texts: self.param.update(join_form(texts)))
        self.progress.min_width = 220
        form = style.toolbar(
            self._grid,
            self._sets,
            self.button(YOUR_OWN, lambda: self.state.ask_activation("", self._add_model)),
            self.number_input("seeds", 64),
            self.button("Run sweep", self.run_sweep, primary=True),
            self.progress,
        )
        self._grid.styles = {"flex-basis": "100%"}
        self._menus = {name: self.menu(name, width) for name, width in _MENU_WIDTHS.items()}
        self._method = Paragraph(muted=True, visible=False)
        showing = style.toolbar(
            self.select("source", width=175),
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
        self.leaderboard = Leaderboard(pick)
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
        self._status = Paragraph(styles={"font-weight": "600"}, visible=False)
        losses, board, robustness, gradients = self.cards.values()
        return style.stack(
            form,
            showing,
            self._status,
            self._method,
            style.row(
                self.select("family", width=115),
                self.select("statistic", width=90),
                self.check("published", 130),
            ),
            style.grid(losses, board),
            style.grid(
                style.stack(self.select("by", width=110), robustness, styles={"gap": "4px"}),
                style.stack(self._menus["lanes_of"], gradients, styles={"gap": "4px"}),
            ),
        )

    # Sweeping

    def _offered(self) -> list[str]:
        return list(dict.fromkeys([*self._origins(), *SOURCES, *self.sets]))

    def _origins(self) -> Origins:
        """The visitor's tables and formulas. A formula is sampled as the main view last had it."""
        settings = self.state.setup.settings
        origins = {}
        for query in self.formulas:
            with self.state.messages.reporting():  # it may come from a link
                origin = read_sampling(query, self.state.limits)
                origins[origin["data"]] = origin
        if isinstance(settings.data, str) and is_formula(settings.data):
            origins[settings.data] = {name: getattr(settings, name) for name in ("data", *SAMPLING)}
        return origins | {data.name: {"data": data} for data in self.state.setup.uploads}

    def _remember_formulas(self) -> None:
        """The main view may move on to other data, as it does after a click on a row."""
        chosen = [origin for name, origin in self._origins().items() if name in self.sets]
        self.formulas = [write_sampling(origin) for origin in chosen if isinstance(origin["data"], str)]

    def _add_model(self, activation: str) -> None:
        models = [model.strip() for model in self.models.split(",") if model.strip()]
        self.models = ", ".join(dict.fromkeys([*models, f"{activation}(B)"]))

    def run_sweep(self) -> None:
        if not self.sets:
            raise LanesError("No data set is chosen. Choose at least one.")
        axes, limits = read_form(self.models, self.widths, self.more, self.parameters), self.state.limits
        names, seeds, earlier = list(self.sets), self.seeds, [job for job in (self._behind, self.job) if job]
        self._remember_formulas()
        origins = {name: origin for name, origin in self._origins().items() if name in names}
        define, running = self.state.setup.define, self.state.setup.computing

        def accepted() -> None:
            while earlier:
                earlier.pop().cancel()

        def work() -> OwnSweep:
            data = [Settings(**origins[name]).load_data() if name in origins else name for name in names]
            keywords = within_limits(data, axes, seeds, limits, define)
            threads = max(1, available_cores() // limits.workers)
            return run_sweep(origins, accepted, **keywords, **running, threads=threads)

        def take(own: OwnSweep) -> None:
            if self._own_job is not job:
                self.source = "own"
            self._own, self._own_job = own, job
            self.invalidate()

        def finish(own: OwnSweep) -> None:
            take(own)
            self.state.messages.say(own.summary)

        self._behind = self.job if self.busy else None
        self.job = self._begun = job = self.state.work.submit(work, finish, take)
        self.invalidate()

    def stopped(self) -> None:
        self.job, self._behind = self._behind, None
        self.invalidate()

    def open_run(self, row: xr.Dataset, seed: int) -> None:
        origins = self._own.origins if self._own and self.source == "own" else {}
        values = settings_values(row.sel(seed=seed)) | origins.get(row["data"].item(), {})
        self.state.open(_with_defaults(Settings(**values)))

    def _download(self, name: str, encode: Callable[[xr.Dataset], bytes]) -> None:
        own = self._own if self.source == "own" else None
        if self.source == "own" and own is None:
            raise LanesError(_NO_SWEEP)
        asked = self.metric, self.against
        self._save(name, lambda: encode(_with_ratios(own.results if own else thesis_results(), *asked)))

    def _download_latex(self) -> None:
        """All of the visitor's own sweep. Of the thesis's thousand rows, those on the leaderboard."""
        if (shown := self.cards["board"].data) is None:
            raise LanesError(_NO_SWEEP)
        table = self._table if self.source == "own" else shown
        self._save("comparison.tex", lambda: latex_table(table).encode())

    def _save(self, name: str, make: Callable[[], bytes]) -> None:
        self.state.work.submit(make, partial(self.cards["board"].send_file, name))

    # Drawing

    def tick(self) -> None:
        super().tick()
        self._status.text = text = self._describe_progress()
        self._status.visible = bool(text)

    def _describe_progress(self) -> str:
        """Says so whenever the cards show less, or other, than the sweep last asked for."""
        own, begun, words = self._own, self._begun, []
        if begun is not None and self._own_job is not begun:
            before = "" if own is None and self.source == "own" else " These results are from before."
            if begun.cancelled:
                words.append(f"The sweep was cancelled before any run had finished.{before}")
            elif begun.error is None:
                words.append(f"Waiting for the sweep's first runs.{before}")
        if own is not None and self.source == "own" and not (self.busy and self._own_job is self.job):
            words.append(own.shortfall)
        return " ".join(words).strip()

    def refresh(self) -> None:
        self._remember_formulas()
        self._sets.param.update(value=self.sets, options=self._offered())
        self.put(
            self._grid,
            value=split_form(self.models, self.widths, self.more, self.parameters),
            activations=list(on_offer(self.state.setup.definitions)),
            shown=self.state.setup.settings.model,
        )
        own, asked = self._own if self.source == "own" else None, (self.metric, self.against)
        if self.source == "own" and own is None:
            self._clear("Starting…" if self.busy else "Choose what to compare above, and press Run sweep.")
        elif self._drawn != self._choices(own):
            self.compute(
                lambda: _standings(own.results, *asked) if own else _thesis_standings(*asked),
                lambda found: self._draw(found[0], found[1], own, asked),
            )

    def _choices(self, own: OwnSweep | None) -> tuple[object, ...]:
        shown = self.data, self.metric, self.against, self.family, self.statistic, self.published
        return own, *shown, self.by, self.lanes_of

    def _offer(self, name: str, names: np.ndarray) -> str:
        """The parameter keeps the visitor's wish. While the results lack that, their first stands in."""
        options, wish = list(dict.fromkeys(names.tolist())), getattr(self, name)
        self.put(self._menus[name], options=options, value=wish if wish in options else options[0])
        return str(self._menus[name].value)

    def _clear(self, note: str) -> None:
        self._drawn, self._method.visible = (), False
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
        self._table, compared = table, "verdict" in table
        self._offer("against", np.array([_NOTHING, *offered]))
        self._method.param.update(text=describe_method(table) if compared else "", visible=compared)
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
        self.leaderboard.draw(plotted)
        self.cards["board"].hint = f"{METRICS[self.metric]} over seeds; best first by mean validation loss"
        self.cards["board"].show(plotted.drop_dims("seed"))
        self.cards["robustness"].show(table.drop_dims(["lane", "seed"]), by=self.by, metric=self.metric)
        count = -min(self.cards["robustness"].plot.cells.data["y"], default=0) + 1
        for name in ("robustness", "gradients"):
            self.cards[name].resize(f"max({_ROWS}, {130 + _ROW_PIXELS * count}px)")
        self.cards["gradients"].show(rows.isel(row=rows["name"].values == lanes_of).drop_dims("seed"))


def _standings(results: xr.Dataset, metric: str, against: str) -> tuple[xr.Dataset, list[str]]:
    """Compared with `against` if that is among the baselines, which are returned too."""
    offered = baselines(results)
    return standings(results, metric, offered.get(against)), list(offered)


def _with_ratios(results: xr.Dataset, metric: str, against: str) -> xr.Dataset:
    """The runs, and beside each configuration's the comparison that the leaderboard shows."""
    if (baseline := baselines(results).get(against)) is None:
        return results
    ratios = comparison(best_lr(results), baseline, metric, 0.95).drop_vars(
        ["pairing", "lr"], errors="ignore"
    )
    return results.merge(ratios, compat="override").assign_attrs(against=against, compared=metric)


@lru_cache(maxsize=8)
def _thesis_standings(metric: str, against: str) -> tuple[xr.Dataset, list[str]]:
    return _standings(thesis_results(), metric, against)


def _with_defaults(settings: Settings) -> Settings:
    """The same run, leaving to the protocol what it says: the main view's link stays short."""
    for name in ("depth", "epochs", "patience", "batch_size", "batch_norm"):
        looser = Settings.from_dict(vars(settings) | {name: None})
        if looser.resolved() == settings.resolved():
            settings = looser
    return settings
