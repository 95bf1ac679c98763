import sys

import pandas as pd
import pytest
import xarray as xr

import lanes

TINY = ("--seeds", 2, "--epochs", 1)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


def counts(outcome):
    return [outcome.json[f"runs_{name}"] for name in ("total", "trained", "cached")]


def test_sweep_trains_what_the_store_lacks(cli, tmp_path):
    grid = (
        "sweep",
        "--data",
        "sine",
        "addition",
        "--model",
        "ReLU(B)",
        "Sine(B)",
        *TINY,
        "--json",
        "--width",
        4,
    )
    assert counts(cli(*grid)) == [12, 12, 0]
    wider = cli(*grid, 8, "--out", tmp_path / "all.nc")
    assert counts(wider) == [24, 12, 12]
    saved = xr.load_dataset(tmp_path / "all.nc")
    assert saved["test_loss"].dims == ("data", "model", "width", "lr", "seed")
    first = wider.json["configurations"][0]
    runs = saved.sel({name: first[name] for name in ("data", "model", "width", "lr")})
    assert first["mean_test_loss"] == pytest.approx(runs["test_loss"].mean())
    assert first["mean_validation_loss"] == saved["validation_loss"].sel(data="sine").mean("seed").min()


def test_sweep_over_a_table_and_a_formula(cli, tmp_path):
    pd.DataFrame({"a": range(60), "b": [n * n for n in range(60)]}).to_csv(tmp_path / "mine.csv", index=False)
    data = ("--data", tmp_path / "mine.csv", "--formula", "x^2", "--lane-loss", "none", "weights")
    outcome = cli("sweep", *data, "--width", 4, "--lr", 0.01, *TINY, "--out", tmp_path / "runs.csv")
    assert outcome.status == 0, outcome.err
    assert "lane_loss=weights" in outcome.out
    assert "8 runs: 8 trained, 0 from the store" in outcome.err
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 8


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--out", "nowhere/all.nc"), "folder that exists"),
        (("--out", "all.txt"), ".nc or .csv"),
        (("--width", 7), "7"),
        (("--against", "Tanh(B)"), "which --model lists"),
        (("--latex", "table.txt"), ".tex"),
    ],
)
def test_sweep_refuses_before_training(cli, store, flags, message):
    outcome = cli("sweep", "--data", "sine", *TINY, *flags)
    assert (outcome.status, outcome.out, store.exists()) == (2, "", False)
    assert message in outcome.err


def test_store_lists_compacts_and_deletes(cli, store):
    assert cli("store", "--json").json["runs"] == 0
    for width in (4, 6, 8):
        cli("sweep", "--data", "addition", "--width", width, *TINY)
    (store / "shards" / "broken.nc").write_bytes(b"nonsense")
    listed = cli("store", "list", "--width", 4, 6, "--json")
    assert [(row["width"], row["runs"]) for row in listed.json["configurations"]] == [(4, 2), (6, 2)]
    assert listed.json["damaged"] == ["broken.nc"]
    assert "broken.nc is damaged" in cli("sweep", "--data", "addition", "--width", 4, *TINY).err
    assert cli("store", "compact", "--json").json["shards"] == 1
    assert cli("store", "delete").status == 2
    assert cli("store", "delete", "--width", 6, "--json").json["runs_deleted"] == 2
    assert "ReLU-Sine(D)" in cli("store", "--store", store).out
    assert cli("store", "delete", "--all", "--json").json["runs"] == 0


def test_a_missing_netcdf_library_is_named_before_any_training(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5netcdf", None)
    done = cli("sweep", "--data", "max", "--epochs", 1, "--store", tmp_path, "--out", tmp_path / "r.nc")
    assert done.status == 2 and "needs the package h5netcdf" in done.err
    assert not list(tmp_path.iterdir())


def test_sweep_compares_with_a_baseline(cli, tmp_path):
    grid = ("sweep", "--data", "max", "--samples", 60, "--model", "ReLU(B)", "Sine(B)", "--width", 4, 6)
    grid += ("--seeds", 3, "--epochs", 1, "--out", tmp_path / "all.nc")
    done = cli(*grid, "--against", "relu", "width=6", "--latex", tmp_path / "table.tex", "--json")
    assert (done.json["against"], done.json["comparisons"]) == ("ReLU(B) width=6", 3)
    summary = lanes.summarise(xr.load_dataset(tmp_path / "all.nc"), against={"model": "ReLU", "width": 6})
    for row in done.json["configurations"]:
        expected = summary.sel(data="max", model=row["model"], width=row["width"])
        assert (row["ratio"], row["verdict"]) == (
            pytest.approx(expected["ratio"].item()),
            expected["verdict"],
        )
    assert (tmp_path / "table.tex").read_text().count("baseline") == 1
    assert "baseline" in cli(*grid, "--against", "Sine(B)").out


def test_a_typed_activation_is_compared_at_equal_size(cli, tmp_path):
    models = (
        "--define",
        "Bump = z*exp(-a*z^2), a = 1",
        "--model",
        "bump",
        "ReLU-Sine(D)",
        "--against",
        "Bump",
    )
    for name in "runs.csv", "runs.nc":
        done = cli(
            "sweep",
            "--data",
            "max",
            "--samples",
            60,
            *models,
            "--parameters",
            200,
            *TINY,
            "--out",
            tmp_path / name,
            "--json",
        )
    rows = {row["model"]: (row["width"], row["verdict"]) for row in done.json["configurations"]}
    assert rows == {"Bump(B)": (11, "baseline"), "ReLU-Sine(D)": (16, "cannot tell")}
    assert set(pd.read_csv(tmp_path / "runs.csv")["width"]) == {11, 16}
    for start, runs in ("2", 0), ("1.0", 4):
        chosen = ("--model", "Bump", "--define", f"Bump = z * exp(-a * z**2), a = {start}")
        assert cli("store", "delete", *chosen, "--json").json["runs_deleted"] == runs
