"""Which layout wins: a sweep of the visitor's own, or our reproduction of the thesis."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.data.catalogue import SOURCES, is_formula
from lanes.errors import LanesError
from lanes.explorer import style
from lanes.explorer.card import Card, file_message
from lanes.explorer.components import Chips, Text
from lanes.explorer.definitions import YOUR_OWN
from lanes.explorer.jobs import Job
from lanes.explorer.leaderboard import Leaderboard
from lanes.explorer.own_sweep import Origins, OwnSweep, run_sweep
from lanes.explorer.state import SAMPLING, State
from lanes.explorer.sweep_form import baselines, read_form, read_sampling, within_limits, write_sampling
from lanes.explorer.view import View
from lanes.models.layouts import LAYOUTS
from lanes.sweeps import export
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.latex import latex_table
from lanes.sweeps.models import settings_values
from lanes.sweeps.paired import describe_method
from lanes.sweeps.standings import METRICS, standings
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import Settings

_SOURCES = {"Thesis, reproduced": "thesis", "Your sweep": "own"}
_FAMILIES = {"the best": "best", "baselines": "B"} | {f"B and {c}": c for c in LAYOUTS if c != "B"}
_NOTHING = "nothing"
_ROWS = "max(340px, 38vh)"
_ROW_PIXELS = 17


class CompareView(View):
    title = "Compare"
    summary = "Which layout wins, over data sets, widths and seeds. Click a point or a row to open that run."
    follows = ("settings", "uploads")
    link = (
        *("sets", "models", "widths", "parameters", "seeds", "more", "formulas"),
        *("data", "metric", "against", "family", "by", "lanes_of"),
    )

    sets = param.List(["sine", "max"], item_type=str)
    models = param.String("ReLU(B), Sine(B), ReLU-Sine(D), ReLU-Sine(E)", label="Models")
    widths = param.String("8, 16, 32", label="Widths")
    parameters = param.String("", label="Or parameters")
    seeds = param.Integer(5, bounds=(1, 10_000), label="Seeds")
    more = param.String("", label="More settings")
    formulas = param.List([], item_type=str, doc="How each formula among the sets is sampled, as a query")

    source: Any = param.Selector(objects=_SOURCES, label="Results")
    data = param.String("sine", label="Data set")
    metric: Any = param.Selector(objects={label: name for name, label in METRICS.items()}, label="Measure")
    against = param.String(_NOTHING, label="Against")
    family: Any = param.Selector(objects=_FAMILIES, label="Models shown")
    by: Any = param.Selector(objects=["model", "layout"], label="Robustness by")
    lanes_of = param.String("ReLU-Identity(D)", label="Lane gradients of")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._own: OwnSweep | None = None
        self._drawn: tuple[Any, ...] = ()
        self._behind: Job | None = None  # a sweep that goes on until the next is accepted
        self._begun: Job | None = None

    def build(self) -> pn.viewable.Viewable:
        def widget(kind: Any, name: str, **options: Any) -> Any:
            return kind.from_param(self.param[name], **options)

        widgets, grow = pn.widgets, {"sizing_mode": "stretch_width"}
        self._sets = Chips(label="Data sets", value=self.sets, options=self._offered(), min_width=220)
        self._sets.param.watch(lambda event: setattr(self, "sets", event.new), "value")
        self._widths = widget(widgets.TextInput, "widths", width=90)
        form = style.toolbar(
            self._sets,
            widget(widgets.TextInput, "models", min_width=300, **grow),
            self.button(YOUR_OWN, lambda: self.state.ask_activation("", self._add_model)),
            self._widths,
            widget(widgets.TextInput, "parameters", placeholder="200, 1000", width=100),
            self.number_input("seeds", 64),
            widget(widgets.TextInput, "more", placeholder="lr=0.01,0.001; depth=2,4; epochs=50", width=220),
            self.button("Run sweep", self.run_sweep, primary=True),
        )
        self._data_menu, self._lanes_menu = _Menu(self, "data", 110), _Menu(self, "lanes_of", 130)
        self._against_menu = _Menu(self, "against", 120)
        self._method = Text(muted=True, visible=False)
        self.progress.min_width = 220
        showing = style.toolbar(
            widget(widgets.Select, "source", width=150),
            self._data_menu.widget,
            widget(widgets.Select, "metric", width=110),
            self._against_menu.widget,
            widget(widgets.Select, "family", width=100),
            widget(widgets.Select, "by", width=85),
            self._lanes_menu.widget,
            self.button("Save netCDF", lambda: self._download("nc", export.netcdf_bytes)),
            self.button("Save CSV", lambda: self._download("csv", export.csv_bytes)),
            self.button("Save LaTeX", self._download_latex),
            self.progress,
        )
        pick = self.guarded(self.open_run)
        shared: dict[str, Any] = {"height": _ROWS, "note": "Loading…"}
        self.leaderboard = Leaderboard(pick)
        self.cards = {
            "losses": Card(
                "Loss against size",
                "medians, quartiles and single seeds",
                kind="sweep_losses",
                svg=True,
                on_pick=pick,
                **shared,
            ),
            "board": Card("Leaderboard", content=self.leaderboard, **shared),
            "robustness": Card(
                "Robustness", "how far behind the best model", kind="sweep_robustness", svg=True, **shared
            ),
            "gradients": Card(
                "Lane gradients",
                "medians and quartiles over seeds",
                kind="sweep_gradients",
                svg=True,
                **shared,
            ),
        }
        self._status = Text(styles={"font-weight": "600"}, visible=False)
        return style.stack(
            form, showing, self._status, self._method, style.grid(*self.cards.values(), columns="1fr 1fr")
        )

    # Sweeping

    def _offered(self) -> list[str]:
        return list(dict.fromkeys([*self._origins(), *SOURCES, *self.sets]))

    def _origins(self) -> Origins:
        """The visitor's tables and formulas. A formula is sampled as the main view last had it."""
        settings = self.state.settings
        origins = {}
        for query in self.formulas:
            with self.state.reporting():  # it may come from a link
                origin = read_sampling(query, self.state.limits)
                origins[origin["data"]] = origin
        if isinstance(settings.data, str) and is_formula(settings.data):
            origins[settings.data] = {name: getattr(settings, name) for name in ("data", *SAMPLING)}
        return origins | {data.name: {"data": data} for data in self.state.uploads}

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
        define = self.state.define
        running = {"engine": self.state.engine, "device": self.state.device}

        def accepted() -> None:
            while earlier:
                earlier.pop().cancel()

        def work(job: Job) -> OwnSweep:
            data = [Settings(**origins[name]).load_data() if name in origins else name for name in names]
            keywords = within_limits(data, axes, seeds, limits, define)
            threads = max(1, available_cores() // limits.workers)
            return run_sweep(job, origins, accepted, **keywords, **running, threads=threads)

        self._behind = self.job if self.busy else None
        self.job = self._begun = self.state.submit(work, self._finished, self._take)
        self.invalidate()

    def stopped(self) -> None:
        self.job, self._behind = self._behind, None
        self.invalidate()

    def _take(self, own: OwnSweep) -> None:
        if self._own is None or self._own.job is not own.job:
            self.source = "own"
        self._own = own
        self.invalidate()

    def _finished(self, own: OwnSweep) -> None:
        self._take(own)
        self.state.say(own.summary)

    def open_run(self, row: xr.Dataset, seed: int) -> None:
        origins = self._own.origins if self._own and self.source == "own" else {}
        values = settings_values(row.sel(seed=seed)) | origins.get(row["data"].item(), {})
        self.state.open(_with_defaults(Settings(**values)), seeds=min(self.state.seeds, row.sizes["seed"]))

    def _download(self, suffix: str, encode: Callable[[xr.Dataset], bytes]) -> None:
        own = self._own if self.source == "own" else None
        if self.source == "own" and own is None:
            raise LanesError("There is nothing to download yet. Run a sweep first.")
        self.state.submit(
            lambda job: encode(own.results if own else thesis_results()),
            lambda content: self.cards["board"]._send_msg(file_message(f"sweep.{suffix}", content)),
        )

    def _download_latex(self) -> None:
        """All of the visitor's own sweep. Of the thesis's thousand rows, those on the leaderboard."""
        if (shown := self.cards["board"].data) is None:
            raise LanesError("There is nothing to download yet. Run a sweep first.")
        table = self._table if self.source == "own" else shown
        self.state.submit(
            lambda job: latex_table(table).encode(),
            lambda content: self.cards["board"]._send_msg(file_message("comparison.tex", content)),
        )

    # Drawing

    def tick(self) -> None:
        super().tick()
        self._status.text = text = self._describe_progress()
        self._status.visible = bool(text)

    def _describe_progress(self) -> str:
        """Says so whenever the cards show less, or other, than the sweep last asked for."""
        own, begun, words = self._own, self._begun, []
        if begun is not None and (own is None or own.job is not begun):
            before = "" if own is None and self.source == "own" else " These results are from before."
            if begun.cancelled:
                words.append(f"The sweep was cancelled before any run had finished.{before}")
            elif begun.error is None:
                words.append(f"Waiting for the sweep's first runs.{before}")
        if own is not None and self.source == "own" and not (self.busy and own.job is self.job):
            words.append(own.shortfall)
        return " ".join(words).strip()

    def refresh(self) -> None:
        self._remember_formulas()
        self._sets.param.update(value=self.sets, options=self._offered())
        self._widths.disabled = bool(self.parameters.strip())
        own, asked = self._own if self.source == "own" else None, (self.metric, self.against)
        if self.source == "own" and own is None:
            self._clear("Starting…" if self.busy else "Choose what to compare above, and press Run sweep.")
        elif self._drawn != self._choices(own):
            self.compute(
                lambda job: _standings(own.results, *asked) if own else _thesis_standings(*asked),
                lambda found: self._draw(found[0], found[1], own, asked),
            )

    def _choices(self, own: OwnSweep | None) -> tuple[Any, ...]:
        return own, self.data, self.metric, self.against, self.family, self.by, self.lanes_of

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
        self._against_menu.offer(np.array([_NOTHING, *offered]))
        self._method.param.update(text=describe_method(table) if compared else "", visible=compared)
        data = self._data_menu.offer(table["data"].values)
        rows = table.isel(row=table["data"].values == data)
        lanes = (rows["lane_name"].values != "").sum(1)
        lanes_of = self._lanes_menu.offer(rows["name"].values[np.argsort(-lanes, stable=True)])
        self._drawn = self._choices(own)

        plain = rows.drop_dims("lane")
        plotted = (
            plain
            if self.family == "best"
            else plain.isel(row=plain["layout"].isin(["B", self.family]).values)
        )
        if plotted.sizes["row"]:
            self.cards["losses"].show(plotted, most=10 if self.family == "best" else 16)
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


@lru_cache(maxsize=8)
def _thesis_standings(metric: str, against: str) -> tuple[xr.Dataset, list[str]]:
    return _standings(thesis_results(), metric, against)


class _Menu:
    """A choice among what the results hold. The view's parameter keeps the visitor's wish: while that is
    not on offer, the first option stands in."""

    def __init__(self, view: View, name: str, width: int) -> None:
        self._view, self._name, self._offering = view, name, False
        self.widget = pn.widgets.Select(label=view.param[name].label, width=width)
        self.widget.param.watch(self._chosen, "value")

    def _chosen(self, event: Any) -> None:
        if not self._offering:
            setattr(self._view, self._name, event.new)

    def offer(self, names: np.ndarray) -> str:
        options, wish = list(dict.fromkeys(names.tolist())), getattr(self._view, self._name)
        self._offering = True
        try:
            self.widget.param.update(options=options, value=wish if wish in options else options[0])
        finally:
            self._offering = False
        return str(self.widget.value)


def _with_defaults(settings: Settings) -> Settings:
    """The same run, leaving to the protocol what it says: the main view's link stays short."""
    for name in ("depth", "epochs", "patience", "batch_size", "batch_norm"):
        looser = Settings.from_dict(vars(settings) | {name: None})
        if looser.resolved() == settings.resolved():
            settings = looser
    return settings
