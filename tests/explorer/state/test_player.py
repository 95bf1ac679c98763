"""Playing, pausing and scrubbing a training."""

import numpy as np

import lanes
from lanes import Settings
from lanes.explorer.state import live
from lanes.explorer.state.live import WeightHistory
from tests.explorer.visiting import (
    ENDLESS,
    PLAIN,
    QUICK,
    run_until,
)


def weights_after(settings, epochs):
    training = lanes.Training([settings])
    for _ in range(epochs):
        training.step()
    return training.weights(best=False)[0]


def test_scrubbing_and_the_path_give_each_epochs_own_weights(open_page):
    state = run_until(open_page(QUICK + PLAIN + "&run=1")).state
    for epoch in (0, 3, 6):
        state.player.epoch = epoch
        np.testing.assert_array_equal(
            state.player.snapshot.weights, weights_after(state.player.snapshot.settings, epoch)
        )
    epochs, path = state.player.snapshot.path()
    assert epochs.tolist() == list(range(7))
    np.testing.assert_array_equal(path[2], weights_after(state.player.snapshot.settings, 2))


def test_history_keeps_to_its_budget_and_spans_the_run():
    history = WeightHistory(budget=4000)
    for epoch in range(1000):
        if history.wants(epoch):
            history.add(epoch, np.full(100, epoch, np.float32))
    assert [epoch for epoch, _ in history.until(1000)] == list(range(0, 1000, 128))


def test_a_link_gets_its_very_epoch_when_few_are_kept(open_page, monkeypatch):
    monkeypatch.setattr(live, "WeightHistory", lambda: WeightHistory(budget=1))
    page = open_page(f"{QUICK}&tab=discover&epoch=5")
    for epoch in (5, 3):  # the second finds the training over
        page.link.read(f"{QUICK}&tab=discover&epoch={epoch}")
        shown = run_until(page).state.player.snapshot
        np.testing.assert_array_equal(shown.weights, weights_after(shown.settings, epoch))
    page.state.player.epoch = 1  # scrubbing settles for an earlier one, and the link says which
    assert run_until(page).state.player.snapshot.epoch == 0 and "&epoch=0" in page.shell.query


def test_pause_step_reset_and_play(open_page):
    page = open_page(ENDLESS + PLAIN)
    state = page.state
    run_until(page, lambda: state.player.snapshot is not None and state.player.snapshot.epoch > 2)
    state.player.pause()
    paused = run_until(page).state.player.snapshot.epoch
    assert f"epoch={paused}" in page.shell.query
    state.player.step()
    state.player.step()
    assert run_until(page).state.player.snapshot.epoch == paused + 2
    state.player.reset()
    assert (run_until(page).state.player.snapshot.epoch, state.player.status) == (0, "Paused")
    state.player.play()
    run_until(page, lambda: state.player.snapshot.epoch > paused + 2)


def test_reseed_and_open_show_the_seeds_asked_for(open_page):
    page = open_page(QUICK + PLAIN)
    page.state.setup.reseed()
    assert run_until(page).state.player.snapshot.result.runs["seed"].values.tolist() == [2, 3]
    wanted = Settings("max", "Tanh(B)", width=4, seed=7, epochs=2, samples=100).resolved()
    page.state.open(wanted)
    assert run_until(page).state.player.snapshot.settings == wanted


def test_training_again_is_slowed_down_to_watch_but_a_change_is_not(open_page):
    page = run_until(open_page(QUICK + PLAIN))
    state, slowed = page.state, []
    for action in (
        state.player.play,
        lambda: (state.player.reset(), state.player.play()),
        state.setup.reseed,
    ):
        action()
        state.player._begin()
        slowed.append(state.player.slowed)
        run_until(page)
    assert slowed == [True, True, False]
