import pytest

RUN = "width=8&seeds=1&samples=200&landscape.resolution=25"


def test_the_landscape_is_a_draft_while_training_and_in_full_once_paused(open_page, run_until):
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


def test_cancelling_takes_down_what_belongs_to_the_model_before(open_page, run_until, monkeypatch):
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
def test_a_diverged_run_and_a_change_of_task_raise_nothing(open_page, run_until, tab):
    page = run_until(open_page(f"tab={tab}&{RUN}&epochs=2&model=Exp-Power(D)&optimiser=sgd&lr=1e20"))
    assert page.state.player.snapshot.result.runs.status.item() == "diverged"
    assert page.state.messages.line[0] != "error"
    page.state.setup.change(data="xor", model="ReLU-Tanh(R)", optimiser="adam")
    run_until(page)
    shown = [card.data for card in page.tabs[tab].cards.values() if card.visible]
    assert {data.attrs["data"] for data in shown} == {"xor"}
    assert page.state.messages.line[0] != "error"
