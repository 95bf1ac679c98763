"""The Data tab's search for the best mix: its ranking as it fills, then its verdict, errors and model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
import panel as pn
import param

from lanes.explorer.hosting.jobs import publish
from lanes.explorer.state.results import Origin
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer
from lanes.explorer.tabs.own_data.inventions import Inventions
from lanes.explorer.tabs.own_data.uploads import DataSummary
from lanes.explorer.tabs.result_tab import ResultTab
from lanes.explorer.widgets import style
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.errors import ErrorCards
from lanes.explorer.widgets.table import Cell, Row, Table
from lanes.models.activations import activation_colour, parse_definition
from lanes.models.layouts import ModelName
from lanes.plots.base.style import number
from lanes.searching.race import Race
from lanes.searching.result import Search
from lanes.searching.search import INVENTING_SECONDS, SECONDS, run_search
from lanes.training.settings import Settings

_HEADINGS = {"init": "initialisation", "lr": "learning rate", "weight_decay": "decay", "l1": "L1"}
_SHOWN = ("round", "validation_loss", "parameters", "width", "depth", *_HEADINGS, "epochs")
_GUIDE = "Losses can be compared within a round; a click trains that network."


class _Ranking(NamedTuple):
    """A search under way."""

    ranking: pd.DataFrame
    settings: tuple[Settings, ...]
    inventions: tuple[str, ...]


class BestMix(ResultTab[Search | _Ranking]):
    """A section of the Data tab, with a job of its own.

    `subject()` gives the data in hand, or None if they are refused. `release()` is called when the visitor
    picks other data than those.
    """

    key = "best_mix"
    follows = ("settings", "definitions", "target")

    invent = param.Boolean(False, label="Invent an activation")
    extrapolate = param.Boolean(False, label="Aim at extrapolation")

    def __init__(
        self, state: VisitorState, subject: Callable[[], Settings | None], release: Callable[[], None]
    ) -> None:
        super().__init__(state)
        self._subject, self._release = subject, release

    def build(self) -> pn.viewable.Viewable:
        self._button = self.button("Find the best mix", self.state.find_mix, primary=True)
        self._download = self.download_button("ranking", "lanes-best-mix")
        self.words = DataSummary()
        self.table = Table(self.guarded(self._train), label="Ranking", pickable=True, tallest="264px")
        self._errors = ErrorCards(self.state.viewport, "the model")
        self.inventions = Inventions(self.guarded(self._use_invention))
        switches = map(self.check, ("invent", "extrapolate"))
        controls = style.row(self._button, *switches, self._download, self.progress, self.kept_menu)
        content = style.stack(controls, self.words, self.table, margin=6)
        self.cards = {"ranking": PlotCard("Best mix", content=content, height=None)}
        return style.stack(self.cards["ranking"], self.inventions.layout, self._errors.layout)

    @property
    def _seconds(self) -> float:
        return min(INVENTING_SECONDS if self.invent else SECONDS, self.state.limits.search_seconds)

    def origin(self) -> Origin | None:
        options = {"invent": self.invent, "extrapolate": self.extrapolate, "define": self.state.setup.define}
        return None if (subject := self._subject()) is None else Origin.of(self.key, subject, **options)

    def restore(self, origin: Origin) -> None:
        self._release()
        super().restore(origin)

    def interrupt(self) -> None:
        self.stop_early()  # which gives the best so far

    def search(self) -> None:
        if (origin := self.origin()) is None or origin.settings is None or self.producing:
            return

        def show(race: Race) -> None:
            if race.results:
                publish(_Ranking(race.ranking(), race.settings, race.inventions))

        # No store: an upload and all that is made of it go when the visitor does.
        running = self.state.setup.running | {"store": False}
        search = partial(run_search, origin.settings, self._seconds, running=running, watch=show)
        self.produce(partial(search, **origin.options))

    def refresh(self) -> None:
        subject, found, card = self._subject(), self.result, self.cards["ranking"]
        self._button.disabled = subject is None or self.producing
        done = found if isinstance(found, Search) else None
        self._download.visible = done is not None
        card.hint = f"for {subject.data_name}" if subject else "the data cannot be used yet"
        self._errors.show(done.errors if done else None)
        self.words.say(*self._describe(done))
        self.inventions.show(found.inventions if found else (), bool(done and done.invented))
        if not self.changed("ranking", found):
            return
        if found is None:
            card.clear("")
            self.table.fill([], [])
        else:
            card.show(found.ranking.to_xarray())
            headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in _SHOWN]
            rows = map(_row, found.ranking.to_dict("records"), found.settings)
            self.table.fill([{"text": "model", "style": "left strong"}, *headings], list(rows))

    def _describe(self, found: Search | None) -> list[str]:
        if self.producing:
            return [f"Searching. {_GUIDE}"]
        if found is None:
            return [f"Races activations, layouts, sizes and learning rates for about {self._seconds} s."]
        members = len(found.model.settings["mean_of"])
        model = f"The model is the mean of {members} network{'s' * (members > 1)}. {found.error_summary}"
        return [found.summary, f"{model} {_GUIDE}", *found.notes]

    def _train(self, message: list[object]) -> None:
        for settings in found.settings if (found := self.result) else ():
            if settings.model == message[1]:
                self._open(partial(self.state.open, settings))

    def _use_invention(self, message: list[str]) -> None:
        state, (action, definition), found, origin = self.state, message, self.result, self.shown_origin()
        if not (found and origin and origin.settings and definition in found.inventions):
            return
        entry = parse_definition(definition)
        raced = [settings for settings in found.settings if entry in settings.definitions]
        run = raced[0] if raced else replace(origin.settings, model=f"{entry.name}(B)", define=definition)

        def use() -> None:
            state.setup.learn((entry,))
            state.open(run)
            if action == "Assess":
                state.assess(entry.name)

        self._open(use)

    def _open(self, action: Callable[[], None]) -> None:
        """Leave for another tab. The result stays in view, though the visitor may gain an activation."""
        origin = self.shown_origin()
        self._release()
        action()
        self.hold(origin)

    def offers(self) -> list[ModelOffer]:
        found = self.result
        return [ModelOffer("Best mix", "best-mix", found.model)] if isinstance(found, Search) else []


def _row(row: dict, settings: Settings) -> Row:
    names = ModelName.parse(settings.model, settings.definitions).activations
    colours = list(map(activation_colour, names))
    model: Cell = {"text": settings.model, "note": settings.define, "colours": colours}
    cells = [number(row[name]) if isinstance(row[name], float) else str(row[name]) for name in _SHOWN]
    return {"key": settings.model, "cells": [model, *cells]}
