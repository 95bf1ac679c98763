"""The section of the Theory tab that shows what depth does to a signal."""

from functools import partial

import panel as pn
import param
import xarray as xr

from lanes.explorer.tabs.base import Tab, or_reason
from lanes.explorer.tabs.form import choice
from lanes.explorer.widgets import style
from lanes.explorer.widgets.basics import Paragraph
from lanes.explorer.widgets.card import PlotCard
from lanes.theory.propagation import signal_propagation

HEIGHT = "max(230px, calc(50vh - 125px))"
_GUIDE = (
    "What does depth do before any training? The lines are the theory of infinitely wide layers, and the "
    "points are measured in real networks. A deep network needs a gradient that neither fades nor explodes."
)
_CARDS = {
    "variance": ("Variance by layer", "of the units' inputs"),
    "correlation": ("Correlation by layer", "at 1, two samples look alike"),
    "gradient": ("Gradient by layer", "it travels from right to left"),
    "variance_map": ("Variance map", "where the lines cross, the variance stays as it is"),
    "correlation_map": ("Correlation map", "at variance 1"),
}


class Depth(Tab):
    follows = ()
    link = ("weights", "biases")

    activation = param.String()
    define = param.String()
    weights = choice("Weight variance", ["critical", "0.5", "1", "1.5", "2", "3", "4"])
    biases = choice("Bias variance", ["0", "0.01", "0.05", "0.2", "1"])

    def build(self) -> pn.viewable.Viewable:
        card = partial(PlotCard, height=HEIGHT, note="Solving…", svg=True)
        self.cards = {name: card(*words, quantity=name) for name, words in _CARDS.items()}
        self.statement, cards = Paragraph(strong=True), list(self.cards.values())
        toolbar = style.toolbar(self.select("weights", 125), self.select("biases", 125))
        words = style.stack(Paragraph(_GUIDE, muted=True), self.statement, gap=2)
        return style.stack(toolbar, words, style.grid(*cards[:3]), style.grid(*cards[3:]))

    def refresh(self) -> None:
        self.aside("cards", _propagation, self._draw, self.activation, self.define, self.weights, self.biases)

    def _draw(self, result: xr.Dataset | str) -> None:
        self.statement.text = result if isinstance(result, str) else result.summary
        for name, card in self.cards.items():
            own = [name] if name.endswith("map") else [name, f"measured_{name}"]  # for the card's downloads
            card.fill("The theory does not apply." if isinstance(result, str) else result[own])


def _propagation(name: str, define: str, weights: str, biases: str) -> xr.Dataset | str:
    weight = None if weights == "critical" else float(weights)
    variances = {"weight_variance": weight, "bias_variance": float(biases)}
    return or_reason(signal_propagation, name, define=define, **variances)
