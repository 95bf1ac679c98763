"""`lane_loss="fade"`, and the bounds on weights through which it works."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import lanes
from lanes import Settings, Training
from lanes.elimination.fade import HALVINGS
from lanes.training.batches import batch_key, batch_order
from lanes.training.engines.base import Group
from lanes.training.engines.choice import BACKENDS

DQL = "Tanh-Identity-ReLU-Sine(DQL)"
SMALL = {"samples": 200, "range": (0, 3), "width": 8, "epochs": 12, "lr": 0.01, "lane_loss": "fade"}


def assert_bounds_clip_every_step(backend):
    runs = Settings(model="Tanh-Sine(D)", optimiser="sgd", momentum=0, **SMALL | {"width": 14}).runs(2)
    group, random = Group.of(runs), np.random.default_rng(0)
    start = np.stack([run.build_model().vector() for run in runs])
    low, high = (start + sign * random.choice([0, 0.003, np.inf], start.shape) for sign in (-1, 1))
    engine = backend.start(group, start.copy(), 1)
    engine.bound(low, high)
    engine.advance(0, np.arange(2), np.full(2, 0.01))
    x, y = (torch.tensor(values).double() for values in group.data.train)
    for number, run in enumerate(runs):
        model = run.build_model().double()
        for batch in torch.tensor(batch_order(batch_key(run.seed), 0, len(y))).long().split(16):
            slopes = torch.autograd.grad(
                (model(x[batch])[:, 0] - y[batch]).square().mean(), model.parameters()
            )
            step = torch.cat([slope.flatten() for slope in slopes]).numpy()
            model.load_vector(np.clip(model.vector() - 0.01 * step, low[number], high[number]))
        np.testing.assert_allclose(engine.weights(best=False)[number], model.vector(), atol=1e-6)


@pytest.mark.parametrize(
    ("engine", "device"),
    [
        ("fused", "cpu"),
        ("torch", "cpu"),
        pytest.param("torch", "cuda", marks=pytest.mark.gpu),
    ],
)
def test_bounds_clip_every_step_as_in_a_plain_loop(engine, device):
    assert_bounds_clip_every_step(BACKENDS[engine, device])


def assert_deletion_changes_nothing(result):
    for number, run in enumerate(result.settings):
        shares, model = result.runs["lane_share"][number].dropna("epoch")[-1], result.model(number)
        assert (shares == 1).sum() == len(model.network.modules) == (shares > 0).sum()
        x = run.load_data().test.x
        np.testing.assert_array_equal(model.predict(x, np.flatnonzero(shares == 0)), model.predict(x))


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize(
    "values",
    [
        {"model": DQL, "epochs": 5},
        {"model": "Snake-PReLU(MM)", "optimiser": "adamw", "l1": 1e-3, "schedule": "plateau", "patience": 1},
        {"data": "xor", "range": None, "batch_norm": True, "double_softmax": True},
    ],
    ids=str,
)
def test_one_lane_is_left_in_each_module(engine, values):
    assert_deletion_changes_nothing(lanes.train(**SMALL | values, seeds=2, engine=engine, device="cpu"))


@settings(max_examples=12)
@given(lanes_by_module=st.lists(st.integers(1, 3), min_size=1, max_size=3), epochs=st.integers(1, 9))
def test_any_modules_and_any_length(lanes_by_module, epochs):
    model = " ".join(f"[{' | '.join(['Tanh:2', 'Sine:3', 'ReLU:1'][:n])}]" for n in lanes_by_module)
    assert_deletion_changes_nothing(lanes.train(**SMALL | {"epochs": epochs}, model=model, seeds=1))


def test_the_lane_that_can_bend_stays_although_the_other_carries_more():
    given = {"data": "y = 30*x + x^2", "model": "Identity-Tanh(D)", "range": (-1, 1), "samples": 1000}
    given |= {"width": 16, "lr": 0.01, "seeds": 3}
    early = lanes.train(**given, epochs=10)
    x, y = early.settings[0].load_data().validation
    alone = [np.mean((early.model().predict(x, off) - y) ** 2) for off in ("Tanh", "Identity")]
    assert alone[0] < alone[1]
    faded = lanes.train(**given, epochs=100, lane_loss="fade")
    assert lanes.chosen_lanes(faded)["chosen"].values.tolist() == [0, 3]
    assert faded.runs["test_loss"].max() < 4 / 45 / 10  # a tenth of the variance of x², which no line removes


def test_shares_fall_gradually_and_a_tie_is_no_choice():
    training = Training(Settings(**SMALL | {"epochs": 40}).runs(1))
    training.step()
    assert lanes.chosen_lanes(training.result())["chosen"].sum() == 0
    loser = training.run().runs["lane_share"].min("lane").values[0]
    assert (loser[1:5] == 0.5).all() and (np.diff(loser[4:12]) < 0).all() and (loser[11:] == 0).all()


def test_a_run_does_not_depend_on_its_company_or_on_the_test_samples():
    run = Settings(model=DQL, **SMALL)
    alone = Training(run.runs([1]), threads=1).run().weights[0]
    np.testing.assert_array_equal(Training(run.runs(3), threads=2).run().weights[1], alone)
    data = run.load_data()
    spoilt = replace(data, test=data.test._replace(y=-data.test.y), ood=None)
    other = replace(run, data=spoilt, samples=None, range=None)
    np.testing.assert_array_equal(Training(other.runs([1])).run().weights[0], alone)


def test_the_halving_takes_under_four_trainings_epochs():
    assert np.diff([0, *HALVINGS]) @ [16, 8, 4, 2] < 4


def test_a_run_that_diverges_leaves_the_others_alone():
    result = lanes.train(**SMALL | {"lr": [1e6, 0.01], "epochs": 20}, optimiser="sgd", seeds=1)
    assert result.runs["status"].values.tolist() == ["diverged", "done"]


def test_it_can_be_cancelled_during_the_halving():
    calls = []

    def checkpoint():
        calls.append(training.epoch)
        if calls.count(1) == 20:
            training.cancel()

    training = Training(Settings(model=DQL, **SMALL).runs(1), checkpoint=checkpoint)
    runs = training.run().runs
    assert (runs["status"].item(), runs["epochs"].item()) == ("cancelled", 1)


def test_elimination_keeps_the_lanes_that_are_left(cli):
    flags = ("--samples", 200, "--epochs", 8, "--width", 8, "--seeds", 2, "--tune-epochs", 2, "--json")
    for run in cli("eliminate", "--data", "sine", "--model", DQL, "--lane-loss", "fade", *flags).json["runs"]:
        assert run["test_loss_deleted"] == pytest.approx(run["test_loss_before"], rel=1e-5)
