import io
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import lanes
from lanes import LanesError
from lanes.sweeps import export
from lanes.sweeps.running import execution, job
from lanes.sweeps.running.backlog import Backlog
from lanes.utils.watching import watched_by


def table(name="table", shift=0.0, target="y"):
    x = np.random.default_rng(0).integers(0, 8, (80, 3)).astype(float)
    frame = pd.DataFrame(x + shift, columns=["a", "b", "c"]).assign(**{target: x[:, 0] * x[:, 1]})
    return lanes.make_data(frame, name=name)


def test_each_run_is_what_train_gives(sweep):
    results = sweep(["sine", "max"], ["relu-sine (d)", "ReLU-Tanh(R)"], width=[4, 8], lr=[0.01, 0.003])
    assert results["test_loss"].dims == ("data", "model", "width", "lr", "seed")
    assert results["model"].values.tolist() == ["ReLU-Sine(D)", "ReLU-Tanh(R)"]
    assert results["parameters"].sel(data="max", width=8).values.tolist() == [73, 105]
    trained = lanes.train("max", "ReLU-Tanh(R)", width=8, lr=0.003, seeds=2, epochs=2)
    swept = results.sel(data="max", model="ReLU-Tanh(R)", width=8, lr=0.003)
    for name in trained.runs.data_vars.keys() - {"seconds"}:
        np.testing.assert_array_equal(swept[name], trained.runs[name], err_msg=name)
    np.testing.assert_array_equal(lanes.sweep_model(swept, seed=1).vector(), trained.weights[1])


def test_lane_gradients_match_autograd(sweep):
    results = sweep(seeds=1)
    model, data = lanes.sweep_model(results), lanes.load_data("sine")
    x, y = (torch.tensor(values[: job.STATISTICS_SAMPLES]) for values in data.validation)
    trace = model.trace(x)
    (gradient,) = torch.autograd.grad(((trace.output[:, 0] - y) ** 2).sum(), trace.activations[-1])
    expected = gradient.abs().mean(0).reshape(2, 2).mean(1)
    np.testing.assert_allclose(results["lane_gradient"].isel(seed=0), expected, rtol=1e-4)
    assert results["lane_name"].values.tolist() == ["ReLU", "Sine"]


def test_widening_trains_only_the_new_runs(sweep, assert_same):
    first = sweep(width=[4])
    wider = sweep(width=[8, 4], seeds=3)
    assert [wider.attrs[f"runs_{name}"] for name in ("total", "trained", "cached")] == [6, 4, 2]
    xr.testing.assert_equal(wider.sel(width=[4], seed=[0, 1]), first)
    assert sweep(width=[8, 4], seeds=3).attrs["runs_trained"] == 0
    assert_same(wider, sweep(width=[8, 4], seeds=3, store=False, threads=1))


def test_protocols_and_misfits_leave_skipped_places(sweep):
    results = sweep(["sine", "addition"], ["ReLU(B)", "ReLU-Sine-Tanh(T)"], width=[4, 6], lr=None, seeds=1)
    ran = results["status"].isel(seed=0) == "done"
    assert results["lr"].values.tolist() == [1e-2, 1e-3, 5e-4]
    assert ran.sel(model="ReLU(B)", width=4).values.tolist() == [[True, True, False], [False, False, True]]
    assert (results["status"].sel(model="ReLU-Sine-Tanh(T)", width=4) == "skipped").all()
    assert results.attrs["runs_total"] == ran.sum() == 9
    assert "Width 4 does not fit ReLU-Sine-Tanh(T)" in results.attrs["skipped"]
    assert lanes.best_lr(results)["lr"].sel(data="addition", width=6).values.tolist() == [5e-4, 5e-4]


def test_any_setting_can_be_a_dimension(sweep):
    settings = {"lane_loss": [None, "weights"], "epochs": [1, 2], "range": [(0, 1), (0, 2)], "seeds": [7]}
    results = sweep(batch_norm=[False], lane_alpha=[0.1, 0.2], samples=50, **settings)
    assert results["test_loss"].dims == (
        "max_epochs",
        "lane_loss",
        "lane_alpha",
        "batch_norm",
        "range",
        "seed",
    )
    assert results.attrs["runs_trained"] == 12  # without Lane-Loss, its weight makes no other run
    assert (results["epochs"] == results["max_epochs"]).all()
    assert np.isnan(results["validation_curve"].sel(max_epochs=1, epoch=2)).all()
    np.testing.assert_allclose(results["lane_share"].sel(lane_loss="weights").sum("lane"), 1, rtol=1e-5)
    model = lanes.sweep_model(results, lane_loss=None, epochs=2, range=(0, 2))
    assert (model.settings["lane_loss"], model.settings["epochs"], model.settings["range"]) == (
        None,
        2,
        (0, 2),
    )


def test_a_value_given_twice_is_swept_once(sweep):
    results = sweep(model=["ReLU(B)", "relu"], width=np.array([4, 4]), lr=[0.01, 1e-2], seeds=[1, 1])
    assert results["test_loss"].shape == (1, 1, 1, 1)


def test_every_kind_of_data_and_network(sweep):
    network = lanes.Network.parse("[ReLU:3 | Sine:2] [Tanh:2]")
    sets = ["spiral", "digits", "y = x^2", table(), table(target="z", shift=0.5)]
    results = sweep(sets, [network, "ReLU(B)"], seeds=1, epochs=1)
    assert (results["status"] == "done").all()
    assert results["data"].values.tolist()[-2:] == ["table", "table#2"]
    assert results["accuracy"].notnull().all(["model", "seed"]).values.tolist() == [True] * 2 + [False] * 3
    assert np.isfinite(results["lane_gradient"].isel(model=0)).all()
    for label, data in zip(results["data"].values, sets, strict=True):
        data = lanes.load_data(data) if isinstance(data, str) else data
        run = results.sel(data=label).isel(model=0, seed=0)
        predicted = lanes.sweep_model(run).predict(data.test.x)
        if data.schema.classes:
            assert (predicted.argmax(1) == data.test.y).mean() == pytest.approx(run["accuracy"].item())
        else:
            assert ((predicted - data.test.y) ** 2).mean() == pytest.approx(run["test_loss"].item(), rel=1e-4)


def test_diverged_runs_are_stored_as_such(sweep):
    settings = {"data": "poly-v1", "model": "Identity(B)", "optimiser": "sgd", "lr": [1e3]}
    assert (sweep(**settings)["status"] == "diverged").all()
    again = sweep(**settings)
    assert again.attrs["runs_trained"] == 0
    assert lanes.summarise(again)["diverged"].item() == 2


def test_a_named_engine_takes_only_its_own_runs(sweep):
    fused = sweep(samples=50)
    assert sweep(samples=50, engine="fused").attrs["runs_trained"] == 0
    assert sweep(samples=50, engine="torch")["engine"].values.tolist() == ["torch"] * 2
    assert sweep(samples=50, engine="torch").attrs["runs_trained"] == 0
    xr.testing.assert_equal(sweep(samples=50), fused)


def test_cancelling_returns_and_keeps_what_finished(sweep, store):
    cancel, seen = threading.Event(), []

    def watch(progress):
        seen.append(progress)
        if progress.trained:
            cancel.set()

    results = sweep(epochs=[1, 1_000_000], patience=0, threads=1, progress=watch, cancel=cancel)
    assert results["status"].values.tolist() == [["done", "done"], ["missing", "missing"]]
    assert store.runs().sizes["run"] == 2
    assert (seen[0].total, seen[0].finished, seen[0].seconds_left) == (4, 0, None)
    assert seen[-1].seconds_left > 0
    assert "2 of 4 runs, about" in str(seen[-1])
    with pytest.raises(LanesError, match="No finished run"):
        lanes.sweep_model(results, epochs=1_000_000)


def test_an_interrupt_loses_no_finished_run(sweep, store):
    def interrupt(progress):
        if progress.trained:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(epochs=[1, 1_000_000], patience=0, threads=1, progress=interrupt)
    assert store.runs().sizes["run"] == 2
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("lanes-sweep")]


def test_a_finished_run_is_stored_while_its_group_trains_on(sweep, store, monkeypatch):
    monkeypatch.setattr(job, "HARVEST_SECONDS", 0)
    monkeypatch.setattr(execution, "FLUSH_SECONDS", 0)
    cancel = threading.Event()
    settings = {"optimiser": "sgd", "epochs": 1_000_000, "patience": 0, "samples": 50, "engine": "torch"}
    results = sweep(
        lr=[1e30, 1e-4],
        seeds=1,
        progress=lambda _: store.shards() and cancel.set(),
        cancel=cancel,
        **settings,
    )
    assert results["status"].values.ravel().tolist() == ["diverged", "missing"]


def test_only_a_few_jobs_exist_at_once(sweep, monkeypatch):
    made, jobs, cancel = [], Backlog.jobs, threading.Event()
    monkeypatch.setattr(Backlog, "jobs", lambda *given: (made.append(1) or each for each in jobs(*given)))
    sweep(seeds=10_000, epochs=1_000_000, patience=0, cancel=cancel, progress=lambda _: made and cancel.set())
    assert len(made) == 4


def test_a_model_missing_from_the_store_is_trained_again(sweep, store):
    results = sweep(["sine", table()])
    before = lanes.sweep_model(results, data="sine")
    store.delete(everything=True)
    np.testing.assert_array_equal(lanes.sweep_model(results, data="sine").vector(), before.vector())
    with pytest.raises(LanesError, match="lacks this run"):
        lanes.sweep_model(results, data="table")
    with pytest.raises(LanesError, match="lacks this run"):
        lanes.sweep_model(sweep(table("sine"), store=False))
    with pytest.raises(LanesError, match=r"no seed 5.*0, 1"):
        lanes.sweep_model(results, seed=5)


def test_exports_open_in_plain_xarray_and_pandas(sweep, tmp_path):
    models = ["ReLU(B)", "ReLU-Sine-Tanh(T)"]
    results = sweep([table("=größe()"), "xor"], models, width=[4, 6], batch_norm=[False], l2=[0, 0.1])
    export.save_results(results, tmp_path / "all.nc")
    reopened = xr.load_dataset(tmp_path / "all.nc")
    xr.testing.assert_equal(reopened, results)
    model = lanes.sweep_model(reopened, store=results.attrs["store"], data="=größe()")
    assert model.schema.inputs == ("a", "b", "c")
    runs = pd.read_csv(io.BytesIO(export.csv_bytes(results)))
    assert runs["data"].unique().tolist() == ["'=größe()", "xor"]
    np.testing.assert_allclose(
        runs["test_loss"], results["test_loss"].values[results["status"] == "done"], 1e-13
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"width": [4, 7]}, "Width 7 does not fit"),
        ({"model": ["ReLU(B)", "ReLU-Sine-Tanh(T)"]}, "Width 4 does not fit"),
        ({"model": ["ReLU(B)", "Rleu(B)"]}, "Did you mean 'ReLU'"),
        ({"data": ["sine", "sinus"]}, "sinus"),
        ({"width": []}, "width is an empty list"),
        ({"widht": 4}, "Did you mean 'width'"),
        ({"seed": 3}, "seeds"),
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": range(10**12)}, "number of seeds"),
        ({"lr": [0.1, float("nan")]}, "lr is nan"),
        ({"width": range(1, 2000), "depth": range(1, 200), "seeds": 100}, "the limit is 2,000,000"),
        ({"engine": "fused", "device": "mps"}, "not on 'mps'"),
        ({"threads": 0}, "threads is 0"),
        ({"store": 3}, "path of a folder"),
        ({"cancel": True}, "threading.Event"),
        ({"scheduler": 8786}, "address"),
    ],
)
def test_bad_input_is_refused_before_any_training(sweep, store, given, message):
    with pytest.raises(LanesError, match=message):
        sweep(**given)
    assert not store.shards()


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_data_seed_splits_a_table_as_reading_it_with_that_seed_does(sweep, task):
    sweep = partial(sweep, resplit=False)
    x = np.random.default_rng(0).normal(size=(60, 2))
    tables = [lanes.make_data(x, (x.sum(1) > 0) * 1, task=task, ood_column="x1", seed=n) for n in range(3)]
    swept = sweep(tables[2], "ReLU(B)", data_seed=[0, 1, 2])
    assert swept["data_seed"].values.tolist() == [0, 1, 2]
    for seed, table in enumerate(tables):
        alone = sweep(table, "ReLU(B)")
        assert (alone.attrs["runs_trained"], alone["key"][0]) == (0, swept["key"][seed, 0])
        assert lanes.sweep_model(swept, data_seed=seed).schema == table.schema
    trained = lanes.train(tables[0], "ReLU(B)", width=4, seeds=2, lr=0.01, epochs=2, data_seed=1)
    np.testing.assert_allclose(trained.runs["test_loss"].values.ravel(), swept["test_loss"][1], rtol=1e-6)


def test_the_bar_moves_before_the_first_run_ends(sweep):
    shown = []
    with watched_by(listener=shown.append, stop=lambda: shown[-1].fraction > 0):
        sweep("sine", "ReLU(B)", epochs=20_000, patience=0)
    assert shown[-1].detail.finished == 0 < max(report.fraction for report in shown) < 1
