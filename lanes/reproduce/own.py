"""Models with typed activations. The thesis has no row for them, so each stands beside its best one."""

from dataclasses import replace

import pandas as pd

from lanes.data.catalogue import find_source
from lanes.models.activations import definitions_text
from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import LABELS, Request, appendix_rows
from lanes.sweeps.comparison.leaderboard import leaderboard
from lanes.training.settings import Settings


def planned(request: Request) -> list[Settings]:
    return [
        Settings(
            data,
            str(model),
            width=request.max_width - request.max_width % model.width_step or request.max_width,
            define=definitions_text(model.definitions),
            double_softmax=find_source(data).classification,
        )
        for data in request.data
        for model in request.own
    ]


def section(request: Request) -> Section:
    published = appendix_rows(replace(request, models=())).sort_values("test_loss").drop_duplicates("data")
    best = published[["data", "model", "width", "test_loss"]].set_axis(
        ["data", "paper_model", "paper_width", "paper"], axis=1
    )
    settings = planned(request)
    results = request.sweep(settings, LABELS)
    ours = leaderboard(results)[["data", "model", "width", "parameters", "lr", "diverged", "mean", "median"]]
    table = pd.merge(ours.to_dataframe(), best, how="left", on="data")
    definitions = dict.fromkeys(each.define for each in settings)
    return write_section("own", {"table": table.to_dict("records")}, definitions=definitions)
