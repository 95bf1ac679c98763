"""A lab for networks that mix activation functions.

The names below are the public API. They load on first use, so that `lanes --help` need not wait for torch.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "LanesError": "lanes.errors",
    # Models
    "Lane": "lanes.models.network",
    "Network": "lanes.models.network",
    "LaneNet": "lanes.models.module",
    "LaneBlock": "lanes.models.block",
    "register_activation": "lanes.models.activations",
    "load_model": "lanes.models.files",
    "save_model": "lanes.models.files",
    # Data
    "Data": "lanes.data.dataset",
    "load_data": "lanes.data.catalogue",
    "make_data": "lanes.data.own",
    "read_data": "lanes.data.own",
    # Training
    "Settings": "lanes.training.settings",
    "Training": "lanes.training.loop",
    "Result": "lanes.training.result",
    "train": "lanes.training.loop",
    # Analysis
    "predict": "lanes.analysis.prediction",
    "error_map": "lanes.analysis.error_map",
    "lane_contributions": "lanes.analysis.contributions",
    "activation_gradients": "lanes.analysis.gradients",
    "lane_ablation": "lanes.analysis.ablation",
    "unit_maps": "lanes.analysis.units",
    "activation_histograms": "lanes.analysis.histograms",
    "learnt_shapes": "lanes.analysis.shapes",
    "confusion_matrix": "lanes.analysis.classes",
    "lane_images": "lanes.analysis.images",
    "loss_landscape": "lanes.analysis.landscape",
    "lane_curvature": "lanes.analysis.curvature",
    "eliminate": "lanes.elimination.stages",
    "Elimination": "lanes.elimination.stages",
    "chosen_lanes": "lanes.analysis.lane_choice",
    "unit_contributions": "lanes.analysis.lane_choice",
    "discover": "lanes.discovery.search",
    # Sweeps
    "sweep": "lanes.sweeps.runner",
    "Store": "lanes.sweeps.store",
    "best_lr": "lanes.sweeps.summary",
    "summarise": "lanes.sweeps.summary",
    "latex_table": "lanes.sweeps.latex",
    "sweep_model": "lanes.sweeps.models",
    # Theory
    "committee_transition": "lanes.theory.transition",
    "committee_phases": "lanes.theory.transition",
    "committee_profile": "lanes.theory.profile",
    "committee_state": "lanes.theory.state",
    "committee_branches": "lanes.theory.branches",
    "committee_simulation": "lanes.theory.simulation",
    # Figures, the page, reports and benchmarks
    "plot": "lanes.plots.catalogue",
    "save_figure": "lanes.plots.export",
    "explore": "lanes.explorer.server",
    "explorer_view": "lanes.explorer.session",
    "interact": "lanes.explorer.interaction",
    "run_reproduction": "lanes.reproduce.report",
    "run_benchmark": "lanes.bench.runner",
    "run_doctor": "lanes.training.doctor",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lanes' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
