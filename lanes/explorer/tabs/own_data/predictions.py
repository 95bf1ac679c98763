"""Predictions for a file of new rows, by the best mix or else by the model in Train."""

import logging
import threading
from collections.abc import Callable

from lanes.analysis.prediction import predict
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer
from lanes.explorer.tabs.own_data.own_table import table_limits
from lanes.explorer.tabs.own_data.uploads import DataSummary, FileDrop
from lanes.explorer.widgets.card import PlotCard
from lanes.explorer.widgets.style import stack
from lanes.models.module import LaneNet
from lanes.tables.cell_grid import TableLimits
from lanes.tables.export import frame_csv
from lanes.utils.errors import LanesError

INTERVAL = 0.9


class Predictions:
    """A card that takes a file, and sends one back with a line for each of its rows."""

    def __init__(self, state: VisitorState, best_mix: Callable[[], list[ModelOffer]]) -> None:
        self._state, self._best_mix = state, best_mix
        self.upload, self.notes = FileDrop(state, self._predict, "CSV or workbook"), DataSummary()
        content = stack(self.upload, self.notes, margin=6)
        self.card = PlotCard("Predict new rows", content=content, height=None)

    def draw(self) -> None:
        shown = self._state.player.fresh
        trained = f"by the run in Train, on {shown.data.name}" if shown else "once there is a model"
        self.card.hint = "by the best mix" if self._best_mix() else trained

    def _predict(self, name: str, content: bytes) -> None:
        offers, shown, limits = self._best_mix(), self._state.player.fresh, self._state.limits
        if not offers and shown is None:
            raise LanesError("There is no model to predict with yet. Train one, or find the best mix.")

        def work() -> tuple[bytes, list[str]]:
            model = shown.calibrated_model() if shown and not offers else offers[0].model
            return _predictions(model, name, content, table_limits(limits))

        def send(outcome: tuple[bytes, list[str]]) -> None:
            self.card.send_file(f"{name.partition('.')[0]}-predictions.csv", outcome[0])
            self.notes.say(*outcome[1])

        self.notes.say()
        self._state.work.submit(work, send)


def _predictions(model: LaneNet, name: str, content: bytes, limits: TableLimits) -> tuple[bytes, list[str]]:
    """Return the file, and notes. The library's warnings are for the visitor, and not for the host's log."""
    notes, log, thread = [], logging.getLogger("lanes"), threading.get_ident()

    def take(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            notes.append(record.getMessage())
        return record.thread != thread

    interval, classifies = INTERVAL if model.calibration else None, model.schema.task.classifies
    log.addFilter(take)
    try:
        frame = predict(model, content, probabilities=classifies, interval=interval, name=name, limits=limits)
    finally:
        log.removeFilter(take)
    summary = f"Predicted {len(frame):,} rows of {name}" + f", with {INTERVAL:.0%} intervals" * bool(interval)
    return frame_csv(frame).encode("utf-8-sig"), [f"{summary}.", *notes]
