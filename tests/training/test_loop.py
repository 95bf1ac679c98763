import threading

import numpy as np
import pytest
import torch

import lanes
from lanes import LanesError, Settings, Training
from lanes.training.batches import batch_key, batch_order
from lanes.training.engines.base import Group
from lanes.training.engines.batched import memory
from lanes.training.engines.fused import engine as fused
from lanes.training.schedules import Schedule

SMALL = {"samples": 300, "width": 8}
both_engines = pytest.mark.parametrize("engine", ["fused", "torch"])


def loss_of(model, split):
    return np.mean((model.predict(split.x) - split.y) ** 2)


def test_the_sine_lane_learns_the_sine():
    result = lanes.train("sine", "Identity-Sine(S)", width=16, seeds=3)
    assert (result.engine, result.device) == ("fused", "cpu")
    assert result.runs.lr.values.tolist() == [1e-2] * 3 + [1e-3] * 3
    assert result.runs.test_loss[result.best_run] < 1e-4


@both_engines
def test_a_run_stops_after_its_patience_and_reports_its_best_weights(engine):
    result = lanes.train("max", seeds=3, lr=0.05, patience=3, engine=engine, **SMALL)
    data = result.settings[0].load_data()
    assert len(set(result.runs.epochs.values)) > 1
    for number in range(3):
        run, model = result.runs.isel(run=number), result.model(number)
        assert run.status == "done"
        assert run.epochs == run.best_epoch + 3 == run.validation_curve.count() - 1
        assert run.best_epoch == run.validation_curve.idxmin()
        for split in ("validation", "test", "ood"):
            assert run[f"{split}_loss"] == pytest.approx(loss_of(model, data.splits[split]), rel=1e-3)


def test_patience_0_and_lane_loss_run_every_epoch():
    for settings in ({"patience": 0}, {"lane_loss": "weights"}):
        assert (lanes.train(seeds=2, lr=1.0, epochs=60, **SMALL, **settings).runs.epochs == 60).all()


@both_engines
def test_a_diverging_run_stops_alone_with_finite_weights(engine):
    settings = {"data": "addition", "model": "Identity", "seeds": 1, "optimiser": "sgd", "epochs": 5, **SMALL}
    both = lanes.train(lr=[10.0, 1e-6], engine=engine, **settings)
    alone = lanes.train(lr=1e-6, engine=engine, **settings)
    assert both.runs.status.values.tolist() == ["diverged", "done"]
    assert both.runs.epochs.values.tolist() == [1, 5]
    assert np.isfinite(both.weights).all() and np.isfinite(both.runs.test_loss).all()
    np.testing.assert_allclose(both.weights[1], alone.weights[0], rtol=1e-5)


def test_pause_holds_training_and_cancel_ends_it():
    arrived, epochs = threading.Event(), []
    training = Training(Settings(patience=0, epochs=10**6, **SMALL).runs(2, 1e-3))

    def observer(training):
        epochs.append(training.epoch)
        if training.epoch in (3, 5):
            training.pause()
            arrived.set()

    thread = threading.Thread(target=training.run, args=[observer])
    thread.start()
    for expected, release in ((3, training.resume), (5, training.cancel)):
        assert arrived.wait(120)
        arrived.clear()
        thread.join(0.2)
        assert thread.is_alive() and training.epoch == expected
        release()
    thread.join(120)
    assert epochs == [1, 2, 3, 4, 5]
    assert training.result().runs.status.values.tolist() == ["cancelled"] * 2


def test_a_long_epoch_is_cut_into_stretches_that_can_be_cancelled(monkeypatch):
    runs = Settings(epochs=2, **SMALL).runs(3, 1e-3)
    whole = Training(runs).run()
    monkeypatch.setattr(fused, "_WORK_PER_CALL", 1000)
    np.testing.assert_allclose(Training(runs).run().weights, whole.weights, atol=1e-6)

    calls = []
    training = Training(runs, checkpoint=lambda: calls.append(0) or (len(calls) == 3 and training.cancel()))
    result = training.run()
    assert training.epoch == 0
    np.testing.assert_array_equal(result.weights, Training(runs).weights())


@both_engines
@pytest.mark.parametrize("data", ["sine", "xor"])
def test_long_scoring_can_be_stopped_and_a_cancelled_training_has_a_result(monkeypatch, engine, data):
    runs = Settings(data, **SMALL).runs(3, 1e-3)
    whole = Training(runs, engine=engine).result().runs
    monkeypatch.setattr(fused, "_WORK_PER_CALL", 100)
    monkeypatch.setattr(memory, "evaluation_floats", lambda device: 100)
    calls = []

    def checkpoint():
        calls.append(training.epoch)
        if len(calls) == 2:  # within the untrained validation
            training.cancel()
        if len(calls) == 4:  # within the result
            raise KeyboardInterrupt

    training = Training(runs, engine=engine, threads=1, checkpoint=checkpoint)
    training.step()
    assert training.finished and calls == [0, 0]
    with pytest.raises(KeyboardInterrupt):
        training.result()
    for name in ("validation_loss", "test_loss", "accuracy"):
        rtol = 0 if engine == "fused" else 1e-5
        np.testing.assert_allclose(training.result().runs[name], whole[name], rtol)


@pytest.mark.parametrize(("patience", "waits"), [(0, 10), (50, 10), (7, 3)])
def test_the_plateau_schedule_is_torchs_for_each_run(patience, waits):
    group = Group.of(Settings(schedule="plateau", patience=patience, **SMALL).runs(1, [1e-2, 1e-6]))
    schedule, random = Schedule(group), np.random.default_rng(0)
    optimisers = [torch.optim.SGD([torch.zeros(1)], run.lr) for run in group.runs]
    truths = [torch.optim.lr_scheduler.ReduceLROnPlateau(each, patience=waits) for each in optimisers]
    for epoch in range(1, 100):
        losses = 1 + 1 / epoch + 0.05 * random.random(2)
        schedule.update(epoch, np.arange(2), losses)
        for truth, loss in zip(truths, losses, strict=True):
            truth.step(loss)
        assert schedule.rates.tolist() == [truth.get_last_lr()[0] for truth in truths]
    assert schedule.rates[0] < 1e-3


@both_engines
def test_a_plateau_lowers_the_rate_that_the_engine_uses(engine):
    settings = {"seeds": 1, "lr": 0.3, "epochs": 25, "patience": 6, "engine": engine, **SMALL}
    constant, plateau = (
        lanes.train("max", schedule=name, **settings).runs.validation_curve.values[0]
        for name in ("constant", "plateau")
    )
    stalled = next(e for e in range(5, 25) if constant[e - 3 : e + 1].min() >= constant[1 : e - 3].min())
    np.testing.assert_array_equal(constant[: stalled + 1], plateau[: stalled + 1])
    assert constant[stalled + 1] != plateau[stalled + 1]


def test_training_continues_from_given_weights():
    first = lanes.train(seeds=2, lr=1e-2, epochs=5, **SMALL)
    second = Training(first.settings, weights=first.weights).run()
    np.testing.assert_array_equal(second.runs.validation_curve.sel(epoch=0), first.runs.validation_loss)


def test_batch_orders_are_uniform_permutations():
    orders = np.array([batch_order(batch_key(7), epoch, 5) for epoch in range(12_000)])
    assert (np.sort(orders) == np.arange(5)).all()
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 120
    assert ((counts - 100) ** 2 / 100).sum() < 173  # χ² with 119 degrees of freedom, at p = 0.001


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "sinus"}, "data set 'sinus'. Did you mean 'sine'"),
        ({"widht": 8}, "setting 'widht'. Did you mean 'width'"),
        ({"lr": float("nan")}, "lr is nan"),
        ({"lr": -1}, "lr is -1"),
        ({"seeds": 0}, "seeds is 0.*from 1"),
        ({"epochs": 2.5}, "epochs is 2.5.*whole number"),
        ({"range": (3, 1)}, "lower one first"),
        ({"engine": "jax"}, "engine 'jax'.*fused, torch"),
        ({"threads": 0}, "threads is 0"),
        ({"double_softmax": True}, "regression"),
        ({"seed": 3}, r"seeds=\[3\]"),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(settings, message):
    with pytest.raises(LanesError, match=message):
        lanes.train(**settings)


def test_runs_trained_together_must_be_alike():
    with pytest.raises(LanesError, match="differ in width"):
        Training([Settings(width=8), Settings(width=16)])


def test_a_hand_built_network_keeps_its_batch_norm():
    network = lanes.Network([[lanes.Lane.of("ReLU", 4)]], batch_norm=True)
    assert Settings(model=network).network() == network


def test_the_last_weights_can_be_kept_though_earlier_ones_were_better():
    noisy = {"samples": 40, "noise": 3, "epochs": 60, "patience": 2, "seeds": 1, "lr": 0.03}
    best, last = lanes.train(**noisy).runs.isel(run=0), lanes.train(**noisy, keep_last=True).runs.isel(run=0)
    assert best.epochs < 60 == last.epochs == last.best_epoch
    assert best.validation_loss < last.validation_loss == last.validation_curve[-1]
