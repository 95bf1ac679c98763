"""`lanes theory`."""

import argparse
import contextlib
import math
import textwrap

import lanes
from lanes.cli.figure_options import add_figure_arguments, check_figure_arguments, draw_figure
from lanes.cli.output import print_json, print_table
from lanes.cli.training_options import add_define_argument

_COLUMNS = ("order", "alpha_a", "alpha_b", "alpha_c", "jump")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--activation", required=True, metavar="NAME", help="such as Erf, or ReLU-Erf for one lane of each"
    )
    parser.add_argument(
        "--units",
        required=True,
        nargs="+",
        metavar="K",
        help="hidden units: 1 to 100, or inf; for mixed lanes up to 8 in all, or one number for each lane",
    )
    add_define_argument(parser)
    add_figure_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_figure_arguments(args)
    sizes = [_number(text) for text in args.units]
    found = lanes.committee_transition(args.activation, sizes, define=args.define)
    if args.figure:
        draw_figure(args, lanes.committee_branches(args.activation, sizes, define=args.define))
    mixed = "lane" in found.dims
    names = ("lane", "units", *_COLUMNS) if mixed else _COLUMNS
    each = [found.sel(lane=lane) for lane in found.lane] if mixed else [found]
    rows = [{name: lane[name].item() for name in names} for lane in each]
    if args.json:
        # With mixed lanes the fields at the top are those of the lane that specialises first.
        first = min(rows, key=lambda row: (row["order"] == "none", row["alpha_b"]))
        units = found.attrs["K"] if isinstance(found.attrs["K"], int) else "inf"
        document = {"activation": found.attrs["activation"], "units": units}
        document |= {name: first[name] for name in _COLUMNS} | {"statement": found.attrs["statement"]}
        print_json(document | ({"lanes": rows} if mixed else {}))
        return
    if any(row["order"] != "none" for row in rows):
        print_table([{name: _cell(value) for name, value in row.items()} for row in rows])
        print()
    print(textwrap.fill(found.attrs["statement"], 100))


def _number(text: str) -> int | str:
    with contextlib.suppress(ValueError):
        return int(text)
    return text


def _cell(value: object) -> object:
    """Narrow transitions need more digits than a table usually has."""
    return f"{value:.9g}" if isinstance(value, float) and not math.isnan(value) else value
