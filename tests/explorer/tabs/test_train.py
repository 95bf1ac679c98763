"""What the Train tab draws."""

import base64
import io

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import lanes
from lanes.explorer.tabs.train import picture
from lanes.explorer.widgets.exports import csv_bytes, netcdf_bytes
from tests.explorer.visiting import (
    ENDLESS,
    QUICK,
    run_until,
)


def test_between_slow_epochs_every_card_catches_up(open_page):
    page = open_page(ENDLESS.replace("pace=200", "pace=1"))
    state, cards = page.state, page.tabs["train"].cards

    def caught_up():
        shown = state.player.snapshot
        if shown is None or shown.epoch < 2 or cards["ablation"].data is None:
            return False
        drawn = cards["ablation"].data, cards["gradients"].data
        fresh = (
            lanes.lane_ablation(shown.model, shown.data),
            lanes.activation_gradients(shown.model, shown.data),
        )
        return all(one.equals(other) for one, other in zip(drawn, fresh, strict=True))

    assert run_until(page, caught_up).state.player.status == "Training"


def test_a_lane_switched_off_changes_loss_and_maps_until_restored(open_page):
    page = run_until(open_page(QUICK))
    view, shown = page.tabs["train"], page.state.player.snapshot
    before = view.curves.figures[0][1], view.cards["errors"].data
    page.state.player.toggle(1)
    run_until(page)
    truth = np.mean((shown.model.predict(shown.data.test.x, off=[1]) - shown.data.test.y) ** 2)
    assert float(view.curves.figures[0][1]) == pytest.approx(truth, rel=0.01)
    assert not view.cards["errors"].data.equals(before[1])
    page.state.player.toggle(1)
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
def test_every_kind_of_run_is_drawn(open_page, query):
    page = run_until(open_page(f"{query}&samples=200&epochs=2&seeds=2"))
    view = page.tabs["train"]
    assert page.state.messages.line == ("", "")
    assert all(card.data is not None and not card.note for card in (view.curves, *view.cards.values()))
    plan, paint = view.diagram.plan, view.diagram.paint
    tiles = len(plan["inputs"]) + sum(len(layer["units"]) for layer in plan["layers"]) + len(plan["outputs"])
    assert len(base64.b64decode(paint["shades"])) == tiles * np.prod(plan["shape"])


def test_the_diagram_shows_the_models_own_weights_and_units(open_page):
    shown = run_until(open_page(QUICK)).state.player.snapshot
    paint = picture.picture(shown, None, None).paint
    weights = torch.block_diag(*(shown.model.block(1, lane).weight for lane in (0, 1))).detach().numpy()
    edges = np.frombuffer(base64.b64decode(paint["edges"][1]), "<f4").reshape(8, 8)
    np.testing.assert_array_equal(np.nan_to_num(edges), weights)
    unit = lanes.unit_maps(shown.model, shown.data, resolution=picture.RESOLUTION).values[1, 6].ravel()
    shades = np.frombuffer(base64.b64decode(paint["shades"]), np.uint8).reshape(19, -1)[2 + 8 + 6]
    np.testing.assert_allclose(shades / 255, (unit - unit.min()) / np.ptp(unit), atol=0.005)


@pytest.mark.parametrize("query", [QUICK, "data=digits&width=4&epochs=1", "data=sin(x1)&width=4&epochs=1"])
def test_the_diagrams_download_holds_the_weights_drawn(open_page, query):
    page = run_until(open_page(query))
    drawn, model = page.tabs["train"].network.data, page.state.player.snapshot.model
    table = pd.read_csv(io.BytesIO(csv_bytes(drawn))).set_index(["source", "target"])
    edge = table.loc["layer 1 unit 2 (ReLU)"].loc["layer 2 unit 1 (ReLU)", "weight"]
    assert edge == pytest.approx(model.block(1, 0).weight[0, 1].item())
    assert not any("ReLU" in str(a) and "Sine" in str(b) for a, b in table.index), "lanes do not mix"
    assert xr.open_dataset(io.BytesIO(netcdf_bytes(drawn))).square.equals(drawn.square)
