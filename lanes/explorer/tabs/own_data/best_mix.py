"""The Data tab's search for the best mix: its ranking as it fills, then its verdict, errors and model."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import pandas as pd
import panel as pn
import param

from lanes.explorer.hosting.jobs import publish
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer, Tab
from lanes.explorer.tabs.own_data.uploads import DataSummary
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import JobBar
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.component import Component
from lanes.explorer.widgets.errors import ErrorCards
from lanes.models.activations import activation_colour
from lanes.models.layouts import ModelName
from lanes.plots.style import number
from lanes.searching.race import Race
from lanes.searching.result import Search
from lanes.searching.search import SECONDS, run_search
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import Settings
from lanes.watching import ended_by

LABEL = "Find the best mix"
_SHOWN = {
    "round": "round",
    "validation_loss": "validation loss",
    "parameters": "parameters",
    "width": "width",
}
_SHOWN |= {
    "depth": "depth",
    "init": "start",
    "lr": "learning rate",
    "weight_decay": "decay",
    "l1": "L1",
    "epochs": "epochs",
}


class Ranking(Component):
    """A click sends the model's name."""

    columns = param.List(["", "model", *_SHOWN.values()])
    rows = param.List([])

    assets = ("form.js", "ranking.js", "own_data.css")


class _Standing(NamedTuple):
    ranking: pd.DataFrame
    settings: tuple[Settings, ...]


class BestMix(Tab):
    """It is a part of the Data tab, with a job of its own."""

    follows = ("target",)

    def __init__(self, state: VisitorState, find: Callable[[], None], chosen: Callable[[], None]) -> None:
        super().__init__(state)
        self._find, self._chosen = find, chosen
        self._searched: Settings | None = None
        self._found: Search | None = None
        self._settings: dict[str, Settings] = {}
        self._enough = threading.Event()

    @cached_property
    def progress(self) -> JobBar:
        """Cancel keeps the best so far."""
        return JobBar(lambda: self._enough.set())

    def build(self) -> pn.viewable.Viewable:
        self._button = self.button(LABEL, self._find, primary=True)
        self._download = self.download_button("ranking", "lanes-best-mix")
        self._words, self._ranking = DataSummary(), Ranking(self.guarded(self._train))
        self._errors = ErrorCards(self.state.viewport, "the model")
        controls = style.row(self._button, self._download, self.progress)
        content = style.stack(controls, self._words, self._ranking, margin=6)
        self.cards = {"ranking": PlotCard("Best mix", content=content, height=None)}
        self._clear()
        return style.stack(self.cards["ranking"], self._errors.layout)

    def follow(self, subject: Settings | None) -> None:
        """The data in hand, or None if they are refused. What was found for others is taken down."""
        if self._searched is not None and subject != self._searched:
            stopped = self.busy
            self.cancel()
            self._clear(*["The data changed, so the search was stopped."] * stopped)
        self._button.disabled = subject is None or self.busy
        self.cards["ranking"].hint = f"for {subject.data_name}" if subject else "the data cannot be used yet"

    def searches(self, subject: Settings) -> bool:
        return self.busy and subject == self._searched

    def search(self, subject: Settings) -> None:
        state, enough = self.state, threading.Event()
        seconds, define = min(SECONDS, state.limits.search_seconds), state.setup.define
        # No store: an upload and all that is made of it go when the visitor does.
        running = {
            "store": False,
            "threads": max(1, available_cores() // state.limits.workers),
            **state.setup.computing,
        }

        def show(race: Race) -> None:
            publish(_Standing(race.ranking(), race.settings))

        def work() -> Search:
            with ended_by(enough):
                return run_search(subject, seconds, define=define, running=running, watch=show)

        self._clear("Searching. Losses can be compared within a round; a click trains that network.")
        self._searched, self._enough = subject, enough
        self.start(work, self._draw)

    def _clear(self, *words: str) -> None:
        self._searched, self._found, self._settings = None, None, {}
        self._ranking.rows, self._download.visible = [], False
        self._errors.show(None)
        self.cards["ranking"].param.update(formats=[])
        seconds = min(SECONDS, self.state.limits.search_seconds)
        self._words.say(
            *words or [f"Races activations, layouts, sizes and learning rates for up to about {seconds} s."]
        )

    def stopped(self) -> None:
        self._clear()

    def _draw(self, found: Search | _Standing) -> None:
        self._settings = {settings.model: settings for settings in found.settings}
        self._ranking.rows = [
            {
                "name": row["model"],
                "colours": list(
                    map(activation_colour, ModelName.parse(row["model"], settings.definitions).activations)
                ),
                "cells": [
                    number(row[name]) if isinstance(row[name], float) else str(row[name]) for name in _SHOWN
                ],
            }
            for row, settings in zip(found.ranking.to_dict("records"), found.settings, strict=True)
        ]
        self.cards["ranking"].show(found.ranking.to_xarray())
        if isinstance(found, Search):
            self._found, self._download.visible = found, True
            members = len(found.model.settings["mean_of"])
            accuracy = f" Its test accuracy is {found.accuracy:.1%}." * (found.errors is None)
            model = f"The model is the mean of {members} network{'s' * (members > 1)}.{accuracy}"
            self._words.say(
                found.summary,
                f"{model} Losses can be compared within a round; a click trains that network.",
                *found.notes,
            )
            self.refresh()

    def refresh(self) -> None:
        self._errors.show(self._found.errors if self._found else None)

    def _train(self, name: object) -> None:
        if settings := self._settings.get(str(name)):
            self.state.open(settings)
            self._chosen()

    def offer(self) -> ModelOffer | None:
        return ModelOffer("Best mix", "best-mix", self._found.model) if self._found else None

    def close(self) -> None:
        self._searched, self._found, self._settings = None, None, {}
