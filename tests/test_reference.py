"""Every public name is in the reference, and its docstring covers each parameter and the result."""

import dataclasses
import inspect
import itertools
import re
from functools import cache
from pathlib import Path

import griffe
import pytest

import lanes
from lanes.declarations.settings import SETTINGS

ROOT = Path(__file__).parents[1]


@cache
def package():
    """Read from the source, which has annotations as they are written, on any Python."""
    return griffe.load("lanes", search_paths=[ROOT], docstring_parser="numpy")


@dataclasses.dataclass
class Entry:
    """A public function, class, method or property."""

    name: str
    thing: object
    source: griffe.Object

    @property
    def is_property(self):
        return not callable(self.thing)

    @property
    def arguments(self):
        """By name, with the stars of `*args` and `**keywords`."""
        if self.is_property or self.thing is lanes.LanesError:
            return {}
        found = inspect.signature(self.thing).parameters.values()
        return {re.match(r"\**\w+", str(each))[0]: each for each in found if each.name != "self"}

    @property
    def result(self):
        """Its type, or None if it gives nothing or is a class."""
        written = self.source.annotation if self.is_property else getattr(self.source, "returns", None)
        return None if str(written) == "None" else str(written)

    def section(self, kind):
        sections = self.source.docstring.parse(warnings=False) if self.source.docstring else []
        return [each.value for each in sections if each.kind.value == kind]

    @property
    def meanings(self):
        if self.thing is lanes.Settings:
            return {name: declared.help for name, declared in SETTINGS.items()}
        if not (own := self.section("parameters")) and self.source.is_class and self.source.resolved_bases:
            return Entry(self.name, self.thing, self.source.resolved_bases[-1]).meanings  # it inherits them
        return {each.name: each.description for each in itertools.chain(*own)}

    @property
    def result_meaning(self):
        return " ".join(each.description for each in itertools.chain(*self.section("returns")))


def entries(name):
    """The name itself, then a class's public members."""
    thing = getattr(lanes, name)
    source = package()[thing.__module__.removeprefix("lanes.")].members[name]
    yield Entry(name, thing, source)
    for member, value in source.members.items() if inspect.isclass(thing) else ():
        if not member.startswith("_") and (value.is_function or "property" in value.labels):
            yield Entry(f"{name}.{member}", getattr(thing, member), value)


@pytest.mark.parametrize("name", lanes.__all__)
def test_each_parameter_and_result_is_documented(name):
    for entry in entries(name):
        assert entry.section("text"), f"{entry.name} has no summary"
        assert list(entry.meanings) == list(entry.arguments), entry.name
        assert all(entry.meanings.values()), entry.name
        assert entry.is_property or bool(entry.result_meaning) == bool(entry.result), entry.name


@pytest.mark.parametrize("name", sorted(set(lanes.__all__) - {"explorer_view"}))
def test_only_keywords_that_are_passed_on_may_be_of_any_type(name):
    """And `explorer_view`'s result: its type depends on where it runs, and a union would refuse both uses."""
    for entry in entries(name):
        named = [argument for argument in entry.arguments if not argument.startswith("*")]
        types = [entry.result, *(str(entry.source.parameters[argument].annotation) for argument in named)]
        assert "Any" not in types, entry.name


def test_the_reference_lists_every_name():
    listed = re.findall(r"^::: lanes\.(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == sorted(lanes.__all__)
