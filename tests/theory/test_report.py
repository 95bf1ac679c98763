import numpy as np
import pytest
from bokeh.embed import json_item
from bokeh.models import Plot

import lanes
from lanes.reproduce import theory
from lanes.reproduce.rows import Request


def test_the_papers_five_points(monkeypatch):
    def briefly(*given, **options):  # test_simulation.py holds longer chains to the theory
        return lanes.committee_simulation(*given, **options | {"sweeps": 4, "chains": 2})

    monkeypatch.setattr(theory, "committee_simulation", briefly)
    findings = theory.section(Request()).findings
    assert [point["ours"] for point in findings["points"]] == pytest.approx(
        [23.6, 34.0, 36.7, 6.10, 6.24], rel=0.005
    )
    assert findings["within_tolerance"] == 5


def test_zoom_frames_a_narrow_transition():
    found = lanes.committee_transition("ReLU", 100)
    figure = lanes.plot(lanes.committee_branches("ReLU", 100), quantity="delta", zoom=True)
    assert found.alpha_a - 1e-4 < figure.x_range.start < found.alpha_a
    assert found.alpha_c < figure.x_range.end < found.alpha_c + 1e-4
    assert found.jump < figure.y_range.end < 3 * found.jump
    with pytest.raises(lanes.LanesError, match="no transition"):
        lanes.plot(lanes.committee_branches("Identity", 2), zoom=True)


def test_every_result_draws():
    simulation = lanes.committee_simulation("Erf", 2, alpha=[5, 40], inputs=20, sweeps=20)
    figures = [
        lanes.plot(simulation),
        lanes.plot(simulation, "committee_overlap"),
        lanes.plot(lanes.committee_branches("Erf", "inf")),
        lanes.plot(lanes.committee_branches("ReLU-Erf", 2, alpha=[1, 5])),
        lanes.plot(lanes.committee_profile("Erf", 3, alpha=[30, 35, 40])),
        lanes.plot(lanes.committee_phases("Erf", [2, 3, "inf"])),
        lanes.plot(lanes.committee_phases("Identity")),
    ]
    for figure in figures:
        assert json_item(figure)
        for panel in figure.select({"type": Plot}):
            for axis in panel.x_range, panel.y_range:  # a range that was never set has no place to reset to
                assert axis.reset_start is not None and 0 < abs(axis.end - axis.start) < np.inf
