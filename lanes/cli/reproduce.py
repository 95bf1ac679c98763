"""`lanes reproduce`."""

import argparse

import lanes
from lanes.cli.output import note, print_json, print_table
from lanes.cli.training_options import add_define_argument, add_engine_arguments, add_store_arguments
from lanes.utils.errors import keywords_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--width", type=int, default=16, metavar="N", help="the widest rows to run (default 16)")
    add("--seeds", type=int, default=10, metavar="N", help="run seeds 0 to N-1 (default 10)")
    add("--data", nargs="+", metavar="NAME", help="data sets, real ones too (default: the nine synthetic)")
    add("--model", nargs="+", metavar="NAME", help="these models' rows of Appendix C, or your own models")
    add_define_argument(parser)
    add(
        "--parts",
        nargs="+",
        metavar="PART",
        help="of appendix, takeaways, lane-loss, fade, theory, real-data (default: all but the last, or with "
        "--data or --model the first)",
    )
    add("--dry-run", action="store_true", help="list the rows, what the store has, and the time expected")
    add("--out", default="reproduction.html", metavar="FILE", help="the report (default reproduction.html)")
    add("--results", metavar="FILE", help="the runs of appendix, takeaways and real-data, as .nc or .csv")
    add_store_arguments(parser)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> None:
    findings = lanes.run_reproduction(args.out, **keywords_of(lanes.run_reproduction, vars(args)))
    if args.json:
        print_json(findings)
    elif args.dry_run:
        print_table(findings["rows"], left=("data", "model", "settings"))
        print(
            f"\nThe store has {findings['stored']:,} of {findings['runs']:,} runs. The others take about "
            f"{findings['seconds'] / 60:,.0f} CPU minutes, or less as they stop early."
        )
    else:
        for part in findings["parts"].values():
            print(f"{part['title']}: {part['summary']}")
        note(f"Wrote {findings['report']}")
