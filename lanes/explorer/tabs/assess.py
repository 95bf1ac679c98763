"""The Assess tab: an activation against its rivals over the fixed suite, and the report to download."""

from functools import partial

import pandas as pd
import panel as pn
import param
import xarray as xr

from lanes.assessment import suite, tables
from lanes.assessment.api import SEEDS, assess_in_steps, find_entrants
from lanes.assessment.contest import Entrant
from lanes.assessment.report import report_html
from lanes.explorer.hosting.jobs import publish
from lanes.explorer.state.results import Origin
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.form import choice
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.table import Cell, Row, Table
from lanes.utils.errors import choose

_WAITING = "Press Assess. It takes about a minute, and less once the rivals' runs are stored."
_HINT = "its loss ÷ the rival's, so under 1 is better"
_FIGURES = ("ratio", "ratio_low", "ratio_high", "verdict")
_RATIOS = [*_FIGURES, *(f"task_{name}" for name in _FIGURES)]
_TABLES = {"Over the suite": tables.over_suite, "By task": tables.by_task, "Robustness": tables.robustness}


class AssessTab(ResultTab[xr.Dataset | None]):
    key = "assess"
    title = "Assess"
    summary = (
        "Is an activation better than the usual ones? A fair contest on eight small tasks, with a report."
    )
    follows = ("definitions", "settings")
    link = ("activation", "against", "with_data")

    activation = choice("Activation", ["Mish"])
    against = param.List(list(suite.RIVALS), item_type=str, label="Against")
    with_data = param.Boolean(False, label="Add the data of Train")

    def __init__(self, state: VisitorState) -> None:
        super().__init__(state)
        self.list_activations("activation")
        state.assess = self.open

    def open(self, name: str) -> None:
        """Show the tab, and assess that activation unless that has been done."""
        self.activation = choose("activation", name, self.param.activation.objects)
        self.state.tab = self.key
        if not self.producing and not ((runs := self.result) is not None and runs.attrs["complete"]):
            self.assess()

    def build(self) -> pn.viewable.Viewable:
        self._rivals = self.chips("against")
        self._start = self.button("Assess", self.assess, primary=True)
        self._save = self.button("Download report", self.download)
        self.answer = Paragraph(margin=6)
        self.tables = {name: Table(label=name, tallest="600px") for name in _TABLES}
        framed = partial(PlotCard, height=None)
        drawn = partial(PlotCard, height=420, svg=True)
        self.cards = {
            "answer": framed("Answer", content=style.stack(self.answer, self.tables["Over the suite"])),
            "ratios": drawn("Loss ratios", kind="assessment"),
            "rates": drawn("Learning rates", "over the suite", kind="learning_rates"),
        }
        by_task = framed("By task", _HINT, content=self.tables["By task"])
        robustness = framed("Rates, divergence and cost", content=self.tables["Robustness"])
        pair = partial(style.grid, columns="3fr 2fr")
        plots = self.cards["ratios"], self.cards["rates"]
        self._details = style.stack(pair(by_task, robustness), pair(*plots))
        contest = self.activation_menu("activation", 150), self._rivals, self.check("with_data")
        toolbar = style.toolbar(*contest, self._start, self._save, self.progress, self.kept_menu)
        return style.stack(toolbar, self.cards["answer"], self._details)

    def origin(self) -> Origin:
        setup, offered = self.state.setup, self.param.activation.objects
        against = [name for name in self.against if name in offered and name != self.activation]
        options = {"activation": self.activation, "against": against, "with_data": self.with_data}
        data = setup.data_settings() if self.with_data else None
        return Origin.of(self.key, data, **options, define=setup.define_only([self.activation, *against]))

    def restore(self, origin: Origin) -> None:
        self.restore_definitions(origin)
        super().restore(origin)

    def assess(self) -> None:
        setup, origin, problems = self.state.setup, self.origin(), list(suite.SUITE)
        entrants = find_entrants(self.activation, origin.options["against"], origin.options["define"])
        limits, own, running = self.state.limits, setup.definitions, setup.running
        limits.require("sweep_runs", len(entrants) * len(suite.FIRST_RATES) * SEEDS)  # each task is a sweep

        def may_store(problem: suite.Problem, entrant: Entrant) -> bool:
            return not problem.own and entrant not in own  # visitors share the host's store

        def work() -> xr.Dataset | None:
            if origin.settings is not None:
                problems.append(suite.own_problem(origin.settings.load_data()))
            for problem in problems:
                limits.check(problem.settings, SEEDS)
            runs = None
            for runs in assess_in_steps(entrants, problems, None, running, may_store):
                publish(runs)
            return runs

        self.produce(work)

    def download(self) -> None:
        if (runs := self.result) is not None:
            send = partial(self.cards["answer"].send_file, f"{runs['activation'].item(0)}-assessment.html")
            self.state.work.submit(lambda: report_html(runs).encode(), send)

    def refresh(self) -> None:
        runs = self.result
        others = [name for name in self.param.activation.objects if name != self.activation]
        self.put(self._rivals, options=others, value=self.origin().options["against"])
        self._details.visible = self.tables["Over the suite"].visible = runs is not None
        self._start.disabled = self.producing
        self._save.disabled = runs is None or not runs.attrs["complete"]
        if runs is None:
            self.cards["answer"].hint = ""
            self.answer.text = "The first task is under way." if self.producing else _WAITING
            return
        stopped = not (runs.attrs["complete"] or self.producing)
        self.answer.text = tables.summary(runs) + " It was stopped: press Assess to finish it." * stopped
        self.cards["answer"].hint = runs.attrs["define"]
        for name, make in _TABLES.items():
            self.tables[name].fill(*_cells(make(runs)))
        self.cards["ratios"].show(runs[_RATIOS].assign_coords(activation=runs["activation"][:1]))
        self.cards["rates"].show(runs[["validation_loss", "own"]])


def _cells(table: pd.DataFrame) -> tuple[list[Cell | str], list[Row]]:
    def cell(text: str) -> Cell:
        verdict = text.partition(",")[0]
        return {"text": text, "style": verdict if verdict in ("better", "worse") else ""}

    columns: list[Cell | str] = [{"text": name, "style": "wrapped"} for name in table.columns]
    return columns, [{"cells": list(map(cell, row))} for row in table.astype(str).to_numpy().tolist()]
