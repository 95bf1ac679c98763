import base64
import io
import re

import numpy as np
import pandas as pd
import pytest

import lanes
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.tabs.compare.sweep_form import join_form, read_form, split_form, within_limits
from lanes.sweeps import export


def test_the_form_reads_any_setting():
    axes = read_form(
        "ReLU(B), [ReLU:2 | Sine:2]", "8 16,32", "lane-loss=none, weights; range=0 to 1; lr=1e-2;"
    )
    assert axes == {
        "model": ["ReLU(B)", "[ReLU:2 | Sine:2]"],
        "width": [8, 16, 32],
        "lane_loss": [None, "weights"],
        "range": [(0, 1)],
        "lr": [0.01],
    }


@pytest.mark.parametrize(
    ("widths", "more", "message"),
    [
        ("", "", "Widths is empty"),
        ("8.5", "", "whole number"),
        ("8", "depth", "Cannot read 'depth'"),
        ("8", "store=elsewhere", "Unknown setting 'store'"),
        ("8, 4096", "", "allows 1,024"),
        ("8", "epochs=1,99999", "allows 10,000"),
        ("8", "samples=9999999", "allows 200,000"),
        (",".join(map(str, range(1, 300))), "", "5,980 runs in a sweep"),
    ],
)
def test_the_form_refuses_nonsense_and_what_the_host_forbids(widths, more, message):
    with pytest.raises(lanes.LanesError, match=message):
        within_limits(["sine"], read_form("ReLU(B)", widths, more), 10, Limits())


def test_equal_sizes_of_a_typed_activation_get_verdicts_and_a_latex_table(open_page, run_until, monkeypatch):
    page = open_page("tab=compare&define=Flat=tanh(z)/1000&compare.against=Identity(B)")
    view, sent = page.tabs["compare"], []
    view.param.update(source="own", sets=["addition"], models="Identity(B), Flat-Flat(D)", parameters="100")
    view.more = "epochs=3; samples=600; lr=0.01"
    run_until(page).tabs["compare"].run_sweep()
    table = run_until(page).tabs["compare"].leaderboard.table
    rows = [
        dict(zip(table["columns"], (text for text, _ in row["cells"]), strict=True)) for row in table["rows"]
    ]
    # 2 inputs and 2 layers: w² + 5w + 1 parameters in one lane, and w²/2 + 5w + 1 in two.
    assert [(row["verdict"], row["width"], row["params"]) for row in rows] == [
        ("baseline", "8", "105"),
        ("worse", "10", "101"),
    ]
    monkeypatch.setattr(view.cards["board"], "send", sent.append)
    view._download_latex()
    run_until(page)
    assert re.search(r"Flat-Flat\(D\).* & 10 & 101 & .* worse", base64.b64decode(sent[0]["base64"]).decode())

    view.leaderboard.receive({"version": table["version"], "row": 1})
    assert (page.state.setup.settings.width, page.state.setup.settings.define) == (10, "Flat = tanh(z)/1000")
    with pytest.raises(lanes.LanesError, match="allows 1,024"):
        within_limits(["sine"], read_form("ReLU(B)", "8", "", "5000000"), 1, Limits())


def test_a_formulas_range_stays_in_the_link_and_within_the_limits(open_page, run_until):
    page = run_until(open_page("tab=compare&data=x^2&range=1,3&compare.sets=y+%3D+x^2&compare.family=B"))
    page.state.setup.change(data="max")
    query = run_until(page).shell.query
    assert open_page(query).tabs["compare"]._origins() == {"y = x^2": {"data": "y = x^2", "range": (1, 3)}}
    greedy = open_page("tab=compare&compare.formulas=data%3Dx%26samples%3D999999")
    assert greedy.tabs["compare"]._origins() == {} and "allows 200,000" in greedy.state.messages.line[1]


@pytest.mark.parametrize("kind", ["formula", "table"])
def test_a_sweep_of_the_visitors_own_data_opens_the_very_run(open_page, run_until, kind):
    page = run_until(open_page("tab=compare&width=4&seeds=1&epochs=1"))
    x = np.random.default_rng(0).uniform(size=(60, 3))
    own = {"data": "y = x^2", "range": (1, 3), "samples": 60}
    page.state.setup.change(**(own if kind == "formula" else {"data": lanes.make_data(x, x.sum(1))}))
    view, name = page.tabs["compare"], page.state.setup.settings.data_name
    view.param.update(sets=[name], models="ReLU-Sine(R)", widths="6", seeds=3, more="epochs=2; l2=0,0.5")
    view.run_sweep()
    run_until(page)
    table = view.leaderboard.table
    assert sorted(row["cells"][0][0] for row in table["rows"]) == [
        "ReLU-Sine(R) l2=0.0",
        "ReLU-Sine(R) l2=0.5",
    ]
    shown = view.cards["board"].data.sortby("mean_validation_loss").isel(row=1)

    view.leaderboard.receive({"version": table["version"], "row": 1})
    run_until(page)
    snapshot = page.state.player.snapshot
    assert page.state.tab == "train"
    assert snapshot.result.runs["test_loss"][snapshot.run] == shown["median"].item()


def test_the_controls_and_the_link_say_the_same():
    texts = {"model": ["ReLU(B)", "[ReLU:2 | Sine:2]"], "parameters": [], "range": ["0 to 1"], "l2": []}
    assert split_form(**join_form(texts)) == texts


def test_downloads_have_the_ratios_and_a_row_leaves_the_seeds(open_page, run_until, monkeypatch):
    page = open_page("v=1&seeds=7&tab=compare&compare.against=ReLU(B)&compare.sets=sine&compare.seeds=3")
    view, sent = page.tabs["compare"], []
    view.param.update(models="ReLU(B), Sine(B)", widths="4", more="epochs=2; samples=100")
    run_until(page).tabs["compare"].run_sweep()
    run_until(page)
    monkeypatch.setattr(view.cards["board"], "send", sent.append)
    view._download("sweep.csv", export.csv_bytes)
    run_until(page)
    saved = pd.read_csv(io.BytesIO(base64.b64decode(sent[0]["base64"]))).groupby("model")["ratio"].first()
    board = view.cards["board"].data
    assert saved[board["model"].values].tolist() == pytest.approx(board["ratio"].values.tolist())
    view.leaderboard.receive({"version": view.leaderboard.table["version"], "row": 0})
    assert (page.state.tab, page.state.setup.seeds) == ("train", 7)
