"""`lanes plot`: any figure, from saved results, a saved model or the theory."""

import argparse
import inspect
import json
from typing import Any

import lanes
from lanes.cli.data_options import add_data_arguments, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.utils.errors import LanesError, choose, quote
from lanes.utils.files import as_path

# The functions of `lanes` whose result can be drawn.
_FUNCTIONS = (
    *("error_map", "lane_contributions", "activation_gradients", "lane_ablation", "activation_histograms"),
    *("learnt_shapes", "confusion_matrix", "lane_images", "loss_landscape", "lane_curvature"),
    *("unit_contributions", "chosen_lanes", "prediction_errors"),
    *("committee_branches", "committee_phases", "committee_profile", "committee_simulation"),
    *("signal_propagation", "hermite_spectrum"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what", metavar="RESULTS.nc|FUNCTION", help=f"saved results, or: {', '.join(_FUNCTIONS)}"
    )
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="the model file, or results, that the function takes"
    )
    add_figure_arguments(parser)
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="keywords of the function or the figure, such as off=ReLU, units=[2,3], width=500 or dpi=600",
    )
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.figure is None:
        raise LanesError("There is no file to draw to. Pass --figure FILE.pdf, FILE.svg or FILE.png.")
    options = dict(map(_keyword, args.set))
    check_figure_arguments(args)
    if "." in args.what and args.file is None:
        draw_figure(args, _results(args.what), **options)
    else:
        draw_figure(args, _computed(args, options), **options)


def _computed(args: argparse.Namespace, options: dict[str, Any]) -> Any:
    """Takes the function's own keywords out of `options`."""
    name = choose("function", args.what.replace("-", "_"), _FUNCTIONS)
    function = getattr(lanes, name)
    parameters = inspect.signature(function).parameters
    given = {key: options.pop(key) for key in list(options) if key in parameters}
    if parameters.keys() & {"model", "trained"} and args.file is None:
        raise LanesError(f"{name} needs a file to look at. Name it after {name}.")
    if "trained" in parameters:
        given["trained"] = _results(args.file)
    if "model" in parameters:
        given["model"] = lanes.load_model(args.file)
    if "data" in parameters:
        given["data"] = lanes.Settings(**data_settings(args)).load_data()
    for key in (key for key, each in parameters.items() if each.default is each.empty and key not in given):
        raise LanesError(f"{name} needs {key}. Pass --set {key}=VALUE.")
    return function(**given)


def _results(path: str) -> Any:
    import xarray as xr

    try:
        return xr.load_dataset(as_path("The results", path), engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise LanesError(
            f"Cannot read {quote(path, 200)} as results. Give a .nc file from `lanes sweep --out`, or for a "
            "model file a function before it, as in `lanes plot error_map FILE`."
        ) from error


def _keyword(text: str) -> tuple[str, Any]:
    """A value is JSON, or else text."""
    name, equals, value = text.partition("=")
    if not equals or name in ("figure", "path", "kind", "args", "result"):
        raise LanesError(f"--set has {quote(text)}. Write a keyword and its value, as in width=500.")
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), value
