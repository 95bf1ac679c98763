"""`lanes eliminate`."""

import argparse
from typing import Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_json, print_table
from lanes.cli.training_options import add_training_arguments, engine_options, training_settings
from lanes.utils.watching import progress_bar

_FIELDS = {
    "trained": "before",
    "deleted": "deleted",
    "refitted": "refitted",
    "fine-tuned": "after",
    "control": "control",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_training_arguments(parser)
    group = parser.add_argument_group("elimination")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        "--keep",
        nargs="+",
        metavar="LANE",
        help="such as Sine, or 1:Sine 2:ReLU (default: by validation loss)",
    )
    choice.add_argument("--remove", nargs="+", metavar="LANE", help="remove these lanes, and keep all others")
    group.add_argument(
        "--tune-epochs", type=int, metavar="N", help="most epochs of fine-tuning (default: twice --epochs)"
    )
    group.add_argument(
        "--polish", type=int, default=10, metavar="N", help="Levenberg-Marquardt steps after it (default 10)"
    )
    group.add_argument("--no-control", action="store_true", help="do not train the uncut model further")
    parser.add_argument(
        "--save", metavar="FILE", help="save the smaller model with the lowest validation loss"
    )
    add_figure_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.elimination.stages import check_request
    from lanes.training.settings import sized_settings

    settings = data_settings(args) | training_settings(args)
    request = {"keep": args.keep, "remove": args.remove, "epochs": args.tune_epochs, "polish": args.polish}
    # Whatever can be refused is refused before the training, not after it.
    shared = {name: value for name, value in settings.items() if name not in ("lr", "seeds", "parameters")}
    check_request(sized_settings(shared, args.parameters).network(), **request)
    check_output(args, args.save)
    check_figure_arguments(args)
    with progress_bar():
        trained = lanes.train(**settings, **engine_options(args))
    with progress_bar():
        result = lanes.eliminate(trained, **request, control=not args.no_control, **engine_options(args))

    about = {name: result.runs.attrs[name] for name in ("data", "model")}
    if args.json:
        print_json(about | {"best_run": result.best_run, "runs": _rows(result)})
    else:
        _print_summary(result)
    if args.save:
        lanes.save_model(result.model(), args.save)
        seed, kept = result.runs["seed"].values[result.best_run], result.kept[result.best_run]
        note(f"Saved seed {seed}, cut to {', '.join(kept)}, to {args.save}.")
    draw_figure(args, result)


def _rows(result: "lanes.Elimination") -> list[dict[str, Any]]:
    rows = []
    for number, kept in enumerate(result.kept):
        run = result.runs.isel(run=number)
        row = {"seed": run["seed"].item(), "lr": run["lr"].item(), "kept": list(kept)}
        for name in ("parameters", "test_loss", "validation_loss", "ood_loss", "accuracy"):
            values = run[name].to_series()
            row |= {f"{name}_{field}": values.get(stage) for stage, field in _FIELDS.items()}
        rows.append(row)
    return rows


def _print_summary(result: "lanes.Elimination") -> None:
    runs, rows = result.runs, _rows(result)
    print(f"{runs.attrs['model']} on {runs.attrs['data']}, learning rate {rows[0]['lr']:g}. Test loss:\n")
    print_table(
        [
            {"seed": row["seed"], "kept": row["kept"]}
            | {stage: row[f"test_loss_{field}"] for stage, field in _FIELDS.items()}
            for row in rows
        ]
    )
    print("\nMedians over the seeds:\n")
    medians = runs[["parameters", "test_loss", "ood_loss", "accuracy"]].median("run", skipna=False)
    table = medians.to_dataframe().reset_index().astype({"parameters": int})
    print_table(table.to_dict("records"))
