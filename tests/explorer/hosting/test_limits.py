"""The host's limits, as a visitor meets them."""

import numpy as np
import pytest

import lanes
from lanes import LanesError
from tests.explorer.visiting import QUICK, run_until


def test_an_uploads_inputs_count_towards_the_weights(open_page):
    state = open_page(QUICK, weights=1000).state
    wide = lanes.make_data(np.random.default_rng(0).random((60, 100)), np.arange(60.0))
    with pytest.raises(LanesError, match="allows 1,000"):
        state.setup.change(data=wide)
    assert state.setup.uploads == []


def test_tight_limits_still_open_on_an_example(open_page):
    state = run_until(open_page(width=5, seeds=2, epochs=2)).state
    assert (state.messages.line, state.setup.settings.width, state.setup.seeds, state.player.status) == (
        ("", ""),
        4,
        2,
        "Finished",
    )


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("data=digits&width=32&seeds=4", "allows 5,000"),
        ("batch_norm=true&batch_size=1&seeds=1", "at least 2"),
    ],
)
def test_a_training_that_cannot_start_says_why_and_the_page_goes_on(open_page, query, words):
    page = run_until(open_page(query, weights=5000))
    assert words in page.state.messages.line[1]
    assert page.shell.status == "Stopped"
    page.link.read(QUICK)
    assert run_until(page).state.player.status == "Finished"
