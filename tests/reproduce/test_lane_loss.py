import pytest

import lanes
from lanes.reproduce import fade, lane_loss
from lanes.reproduce.rows import Request


def test_the_section_compares_the_criteria_and_the_stages():
    running = {"store": False, "progress": False, "threads": 1}
    section = lane_loss.section(Request(4, 1, ("sin-times-sin", "sine"), running))
    rows = {(row["criterion"], row["alpha"]): row for row in section.findings["criteria"]}
    assert len(rows) == 7
    model = lane_loss.MODELS["sin-times-sin"]
    trained = lanes.train("sin-times-sin", model, width=4, seeds=1, lane_loss="variance")
    assert rows["variance", "scheduled"]["test loss"] == pytest.approx(trained.runs["test_loss"].item())
    (stages,) = section.findings["elimination"]
    assert stages["fine-tuned"] < stages["refitted"] < stages["deleted"]


def test_it_says_why_it_did_not_run():
    assert "Not run" in lane_loss.section(Request(data=("sine",))).summary


def test_the_fade_is_set_beside_the_uncut_network():
    running = {"store": False, "progress": False, "threads": 1}
    (row,) = fade.section(Request(4, 1, ("sin-plus-cos",), running)).findings["table"]
    plain, faded = (
        lanes.train("sin-plus-cos", lane_loss.CUT_MODEL, width=4, seeds=1, patience=0, lane_loss=each)
        for each in (None, "fade")
    )
    assert row["over uncut"] == pytest.approx((faded.runs["test_loss"] / plain.runs["test_loss"]).item())
    assert row["deletion changes"] == 0
