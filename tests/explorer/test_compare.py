import numpy as np
import pytest

import lanes
from lanes.explorer.limits import Limits
from lanes.explorer.sweep_form import read_form, within_limits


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


def test_a_formulas_range_stays_in_the_link_and_within_the_limits(open_page, run_until):
    page = run_until(open_page("tab=compare&data=x^2&range=1,3&compare.sets=y+%3D+x^2&compare.family=B"))
    page.state.change(data="max")
    query = run_until(page).shell.query
    assert open_page(query).views["compare"]._origins() == {"y = x^2": {"data": "y = x^2", "range": (1, 3)}}
    greedy = open_page("tab=compare&compare.formulas=data%3Dx%26samples%3D999999")
    assert greedy.views["compare"]._origins() == {} and "allows 200,000" in greedy.state.message[1]


@pytest.mark.parametrize("kind", ["formula", "table"])
def test_a_sweep_of_the_visitors_own_data_opens_the_very_run(open_page, run_until, kind):
    page = run_until(open_page("tab=compare&width=4&seeds=1&epochs=1"))
    x = np.random.default_rng(0).uniform(size=(60, 3))
    own = {"data": "y = x^2", "range": (1, 3), "samples": 60}
    page.state.change(**(own if kind == "formula" else {"data": lanes.make_data(x, x.sum(1))}))
    view, name = page.views["compare"], page.state.settings.data_name
    view.param.update(sets=[name], models="ReLU-Sine(R)", widths="6", seeds=3, more="epochs=2; l2=0,0.5")
    view.run_sweep()
    run_until(page)
    table = view.leaderboard.table
    assert sorted(row["cells"][0][0] for row in table["rows"]) == [
        "ReLU-Sine(R) l2=0.0",
        "ReLU-Sine(R) l2=0.5",
    ]
    shown = view.cards["board"].data.sortby("mean_validation_loss").isel(row=1)

    view.leaderboard._handle_msg({"version": table["version"], "row": 1})
    run_until(page)
    snapshot = page.state.snapshot
    assert page.state.tab == "train"
    assert snapshot.result.runs["test_loss"][snapshot.run] == shown["median"].item()
