"""A Griffe extension that lists the fields of `Settings` in the reference, from their declarations."""

import re
from typing import Any

import griffe

from lanes.declarations.kinds import Number, WholeNumber
from lanes.declarations.settings import SETTINGS


class SettingsTable(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **context: Any) -> None:
        """Let the signature show each default, and not the whole declaration."""
        if attr.parent and attr.parent.name == "SettingFields" and attr.name in SETTINGS:
            attr.value = repr(SETTINGS[attr.name].default)

    def on_class_instance(self, *, cls: griffe.Class, **context: Any) -> None:
        if cls.name == "Settings" and cls.docstring:
            rows = [f"| `{name}` | {default(name)} | {meaning(name)} |" for name in SETTINGS]
            cls.docstring.value += "\n\n| Setting | Default | Meaning |\n|---|---|---|\n" + "\n".join(rows)


def default(name: str) -> str:
    declared = SETTINGS[name]
    return declared.unset if declared.default is None else f"`{declared.default!r}`"


def meaning(name: str) -> str:
    kind = SETTINGS[name].kind
    text = re.sub(r"'([^' ][^']*)'(?!\w)", r"`\1`", SETTINGS[name].help) + "."
    if isinstance(kind, Number | WholeNumber) and name not in ("width", "depth"):
        return text + " From {:,.10g} to {:,.10g}.".format(*kind)
    if titles := getattr(kind, "titles", None):
        return text + f" One of {', '.join(f'`{value!r}`' for value in titles)}."
    return text
