"""The page as a whole, without a browser."""

import gc
import sys
import time
import weakref
from unittest.mock import Mock

import numpy as np
import pandas as pd
import panel as pn
import pytest

import lanes
from lanes.explorer.compat import notebook
from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.page import Page
from lanes.utils.compiled import Compilation
from tests.explorer.visiting import ENDLESS, QUICK, pick, run_until, show


def test_the_page_trains_what_the_library_trains(open_page):
    page = run_until(open_page(QUICK + "&run=1"))
    expected = lanes.train("sine", width=8, samples=300, epochs=6, seeds=2, lr=0.01)
    np.testing.assert_array_equal(page.state.player.snapshot.weights, expected.weights[1])
    test, ood, training = page.tabs["train"].curves.figures
    x, y = page.state.player.snapshot.data.train
    errors = page.state.player.snapshot.model.predict(x).ravel() - y
    assert float(training[1]) == pytest.approx(np.mean(errors**2), rel=0.01)
    assert float(test[1]) == pytest.approx(expected.runs["test_loss"].values[1], rel=0.01)
    assert float(ood[1]) == pytest.approx(expected.runs["ood_loss"].values[1], rel=0.01)
    assert page.shell.status.endswith("fused engine on cpu")
    assert page.tabs["train"].network.hint.startswith("73 parameters")


@pytest.mark.parametrize("tab", ["train", "inside", "landscape", "eliminate"])
def test_a_view_is_outdated_until_it_has_drawn_the_new_training(open_page, tab):
    page = run_until(open_page(f"{QUICK}&tab={tab}&off=1&landscape.resolution=15"))
    card = next(card for card in page.tabs[tab].cards.values() if card.data is not None)
    before = card.data
    assert not page.shell.outdated
    page.state.setup.change(data="max")
    page.tick()
    assert page.shell.outdated and page.state.player.off == []
    run_until(page, lambda: not page.shell.outdated)
    assert card.data is not before


def test_the_page_says_so_while_the_kernel_compiles(open_page, monkeypatch):
    page, seen = open_page(QUICK), []

    def prepare():
        while not seen:
            time.sleep(0.01)

    monkeypatch.setattr("lanes.training.engines.fused.engine._compilation", Compilation(prepare, "training"))
    run_until(page, lambda: "compiled" in page.tabs["train"].curves.note)
    seen.append(True)
    assert run_until(page).tabs["train"].curves.note == ""


@pytest.mark.parametrize("paused", [False, True])
def test_closing_stops_training_and_frees_the_page(paused):
    host = Host(Limits())
    page = Page(host, ENDLESS)
    run_until(page, lambda: page.state.player.snapshot is not None)  # noqa: F821 - deleted only afterwards
    if paused:
        page.state.player.pause()
        run_until(page)
    remains = weakref.ref(page.state)
    page.close()
    del page
    for _ in range(6000):
        if len(host.queue):
            time.sleep(0.01)
    assert len(host.queue) == 0
    host.queue.close()
    gc.collect()
    assert remains() is None


@pytest.mark.parametrize(
    "leave", [Page.close, lambda page: page.state.setup.reseed()], ids=["close", "retrain"]
)
def test_past_weights_are_let_go_whichever_views_have_seen_them(open_page, leave):
    page = open_page("data=sine&width=4&samples=100&epochs=4&seeds=1&landscape.resolution=15")
    for tab in ("train", "landscape", "eliminate", "discover", "inside"):
        page.state.tab = tab
        run_until(page)
    past = weakref.ref(page.state.player.snapshot.frame.history.until(1)[-1][1])
    leave(page)
    if not page.state.closed:
        assert len(run_until(page).state.player.snapshot.path()[0]) > 1
    assert past() is None


def test_ten_visitors_on_one_worker_all_make_progress(open_page):
    host = Host(Limits(workers=1))
    states = [open_page(ENDLESS.replace("pace=200", "tab=gallery"), host).state for _ in range(10)]
    for state in states:
        state.player.dormant = False
    for _ in range(20_000):
        for state in states:
            state.poll()
        if all(state.player.snapshot is not None and state.player.snapshot.epoch > 3 for state in states):
            break
        time.sleep(0.005)
    assert min(state.player.snapshot.epoch for state in states) > 3
    assert [state.player.status for state in states] == ["Training"] * 10


def test_a_link_that_opens_pins_offers_their_models(open_page, monkeypatch, tmp_path):
    page, sent = run_until(open_page("v=1&tab=pins&pin1.model=Tanh(B)&pin1.width=3&pin1.epochs=1")), []
    assert page.shell.downloads == [["pins", "Pin A: Tanh(B) (safetensors)"]]
    monkeypatch.setattr(page.shell, "send_file", lambda name, content: sent.append(content))
    page.shell.receive(["download", "pins"])
    (tmp_path / "pin").write_bytes(sent[0])
    assert str(lanes.load_model(tmp_path / "pin").network) == "[Tanh:3 > Tanh:3]"


def test_the_slider_ends_where_the_seed_shown_does(open_page):
    page = run_until(open_page("v=1&width=4&samples=100&lr=0.3&patience=2&seeds=4"))
    ends = page.state.player.snapshot.result.runs["epochs"].values
    page.state.player.run = int(ends.argmin())
    assert run_until(page).controls.clock["last"] == ends.min() < ends.max()


def test_colab_is_told_to_show_custom_widgets(monkeypatch):
    colab = Mock()
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setattr(notebook, "_load_scripts", lambda: None)
    notebook.as_widget(pn.Column())
    colab.output.enable_custom_widget_manager.assert_called_once()


def test_discover_and_eliminate_take_the_target_shown_and_keep_each_ones_result(
    open_page, downloads, tmp_path
):
    x = np.linspace(1, 2, 40)
    data = lanes.make_data(pd.DataFrame({"x": x, "a": 2 * x, "b": x**2}), target=["a", "b"])
    page = open_page("v=1&tab=discover&width=2&seeds=1&epochs=1")
    page.state.setup.change(data=data)
    view = run_until(page).tabs["discover"]
    view.target_menu.value = "b"
    view.discover()
    assert run_until(page).tabs["discover"].result.formula == "x**2"
    for target, offers in ("a", 0), ("b", 1):
        view.target_menu.value = target
        assert len(run_until(page).tabs["discover"].offers()) == offers

    pick(view.choices, 0)  # a constant
    page.shell.receive(["download", "discover"])
    (tmp_path / "model").write_bytes(downloads[0])
    assert np.ptp(lanes.load_model(tmp_path / "model").predict([[1.0], [2.0]])) == 0

    view = show(page, "eliminate")
    view.eliminate()
    assert run_until(page).tabs["eliminate"].maps["trained"].data["prediction"].attrs["long_name"] == "b"
