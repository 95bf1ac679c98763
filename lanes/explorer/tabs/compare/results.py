"""The section of the Compare tab that shows a sweep's results, and offers them as files."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import panel as pn
import param
import xarray as xr

from lanes.explorer.tabs.base import Tab
from lanes.explorer.tabs.compare.leaderboard import leaderboard_table, row_keys
from lanes.explorer.tabs.compare.own_sweep import OwnSweep
from lanes.explorer.tabs.compare.sweep_form import baselines
from lanes.explorer.tabs.form import choice
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.table import Table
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

_FAMILIES = {"the best ten": "best", "all": "all", "baselines": "B"}
_FAMILIES |= {f"B and {code}": code for code in LAYOUTS if code != "B"}
_HINTS = {"median": "{}; bars are quartiles", "mean": "{}; bars are 95 % intervals"}
_NOTHING = "nothing"
_NO_SWEEP = "There is nothing to download yet. Run a sweep first."
_ROWS = "max(340px, 38vh)"
_MOST_MODELS = 36  # as many as have colours
_ROW_PIXELS = 17
_MENU_WIDTHS = {"data": 130, "against": 170, "lanes_of": 270}


class _Board(NamedTuple):
    """A leaderboard, what it could be compared against, and the sweep that it is of: None is the thesis's."""

    table: xr.Dataset
    baselines: list[str]
    metric: str
    sweep: OwnSweep | None


class SweepResults(Tab):
    follows = ()
    link = ("data", "metric", "against", "family", "by", "lanes_of", "statistic", "published")

    data = param.String("sine", label="Data set")
    metric = choice("Measure", {label: name for name, label in METRICS.items()})
    against = param.String(_NOTHING, label="Against")
    family = choice("Models shown", _FAMILIES)
    statistic = choice("Over seeds", list(_HINTS))
    published = param.Boolean(False, label="Thesis's figures")
    by = choice("Robustness by", ["model", "layout"])
    lanes_of = param.String("ReLU-Identity(D)", label="Lane gradients of")

    _sweep: OwnSweep | str | None = None
    _board: _Board | None = None
    _listed = xr.Dataset()  # the rows of the leaderboard

    def show(self, sweep: OwnSweep | str | None) -> None:
        """Show a visitor's sweep, or the reason why there is none, or with None the thesis's."""
        self._sweep = sweep
        self.invalidate()

    def arrange(self, sources: list[pn.widgets.Select], status: Paragraph) -> pn.viewable.Viewable:
        """Build it around the tab's own menus and words."""
        self._menus = menus = {name: self.menu(name, width) for name, width in _MENU_WIDTHS.items()}
        self.caption = Paragraph(muted=True)
        self.leaderboard = Table(self.guarded(self._pick), label="Leaderboard", pickable=True, sortable=True)
        card = partial(PlotCard, height=_ROWS, note="Loading…")
        plot = partial(card, svg=True)
        fitted = partial(plot, if_narrow={"compact": True})
        self.cards = {
            "losses": fitted("Loss against size", kind="sweep_losses", on_pick=self.guarded(self._open_run)),
            "board": card("Leaderboard", content=self.leaderboard),
            "robustness": fitted("Robustness", "how far behind the best; {}", kind="sweep_robustness"),
            "gradients": plot("Lane gradients", "{}: medians and quartiles", kind="sweep_gradients"),
        }
        losses, board, robustness, gradients = self.cards.values()
        saving = (
            self.button("Save netCDF", partial(self.download, "sweep.nc", export.netcdf_bytes)),
            self.button("Save CSV", partial(self.download, "sweep.csv", export.csv_bytes)),
            self.button("Save LaTeX", self.download_latex),
        )
        below = (self.select("by", 110), robustness), (menus["lanes_of"], gradients)
        return style.stack(
            style.toolbar(*sources, menus["data"], self.select("metric", 135), menus["against"], *saving),
            status,
            style.row(self.select("family", 115), self.select("statistic", 90), self.check("published")),
            style.grid(losses, board),
            self.caption,
            style.grid(*(style.stack(*pair, gap=4) for pair in below)),
        )

    def refresh(self) -> None:
        sweep, asked = self._sweep, (self.metric, self.against)
        if isinstance(sweep, str):
            self.forget("board")
            self._clear(sweep)
            return
        if self._board and self.changed("cards", self._board, *(getattr(self, name) for name in self.link)):
            self._draw(self._board)
        if self.changed("board", sweep, *asked):
            self.compute(lambda: _board(sweep, *asked) if sweep else _thesis_board(*asked), self._take)

    def close(self) -> None:
        super().close()
        self._sweep = self._board = None

    def _take(self, board: _Board) -> None:
        self._board = board
        if not board.table.sizes["row"]:
            self._clear("No run has finished.")
        self.invalidate()

    def _clear(self, note: str) -> None:
        self._board, self.caption.text = None, ""
        for card in self.cards.values():
            card.clear(note)

    def _offer(self, name: str, names: list[str]) -> str:
        """The parameter keeps the visitor's wish. While the results lack that, their first stands in."""
        options, wish = list(dict.fromkeys(names)), getattr(self, name)
        self.put(self._menus[name], options=options, value=wish if wish in options else options[0])
        return str(self._menus[name].value)

    def _draw(self, board: _Board) -> None:
        table, cards = board.table, self.cards
        self._offer("against", [_NOTHING, *board.baselines])
        data = self._offer("data", table["data"].values.tolist())
        rows = table.isel(row=table["data"].values == data)
        listed = rows.drop_dims("lane")
        if self.family not in ("best", "all"):
            listed = listed.isel(row=listed["layout"].isin(["B", self.family]).values)
        self._listed = listed
        self._draw_losses(listed, data)
        method = [describe_method(table)] if "verdict" in table else []
        self.caption.text = " ".join([*method, *footnotes(listed)])
        self.leaderboard.fill(*leaderboard_table(listed))
        cards["board"].hint = f"{METRICS[board.metric]} over seeds; best first by mean validation loss"
        cards["board"].show(listed.drop_dims("seed"))

        cards["robustness"].show(table.drop_dims(["lane", "seed"]), by=self.by, metric=board.metric)
        count = -min(cards["robustness"].plot.cells.data["y"], default=0) + 1
        for name in ("robustness", "gradients"):
            cards[name].resize(f"max({_ROWS}, {130 + _ROW_PIXELS * count}px)")
        lanes = (rows["lane_name"].values != "").sum(1)
        lanes_of = self._offer("lanes_of", rows["name"].values[np.argsort(-lanes, stable=True)].tolist())
        cards["gradients"].show(rows.isel(row=rows["name"].values == lanes_of).drop_dims("seed"))

    def _draw_losses(self, rows: xr.Dataset, data: str) -> None:
        card, most = self.cards["losses"], 10 if self.family == "best" else _MOST_MODELS
        if not rows.sizes["row"]:
            card.clear(f"No such model was run on {data}.")
            return
        card.show(rows, most=most, statistic=self.statistic, published=self.published)
        card.hint = _HINTS[self.statistic]
        legend = 70 + 14 * min(most, len(set(rows["name"].values)))
        self.cards["board"].resize(f"max({_ROWS}, {legend}px)")
        # On a phone the legend goes under the plot.
        card.resize(f"max({_ROWS}, {legend}px, min({legend + 260}px, (500px - 100vw) * 99))")

    def _pick(self, message: list[object]) -> None:
        if message[1] in (keys := row_keys(self._listed)):
            row = self._listed.isel(row=keys.index(str(message[1])))
            self._open_run(row, row["typical_seed"].item())

    def _open_run(self, row: xr.Dataset, seed: int) -> None:
        values = settings_values(row.sel(seed=seed))
        if self._board and self._board.sweep:
            values["data"] = self._board.sweep.uploads.get(values["data"], values["data"])
        self.state.open(_with_defaults(Settings(**values)))

    def download(self, name: str, encode: Callable[..., bytes]) -> None:
        if isinstance(self._sweep, str):
            raise LanesError(_NO_SWEEP)
        results = self._sweep.results if self._sweep else thesis_results()
        self._save(name, partial(encode, results, baselines(results).get(self.against), self.metric))

    def download_latex(self) -> None:
        """All of the visitor's own sweep. Of the thesis's thousand rows, those on the leaderboard."""
        if self._board is None:
            raise LanesError(_NO_SWEEP)
        table = self._board.table if self._board.sweep else self.cards["board"].data
        self._save("comparison.tex", lambda: latex_table(table).encode())

    def _save(self, name: str, make: Callable[[], bytes]) -> None:
        self.state.work.submit(make, partial(self.cards["board"].send_file, name))


def _board(sweep: OwnSweep | None, metric: str, against: str) -> _Board:
    """It is compared with `against` if that is among the baselines."""
    offered = baselines(results := sweep.results if sweep else thesis_results())
    return _Board(leaderboard(results, metric, offered.get(against)), list(offered), metric, sweep)


_thesis_board = lru_cache(maxsize=8)(partial(_board, None))


def _with_defaults(settings: Settings) -> Settings:
    """The same run, leaving to the protocol what it says: the main view's link stays short."""
    for name in ("depth", "epochs", "patience", "batch_size", "batch_norm"):
        looser = Settings.from_dict(vars(settings) | {name: None})
        if looser.resolved() == settings.resolved():
            settings = looser
    return settings
