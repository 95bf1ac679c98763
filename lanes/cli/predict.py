"""`lanes predict`: a saved model's predictions for a table."""

import argparse
import io
import sys

import lanes
from lanes.cli.data_options import add_reading_arguments, reading_options
from lanes.cli.output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL_FILE", help="a file written by --save")
    parser.add_argument(
        "table", metavar="TABLE", help="CSV, TSV or a workbook with the inputs; - is standard input"
    )
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.add_argument(
        "--interval", type=float, metavar="SHARE", help="add a prediction interval, such as 0.9"
    )
    parser.add_argument(
        "--keep", nargs="+", default=(), metavar="COLUMN", help="copy these beside the predictions"
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from lanes.tables.export import frame_csv

    table = sys.stdin.buffer if args.table == "-" else args.table
    frame = lanes.predict(
        lanes.load_model(args.model),
        table,
        probabilities=args.probabilities,
        interval=args.interval,
        keep=args.keep,
        **reading_options(args),
    )
    if args.json:
        print_json(
            {"predictions": frame.to_dict("records"), "outside_training_range": frame.attrs["outside"]}
        )
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would pipe in a code page that lacks most names
    sys.stdout.write(frame_csv(frame))
