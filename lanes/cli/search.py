"""`lanes search`."""

import argparse

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_errors, print_json, print_table
from lanes.cli.training_options import add_define_argument, add_engine_arguments, add_store_arguments
from lanes.utils.errors import LanesError, keywords_of, quote

_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", metavar="DATA", help="a table, a data set's name or a formula")
    add(
        "--seconds", type=float, metavar="S", help="the budget, on one core (default 30, or 42 with --invent)"
    )
    add("--activations", nargs="+", metavar="NAME", help="those to try beside ReLU")
    add_define_argument(parser)
    add("--invent", action="store_true", help="evolve new activations for these data too")
    add("--extrapolate", action="store_true", help="choose by the outer training rows")
    add("--seed", type=int, default=0, metavar="N", help="draws the folds and seeds (default 0)")
    add("--save", metavar="FILE", help="save the model: the mean of the best few")
    add_figure_arguments(parser)
    add_store_arguments(parser)
    add_engine_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.analysis.prediction_errors import accuracy_rows, error_rows, splitting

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
    found = lanes.search(data, **keywords_of(lanes.search, vars(args)))
    if args.save:
        lanes.save_model(found.model, args.save)

    errors = [] if found.errors is None else error_rows(found.errors)
    accuracies = [] if errors else accuracy_rows(found.model, data)
    ranking = found.ranking.reset_index().to_dict("records")
    if args.json:
        fields = {name: value for name, value in vars(found).items() if name not in ("settings", "model")}
        about = {"data": data.name, "splitting": splitting(data), "accuracies": accuracies}
        print_json(about | fields | {"ranking": ranking, "errors": errors})
    else:
        print(f"{data.name}: {found.runs_trained:,} runs trained and {found.runs_cached:,} from the store\n")
        print_table(ranking[:_SHOWN], ("model", "round", "init"))
        print(f"\nCompare losses only within a round.\n{found.summary}\n")
        print("The model's test errors, in the target's units:" if errors else "The model's accuracy:")
        print_errors(errors or accuracies, splitting(data))
    if args.save:
        note(f"Saved the mean of {len(found.model.settings['mean_of'])} network(s) to {args.save}.")
    draw_figure(args, found.errors)
