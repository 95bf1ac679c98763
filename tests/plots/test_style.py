import math

import numpy as np
import pytest
from bokeh.embed import file_html
from bokeh.models import Range1d
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes.models.activations import activation, parse_definition
from lanes.plots.base import style


@given(st.lists(st.floats(), max_size=5))
def test_ranges_are_finite_and_hold_all_that_can_be_drawn(values):
    low, high = style.limits(values)
    assert -math.inf < low < high < math.inf
    assert all(low <= value <= high for value in values if abs(value) <= 1e100)
    low, high = style.log_limits(values, decades=200)
    assert 0 < low < high < math.inf
    assert all(low <= value <= high for value in values if 1e-100 <= value <= 1e100)


@pytest.mark.parametrize("kind", ["linear", "log", "diverging"])
@pytest.mark.parametrize("values", [[0, 0], [np.nan, np.inf], [1e300, 2, 0], [5]])
def test_colour_scales_survive_any_values(kind, values):
    scale = style.ColourScale(kind)
    drawn = scale.fit(values)
    assert (0 if kind == "log" else -math.inf) < scale.mapper.low < scale.mapper.high < math.inf
    assert np.isnan(drawn).tolist() == [not abs(value) < 1e38 for value in values]


@pytest.mark.parametrize("kind", ["linear", "log", "diverging"])
def test_text_is_white_on_dark_cells_only(kind):
    scale = style.ColourScale(kind)
    dark_light = [100, 1] if kind == "diverging" else [1, 100]  # viridis begins dark, and the other ends so
    assert scale.ink(scale.fit(dark_light)) == ["white", style.INK]


def test_lanes_have_their_activations_colours():
    assert style.lane_colour("2:Sine#3") == activation("Sine").colour
    assert style.lane_colour("ReLU+Sine") not in (activation("Sine").colour, activation("ReLU").colour)
    assert style.lane_colour("Forgotten") == parse_definition("Forgotten = z^3").colour


@pytest.mark.parametrize("text", ["$$x$$", "$$$x$$$", r"\(x\)", r"cost \[x\]"])
def test_names_are_not_typeset(text):
    assert "mathjax" not in file_html(style.figure(text, text, text), "cdn")
    assert style.plain(text).replace("\u2060", "") == text


def test_unchanged_bounds_keep_a_zoom():
    axis = Range1d()
    style.set_range(axis, (0, 5))
    axis.start = 2
    style.set_range(axis, (0, 5))
    assert axis.start == 2
    style.set_range(axis, (0, 6))
    assert (axis.start, axis.end) == (0, 6)


def test_numbers_are_short():
    texts = [style.number(value) for value in (0.012345, 1234.4, 1.234e-5, 2e12, math.nan)]
    assert texts == ["0.0123", "1234", "1.23e-5", "2e12", "not finite"]


@given(st.lists(st.text("ab", max_size=4).map(lambda end: "Patients in group " + end * 9), max_size=20))
def test_long_names_stay_apart(names):
    short = style.plain_apart(names, 16)
    assert len(set(short)) == len(set(names)) and all(len(name) <= 16 for name in short)


def test_a_confusion_matrix_shows_where_long_class_names_differ():
    classes = [f"Treatment of the patient group {end}" for end in ("north", "south")]
    data = lanes.make_data(np.arange(40.0)[:, None], classes * 20)
    figure = lanes.plot(lanes.confusion_matrix(lanes.Settings(data).build_model(), data))
    assert [label[-5:] for label in figure.xaxis[0].major_label_overrides.values()] == ["north", "south"]
