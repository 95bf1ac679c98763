"""`lanes train`."""

import argparse
from typing import Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_errors, print_json, print_table
from lanes.cli.training_options import add_training_arguments, engine_options, training_settings
from lanes.utils.watching import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_training_arguments(parser)
    parser.add_argument(
        "--start", metavar="FILE", help="train this saved model further, with its own scaling"
    )
    parser.add_argument("--save", metavar="FILE", help="save the run with the lowest validation loss")
    add_figure_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = data_settings(args) | training_settings(args)
    check_output(args, args.save)
    start = None if args.start is None else lanes.load_model(args.start)
    check_figure_arguments(args)
    with progress_bar():
        result = lanes.train(**settings, **engine_options(args), start=start)

    (_print_document if args.json else _print_summary)(result)
    if args.save:
        lanes.save_model(result.model(), args.save)
        best = result.settings[result.best_run]
        note(f"Saved seed {best.seed} at learning rate {best.lr:g} to {args.save}.")
    if args.kind in ("predicted", "residuals"):
        draw_figure(args, lanes.prediction_errors(result.model(), result.settings[0].load_data()))
    else:
        draw_figure(args, result)


def _errors(result: "lanes.Result") -> dict[str, Any]:
    """Score the best run on a table's test rows."""
    from lanes.analysis.prediction_errors import accuracy_rows, error_rows, is_measured, splitting

    data = result.settings[0].load_data()
    return {
        "splitting": splitting(data),
        "errors": error_rows(lanes.prediction_errors(result.model(), data)) if is_measured(data) else [],
        "accuracies": accuracy_rows(result.model(), data) if data.columns and data.schema.classes else [],
    }


def _print_document(result: "lanes.Result") -> None:
    first = result.settings[0]
    document = {"data": first.data_name, "model": first.model, "width": first.width}
    for name in "parameters", "engine", "device", "note", "best_run":
        document[name] = getattr(result, name)
    runs = result.table().to_dict("records")
    print_json(document | {"train_seconds": result.seconds, "runs": runs} | _errors(result))


def _print_summary(result: "lanes.Result") -> None:
    first = result.settings[0]
    print(f"{first.model} on {first.data_name}: {result.parameters:,} parameters at width {first.width}")
    where = f"{result.engine} engine on {result.device}"
    print(f"{len(result.settings)} run(s) in {result.seconds:.2f} s, {where}\n")
    print_table(result.table().to_dict("records"))
    # The learning rate is chosen by mean validation loss. Stuck seeds lift a mean, hence the median too.
    rates = result.table().groupby("lr")
    rate = rates["validation_loss"].mean().idxmin(skipna=False)
    losses = rates.get_group(rate)["test_loss"]
    print(
        f"\nTest loss at learning rate {rate:g}: mean {losses.mean():.4g}, median {losses.median():.4g}, "
        f"from {losses.min():.4g} to {losses.max():.4g}"
    )
    if "psnr" in (chosen := rates.get_group(rate)):
        print(f"PSNR of the test pixels: median {chosen['psnr'].median():.2f} dB")
    if rows := (scores := _errors(result))["errors"] or scores["accuracies"]:
        kind, units = ("errors", ", in the target's units") if scores["errors"] else ("accuracy", "")
        print(f"\nTest {kind} of the run with the lowest validation loss{units}:")
        print_errors(rows, scores["splitting"])
