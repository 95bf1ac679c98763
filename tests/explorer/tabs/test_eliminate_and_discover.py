import numpy as np
import pytest

import lanes
from tests.explorer.visiting import run_until, show, texts, upload


def test_cuts_outlast_undo_and_another_seed_and_are_what_is_downloaded(open_page, downloads, tmp_path):
    page = run_until(open_page("tab=eliminate&model=ReLU-Sine-Tanh(T)&width=6&seeds=2&epochs=2&samples=100"))
    view, player = page.tabs["eliminate"], page.state.player
    view.keep = ["Sine", "Tanh"]
    for words in "cut to Sine, Tanh: 29 of 43 parameters", "15 of 29 parameters":
        view.eliminate()
        assert words in run_until(page).tabs["eliminate"].status.text
    view.undo()
    run_until(page).tabs["eliminate"].eliminate()
    view.undo()  # of a cut under way
    player.run = 1
    assert "Press Eliminate" in run_until(page).tabs["eliminate"].status.text and view.kept_menu.visible
    player.run = 0
    assert "29 of 43" in run_until(page).tabs["eliminate"].status.text

    entries = {label: key for key, label in page.shell.downloads}
    for label, count in ("Model cut to Sine, Tanh", 2), ("Uncut model", 3):
        page.shell.receive(["download", entries[f"{label} (safetensors)"]])
        run_until(page)
        (tmp_path / "model").write_bytes(downloads[-1])
        assert len(lanes.load_model(tmp_path / "model").network.lanes) == count


def test_discover_searches_the_table_just_uploaded_unless_that_is_refused(open_page):
    page, rows = (
        open_page("tab=own_data&width=4&seeds=1&epochs=1"),
        "".join(f"{x},{3 * x}\n" for x in range(1, 40)),
    )
    for name, last, outcome in (
        ("bad.csv", "1,1.2.3", "the data are still sine"),
        ("good.csv", "", "now good.csv"),
    ):
        upload(page, f"load,strain\n{rows}{last}".encode(), name)
        view = show(page, "discover")
        assert outcome in page.state.messages.line[1]
    view.discover()
    assert run_until(page).tabs["discover"].result.formula == "3*load"


def test_a_long_search_shows_progress_and_gives_its_best_so_far(open_page):
    data = "y%3Dtanh(9*sin(x1*x2))*cos(x2^3)/(2%2Bsin(5*x1))"
    page = run_until(
        open_page(f"tab=discover&width=4&seeds=1&epochs=1&samples=600&discover.seconds=120&data={data}")
    )
    view = page.tabs["discover"]
    view.discover()
    run_until(page, lambda: view.progress.status.get("fraction"))
    view.stop_early()
    assert "cut short" in run_until(page).tabs["discover"].result.summary


def test_a_form_of_ones_own_is_fitted_and_the_rivals_are_listed(open_page):
    x = np.linspace(1, 3, 12)
    y = 5 * x / (2 + x) + np.random.default_rng(0).normal(0, 0.03, 12)
    page = open_page("tab=discover&width=4&seeds=1&epochs=1&discover.seconds=1")
    page.state.setup.change(data=lanes.make_data(x[:, None], y))
    view = run_until(page).tabs["discover"]
    view.discover()
    searched = run_until(page).tabs["discover"].result
    assert (
        [row["Formula"] for row in texts(view.rivals)] == [rival.formula for rival in searched.rivals] != []
    )

    view.form = "a*x/(b + x)"
    view.discover()
    constants = {each.name: each.value for each in run_until(page).tabs["discover"].result.constants}
    assert constants == pytest.approx({"a": 5, "b": 2}, rel=0.15) and "discover.form" in page.shell.query
    view.form = "a*("
    view.discover()
    assert run_until(page).state.messages.line[0] == "error"
    view.form = ""
    assert run_until(page).tabs["discover"].result is searched
