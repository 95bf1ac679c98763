"""What each command hands to the browser. tests/browser/test_figures.py has the drawing itself."""

import json
from contextlib import nullcontext

import pytest

import lanes

TINY = ("--data", "max", "--samples", 60, "--width", 4, "--seeds", 2, "--epochs", 2)


@pytest.fixture(autouse=True)
def _no_browser(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lanes.plots.export.chromium", nullcontext)
    monkeypatch.setattr("lanes.plots.export._rendered", lambda item, *_: item.encode())


@pytest.mark.parametrize(
    ("command", "label"),
    [
        (("train", *TINY), "epoch"),
        (("train", *TINY, "--lane-loss", "weights", "--kind", "lane-shares"), "share"),
        (("sweep", *TINY), "test loss"),
        (("eliminate", *TINY, "--polish", 0), "refitted"),
        (("discover", "--formula", "2*x", "--samples", 60, "--seconds", 1), "validation"),
        (("theory", "--activation", "Erf", "--units", 2), "generalisation error"),
        (("plot", "committee_phases", "--set", "activation=Erf", "units=[2,3]"), "hidden units"),
    ],
    ids=lambda value: value[0],
)
def test_a_command_draws_its_result(cli, tmp_path, command, label):
    done = cli(*command, "--figure", "f.svg")
    assert done.status == 0, done.err
    assert label in json.dumps(json.loads((tmp_path / "f.svg").read_text()), ensure_ascii=False).lower()


def test_saved_results_are_drawn(cli, tmp_path):
    cli("sweep", *TINY, "--out", "r.nc")
    assert cli("plot", "r.nc", "--kind", "sweep_gradients", "--figure", "f.svg").status == 0
    assert "Sine" in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("train", *TINY, "--figure", "f.jpg"), ".pdf or .svg or .png"),
        (("train", *TINY, "--figure", "f.pdf", "--kind", "curvs"), "Did you mean 'curves'"),
        (("plot", "nothing.nc", "--figure", "f.pdf"), "Cannot read"),
        (("plot", "error_map", "--figure", "f.pdf"), "needs a file"),
        (("plot", "committee_phases", "--figure", "f.pdf"), "--set activation=VALUE"),
        (("plot", "committee_phases", "--figure", "f.pdf", "--set", "Erf"), "as in width=500"),
    ],
)
def test_slips_are_refused_before_any_work(cli, command, message):
    done = cli(*command)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_options_are_refused_for_what_is_drawn_already():
    figure = lanes.plot(lanes.committee_phases("Erf", [2]))
    with pytest.raises(lanes.LanesError, match="width applies to a result"):
        lanes.save_figure(figure, "f.pdf", width=300)
