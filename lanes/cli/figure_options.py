"""The flags that save a command's result as a figure."""

import argparse
from typing import Any

import lanes
from lanes.cli.output import note
from lanes.utils.errors import LanesError, choose


def add_figure_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--figure", metavar="FILE", help="draw the result to FILE.pdf, FILE.svg or FILE.png")
    parser.add_argument("--kind", help="the kind of figure (default: the result's own)")


def check_figure_arguments(args: argparse.Namespace) -> None:
    if args.figure is None:
        if args.kind:
            raise LanesError("--kind needs a file to draw to. Pass --figure FILE.")
        return
    from lanes.plots.catalogue import kinds
    from lanes.plots.export import check_figure

    if args.kind:
        choose("kind of plot", args.kind.replace("-", "_"), kinds())
    check_figure(args.figure)


def draw_figure(args: argparse.Namespace, result: Any, **options: Any) -> None:
    if args.figure is not None:
        lanes.save_figure(result, args.figure, args.kind, **options)
        note(f"Drew {args.figure}.")
