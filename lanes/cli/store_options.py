"""The flags that say where runs are kept and where they train."""

import argparse
from typing import Any

from lanes.cli.training_options import engine_options


def add_store_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store", metavar="FOLDER", help="the results folder (default: LANES_STORE, or your data directory)"
    )


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_flag(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster, not on threads")


def running_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `lanes.sweep`."""
    return engine_options(args) | {"store": args.store, "scheduler": args.scheduler}
