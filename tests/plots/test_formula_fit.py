import numpy as np
from bokeh.models import LogScale

import lanes
from lanes.plots.catalogue import make_plot


def test_each_size_is_drawn_over_the_data_with_its_residuals():
    x = np.geomspace(1e-3, 1e3, 30)
    found = lanes.discover(lanes.make_data(x[:, None], 3 * x**2, names=["r"]), sigma=0.5, seconds=3600)
    plot = make_plot(found.fits)
    rows, curve = plot.rows.data, plot.curve.data
    np.testing.assert_allclose(np.sort(rows["x"]), x)
    np.testing.assert_allclose(curve["y"], 3 * curve["x"] ** 2)
    np.testing.assert_allclose(rows["high"] - rows["low"], 1)
    assert isinstance(plot.above.x_scale, LogScale)
    assert (plot.below.xaxis[0].axis_label, plot.below.yaxis[0].axis_label) == ("r", "residual / sigma")

    plot.update(found.fits.sel(size=1))
    np.testing.assert_allclose(plot.rows.data["residual"], (rows["y"] - np.mean(3 * x**2)) / 0.5)


def test_several_inputs_are_drawn_against_the_formulas_value():
    plot = make_plot(lanes.discover("multiplication", seconds=3600).fits)
    np.testing.assert_allclose(plot.rows.data["x"], plot.rows.data["y"])
    assert plot.below.xaxis[0].axis_label == "value of the formula"
