"""The flags that say what to train, and where."""

import argparse
from typing import Any

from lanes.cli.setting_flags import add_setting_flag, given_flags
from lanes.declarations.settings import SETTINGS

# `--seeds` stands for the seed, and `--define` is repeated rather than given a list.
_SETTINGS = [
    name for name, each in SETTINGS.items() if each.group != "Data" and name not in ("seed", "define")
]


def add_training_arguments(parser: argparse.ArgumentParser, *, many: bool = False) -> None:
    """With `many`, flags take several values each, as in a sweep."""
    group = parser.add_argument_group("training")
    for name in _SETTINGS:
        add_setting_flag(group, name, many or name == "lr")
    add_define_argument(group)
    group.add_argument(
        "--parameters",
        type=int,
        nargs="+" if many else None,
        help="in place of --width: the width that comes nearest to this many parameters",
    )
    default = "10, or more for a large grid" if many else "10"
    group.add_argument("--seeds", type=int, metavar="N", help=f"run seeds 0 to N-1 (default {default})")
    add_engine_arguments(parser)


def add_define_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--define",
        action="append",
        metavar="TEXT",
        help="an activation of your own, such as 'Swish = z*sigmoid(b*z), b = 1'; may be repeated",
    )


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--engine", default="auto", help="auto (the default), fused or torch")
    group.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or mps")
    group.add_argument("--threads", type=int, metavar="N", help="CPU threads (default: all cores)")


def add_store_arguments(parser: argparse.ArgumentParser, *, scheduler: bool = True) -> None:
    add = parser.add_argument
    add("--store", metavar="FOLDER", help="the results folder (default: LANES_STORE, or your data directory)")
    if scheduler:
        add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster, not on threads")


def training_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `lanes.train`: the settings that the flags gave, with `lr` and `seeds`."""
    given = given_flags(args, [*_SETTINGS, "parameters", "seeds"])
    return given | ({"define": "; ".join(args.define)} if args.define else {})


def engine_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"engine": args.engine, "device": args.device, "threads": args.threads}
