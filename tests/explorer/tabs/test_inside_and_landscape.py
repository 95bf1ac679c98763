import pytest

import lanes
from tests.explorer.visiting import run_until

RUN = "width=8&seeds=1&samples=200&landscape.resolution=25"


def test_the_landscape_is_a_draft_while_training_and_in_full_once_paused(open_page):
    page = open_page(f"tab=landscape&{RUN}&epochs=10000&patience=0&pace=20")
    page.tick()
    card = page.tabs["landscape"].cards["landscape"]
    run_until(page, lambda: card.data is not None)
    assert card.data.sizes["a"] == 15
    page.state.player.pause()
    run_until(page)
    assert card.data.sizes["a"] == 25
    assert card.data.epoch[-1] == page.state.player.snapshot.epoch

    whole = card.data.loss.sel(a=0, b=0).item()
    page.state.player.toggle(1)
    run_until(page)
    assert card.data.attrs["off"] == page.tabs["landscape"].cards["curvature"].data.attrs["off"] == "Sine"
    assert card.data.loss.sel(a=0, b=0) != whole

    page.state.player.reset()
    run_until(page)
    assert "Train for an epoch" in card.note
    assert page.state.messages.line == ("", "")


def test_cancelling_takes_down_what_belongs_to_the_model_before(open_page, monkeypatch):
    page = run_until(open_page(f"tab=landscape&{RUN}&epochs=2"))
    view = page.tabs["landscape"]

    def endless(*_, progress, **__):
        while True:
            progress(0)

    with monkeypatch.context() as patch:
        patch.setattr("lanes.explorer.tabs.landscape.loss_landscape", endless)
        page.state.player.toggle(0)
        run_until(page, lambda: view.busy)
        view.progress.receive("cancel")
        run_until(page)
    assert [(card.data, card.note[:7]) for card in view.cards.values()] == [(None, "Stopped")] * 2
    view._again.clicks += 1
    run_until(page)
    assert [card.data.attrs["off"] for card in view.cards.values()] == ["ReLU"] * 2


@pytest.mark.parametrize("tab", ["inside", "landscape"])
def test_a_diverged_run_and_a_change_of_task_raise_nothing(open_page, tab):
    page = run_until(open_page(f"tab={tab}&{RUN}&epochs=2&model=Exp-Power(D)&optimiser=sgd&lr=1e20"))
    assert page.state.player.snapshot.result.runs.status.item() == "diverged"
    assert tab != "landscape" or "This run diverged" in page.tabs[tab].cards["landscape"].note
    assert page.state.messages.line[0] != "error"
    page.state.setup.change(data="xor", model="ReLU-Tanh(R)", optimiser="adam")
    run_until(page)
    shown = [card.data for card in page.tabs[tab].cards.values() if card.visible]
    assert {data.attrs["data"] for data in shown} == {"xor"}
    assert page.state.messages.line[0] != "error"


def test_inside_shows_the_librarys_histograms_by_the_grouping_chosen(open_page):
    page = run_until(open_page(f"tab=inside&{RUN}&model=Power-LogAbs(E)&epochs=2"))
    view, shown = page.tabs["inside"], page.state.player.snapshot
    assert view.cards["histograms"].data.equals(
        lanes.activation_histograms(shown.model, shown.data, by="activation")
    )
    assert view.cards["histograms"].data.saturated.max() == 0, "unbounded units are never saturated"
    view.by = "lane"
    assert run_until(page).tabs["inside"].cards["histograms"].data.lane.values.tolist() == ["Power+LogAbs"]


def test_a_classifiers_cards_say_which_lane_is_off_and_which_split_they_show(open_page):
    page = run_until(open_page("tab=inside&data=digits&width=8&seeds=1&epochs=1&off=1&inside.split=ood"))
    cards = page.tabs["inside"].cards
    assert all(cards[name].data is not None for name in ("classes", "accuracy", "images"))
    assert cards["confusion"].plot_title.endswith("with Sine off")
    assert cards["confusion"].data["count"].sum() == len(lanes.load_data("digits").test.y)
    assert "no out-of-range samples" in page.tabs["inside"].remark.text
    assert cards["images"].data.sizes["rank"] > 2
    cards["images"].narrow = True  # on a phone, fewer images stay square
    assert run_until(page).tabs["inside"].cards["images"].data.sizes["rank"] == 2


def test_each_plane_is_centred_on_the_model(open_page):
    page = run_until(open_page(f"tab=landscape&{RUN}&epochs=3&lr=0.01&landscape.resolution=15"))
    view, shown = page.tabs["landscape"], page.state.player.snapshot
    path = view.cards["landscape"].data
    assert path.epoch.values.tolist() == list(range(shown.epoch + 1))
    view.plane = "lanes"
    run_until(page).tabs["landscape"].lanes["across"].value = 1  # which swaps the two
    plane = run_until(page).tabs["landscape"].cards["landscape"].data
    expected = lanes.loss_landscape(shown.model, shown.data, lanes=("Sine", "ReLU"), resolution=15)
    assert plane.loss.values == pytest.approx(expected.loss.values, rel=1e-5)
    for each in path, plane:
        assert each.loss.sel(a=0, b=0).item() == pytest.approx(shown.result.runs.test_loss.item(), rel=1e-4)
    page.state.setup.change(model="Sine(B)")
    assert "needs two" in run_until(page).tabs["landscape"].cards["landscape"].note
