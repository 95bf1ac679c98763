import os
import socket
import threading
import time

import numpy as np
import psutil
import pytest
import torch

import lanes
from lanes.sweeps.running import cluster

distributed = pytest.importorskip("distributed")

SHARPNESS = 1.5


def bump(z):
    return torch.exp(-SHARPNESS * z * z)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as local,
        distributed.Client(local, set_as_default=False, timeout=300) as connected,
    ):
        yield connected


def test_a_cluster_gives_the_numbers_of_threads(client, sweep, assert_same):
    lanes.register_activation("Bump", bump)
    x = np.random.default_rng(0).uniform(size=(60, 3))
    sets = [
        lanes.make_data(x, x.prod(1)),
        lanes.load_data("y = a*b", samples=60),
        lanes.load_data("xor", samples=60),
    ]
    grid = {"data": sets, "model": ["ReLU-Sine(D)", "Bump-Own(D)"], "seeds": 3}
    grid["define"] = "Own = z*tanh(a*z), a = 1"
    remote = sweep(**grid, scheduler=client.scheduler.address, threads=None)
    assert remote.attrs["runs_trained"] == 18
    assert_same(remote, sweep(**grid, store=False))
    assert sweep(**grid).attrs["runs_trained"] == 0

    lanes.register_activation("Bump", lambda z: bump(2 * z))
    grid = {"model": "Bump(B)", "samples": 60, "training_share": 0.5, "squares": True}
    assert_same(sweep(**grid, scheduler=client), sweep(**grid, store=False))


def test_cancelling_frees_the_workers(client, sweep):
    cancel = threading.Event()

    def cancel_once_training(_):
        if all(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
            cancel.set()

    endless = {"epochs": 1_000_000, "patience": 0, "seeds": 4}
    results = sweep(**endless, scheduler=client, cancel=cancel, progress=cancel_once_training)
    assert (results["status"] == "missing").all()
    deadline = time.monotonic() + 120
    while any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_killed_worker_changes_nothing(client, sweep, assert_same):
    pids, killed = client.run(os.getpid), []

    def kill_a_busy_worker(progress):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if progress.trained and busy and not killed:
            killed.append(progress.trained)
            psutil.Process(pids[busy[0]]).kill()

    grid = {"width": list(range(2, 34, 2)), "epochs": 20}
    remote = sweep(**grid, scheduler=client, progress=kill_a_busy_worker)
    assert 0 < killed[0] < remote.attrs["runs_trained"] == 32
    assert_same(remote, sweep(**grid, store=False))
    client.wait_for_workers(2, timeout=300)


def test_an_address_where_nothing_answers_is_named(sweep, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(lanes.LanesError, match=f"No Dask scheduler answers at '{address}'"):
            sweep(scheduler=address)
