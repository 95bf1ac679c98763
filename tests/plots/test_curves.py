import numpy as np
import xarray as xr

import lanes
from lanes.plots.catalogue import make_plot
from lanes.plots.training.curves import MOST_POINTS


def test_every_run_is_drawn_and_the_best_picked_out():
    result = lanes.train("sine", width=4, samples=100, epochs=5, seeds=3, lr=0.01)
    plot, curves = make_plot(result.runs), result.runs["validation_curve"].values
    np.testing.assert_array_equal(plot.all_runs.data["loss"].reshape(3, 7)[:, :6], curves)
    np.testing.assert_array_equal(plot.picked.data["validation"], curves[result.best_run])
    assert [plot.nearest_run(4, loss) for loss in curves[:, 4]] == [0, 1, 2]
    assert plot.figure.y_range.start < curves.min() < curves.max() < plot.figure.y_range.end


def test_long_curves_are_thinned_and_keep_their_ends():
    runs = lanes.train("sine", width=2, samples=20, epochs=900, patience=0, seeds=1, lr=0.01).runs
    epochs = make_plot(runs).picked.data["epoch"]
    assert (len(epochs), epochs[0], epochs[-1]) == (MOST_POINTS, 0, 900)


def test_a_thousand_runs_are_a_band_and_a_few_lines():
    losses = np.random.default_rng(0).permutation(np.arange(1.0, 1001))[:, None] * [1, 0.5, 0.25]
    losses[100:, 2] = np.nan  # these have stopped
    curves = dict.fromkeys(("validation_curve", "train_curve"), (("run", "epoch"), losses))
    ends = {"validation_loss": ("run", losses[:, 1]), "status": ("run", ["done"] * 1000)}
    plot = make_plot(xr.Dataset(curves | ends, {"epoch": [0, 1, 2]}, {"plot": "curves", "run": 999}))
    assert plot.band.data["low"].tolist() == [51, 25.5, np.sort(losses[:100, 2])[5]]
    assert plot.band.data["high"][:2].tolist() == [950, 475]
    assert len(plot.all_runs.data["loss"]) == 20 * 4
    np.testing.assert_array_equal(plot.picked.data["validation"], losses[999])
