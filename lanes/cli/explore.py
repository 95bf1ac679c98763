"""`lanes explore`"""

import argparse

from lanes.explorer.hosting.limits import MEANINGS, Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free one from 5006")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--address", default="127.0.0.1", help="where to listen (default: this machine only)")
    parser.add_argument(
        "--origin",
        nargs="+",
        default=(),
        metavar="HOST[:PORT]",
        help="names by which visitors reach the page",
    )
    group = parser.add_argument_group("limits for visitors (also set by LANES_MAX_WIDTH and so on)")
    for name, meaning in MEANINGS.items():
        summary = f"{meaning} (default {getattr(Limits, name):,})"
        group.add_argument(f"--max-{name.replace('_', '-')}", type=int, metavar="N", help=summary)


def run(args: argparse.Namespace) -> None:
    from lanes.explorer.server import explore

    limits = {name: value for name in MEANINGS if (value := getattr(args, f"max_{name}")) is not None}
    explore(port=args.port, browser=not args.no_browser, address=args.address, origins=args.origin, **limits)
