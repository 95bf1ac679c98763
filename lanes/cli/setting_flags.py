"""A flag for each declared setting. The library checks the values, so that limits stand in one place."""

import argparse
from collections.abc import Iterable
from typing import Any

from lanes.declarations.kinds import Number, Span, Switch, WholeNumber
from lanes.declarations.settings import SETTINGS


def add_setting_flag(group: argparse._ActionsContainer, name: str, many: bool = False) -> None:
    """With `many`, the flag takes several values, unless it is a switch or a range."""
    declared = SETTINGS[name]
    taking: dict[str, Any]
    match declared.kind:
        case Switch():
            taking = {"action": argparse.BooleanOptionalAction}
        case Span():
            taking = {"nargs": 2, "metavar": ("LO", "HI")}
        case kind:
            taking = {
                "type": int if isinstance(kind, WholeNumber) else float if isinstance(kind, Number) else str
            }
            taking["nargs"] = "+" if many else None
    group.add_argument(flag(name), help=declared.summary.replace("%", "%%"), **taking)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given_flags(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
