"""A formula as a sparse network, its operators, and how it is fitted."""

from lanes.discovery.graph.fitting import Fit, Fitter, Spend, evaluate, predict, span
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.samples import Samples

__all__ = ["Fit", "Fitter", "Graph", "Samples", "Spend", "Unit", "evaluate", "predict", "span"]
