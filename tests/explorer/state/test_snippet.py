"""The script that repeats a run."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lanes
from lanes.explorer.state.snippet import python_snippet
from tests.explorer.visiting import PLAIN, QUICK, run_until


@pytest.mark.parametrize(
    "shown", ["", "&epoch=2&off=1&run=1", "&engine=torch&l2=0.01&noise=0.2&range=0,3&seed=5"]
)
def test_the_snippet_repeats_the_run(open_page, shown):
    snapshot = run_until(open_page(QUICK + PLAIN + shown)).state.player.snapshot
    exec(python_snippet(snapshot), names := {})
    np.testing.assert_array_equal(names["model"].vector(), snapshot.weights)


def test_the_snippet_reads_an_upload_as_it_was_read(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=["it's", "b", "c"]).to_csv(
        "t.csv", index=False
    )
    page = open_page(QUICK + PLAIN)
    data = lanes.read_data((tmp_path / "t.csv").read_bytes(), "it's", name="t.csv")
    page.state.setup.change(data=replace(data, reading={"target": "it's"}))  # as the Data tab records it
    snapshot = run_until(page).state.player.snapshot
    exec(python_snippet(snapshot), names := {})
    np.testing.assert_array_equal(names["model"].vector(), snapshot.weights)
