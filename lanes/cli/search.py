"""`lanes search`."""

import argparse
from typing import TYPE_CHECKING, Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_errors, print_json, print_table
from lanes.cli.setting_flags import given_flags
from lanes.cli.store_options import add_running_arguments, running_options
from lanes.cli.training_options import add_define_argument, add_engine_arguments
from lanes.utils.errors import LanesError, quote

if TYPE_CHECKING:
    from lanes.searching.result import Search

_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="DATA", help="a table, a data set's name or a formula")
    parser.add_argument(
        "--seconds", type=float, metavar="S", help="the budget, on one core (default 30, or 42 with --invent)"
    )
    parser.add_argument("--activations", nargs="+", metavar="NAME", help="those to try beside ReLU")
    add_define_argument(parser)
    parser.add_argument("--invent", action="store_true", help="evolve new activations for these data too")
    parser.add_argument("--extrapolate", action="store_true", help="choose by the outer training rows")
    parser.add_argument("--seed", type=int, metavar="N", help="draws the folds and seeds (default 0)")
    parser.add_argument("--save", metavar="FILE", help="save the model: the mean of the best few")
    add_figure_arguments(parser)
    add_running_arguments(parser)
    add_engine_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.source is not None and args.data is not None:
        raise LanesError(f"Both {quote(args.source)} and --data were given. Pass one of them.")
    if (args.source, args.data, args.formula) == (None, None, None):
        raise LanesError("No data was chosen. Name it first, as in `lanes search table.csv --target y`.")
    args.data = args.source or args.data
    data = lanes.Settings(**data_settings(args)).load_data()
    check_output(args, args.save)
    check_figure_arguments(args)
    if args.figure and data.schema.task.classifies:
        raise LanesError("--figure draws a regression's errors, but these data have classes. Leave it out.")
    given = given_flags(args, ["seconds", "activations", "define", "invent", "extrapolate", "seed"])
    found = lanes.search(data, **given, **running_options(args))

    if args.save:
        lanes.save_model(found.model, args.save)
    (_print_document if args.json else _print_summary)(found, data)
    if args.save:
        note(f"Saved the mean of {len(found.model.settings['mean_of'])} network(s) to {args.save}.")
    draw_figure(args, found.errors)


def _errors(found: "Search") -> list[dict[str, Any]]:
    from lanes.analysis.prediction_errors import error_rows

    return [] if found.errors is None else error_rows(found.errors)


def _print_document(found: "Search", data: "lanes.Data") -> None:
    from lanes.analysis.prediction_errors import accuracy_rows, splitting

    accuracies = accuracy_rows(found.model, data) if found.errors is None else []
    fields = "winner", "beats_relu", "ratio", "p_value", "summary", "accuracy", "finished", "seconds"
    print_json(
        {"data": data.name, "splitting": splitting(data), "accuracies": accuracies}
        | {
            name: getattr(found, name)
            for name in (*fields, "error_summary", "runs_trained", "runs_cached", "notes")
        }
        | {"invented": found.invented, "inventions": found.inventions}
        | {"ranking": found.ranking.reset_index().to_dict("records"), "errors": _errors(found)}
    )


def _print_summary(found: "Search", data: "lanes.Data") -> None:
    from lanes.analysis.prediction_errors import accuracy_rows, splitting

    print(f"{data.name}: {found.runs_trained:,} runs trained and {found.runs_cached:,} from the store\n")
    print_table(found.ranking.head(_SHOWN).reset_index().to_dict("records"), ("model", "round", "init"))
    print(f"\nCompare losses only within a round.\n{found.summary}\n")
    if found.errors is None:
        print("The model's accuracy:")
        print_errors(accuracy_rows(found.model, data), splitting(data))
    else:
        print("The model's test errors, in the target's units:")
        print_errors(_errors(found), splitting(data))
