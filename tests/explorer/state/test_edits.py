"""Weights changed by hand."""

import numpy as np
import pytest
import torch

import lanes
from lanes.explorer.state.edits import place_of
from lanes.explorer.state.snippet import python_snippet
from tests.explorer.visiting import run_until

QUICK = "v=1&tab=discover&data=max&model=ReLU-Sine(D)&width=4&samples=200&epochs=6&patience=0&seeds=2&lr=0.01"


def test_a_place_is_the_weight_between_two_units():
    model = lanes.Settings(width=6).build_model()
    assert model.vector()[place_of(model.network, 1, 4, 5)] == model.block(1, 1).weight[1, 2]
    with pytest.raises(lanes.LanesError, match="not connected"):
        place_of(model.network, 1, 0, 5)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_training_goes_on_from_weights_that_are_set(engine):
    run = lanes.Settings(width=4, samples=100, optimiser="sgd", momentum=0, lr=1e-3, batch_size=1000)
    training = lanes.Training(run.runs(1), engine=engine, device="cpu")
    training.step()
    model = run.build_model(np.full_like(training.weights()[0], 0.1))
    training.set_weights(model.vector()[None])
    training.step()
    x, y = map(torch.tensor, run.load_data().train)
    slopes = torch.autograd.grad((model(x)[:, 0] - y).square().mean(), model.parameters())
    expected = 0.1 - 1e-3 * torch.cat([slope.flatten() for slope in slopes]).numpy()
    np.testing.assert_allclose(training.weights(best=False)[0], expected, rtol=1e-5)


def test_an_edit_is_shown_trained_on_linked_scripted_and_undone(open_page):
    page = run_until(open_page(QUICK))
    player = page.state.player
    untouched = player.snapshot.frame.latest.copy()
    player.epoch = 2
    before = player.snapshot.weights.copy()
    for place, value in (3, 5.0), (0, -1.0):  # the first trains up to epoch 2 again, and the second need not
        player.edit(place, value)
        restarts, before[place] = player.restarts, value
        run_until(page)
        np.testing.assert_array_equal(player.snapshot.weights, before)
    assert (player.status, player.snapshot.epoch, player.restarts) == ("Paused", 2, restarts)
    with pytest.raises(lanes.LanesError, match="changed by hand"):
        page.state.pinboard.add(player.snapshot)

    player.play()
    latest = run_until(page).state.player.snapshot.frame.latest
    assert latest[0, 3] > 4 and (latest[1] == untouched[1]).all()
    player.epoch = 5
    names = {}
    exec(python_snippet(player.snapshot), names)
    np.testing.assert_array_equal(names["model"].vector(), player.snapshot.weights)
    other = run_until(open_page(page.link.write()))
    np.testing.assert_array_equal(other.state.player.snapshot.weights, player.snapshot.weights)

    player.undo_edits()
    np.testing.assert_array_equal(run_until(page).state.player.snapshot.frame.latest, untouched)
    assert (player.status, player.snapshot.epoch) == ("Finished", 2)  # as it was before the edits


@pytest.mark.parametrize("rate", [0.01, 3])  # the best epoch is the last, or an early one
def test_a_finished_run_ends_on_its_edited_weights_and_reloads_alike(open_page, rate):
    page = run_until(open_page(f"{QUICK}&lr={rate}"))
    player, unedited = page.state.player, page.state.player.snapshot
    player.edit(0, 1000.0)
    run_until(page).state.player.play()
    shown = run_until(page).state.player.snapshot
    assert player.status == "Finished" and shown.weights[0] > 500
    with pytest.raises(lanes.LanesError, match="changed by hand"):
        page.state.pinboard.add(shown)
    reloaded = run_until(open_page(page.link.write())).state.player.snapshot
    np.testing.assert_array_equal(reloaded.weights, shown.weights)
    player.undo_edits()
    np.testing.assert_array_equal(run_until(page).state.player.snapshot.weights, unedited.weights)


def test_each_seed_keeps_its_edits_and_back_returns_to_the_paused_epoch(open_page):
    page = run_until(open_page(f"{QUICK}&epoch=4"))
    player, before = page.state.player, page.link.write()
    player.edit(0, 2.0)
    run_until(page).state.player.param.update(run=1, epoch=1)
    player.edit(0, 3.0)
    assert run_until(page).state.player.edits == ["0:4:0:2.0", "1:1:0:3.0"]
    page.link.read(before)
    assert (run_until(page).state.player.snapshot.epoch, player.edits) == (4, [])


@pytest.mark.parametrize("edits", ["1:2", "0:1:2:nan", "0:0:0:1," * 200])
def test_a_link_with_damaged_edits_trains_without_them(open_page, edits):
    page = run_until(open_page(f"{QUICK}&edits={edits}"))
    assert page.state.messages.line[0] == "error"
    assert (page.state.player.edits, page.state.player.status) == ([], "Finished")
