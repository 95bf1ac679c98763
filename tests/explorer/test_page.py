"""The page's behaviour, without a browser."""

import base64
import gc
import io
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import lanes
from lanes import LanesError, Settings
from lanes.explorer import live, picture
from lanes.explorer.exports import csv_bytes, netcdf_bytes
from lanes.explorer.fields import main_fields, more_fields, set_field
from lanes.explorer.host import Host
from lanes.explorer.limits import Limits
from lanes.explorer.live import History
from lanes.explorer.page import Page
from lanes.explorer.snippet import python_snippet

QUICK = "data=sine&width=8&samples=300&epochs=6&seeds=2"
ENDLESS = "data=sine&width=8&samples=300&epochs=10000&patience=0&seeds=2&pace=200"


def weights_after(settings, epochs):
    training = lanes.Training([settings])
    for _ in range(epochs):
        training.step()
    return training.weights(best=False)[0]


def test_the_page_trains_what_the_library_trains(open_page, run_until):
    page = run_until(open_page(QUICK + "&run=1"))
    expected = lanes.train("sine", width=8, samples=300, epochs=6, seeds=2, lr=0.01)
    np.testing.assert_array_equal(page.state.snapshot.weights, expected.weights[1])
    test, ood, training = page.views["train"].curves.figures
    x, y = page.state.snapshot.data.train
    errors = page.state.snapshot.model.predict(x).ravel() - y
    assert float(training[1]) == pytest.approx(np.mean(errors**2), rel=0.01)
    assert float(test[1]) == pytest.approx(expected.runs["test_loss"].values[1], rel=0.01)
    assert float(ood[1]) == pytest.approx(expected.runs["ood_loss"].values[1], rel=0.01)
    assert page.shell.status.endswith("fused engine on cpu")
    assert page.views["train"].network.hint.startswith("73 parameters")


def test_scrubbing_and_the_path_give_each_epochs_own_weights(open_page, run_until):
    state = run_until(open_page(QUICK + "&run=1")).state
    for epoch in (0, 3, 6):
        state.epoch = epoch
        np.testing.assert_array_equal(state.snapshot.weights, weights_after(state.snapshot.settings, epoch))
    epochs, path = state.snapshot.path()
    assert epochs.tolist() == list(range(7))
    np.testing.assert_array_equal(path[2], weights_after(state.snapshot.settings, 2))


def test_history_keeps_to_its_budget_and_spans_the_run():
    history = History(budget=4000)
    for epoch in range(1000):
        if history.wants(epoch):
            history.add(epoch, np.full(100, epoch, np.float32))
    assert [epoch for epoch, _ in history.until(1000)] == list(range(0, 1000, 128))


def test_a_link_gets_its_very_epoch_when_few_are_kept(open_page, run_until, monkeypatch):
    monkeypatch.setattr(live, "History", lambda: History(budget=1))
    page = open_page(f"{QUICK}&tab=discover&epoch=5")
    for epoch in (5, 3):  # the second finds the training over
        page.link.read(f"{QUICK}&tab=discover&epoch={epoch}")
        shown = run_until(page).state.snapshot
        np.testing.assert_array_equal(shown.weights, weights_after(shown.settings, epoch))
    page.state.epoch = 1  # scrubbing settles for an earlier one, and the link says which
    assert run_until(page).state.snapshot.epoch == 0 and "&epoch=0" in page.shell.query


def test_pause_step_reset_and_play(open_page, run_until):
    page = open_page(ENDLESS)
    state = page.state
    run_until(page, lambda: state.snapshot is not None and state.snapshot.epoch > 2)
    state.pause()
    paused = run_until(page).state.snapshot.epoch
    assert f"epoch={paused}" in page.shell.query
    state.step()
    state.step()
    assert run_until(page).state.snapshot.epoch == paused + 2
    state.reset()
    assert (run_until(page).state.snapshot.epoch, state.status) == (0, "Paused")
    state.play()
    run_until(page, lambda: state.snapshot.epoch > paused + 2)


def test_between_slow_epochs_every_card_catches_up(open_page, run_until):
    page = open_page(ENDLESS.replace("pace=200", "pace=1"))
    state, cards = page.state, page.views["train"].cards

    def caught_up():
        shown = state.snapshot
        if shown is None or shown.epoch < 2 or cards["ablation"].data is None:
            return False
        drawn = cards["ablation"].data, cards["gradients"].data
        fresh = (
            lanes.lane_ablation(shown.model, shown.data),
            lanes.activation_gradients(shown.model, shown.data),
        )
        return all(one.equals(other) for one, other in zip(drawn, fresh, strict=True))

    assert run_until(page, caught_up).state.status == "Training"


def test_reseed_and_open_show_the_seeds_asked_for(open_page, run_until):
    page = open_page(QUICK)
    page.state.reseed()
    assert run_until(page).state.snapshot.result.runs["seed"].values.tolist() == [2, 3]
    wanted = Settings("max", "Tanh(B)", width=4, seed=7, epochs=2, samples=100).resolved()
    page.state.open(wanted)
    assert run_until(page).state.snapshot.settings == wanted


def test_a_lane_switched_off_changes_loss_and_maps_until_restored(open_page, run_until):
    page = run_until(open_page(QUICK))
    view, shown = page.views["train"], page.state.snapshot
    before = view.curves.figures[0][1], view.cards["errors"].data
    page.state.toggle(1)
    run_until(page)
    truth = np.mean((shown.model.predict(shown.data.test.x, off=[1]) - shown.data.test.y) ** 2)
    assert float(view.curves.figures[0][1]) == pytest.approx(truth, rel=0.01)
    assert not view.cards["errors"].data.equals(before[1])
    page.state.toggle(1)
    run_until(page)
    assert view.curves.figures[0][1] == before[0]
    xr.testing.assert_equal(view.cards["errors"].data, before[1])


@pytest.mark.parametrize(
    "query",
    [
        "data=spiral&model=ReLU-Sine(MM)&width=8",
        "data=y%3Dsin(x)&model=ReLU-Tanh-Power(R)&width=5",
        "data=y%3Da*b%2Bc&inputs=c,a&model=Tanh-Identity-ReLU-Sine(DQL)&width=8&off=0,5",
        "data=digits&width=80&batch_norm=true",
        "data=digits&width=4&depth=1&off=0,1",
        "data=poly-v1&model=Exp&width=4&optimiser=sgd&lr=1000",
    ],
)
def test_every_kind_of_run_is_drawn(open_page, run_until, query):
    page = run_until(open_page(f"{query}&samples=200&epochs=2&seeds=2"))
    view = page.views["train"]
    assert page.state.message == ("", "")
    assert all(card.data is not None and not card.note for card in (view.curves, *view.cards.values()))
    plan, paint = view.diagram.plan, view.diagram.paint
    tiles = len(plan["inputs"]) + sum(len(layer["units"]) for layer in plan["layers"]) + len(plan["outputs"])
    assert len(base64.b64decode(paint["shades"])) == tiles * np.prod(plan["shape"])


def test_the_diagram_shows_the_models_own_weights_and_units(open_page, run_until):
    shown = run_until(open_page(QUICK)).state.snapshot
    paint = picture.picture(shown, None, None).paint
    weights = torch.block_diag(*(shown.model.block(1, lane).weight for lane in (0, 1))).detach().numpy()
    edges = np.frombuffer(base64.b64decode(paint["edges"][1]), "<f4").reshape(8, 8)
    np.testing.assert_array_equal(np.nan_to_num(edges), weights)
    unit = lanes.unit_maps(shown.model, shown.data, resolution=picture.RESOLUTION).values[1, 6].ravel()
    shades = np.frombuffer(base64.b64decode(paint["shades"]), np.uint8).reshape(19, -1)[2 + 8 + 6]
    np.testing.assert_allclose(shades / 255, (unit - unit.min()) / np.ptp(unit), atol=0.005)


@pytest.mark.parametrize("query", [QUICK, "data=digits&width=4&epochs=1", "data=sin(x1)&width=4&epochs=1"])
def test_the_diagrams_download_holds_the_weights_drawn(open_page, run_until, query):
    page = run_until(open_page(query))
    drawn, model = page.views["train"].network.data, page.state.snapshot.model
    table = pd.read_csv(io.BytesIO(csv_bytes(drawn))).set_index(["source", "target"])
    edge = table.loc["layer 1 unit 2 (ReLU)"].loc["layer 2 unit 1 (ReLU)", "weight"]
    assert edge == pytest.approx(model.block(1, 0).weight[0, 1].item())
    assert not any("ReLU" in str(a) and "Sine" in str(b) for a, b in table.index), "lanes do not mix"
    assert xr.open_dataset(io.BytesIO(netcdf_bytes(drawn))).square.equals(drawn.square)


def test_a_range_may_be_typed_with_pi(open_page):
    state = open_page(QUICK).state
    set_field(state, "range", "-pi/2, 2*π")
    assert state.settings.range == pytest.approx((-np.pi / 2, 2 * np.pi))


@pytest.mark.parametrize("tab", ["train", "inside", "landscape", "eliminate"])
def test_a_view_is_outdated_until_it_has_drawn_the_new_training(open_page, run_until, tab):
    page = run_until(open_page(f"{QUICK}&tab={tab}&off=1&landscape.resolution=15"))
    card = next(card for card in page.views[tab].cards.values() if card.data is not None)
    before = card.data
    assert not page.shell.outdated
    page.state.change(data="max")
    page.tick()
    assert page.shell.outdated and page.state.off == []
    run_until(page, lambda: not page.shell.outdated)
    assert card.data is not before


def test_training_again_is_slowed_down_to_watch_but_a_change_is_not(open_page, run_until):
    page = run_until(open_page(QUICK))
    state, slowed = page.state, []
    for action in (state.play, lambda: (state.reset(), state.play()), state.reseed):
        action()
        state._begin()
        slowed.append(state.slowed)
        run_until(page)
    assert slowed == [True, True, False]


def test_a_links_pins_put_the_visitors_own_aside(open_page, run_until):
    page = run_until(open_page(QUICK))
    page.state.pin()
    own = page.state.pins
    for width in (2, 4):
        page.link.read(f"pin1.width={width}")
        assert [pin.settings.width for pin in page.state.pins] == [width] and page.state.shelved == own
    page.state.show_pins()
    assert page.state.pins[0] is own[0] and page.state.shelved == []


def test_own_pins_outlast_a_reload_and_a_links_pins(open_page, run_until):
    before = run_until(open_page(QUICK))
    before.state.pin()
    page = open_page(run_until(before).shell.query)
    page._handle("pins", before.shell.own_pins)
    page.link.read("&".join(f"pin{n}.width={2 * n}" for n in range(1, 5)))
    assert (len(page.state.pins), page.state.shelved) == (4, before.state.pins)
    page.link.read(QUICK)
    assert (page.state.pins, page.state.shelved) == (before.state.pins, [])


def test_each_control_takes_back_what_it_shows(open_page):
    state = open_page("data=max&width=8&range=1,2&lane_loss=weights&view_range=0,5").state
    before = state.settings.resolved()
    for field in [*main_fields(state), *(field for some in more_fields(state).values() for field in some)]:
        set_field(state, field["name"], field["value"])
    assert (state.settings.resolved(), state.view_range) == (before, (0, 5))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("width", "66", "allows 64"),
        ("width", "0", "from 1 to 64"),
        ("seeds", "-3", "from 1 to 50"),
        ("l1", "much", "Give a number"),
        ("batch_size", "x", "^Batch size"),
        ("range", "4", "two numbers"),
        ("view_range", "0, x1", "^View range"),
    ],
)
def test_a_refused_edit_changes_nothing(open_page, name, text, words):
    state = open_page(QUICK, width=64).state
    before = state.settings
    with pytest.raises(LanesError, match=words):
        set_field(state, name, text)
    assert state.settings == before


def test_an_uploads_inputs_count_towards_the_weights(open_page):
    state = open_page(QUICK, weights=1000).state
    wide = lanes.make_data(np.random.default_rng(0).random((60, 100)), np.arange(60.0))
    with pytest.raises(LanesError, match="allows 1,000"):
        state.change(data=wide)
    assert state.uploads == []


def test_tight_limits_still_open_on_an_example(open_page, run_until):
    state = run_until(open_page(width=5, seeds=2, epochs=2)).state
    assert (state.message, state.settings.width, state.seeds, state.status) == (("", ""), 4, 2, "Finished")


@pytest.mark.parametrize(
    ("query", "words"),
    [("data=digits&width=32&seeds=4", "allows 5,000"), ("batch_norm=true&engine=fused&seeds=1", "torch")],
)
def test_a_training_that_cannot_start_says_why_and_the_page_goes_on(open_page, run_until, query, words):
    page = run_until(open_page(query, weights=5000))
    assert words in page.state.message[1]
    assert page.shell.status == "Stopped"
    page.link.read(QUICK)
    assert run_until(page).state.status == "Finished"


def test_the_page_says_so_while_the_kernel_compiles(open_page, run_until, monkeypatch):
    page, seen = open_page(QUICK), []

    def load(checkpoint):
        while not seen:
            live.time.sleep(0.01)

    monkeypatch.setattr(live.fused, "is_loaded", lambda: False)
    monkeypatch.setattr(live.fused, "load", load)
    run_until(page, lambda: "compiled" in page.views["train"].curves.note)
    seen.append(True)
    assert run_until(page).views["train"].curves.note == ""


@pytest.mark.parametrize("paused", [False, True])
def test_closing_stops_training_and_frees_the_page(run_until, paused):
    host = Host(Limits())
    page = Page(host, ENDLESS)
    run_until(page, lambda: page.state.snapshot is not None)  # noqa: F821 - deleted only afterwards
    if paused:
        page.state.pause()
        run_until(page)
    remains = weakref.ref(page.state)
    page.close()
    del page
    for _ in range(6000):
        if len(host.queue):
            live.time.sleep(0.01)
    assert len(host.queue) == 0
    host.queue.close()
    gc.collect()
    assert remains() is None


@pytest.mark.parametrize("leave", [Page.close, lambda page: page.state.reseed()], ids=["close", "retrain"])
def test_past_weights_are_let_go_whichever_views_have_seen_them(open_page, run_until, leave):
    page = open_page("data=sine&width=4&samples=100&epochs=4&seeds=1&landscape.resolution=15")
    for tab in ("train", "landscape", "eliminate", "discover", "inside"):
        page.state.tab = tab
        run_until(page)
    past = weakref.ref(page.state.snapshot.frame.history.until(1)[-1][1])
    leave(page)
    if not page.state.closed:
        assert len(run_until(page).state.snapshot.path()[0]) > 1
    assert past() is None


def test_ten_visitors_on_one_worker_all_make_progress(open_page, run_until):
    host = Host(Limits(workers=1))
    states = [open_page(ENDLESS.replace("pace=200", "tab=gallery"), host).state for _ in range(10)]
    for state in states:
        state.dormant = False
    for _ in range(20_000):
        for state in states:
            state.poll()
        if all(state.snapshot is not None and state.snapshot.epoch > 3 for state in states):
            break
        live.time.sleep(0.005)
    assert min(state.snapshot.epoch for state in states) > 3
    assert [state.status for state in states] == ["Training"] * 10


@pytest.mark.parametrize(
    "shown", ["", "&epoch=2&off=1&run=1", "&engine=torch&l2=0.01&noise=0.2&range=0,3&seed=5"]
)
def test_the_snippet_repeats_the_run(open_page, run_until, shown):
    snapshot = run_until(open_page(QUICK + shown)).state.snapshot
    exec(python_snippet(snapshot), names := {})
    np.testing.assert_array_equal(names["model"].vector(), snapshot.weights)


def test_the_snippet_reads_an_upload_as_it_was_read(open_page, run_until, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=["it's", "b", "c"]).to_csv(
        "t.csv", index=False
    )
    page = open_page(QUICK)
    data = lanes.read_data((tmp_path / "t.csv").read_bytes(), "it's", name="t.csv")
    page.state.change(data=replace(data, reading={"target": "it's"}))  # as the Data tab records it
    snapshot = run_until(page).state.snapshot
    exec(python_snippet(snapshot), names := {})
    np.testing.assert_array_equal(names["model"].vector(), snapshot.weights)


def test_pins_come_back_from_a_link_with_the_same_figures(open_page, run_until):
    page = run_until(open_page(QUICK))
    page.state.pin()
    page.state.change(model="Tanh-Sine(D)")
    run_until(page).state.param.update(run=1, epoch=3, off=[0])
    page.state.pin()
    page.state.tab = "pins"
    table = run_until(page).views["pins"].table.table
    assert [row[2] for row in table["rows"]] == ["ReLU-Sine(D)", "Tanh-Sine(D)"]
    assert {"Seed", "Lanes off", "Test loss"} <= set(table["columns"])
    assert run_until(open_page(page.shell.query)).views["pins"].table.table == table


def test_exports_hold_the_data_and_keep_text_as_text():
    data = xr.Dataset(
        {"loss": ("a/b", [0.1, 1 / 3]), "other": ("sample", [1, 2, 3])},
        {"a/b": ["=1+1", "Sine"]},
        {"flag": True, "nothing": None, "range": (0, 1.5)},
    )
    table = pd.read_csv(io.BytesIO(csv_bytes(data)))
    assert table["a/b"].dropna().tolist() == ["'=1+1", "Sine"]
    assert (table["loss"].dropna().tolist(), len(table)) == (pytest.approx([0.1, 1 / 3], rel=1e-15), 5)
    with xr.open_dataset(io.BytesIO(netcdf_bytes(data)), engine="h5netcdf") as again:
        assert again["loss"].values.tolist() == [0.1, 1 / 3]
