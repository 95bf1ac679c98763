from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import lanes
from lanes.reproduce import rows, takeaways
from lanes.sweeps.running.runner import sweep_rows


@pytest.fixture(scope="module")
def quick_rows():
    return [replace(run, epochs=1, samples=20) for run in rows.takeaway_settings(12)]


@pytest.fixture(scope="module")
def frame(quick_rows):
    return sweep_rows(quick_rows, rows.LABELS, 2, progress=False, curves=False).isel(seed=[0, 1] * 3)


def judged(frame, losses):
    """The verdicts if every loss were 1, but for these, given seed by seed."""
    loss = xr.ones_like(frame["test_loss"])
    for (data, model), values in losses.items():
        loss[((frame["data"] == data) & (frame["model"] == model)).values] = np.resize(values, 6)
    found = takeaways.verdicts(frame.assign(test_loss=loss, ood_loss=loss))
    return {each["takeaway"]: each for each in found}


@pytest.mark.parametrize(
    ("losses", "ratio", "verdict"),
    [([0.1, 0.001], 0.01, "supported"), ([0.01, 4], 0.2, "undecided"), ([2, 8], 4, "contradicted")],
)
def test_a_verdict_follows_the_interval(frame, losses, ratio, verdict):
    claim = judged(frame, {("sine", "Sine(B)"): losses})["Sine is the best baseline on sine, in range"]
    assert (claim["ratio"], claim["verdict"]) == (pytest.approx(ratio), verdict)
    assert min(losses) * 0.999 <= claim["low"] < ratio < claim["high"] <= max(losses) * 1.001


def test_mixtures_are_measured_against_their_own_ingredients(frame):
    found = judged(frame, {("max", "Tanh(B)"): 1e-4})
    assert found["Sequential models do poorly"]["ratio"] == pytest.approx(10 ** (4 / 12))  # 1 of 3 × 4 cells
    assert found["E and R do about as well as their best single activation"]["ratio"] == 1
    assert found["One lane model is satisfactory on every data set"]["ratio"] == pytest.approx(1e4)


def test_five_seeds_give_no_verdict(frame):
    assert {each["verdict"] for each in takeaways.verdicts(frame.isel(seed=slice(5)))} == {"undecided"}


def test_the_report_has_every_verdict(frame, quick_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(takeaways, "takeaway_settings", lambda width: quick_rows)
    found = lanes.run_reproduction(tmp_path / "r.html", parts="takeaways", seeds=2)["parts"]["takeaways"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert sum(found[name] for name in takeaways.VERDICTS) == 19
    assert all(claim["takeaway"] in page for claim in found["claims"])


def test_the_verdict_on_deleting_lanes():
    before = np.ones((2, 6))
    harmful = takeaways.deletion_verdict(before, before * [[1e2], [1e4]])
    assert (harmful["ratio"], harmful["verdict"]) == (pytest.approx(1e3), "supported")
    assert takeaways.deletion_verdict(before, 2 * before)["verdict"] == "contradicted"
