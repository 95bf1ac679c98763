"""The flags that say which data to use."""

import argparse
import os
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lanes
from lanes.cli.setting_flags import add_setting_flag, flag, given_flags
from lanes.declarations.settings import SAMPLING
from lanes.utils.errors import LanesError, quote
from lanes.utils.files import as_path, check_destination
from lanes.utils.values import listed_if_given

_TABLE_FLAGS = tomllib.loads(Path(__file__).with_name("table_flags.toml").read_text("utf-8"))
_READING, _CHOOSING = _TABLE_FLAGS["reading"], _TABLE_FLAGS["choosing"]


def add_data_arguments(parser: argparse.ArgumentParser, *, many: bool = False, sampling: bool = True) -> None:
    """With `many`, flags take several values each, as in a sweep. `sampling` adds `--noise` and the like."""
    several: dict[str, Any] = {"nargs": "+"} if many else {}
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data", metavar="NAME|FILE", help="a name such as sine or digits, a table, or a picture", **several
    )
    group.add_argument("--formula", metavar="EXPR", help="a target such as 'sin(x1)*x2^2'", **several)
    parser.set_defaults(**dict.fromkeys(SAMPLING))
    for name in SAMPLING if sampling else ():
        add_setting_flag(group, name, many)
    _add_flags(parser, "a table's columns", _CHOOSING)
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse lets only plain negative numbers be values, and takes -1e3, -pi and -x^2 for flags.
    parser._negative_number_matcher = re.compile(r"-[^-]")
    _add_flags(parser, "a table's format (found from its content unless given)", _READING)


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    return given_flags(args, _READING)


def data_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `Settings` that the flags gave. With `many`, all but the two ranges are lists."""
    from lanes.formulas.parser import parse_constant, parse_formula

    given = given_flags(args, SAMPLING)
    for name in given.keys() & {"range", "ood_range"}:
        given[name] = tuple(map(parse_constant, given[name]))
    named, formulas = listed_if_given(args.data), listed_if_given(args.formula)
    many = isinstance(args.data or args.formula, list)
    chosen = [*named, *(str(parse_formula(text)) for text in formulas)]
    if not chosen:
        raise LanesError(
            "No data was chosen. Pass --data NAME (such as sine or digits), --data FILE or --formula EXPR."
        )
    if len(chosen) > 1 and not many:
        raise LanesError("Both --data and --formula were given. Pass one of them.")

    files, options = list(filter(_is_file, named)), given_flags(args, _CHOOSING | _READING)
    if options and not files:
        raise LanesError(
            f"{flag(next(iter(options)))} applies to a table. Pass --data FILE, or leave it out."
        )
    if options.keys() & {"ood_share", "ood_side"} and "ood_column" not in options:
        raise LanesError("--ood-share and --ood-side need a column to hold out. Pass --ood-column COLUMN.")
    seeds = listed_if_given(given.pop("data_seed", 0)) if len(files) == len(chosen) else [0]
    if files and (foreign := sorted(given.keys() - {"data_seed"})):
        raise LanesError(
            f"{flag(foreign[0])} applies to named data sets and formulas, but {files[0]} is a table. "
            "Leave it out."
        )
    data = [
        item
        for text in chosen
        for item in (_tables(text, files, seeds, options) if text in files else [text])
    ]
    return {"data": data if many else data[0]} | given


def check_output(args: argparse.Namespace, path: str | None, suffixes: tuple[str, ...] = ()) -> Path | None:
    """The file to write, if one was named. It must not be a table that the command reads."""
    if path is None:
        return None
    output = check_destination(path, suffixes)
    for table in filter(_is_file, listed_if_given(args.data)):
        with suppress(OSError):  # one of the two does not exist
            if output.samefile(as_path("--data", table)):
                raise LanesError(f"Writing {quote(path, 200)} would destroy the data. Name another file.")
    return output


def _tables(path: str, paths: list[str], seeds: list[int], options: dict[str, Any]) -> list[Any]:
    """The file, split by each seed. Each gets a name of its own, since a sweep's results go by it."""

    name = _file_name(path) if [*map(_file_name, paths)].count(_file_name(path)) == 1 else path
    file = sys.stdin.buffer.read() if path == "-" else path
    return [
        lanes.read_data(file, name=f"{name} (split {seed})" if len(seeds) > 1 else name, seed=seed, **options)
        for seed in seeds
    ]


def _file_name(path: str) -> str:
    return "standard input" if path == "-" else Path(path).name or path


def _is_file(text: str) -> bool:
    """A data set's name wins over a file of that name, which `./` reaches."""
    from lanes.data.catalogue import FILE_SUFFIXES, SOURCES, is_formula

    if text.lower() in SOURCES:
        return False
    pathlike = text.lower().endswith(FILE_SUFFIXES) or (
        bool(re.search(r"[./\\]", text)) and not is_formula(text)
    )
    return text == "-" or pathlike or os.path.isfile(text)  # noqa: PTH113  Path's raises on a long formula


def _add_flags(parser: argparse.ArgumentParser, title: str, flags: dict[str, dict[str, Any]]) -> None:
    group = parser.add_argument_group(title)
    group.register("type", "int", int)
    group.register("type", "float", float)
    group.register("action", "switch", argparse.BooleanOptionalAction)
    for name, description in flags.items():
        group.add_argument(flag(name), **description)
