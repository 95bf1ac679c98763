"""`lanes bench`."""

import argparse

from lanes.bench.runner import DEFAULT_SECTIONS, SECTIONS, run_benchmark
from lanes.cli.output import note, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--section",
        nargs="+",
        default=DEFAULT_SECTIONS,
        metavar="NAME",
        help=f"any of {', '.join(SECTIONS)} (default: {', '.join(DEFAULT_SECTIONS)}, and gpu if present)",
    )
    parser.add_argument(
        "--all", action="store_const", const=SECTIONS, dest="section", help="run every section"
    )
    parser.add_argument("--against", metavar="FOLDER", help="compare training with another checkout of lanes")
    parser.add_argument("--quick", action="store_true", help="take fewer and smaller measurements")


def run(args: argparse.Namespace) -> None:
    table = run_benchmark(
        args.section,
        quick=args.quick,
        against=args.against,
        progress=lambda section: note(f"Timing {section}…"),
    )
    figures = table.to_dict("records")
    if args.json:
        print_json({"machine": table.attrs["machine"], "figures": figures})
    else:
        print(table.attrs["machine"])
        print_table(figures)
