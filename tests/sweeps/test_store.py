import errno
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.sweeps.store import folder as store_module
from lanes.sweeps.store import shard
from lanes.sweeps.store.keys import configuration_key, run_key
from lanes.sweeps.store.records import COLUMNS
from lanes.training import settings as settings_module
from lanes.utils.errors import DamagedShardWarning

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-v1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_first_format_still_opens(tmp_path, monkeypatch):
    store = lanes.Store(shutil.copytree(FIXTURE, tmp_path / "old"))
    runs = store.runs()
    assert runs["model"].values.tolist() == ["ReLU-Sine(D)"] * 2
    records = shard.Shard(store.shards()[0]).read(COLUMNS)
    described = json.loads(records["settings"][0])
    digest, activations = described.pop("data_digest"), described.pop("activations")

    run = lanes.Settings.from_dict(described)
    test = run.load_data().test
    predicted = run.build_model(records.take(np.array([1]))["weights"]).predict(test.x)
    assert ((predicted - test.y) ** 2).mean() == pytest.approx(runs["test_loss"].values[1], rel=1e-4)

    monkeypatch.setattr(settings_module, "NUMERICS_VERSION", 1)
    assert run.load_data().digest == digest
    today = configuration_key(run.to_dict(), digest, activations)
    assert [run_key(today, 0.01, seed) for seed in (0, 1)] == runs["key"].values.tolist()


def test_plain_xarray_opens_a_shard(sweep, store):
    results = sweep(threads=1)
    opened = xr.load_dataset(store.shards()[0])
    assert opened["status"].values.tolist() == ["done", "done"]
    assert json.loads(opened["settings"].values[0])["model"] == "ReLU-Sine(D)"
    np.testing.assert_array_equal(opened["test_loss"], results["test_loss"])
    np.testing.assert_array_equal(opened["validation_curve"], results["validation_curve"].values.ravel())


def test_a_killed_sweep_resumes_to_the_same_numbers(sweep, store, python, assert_same):
    grid = {"width": [4, 6, 8], "seeds": 3, "lr": 0.01, "epochs": 2}
    # The child hangs in its second job, so it is certain to be killed midway, and long after its first ended.
    child = python(f"""
import time, lanes
step = lanes.Training.step
lanes.Training.step = lambda self: step(self) if self.settings[0].width == 4 else time.sleep(1000)
lanes.sweep(**{grid!r}, store={str(store.path)!r}, threads=1, progress=False)
""")
    wait_until(store.shards)
    child.kill()
    child.wait()
    (store.path / "shards" / ".half-written.tmp").write_bytes(b"CDF\x02")
    resumed = sweep(**grid)
    assert (resumed.attrs["runs_cached"], resumed.attrs["runs_trained"]) == (3, 6)
    assert_same(resumed, sweep(**grid, store=False))


def test_two_processes_fill_one_store_while_it_is_compacted(sweep, store, python, assert_same, monkeypatch):
    widths = list(range(2, 42, 2))
    child = python(f"""
import lanes, lanes.sweeps.running.execution
lanes.sweeps.running.execution.FLUSH_SECONDS = 0
results = lanes.sweep(width={widths[:14]}, seeds=2, lr=0.01, epochs=2, store={str(store.path)!r}, threads=1)
print(int((results.status == "done").sum()), flush=True)
""")
    monkeypatch.setattr("lanes.sweeps.running.execution.FLUSH_SECONDS", 0)
    wait_until(store.shards)
    own = sweep(width=widths[6:], threads=1, progress=lambda _: lanes.Store(store.path).compact())
    assert (own["status"] == "done").all() and child.stdout.readline() == "28\n"
    stored = sweep(width=widths)
    assert stored.attrs["runs_cached"] == store.runs().sizes["run"] == 40
    assert_same(stored, sweep(width=widths, store=False))


def test_runs_that_another_process_stores_meanwhile_are_not_trained(sweep, store, monkeypatch):
    monkeypatch.setattr("lanes.sweeps.running.execution.FLUSH_SECONDS", 0)
    widths, other = list(range(2, 22, 2)), []

    def meanwhile(progress):
        if not other:
            other.append(sweep(width=widths))

    assert sweep(width=widths, threads=1, progress=meanwhile).attrs["runs_trained"] <= 4


def test_a_reader_follows_shards_that_are_merged_under_it(sweep, store, monkeypatch):
    for width in (4, 6, 8):
        sweep(width=width)
    opening, merged = store_module.Shard, []

    def merge_first(path):
        if not merged:
            merged.append(True)
            lanes.Store(store.path).compact()
        return opening(path)

    monkeypatch.setattr(store_module, "Shard", merge_first)
    assert sweep(width=[4, 6, 8]).attrs["runs_cached"] == 6


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-9] + b"overwrote"]
)
def test_a_damaged_shard_is_named_and_costs_no_other(sweep, store, assert_same, damage):
    sweep(width=4)
    (victim,) = store.shards()
    whole = sweep(width=[4, 6])
    victim.write_bytes(damage(victim.read_bytes()))
    with pytest.warns(DamagedShardWarning, match=victim.name):
        mended = sweep(width=[4, 6])
    assert (mended.attrs["runs_cached"], mended.attrs["runs_trained"]) == (2, 2)
    assert_same(mended, whole)
    store.compact()
    assert (store.path / "damaged" / victim.name).exists()
    assert sweep(width=[4, 6], store=store.path).attrs["runs_cached"] == 4


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_no_flipped_bit_changes_a_result_unnoticed(tmp_path, place, bit):
    (original,) = (FIXTURE / "shards").iterdir()
    content = bytearray(original.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (path := tmp_path / f"{place}-{bit}.nc").write_bytes(content)
    try:
        read = shard.Shard(path).read(COLUMNS)
    except (shard.DamagedShardError, LanesError):
        return
    for name, values in shard.Shard(original).read(COLUMNS).columns.items():
        np.testing.assert_array_equal(read[name], values)


def test_a_full_disk_is_named_and_costs_no_stored_run(sweep, store, monkeypatch):
    sweep(width=[4, 6])
    before = contents(store.path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for action in (lambda: sweep(width=8), store.compact, lambda: store.delete(width=4)):
            with pytest.raises(LanesError, match=f"{store.path.name}: No space left on device"):
                action()
        assert sweep(width=[4, 6]).attrs["runs_cached"] == 4
    assert contents(store.path) == before


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_write_that_breaks_off_leaves_nothing_behind(sweep, store):
    import resource

    sweep()
    before, limits = contents(store.path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(LanesError, match="Cannot write to the store"):
            sweep(width=8)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(store.path) == before


@pytest.mark.parametrize("where", ["marker", "shard"])
def test_a_newer_format_is_refused_untouched(sweep, store, monkeypatch, where):
    sweep()
    if where == "marker":
        (store.path / "lanes-store.json").write_text('{"format": 2}')
    else:
        with monkeypatch.context() as patch:
            patch.setattr(shard, "FORMAT", 2)
            shard.write_shard(store.path / "shards" / "z.nc", shard.Shard(store.shards()[0]).read(COLUMNS))
    before = contents(store.path)
    for action in (lambda: sweep(width=8), store.runs, store.compact, lambda: store.delete(everything=True)):
        with pytest.raises(LanesError, match="store format 2"):
            action()
    assert contents(store.path) == before


def test_compacting_keeps_every_number_and_drops_duplicates(sweep, store, monkeypatch):
    for width in (4, 6, 8):
        sweep(width=width)
    before = sweep(width=[4, 6, 8])
    weights = lanes.sweep_model(before, width=6, seed=1).vector()
    shutil.copy(store.shards()[0], store.path / "shards" / "copy.nc")
    store.compact()
    (merged,) = store.shards()
    assert xr.load_dataset(merged).sizes["run"] == 6
    xr.testing.assert_identical(sweep(width=[4, 6, 8]), before)
    monkeypatch.setattr(lanes.Training, "run", None)
    np.testing.assert_array_equal(lanes.sweep_model(before, width=6, seed=1).vector(), weights)


def test_a_crowd_of_small_shards_is_merged_after_a_sweep(sweep, store, monkeypatch):
    monkeypatch.setattr(store_module, "_CROWD", 2)
    for width in (4, 6, 8):
        sweep(width=width, threads=1)
    assert (len(store.shards()), store.runs().sizes["run"]) == (1, 6)


def test_listing_and_deleting_by_settings(sweep, store, monkeypatch):
    assert store.runs().sizes["run"] == 0
    assert not store.path.exists()
    sweep(["sine", "max"], ["ReLU(B)", "Sine(B)"])
    (notes := store.path / "notes.nc").write_text("the user's own file")
    assert store.runs(data="MAX", model="relu", seed=1).sizes["run"] == 1
    for unclear in ({}, {"everything": True, "width": 4}, {"colour": "red"}):
        with pytest.raises(LanesError):
            store.delete(**unclear)
    assert store.delete(data="max", model=["Sine(B)", "Tanh(B)"]) == 2
    assert sweep(["sine", "max"], ["ReLU(B)", "Sine(B)"]).attrs["runs_trained"] == 2

    monkeypatch.setattr(settings_module, "NUMERICS_VERSION", settings_module.NUMERICS_VERSION + 1)
    assert sweep(model="ReLU(B)").attrs["runs_trained"] == 2
    assert store.delete(stale=True) == 8
    assert store.delete(everything=True) == 2
    assert notes.exists() and not store.shards()


def test_typed_and_matched_runs_of_the_first_numerics_stay_readable_but_are_not_reused(
    store, sweep, monkeypatch
):
    def trained():
        return sweep(model=["ReLU(B)", "Mish(B)"], init=["default", "matched"]).attrs["runs_trained"]

    with monkeypatch.context() as earlier:
        for module in "store.keys", "running.job":
            earlier.setattr(f"lanes.sweeps.{module}.numerics_version", lambda settings: 1)
        assert trained() == 8
    assert trained() == 6
    assert store.runs().sizes["run"] == 14
    assert store.delete(stale=True) == 6


def test_a_file_is_no_store(tmp_path, sweep):
    (file := tmp_path / "file").write_text("")
    with pytest.raises(LanesError, match="is a file"):
        lanes.Store(file)
    with pytest.raises(LanesError, match="Cannot write to the store"):
        sweep(store=file / "below")
