"""`lanes sweep`."""

import argparse
import importlib
import re
from contextlib import suppress
from typing import Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_json, print_table
from lanes.cli.training_options import add_store_arguments, add_training_arguments, training_settings
from lanes.utils.errors import LanesError, choose, keywords_of, quote
from lanes.utils.files import write_file

_ALWAYS_DIMENSIONS = ("data", "model", "width", "parameters", "lr")
_SHOWN = ("data", "name", "width", "parameters", "lr", "runs", "diverged")
_COMPARED = ("ratio", "ratio_low", "ratio_high", "p_value", "verdict", "baseline_parameters", "seeds_needed")
_CAVEATS = ("missing", "still_improving", "lr_at_edge", "definition")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser, many=True)
    add_training_arguments(parser, many=True)
    add_store_arguments(parser)
    parser.add_argument("--out", metavar="FILE", help="write all results to FILE.nc, or the runs to FILE.csv")
    parser.add_argument("--no-curves", action="store_true", help="leave the learning curves out of the file")
    add_figure_arguments(parser)
    add = parser.add_argument_group("comparison").add_argument
    add(
        "--against", nargs="+", metavar="BASELINE", help="one of the models, or settings as in optimiser=adam"
    )
    add(
        "--metric", default="test_loss", help="test_loss (the default), ood_loss, validation_loss or accuracy"
    )
    add("--one-split", action="store_false", dest="resplit", help="give all seeds one split of a table")
    add("--latex", metavar="FILE", help="write the table to FILE.tex")


def run(args: argparse.Namespace) -> None:
    from lanes.sweeps.comparison.metrics import METRICS
    from lanes.sweeps.export import RUNS_ARE_SAFE, SUFFIXES, save_results

    out, latex = check_output(args, args.out, SUFFIXES), check_output(args, args.latex, (".tex",))
    metric = choose("metric", args.metric, METRICS)
    settings = data_settings(args) | training_settings(args)
    for name, values in settings.items():
        if isinstance(values, list) and len(values) == 1 and name not in _ALWAYS_DIMENSIONS:
            settings[name] = values[0]
    against = _baseline(args.against, settings) if args.against else None
    check_figure_arguments(args)
    netcdf = out is not None and out.suffix.lower() == ".nc"
    if netcdf:
        importlib.import_module("h5netcdf")  # if it is missing, say so before the training
    curves = netcdf and not args.no_curves
    results = lanes.sweep(**keywords_of(lanes.sweep, vars(args)) | settings, curves=curves)
    for reason in results.attrs["skipped"].splitlines():
        note(f"Skipped: {reason}")
    if out is not None:
        save_results(results, out, against, metric)
    if latex is not None:
        write_file(latex, lanes.latex_table(results, against=against, metric=metric).encode(), RUNS_ARE_SAFE)

    rows, about = _configurations(results, against, metric)
    counts = {name: results.attrs[name] for name in ("runs_total", "runs_trained", "runs_cached")}
    if args.json:
        print_json(counts | {"store": results.attrs["store"], **about, "configurations": rows})
    else:
        # The remarks and notes say the rest in fewer columns.
        hidden = {*_CAVEATS, "seeds_needed"}
        print_table([{name: row[name] for name in row if name not in hidden} for row in rows], ["remarks"])
        note(
            "{runs_total:,} runs: {runs_trained:,} trained, {runs_cached:,} from the store.".format(**counts)
        )
    draw_figure(args, results)


def _baseline(given: list[str], settings: dict[str, Any]) -> dict[str, Any]:
    """The labels that `--against` gives. A slip is refused now, and not after the training."""
    from lanes.sweeps.comparison.baselines import baseline_labels
    from lanes.sweeps.labels import same_label

    labels = {}
    for text in given:
        setting = re.fullmatch(r"([a-z][a-z0-9_-]*)=(.*)", text)
        name, value = (setting[1].replace("-", "_"), setting[2]) if setting else ("model", text)
        swept = settings[name] if isinstance(settings.get(name), list) else []
        with suppress(ValueError):
            value = float(value) if swept and not isinstance(swept[0], str) else value
        found = [each for each in swept if same_label(name, each, value)]
        if not found or name in labels:
            raise LanesError(
                f"--against is {quote(text)}. Give one {name}, which --{name.replace('_', '-')} lists "
                "beside those to compare with it."
            )
        labels[name] = found[0]
    return baseline_labels(labels)


def _configurations(results: Any, against: Any, metric: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Each at its best learning rate, best first by validation loss, and what they were compared with."""
    from lanes.sweeps.comparison.caveats import footnotes
    from lanes.sweeps.comparison.leaderboard import leaderboard

    tables = {
        name: leaderboard(results, name, against if name == metric else None)
        for name in {"test_loss", "ood_loss", "accuracy", metric}
    }
    test, compared, about = tables["test_loss"], tables[metric], {}
    rows = test[[*_SHOWN, "mean_validation_loss"]].to_dataframe().rename(columns={"name": "model"})
    rows["mean_test_loss"], rows["median_test_loss"] = test["mean"].values, test["median"].values
    for name in ("ood_loss", "accuracy"):
        rows[f"median_{name}"] = tables[name]["median"].values
    if against is not None:
        rows = rows.assign(**{name: compared[name].values for name in _COMPARED})
        about = {name: compared.attrs[name] for name in ("against", "metric", "comparisons", "method")}
        note(about["method"] if compared["pairs"].any() else f"These runs have no {metric} to compare.")
    rows = rows.assign(**{name: compared[name].values for name in (*_CAVEATS, "remarks")})
    for text in footnotes(compared):
        note(text)
    rows["order"] = rows["data"].factorize()[0]
    ordered = rows.sort_values(["order", "mean_validation_loss"]).drop(columns="order")
    return ordered.to_dict("records"), about
