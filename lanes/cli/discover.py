"""`lanes discover`."""

import argparse
from typing import TYPE_CHECKING, Any

import lanes
from lanes.cli.data_options import add_data_arguments, check_output, data_settings
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import note, print_json, print_table
from lanes.utils.text import shortened
from lanes.utils.watching import progress_bar

if TYPE_CHECKING:
    from lanes.discovery.output.result import Discovery


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--form", help='a formula of your own to fit, such as "a*x/(b + x)"')
    parser.add_argument(
        "--sigma", metavar="COLUMN", help="the column with each target value's standard error"
    )
    parser.add_argument("--seconds", type=float, default=20, help="the budget of work (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="seed of the search (default: 0)")
    parser.add_argument("--save", metavar="FILE", help="save the network that was found")
    add_figure_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.sigma and args.inputs and args.sigma not in args.inputs:
        args.inputs = [*args.inputs, args.sigma]  # or it would not be read
    data = lanes.Settings(**data_settings(args)).load_data()
    check_output(args, args.save)
    check_figure_arguments(args)
    with progress_bar():
        found = lanes.discover(data, form=args.form, sigma=args.sigma, seconds=args.seconds, seed=args.seed)

    (_print_document if args.json else _print_summary)(found)
    if args.save:
        lanes.save_model(found.model, args.save)
        note(f"Saved the network to {args.save}.")
    figures = {"formula_fit": found.fits, "rivals": found.parting}
    draw_figure(args, figures.get(str(args.kind).replace("-", "_"), found))


def _trade_off(found: "Discovery") -> list[dict[str, Any]]:
    columns = ["size", "parameters", "validation_loss", "formula"]
    return found.trade_off.to_dataframe().reset_index()[columns].to_dict("records")


def _print_document(found: "Discovery") -> None:
    print_json(
        {
            "formula": found.formula,
            "exact": found.exact,
            "verdict": found.verdict,
            "doubt": found.doubt,
            "parameters": found.parameters,
            "validation_loss": found.validation_loss,
            "unexplained": found.unexplained,
            "rmse": found.rmse,
            "noise": found.noise,
            "chi_squared": found.chi_squared,
            "constants": [constant._asdict() for constant in found.constants],
            "rivals": [rival._asdict() for rival in found.rivals],
            "form": found.form,
            "searched": found.searched and {"formula": found.searched.formula, "rmse": found.searched.rmse},
            "summary": found.summary,
            "latex": found.latex,
            "inputs": found.model.schema.inputs,
            "target": found.model.schema.target,
            "network": str(found.model.network),
            "size": found.size,
            "seconds": found.seconds,
            "finished": found.finished,
            "trade_off": _trade_off(found),
        }
    )


def _print_summary(found: "Discovery") -> None:
    print(f"{found}\n")
    print(f"Constants:        {', '.join(map(str, found.constants)) or 'none'}")
    print(f"RMS error:        {found.rmse:.4g}")
    print(f"Network:          {found.model.network}, {found.parameters:,} parameters")
    print(f"Validation loss:  {found.validation_loss:.4g}")
    print(f"LaTeX:            {found.latex}\n")
    if found.rivals:
        print("Rivals that fit about as well, and where to measure to tell them from the result:")
        rivals = [
            {
                "formula": shortened(each.formula, 60),
                "odds": each.odds,
                "rmse": each.rmse,
                "parts": each.where,
            }
            for each in found.rivals
        ]
        print_table(rivals, left=["formula", "parts"])
        print()
    print("The best network of each size:")
    rows = _trade_off(found)
    for row in rows:
        row["formula"] = shortened(row["formula"], 60)
    print_table(rows, left=["formula"])
