"""The `lanes` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`.

They use the lazy names of `lanes`, or import inside `run`, so that `--help` answers at once.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from lanes import __version__
from lanes.utils.errors import DamagedShardWarning, LanesError

COMMANDS = {
    "explore": "serve the explorer",
    "train": "train a model over seeds and learning rates",
    "assess": "compare an activation with rivals over a fixed suite, and write a report",
    "search": "find the activations that suit some data, and give a model",
    "predict": "print a saved model's predictions for a table",
    "plot": "save a figure as PDF, SVG or PNG",
    "sweep": "train a grid of settings, skipping what the store holds",
    "store": "list, compact or delete stored results",
    "eliminate": "train, then keep one lane per module",
    "discover": "find the smallest lane network that fits, as a formula",
    "theory": "locate a committee machine's specialisation transition",
    "reproduce": "run the papers' experiments and write a report",
    "bench": "time the engines beside their peers",
    "doctor": "say which engines and devices work here, and what to install",
}


def build_parser(command: str | None) -> argparse.ArgumentParser:
    """The parser, with the arguments of `command` filled in."""
    parser = argparse.ArgumentParser("lanes", description="A lab for networks that mix activation functions.")
    parser.add_argument("--version", action="version", version=f"lanes {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # No abbreviations: a later flag would break the scripts that used them.
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == command:
            module = importlib.import_module(f"lanes.cli.{name}")
            module.add_arguments(subparser)
            if name not in ("explore", "plot"):  # which print no result
                subparser.add_argument(
                    "--json", action="store_true", help="print one JSON document, not a table"
                )
            subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack α, or a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser(argv[0] if argv else None).parse_args(argv)
    # Importing torch and Numba makes many objects that live to the end. Searching them for garbage, over
    # and over and once more at exit, would take a second. A server has real garbage, and keeps the default.
    atexit.register(gc.freeze)
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] if args.command == "explore" else 100_000)
    try:
        with warnings.catch_warnings():  # a warning is a plain note, without a line of our code
            warnings.simplefilter("default", DamagedShardWarning)
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LanesError, OSError) as error:
        print(f"lanes {args.command}: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:  # compute nodes often lack the page's and netCDF's libraries
        package = str(error.name).partition(".")[0]
        print(f"lanes {args.command}: This needs the package {package}. Install it.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"lanes {args.command}: interrupted", file=sys.stderr)
        return 130
    finally:
        gc.set_threshold(*thresholds)
    return 0
