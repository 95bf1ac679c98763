import io
import re

import numpy as np
import pandas as pd
import pytest

import lanes
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.tabs.compare.sweep_form import join_form, read_form, split_form, within_limits
from lanes.sweeps import export
from tests.explorer.visiting import pick, run_until, show, texts, type_activation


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
        ("8", "depth", "Depth is empty"),
        ("8", "store=elsewhere", "Unknown setting 'store'"),
        ("8, 4096", "", "allows 1,024"),
        ("8", "epochs=1,99999", "allows 10,000"),
        ("8", "samples=9999999", "allows 200,000"),
        (",".join(map(str, range(1, 300))), "", "5,980 runs in a sweep"),
    ],
)
def test_the_form_refuses_nonsense_and_what_the_host_forbids(widths, more, message):
    with pytest.raises(lanes.LanesError, match=message):
        within_limits([lanes.Settings("sine")], read_form("ReLU(B)", widths, more), 10, Limits())


def sweep(page, **form):
    tab = show(page, "compare") if page.state.tab != "compare" else page.tabs["compare"]
    tab.param.update(source="own", **form)
    page.tick()
    tab.run_sweep()
    run_until(page)
    return tab


def test_equal_sizes_of_a_typed_activation_get_verdicts_and_files(open_page, downloads):
    page = open_page("tab=compare&seeds=7&define=Flat=tanh(z)/1000&compare.against=Identity(B)")
    form = {"sets": ["addition"], "models": "Identity(B), Flat-Flat(D)", "parameters": "100", "seeds": 8}
    tab = sweep(page, **form, more="epochs=3; samples=600; lr=0.01")
    # 2 inputs and 2 layers: w² + 5w + 1 parameters in one lane, and w²/2 + 5w + 1 in two.
    assert [(row["verdict"], row["width"], row["params"]) for row in texts(tab.view.leaderboard)] == [
        ("baseline", "8", "105"),
        ("worse", "10", "101"),
    ]
    for save in tab.view.download_latex, lambda: tab.view.download("sweep.csv", export.csv_bytes):
        save()
        run_until(page)
    assert re.search(r"Flat-Flat\(D\).* & 10 & 101 & .* worse", downloads[0].decode())
    saved, board = (
        pd.read_csv(io.BytesIO(downloads[1])).groupby("model")["ratio"].first(),
        tab.view.cards["board"].data,
    )
    assert saved[board["model"].values].tolist() == pytest.approx(board["ratio"].values.tolist())

    type_activation(page, "Flat = z")
    assert "earlier sweep, with define Flat = tanh(z)/1000" in run_until(page).tabs["compare"].status.text
    assert tab.view.leaderboard.rows[1]["cells"][0]["note"].startswith("Flat = tanh(z)/1000")
    pick(tab.view.leaderboard, 1)
    setup = page.state.setup
    assert (page.state.tab, setup.seeds, setup.settings.width) == ("train", 7, 10)
    assert (setup.settings.define, setup.define) == ("Flat = tanh(z)/1000", "Flat = z")
    with pytest.raises(lanes.LanesError, match="allows 1,024"):
        within_limits([lanes.Settings("sine")], read_form("ReLU(B)", "8", "", "5000000"), 1, Limits())


def test_a_formula_keeps_its_range_while_its_noise_is_varied(open_page):
    page = open_page("tab=compare&data=x^2&range=1,3&noise=0.5&samples=60&compare.sets=y+%3D+x^2,max")
    page.tabs["compare"].source = "own"
    run_until(page).state.setup.change(data="max")
    page = open_page(run_until(page).shell.query)  # Train has moved on, and the link remembers the range
    tab = sweep(page, models="ReLU(B)", widths="2", seeds=1, more="epochs=1; lr=0.01; noise=0,0.2")
    for noise in 0, 0.2:
        run = {
            "width": 2,
            "seeds": 1,
            "epochs": 1,
            "lr": 0.01,
            "range": (1, 3),
            "samples": 60,
            "noise": noise,
        }
        expected = lanes.train("x^2", "ReLU(B)", **run).runs["test_loss"].item()
        assert tab.own.results["test_loss"].sel(data="y = x^2", noise=noise).item() == pytest.approx(expected)
    assert tab.status.text == "4 runs trained, 0 from the store."
    assert sweep(page).status.text == "0 runs trained, 4 from the store."

    sweep(page, models="Nonsense(B)")
    assert "Unknown activation" in page.state.messages.line[1] and len(tab.view.leaderboard.rows) == 2
    tab.param.update(models="ReLU(B)", widths="256", more="lr=0.01; patience=0; batch_size=1; epochs=10000")
    tab.run_sweep()
    tab.progress.receive("cancel")
    run_until(page)
    assert "ended with no run. The results below are of an earlier sweep" in tab.status.text

    greedy = run_until(open_page("tab=compare&compare.formulas=data%3Dx%26samples%3D999999"))
    assert greedy.tabs["compare"].formulas == [] and "allows 200,000" in greedy.state.messages.line[1]


@pytest.mark.parametrize("kind", ["formula", "table"])
def test_a_row_opens_the_very_run_and_an_upload_leaves_no_trace(open_page, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_STORE", str(tmp_path))
    page = open_page("tab=compare&width=4&seeds=1&epochs=1")
    x = np.random.default_rng(0).uniform(size=(60, 3))
    own = {"data": "y = x^2", "range": (1, 3), "samples": 60}
    page.state.setup.change(**(own if kind == "formula" else {"data": lanes.make_data(x, x.sum(1))}))
    name = page.state.setup.settings.data_name
    tab = sweep(page, sets=[name], models="ReLU-Sine(R)", widths="6", seeds=3, more="epochs=2; l2=0,0.5")
    assert sorted(row["model"] for row in texts(tab.view.leaderboard)) == [
        "ReLU-Sine(R) l2=0.0",
        "ReLU-Sine(R) l2=0.5",
    ]
    assert any(tmp_path.iterdir()) == (kind == "formula")
    shown = tab.view.cards["board"].data.sortby("mean_validation_loss").isel(row=1)

    pick(tab.view.leaderboard, 1)
    assert page.state.tab == "train"
    page.state.tab = "discover"
    snapshot = run_until(page).state.player.snapshot
    assert snapshot.result.runs["test_loss"][snapshot.run] == shown["median"].item()


def test_the_controls_and_the_link_say_the_same():
    form = {"model": ["ReLU(B)", "[ReLU:2 | Sine:2]"], "parameters": [], "range": ["0 to 1"], "l2": []}
    assert split_form(**join_form(form)) == form


def test_robustness_in_accuracy_counts_points_behind_the_best(open_page):
    form = {"sets": ["xor"], "models": "ReLU(B),Identity(B)", "widths": "16", "seeds": 1}
    page = open_page("tab=compare&compare.metric=accuracy")
    tab = sweep(page, **form, more="lr=0.01;epochs=100;samples=200")
    best, worst = tab.own.results["accuracy"].values.ravel()
    points = [float(text) for text in tab.view.cards["robustness"].plot.cells.data["text"] if text]
    assert best == 1 > worst and sorted(points) == pytest.approx([0, 100 * (1 - worst)], abs=0.51)
