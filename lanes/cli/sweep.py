"""`lanes sweep`."""

import argparse
import importlib
from typing import Any

from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.output import add_json_flag, note, print_json, print_table
from lanes.cli.store_options import add_running_arguments, noting_damage, running_options
from lanes.cli.training_options import add_training_arguments, training_settings

_ALWAYS_DIMENSIONS = ("data", "model", "width", "lr")
_SHOWN = ("data", "name", "width", "parameters", "lr", "runs", "diverged")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser, many=True)
    add_training_arguments(parser, many=True)
    add_running_arguments(parser)
    parser.add_argument("--out", metavar="FILE", help="write all results to FILE.nc, or the runs to FILE.csv")
    parser.add_argument("--no-curves", action="store_true", help="leave the learning curves out of the file")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.sweeps.export import SUFFIXES, save_results
    from lanes.sweeps.runner import sweep

    out = check_output(args, args.out, SUFFIXES)
    settings = data_settings(args) | training_settings(args)
    for name, values in settings.items():
        if isinstance(values, list) and len(values) == 1 and name not in _ALWAYS_DIMENSIONS:
            settings[name] = values[0]
    netcdf = out is not None and out.suffix.lower() == ".nc"
    if netcdf:
        importlib.import_module("h5netcdf")  # if it is missing, say so before the training
    with noting_damage():
        results = sweep(**settings, **running_options(args), curves=netcdf and not args.no_curves)
    for reason in results.attrs["skipped"].splitlines():
        note(f"Skipped: {reason}")
    if out is not None:
        save_results(results, out)

    counts = {name: results.attrs[name] for name in ("runs_total", "runs_trained", "runs_cached")}
    if args.json:
        print_json(counts | {"store": results.attrs["store"], "configurations": _configurations(results)})
    else:
        print_table(_configurations(results))
        note(
            "{runs_total:,} runs: {runs_trained:,} trained, {runs_cached:,} from the store.".format(**counts)
        )


def _configurations(results: Any) -> list[dict[str, Any]]:
    """Each at its best learning rate, and best first by validation loss within a data set."""
    from lanes.sweeps.standings import standings

    test = standings(results)
    rows = test[[*_SHOWN, "mean_validation_loss"]].to_dataframe().rename(columns={"name": "model"})
    rows["mean_test_loss"], rows["median_test_loss"] = test["mean"].values, test["median"].values
    for metric in ("ood_loss", "accuracy"):
        rows[f"median_{metric}"] = standings(results, metric)["median"].values
    rows["order"] = rows["data"].factorize()[0]
    return rows.sort_values(["order", "mean_validation_loss"]).drop(columns="order").to_dict("records")
