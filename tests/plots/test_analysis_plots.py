from dataclasses import replace

import numpy as np
import pytest
from bokeh.embed import file_html

import lanes
from lanes.models.activations import activation
from lanes.plots.catalogue import make_plot
from tests.analysis.subjects import data, model


def test_the_catalogue_finds_kinds_and_names_what_is_wrong():
    result = lanes.lane_contributions(model("circle"), data("circle"), resolution=4)
    assert lanes.plot(result, "Class-Contributions", width=300).width == 300
    for arguments, options, words in [
        ((result, "style"), {}, "Unknown kind of plot 'style'"),
        ((result, "error_mop"), {}, "Did you mean 'error_map'"),
        ((result, "landscape"), {}, "cannot be drawn as 'landscape'"),
        ((result,), {"center": False}, "Did you mean 'centre'"),
        ((result,), {"width": -5}, "width is -5"),
        ((result.output,), {}, "does not say how it is drawn"),
    ]:
        with pytest.raises(lanes.LanesError, match=words):
            lanes.plot(*arguments, **options)


def test_a_training_result_is_drawn_as_its_curves():
    result = lanes.train(data("sine"), width=4, seeds=2, epochs=1, engine="torch")
    assert lanes.plot(result).xaxis.axis_label.lower() == "epoch"


def test_the_error_map_lies_over_its_view():
    result = lanes.error_map(model(), data("sine"), view=((1, 3), (10, 30)), resolution=4)
    drawn = make_plot(result).map.data
    assert [drawn[name][0] for name in ("x", "dw", "y", "dh")] == [1, 2, 10, 20]
    np.testing.assert_allclose(drawn["image"][0], result.error, rtol=1e-6)


@pytest.mark.parametrize("size", [0, 1e-14, 1e-4, 1e3])
def test_bright_errors_are_large_beside_the_targets_variance(size):
    result = lanes.error_map(model(), data("sine"), resolution=4)
    result["error"] = result.error * 0 + size * np.linspace(0.1, 1, 4)
    plot, variance = make_plot(result), data("sine").train.y.var()
    low, high = plot.scale.mapper.low, plot.scale.mapper.high
    assert high == pytest.approx(max(variance, size), rel=1e-4)
    brightest = np.log(plot.map.data["image"][0].max() / low) / np.log(high / low)
    assert (brightest < 0.01) == ("rounding" in plot.notice.text) == (size < 1e-12)


def test_errors_below_the_colour_scale_keep_their_values():
    result = lanes.error_map(model(), data("sine"), resolution=4)
    result["error"] = result.error * 0 + np.logspace(-20, 4, 4)
    np.testing.assert_allclose(make_plot(result).map.data["image"][0], result.error, rtol=1e-6)


def test_contributions_are_drawn_beside_the_target_in_their_lanes_colours():
    result = lanes.lane_contributions(model(), data("sine"), resolution=4, off="ReLU")
    plot = make_plot(result)
    assert plot.maps.data["caption"] == ["target", "output", "ReLU (off)", "Sine"]
    assert plot.frames.data["colour"][3] == activation("Sine").colour
    sine = result.contribution.sel(lane="Sine")
    np.testing.assert_allclose(plot.maps.data["image"][3], sine - sine.mean(), atol=1e-6)
    np.testing.assert_allclose(make_plot(result, centre=False).maps.data["image"][3], sine, atol=1e-6)


def test_axes_and_errors_show_the_units_of_a_table():
    rows = [f"{n % 7}.5,{n % 5}.25,{n}.5" for n in range(40)]
    table = lanes.read_data("\n".join(["temp,time,yield", "°C,min,%", *rows]).encode())
    net = lanes.LaneNet(model().network, table.schema, seed=0)
    plane = lanes.plot(lanes.error_map(net, table, resolution=4))
    assert plane.xaxis.axis_label.startswith("temp (°C)")
    assert plane.yaxis.axis_label == "time (min)"
    assert lanes.plot(lanes.error_map(net, table, inputs="temp")).yaxis.axis_label == "yield (%)"
    errors = lanes.plot(lanes.prediction_errors(net, table))
    assert (errors.xaxis.axis_label, errors.title.text[-2:]) == ("measured yield (%)", " %")


def test_the_set_that_is_off_is_outlined():
    bars = make_plot(lanes.lane_ablation(model(), data("sine"), off=(0, 1))).bars.data
    assert bars["name"] == ["all lanes on", "ReLU off", "Sine off", "ReLU, Sine off"]
    assert [a != b for a, b in zip(bars["outline"], bars["colour"], strict=True)] == [False] * 3 + [True]


@pytest.mark.parametrize("kind", ["table", "circle", "bands", "digits"])
def test_users_names_are_never_typeset(kind):
    schema = data(kind).schema
    inputs, classes = (tuple(f"$${name}$$" for name in names) for names in (schema.inputs, schema.classes))
    named = replace(data(kind), schema=replace(schema, inputs=inputs, classes=classes, target=r"\(y\)"))
    net = lanes.LaneNet(model(kind).network, named.schema, seed=0)
    for analysis in lanes.error_map, lanes.lane_contributions:
        assert "mathjax" not in file_html(lanes.plot(analysis(net, named, resolution=4)), "cdn")


def test_the_confusion_matrix_has_actual_classes_down_and_draws_no_empty_cell():
    result = lanes.confusion_matrix(model("digits"), data("digits"))
    cells = make_plot(result).cells.data
    assert len(cells["text"]) == np.count_nonzero(result["count"])
    for row, column, text in zip(cells["row"], cells["column"], cells["text"], strict=True):
        assert result["count"].sel(actual=row, predicted=column) == int(text)
