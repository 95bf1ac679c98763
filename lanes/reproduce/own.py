"""Models with typed activations. The thesis has no row for them, so each stands beside its best one."""

from dataclasses import replace

import pandas as pd

from lanes.data.catalogue import find_source
from lanes.models.activations import definitions_text
from lanes.reproduce.rows import LABELS, appendix_rows
from lanes.reproduce.section import Request, Section
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.standings import standings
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
    results = sweep_rows(settings, LABELS, request.seeds, **request.running, curves=False)
    ours = standings(results)[["data", "model", "width", "parameters", "lr", "diverged", "mean", "median"]]
    table = pd.merge(ours.to_dataframe(), best, how="left", on="data")
    lower, compared = (table["mean"] < table["paper"]).sum(), table["paper"].count()
    summary = f"{lower} of {compared} row(s) have a lower mean test loss than the thesis's best row."
    blocks = [
        "They are trained as Appendix C's rows are, at their layout's own depth. The thesis's best row up to "
        "this width is picked by its test loss, which favours the thesis.",
        *dict.fromkeys(each.define for each in settings),
        table.rename(columns=lambda name: name.replace("paper_", "thesis ").replace("paper", "thesis mean")),
    ]
    return Section("Your own activations", summary, blocks, {"table": table.to_dict("records")})
