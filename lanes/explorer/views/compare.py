"""Which layout wins: a sweep of the visitor's own, or our reproduction of the thesis."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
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
from lanes.explorer.jobs import Job
from lanes.explorer.leaderboard import Leaderboard
from lanes.explorer.state import SAMPLING, State
from lanes.explorer.sweep_form import read_form, read_sampling, within_limits, write_sampling
from lanes.explorer.view import View
from lanes.models.layouts import LAYOUTS
from lanes.sweeps import export
from lanes.sweeps.bundled import thesis_results
from lanes.sweeps.models import settings_values
from lanes.sweeps.progress import Progress
from lanes.sweeps.runner import sweep
from lanes.sweeps.standings import METRICS, standings
from lanes.sweeps.store import Store
from lanes.training.engines.choice import available_cores
from lanes.training.settings import Settings

_REDRAW_SECONDS = 0.7
_SOURCES = {"Thesis, reproduced": "thesis", "Your sweep": "own"}
_FAMILIES = {"the best": "best", "baselines": "B"} | {f"B and {c}": c for c in LAYOUTS if c != "B"}
_ROWS = "max(340px, 38vh)"
_ROW_PIXELS = 17


@dataclass(frozen=True, eq=False)
class _Sweep:
    """`origins` says, by label, how each data set that has no name in the catalogue is asked for."""

    results: xr.Dataset
    origins: dict[str, dict[str, Any]]
    job: Job


class CompareView(View):
    title = "Compare"
    summary = "Which layout wins, over data sets, widths and seeds. Click a point or a row to open that run."
    follows = ("settings", "uploads")
    link = (
        "sets",
        "models",
        "widths",
        "seeds",
        "more",
        "formulas",
        "data",
        "metric",
        "family",
        "by",
        "lanes_of",
    )

    sets = param.List(["sine", "max"], item_type=str)
    models = param.String("ReLU(B), Sine(B), ReLU-Sine(D), ReLU-Sine(E)", label="Models")
    widths = param.String("8, 16, 32", label="Widths")
    seeds = param.Integer(5, bounds=(1, 10_000), label="Seeds")
    more = param.String("", label="More settings")
    formulas = param.List([], item_type=str, doc="How each formula among the sets is sampled, as a query")

    source: Any = param.Selector(objects=_SOURCES, label="Results")
    data = param.String("sine", label="Data set")
    metric: Any = param.Selector(objects={label: name for name, label in METRICS.items()}, label="Measure")
    family: Any = param.Selector(objects=_FAMILIES, label="Models shown")
    by: Any = param.Selector(objects=["model", "layout"], label="Robustness by")
    lanes_of = param.String("ReLU-Identity(D)", label="Lane gradients of")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._own: _Sweep | None = None
        self._drawn: tuple[Any, ...] = ()
        self._behind: Job | None = None  # a sweep that goes on until the next is accepted
        self._begun: Job | None = None

    def build(self) -> pn.viewable.Viewable:
        def widget(kind: Any, name: str, **options: Any) -> Any:
            return kind.from_param(self.param[name], **options)

        widgets, grow = pn.widgets, {"sizing_mode": "stretch_width"}
        self._sets = Chips(label="Data sets", value=self.sets, options=self._offered(), min_width=220)
        self._sets.param.watch(lambda event: setattr(self, "sets", event.new), "value")
        form = style.toolbar(
            self._sets,
            widget(widgets.TextInput, "models", min_width=330, **grow),
            widget(widgets.TextInput, "widths", width=110),
            self.number_input("seeds", 64),
            widget(widgets.TextInput, "more", placeholder="lr=0.01,0.001; depth=2,4; epochs=50", width=240),
            self.button("Run sweep", self.run_sweep, primary=True),
        )
        self._data_menu, self._lanes_menu = _Menu(self, "data", 130), _Menu(self, "lanes_of", 170)
        self.progress.min_width = 220
        showing = style.toolbar(
            widget(widgets.Select, "source", width=150),
            self._data_menu.widget,
            widget(widgets.Select, "metric", width=120),
            widget(widgets.Select, "family", width=115),
            widget(widgets.Select, "by", width=85),
            self._lanes_menu.widget,
            self.button("Save netCDF", lambda: self._download("nc", export.netcdf_bytes)),
            self.button("Save CSV", lambda: self._download("csv", export.csv_bytes)),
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
        return style.stack(form, showing, self._status, style.grid(*self.cards.values(), columns="4fr 3fr"))

    # Sweeping

    def _offered(self) -> list[str]:
        return list(dict.fromkeys([*self._origins(), *SOURCES, *self.sets]))

    def _origins(self) -> dict[str, dict[str, Any]]:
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

    def run_sweep(self) -> None:
        if not self.sets:
            raise LanesError("No data set is chosen. Choose at least one.")
        axes, limits = read_form(self.models, self.widths, self.more), self.state.limits
        names, seeds, earlier = list(self.sets), self.seeds, [self._behind, self.job]
        self._remember_formulas()
        origins = {name: origin for name, origin in self._origins().items() if name in names}
        running = {"engine": self.state.engine, "device": self.state.device}

        def work(job: Job) -> _Sweep:
            data = [Settings(**origins[name]).load_data() if name in origins else name for name in names]
            keywords, store, due = within_limits(data, axes, seeds, limits), Store(), 0.0
            counted = 0

            def report(progress: Progress) -> None:
                nonlocal due, counted
                for other in filter(None, earlier):  # only now is this one known to be sound
                    other.cancel()
                earlier.clear()
                partial = None
                if progress.finished != counted and (started := time.monotonic()) > due:
                    partial, counted = _Sweep(progress.results(), origins, job), progress.finished
                    due = time.monotonic() + max(_REDRAW_SECONDS, 10 * (time.monotonic() - started))
                job.report(progress.finished / progress.total, str(progress), partial)

            threads = max(1, available_cores() // limits.workers)
            results = sweep(**keywords, **running, store=store, threads=threads, progress=report)
            return _Sweep(results.assign_attrs(damaged_shards=len(store.damaged)), origins, job)

        self._behind = self.job if self.busy else None
        self.job = self._begun = self.state.submit(work, self._finished, self._take)
        self.invalidate()

    def stopped(self) -> None:
        self.job, self._behind = self._behind, None
        self.invalidate()

    def _take(self, own: _Sweep) -> None:
        if self._own is None or self._own.job is not own.job:
            self.source = "own"
        self._own = own
        self.invalidate()

    def _finished(self, own: _Sweep) -> None:
        self._take(own)
        attrs = own.results.attrs
        text = f"{attrs['runs_trained']:,} runs trained, {attrs['runs_cached']:,} from the store."
        if attrs["damaged_shards"]:
            text += " Part of the store is damaged; `lanes store` names it."
        self.state.say(text + "".join(f" Skipped: {why}" for why in attrs["skipped"].splitlines()[:2]))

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
        if own is not None and self.source == "own":
            attrs = own.results.attrs
            done, total = attrs["runs_trained"] + attrs["runs_cached"], attrs["runs_total"]
            if done < total and not (self.busy and own.job is self.job):
                words.append(
                    f"Incomplete: stopped with {done:,} of {total:,} runs. Run it again for the rest."
                )
        return " ".join(words)

    def refresh(self) -> None:
        self._remember_formulas()
        self._sets.param.update(value=self.sets, options=self._offered())
        own, metric = self._own if self.source == "own" else None, self.metric
        if self.source == "own" and own is None:
            self._clear("Starting…" if self.busy else "Choose what to compare above, and press Run sweep.")
        elif self._drawn != self._choices(own):
            self.compute(
                lambda job: standings(own.results, metric) if own else _thesis_standings(metric),
                lambda table: self._draw(table, own),
            )

    def _choices(self, own: _Sweep | None) -> tuple[Any, ...]:
        return own, self.data, self.metric, self.family, self.by, self.lanes_of

    def _clear(self, note: str) -> None:
        self._drawn = ()
        for card in self.cards.values():
            card.clear(note)

    def _draw(self, table: xr.Dataset, own: _Sweep | None) -> None:
        if (table.attrs["metric"], own is not None) != (self.metric, self.source == "own"):
            return  # the choice has changed meanwhile, so another refresh is due
        if not table.sizes["row"]:
            self._clear("No run has finished.")
            return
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


@cache
def _thesis_standings(metric: str) -> xr.Dataset:
    return standings(thesis_results(), metric)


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
