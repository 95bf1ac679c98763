"""docs/api.md is made from the docstrings. After changing one, run `python -m tests.test_reference`."""

import dataclasses
import inspect
import itertools
import re
from functools import cache
from pathlib import Path

import griffe
import pytest

import lanes
from lanes.declarations.kinds import Number, WholeNumber
from lanes.declarations.settings import SETTINGS

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
INTRODUCTION = """# API reference

Every name that `import lanes` gives. Bad input to any of them raises `LanesError`. *The user's units* are
those of the data as given, before any scaling. *Flat weights* are one vector with all of a model's weights
and running statistics, as from `LaneNet.vector`.

This page is generated from the docstrings by `python -m tests.test_reference`.
"""
CHAPTERS = {
    "Data sets": ["data"],
    "Models": ["models"],
    "Settings and training": ["training"],
    "Analysis": ["analysis"],
    "Elimination and discovery": ["elimination", "discovery"],
    "Search and scikit-learn": ["searching", "estimators"],
    "Sweeps": ["sweeps"],
    "Theory": ["theory"],
    "Figures and the explorer": ["plots", "explorer"],
    "Reports, benchmarks and errors": ["reproduce", "bench", "errors"],
}
CHAPTER_OF = {package: chapter for chapter, packages in CHAPTERS.items() for package in packages}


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
            return {name: setting_help(name) for name in SETTINGS}
        if not (own := self.section("parameters")) and self.source.is_class and self.source.resolved_bases:
            return Entry(self.name, self.thing, self.source.resolved_bases[-1]).meanings  # it inherits them
        return {each.name: each.description for each in itertools.chain(*own)}

    @property
    def result_meaning(self):
        return " ".join(each.description for each in itertools.chain(*self.section("returns")))


def setting_help(name):
    declared = SETTINGS[name]
    text = re.sub(r"'([^' ][^']*)'(?!\w)", r"`\1`", declared.help) + "."
    if isinstance(declared.kind, Number | WholeNumber) and name not in ("width", "depth"):
        text += " From {:,.10g} to {:,.10g}.".format(*declared.kind)
    elif titles := getattr(declared.kind, "titles", None):
        text += f" One of {', '.join(f'`{value!r}`' for value in titles)}."
    return text + (f" By default {declared.unset}." if declared.default is None else "")


def entries(name):
    """The name itself, then a class's public members."""
    thing = getattr(lanes, name)
    source = package()[thing.__module__.removeprefix("lanes.")].members[name]
    yield Entry(name, thing, source)
    for member, value in source.members.items() if inspect.isclass(thing) else ():
        if not member.startswith("_") and (value.is_function or "property" in value.labels):
            yield Entry(f"{name}.{member}", getattr(thing, member), value)


def one_line(text):
    return " ".join(text.split())


def markdown(entry):
    lines = [f"{'####' if '.' in entry.name else '###'} {entry.name}", ""]
    if entry.is_property:
        lines += [f"A property, of type `{entry.result}`.", ""]
    elif entry.thing is not lanes.LanesError:
        bare = [each.replace(annotation=each.empty, default=each.empty) for each in entry.arguments.values()]
        lines += [f"`{entry.name}{inspect.Signature(bare)}`", ""]
    for paragraph in "\n\n".join(entry.section("text")).split("\n\n"):
        lines += [one_line(paragraph), ""]
    for meaning, names in itertools.groupby(entry.arguments, entry.meanings.get):
        written = []
        for name in names:
            argument = entry.arguments[name]
            default = "" if argument.default is argument.empty else f" = {argument.default!r}"
            written.append(f"`{name}: {entry.source.parameters[argument.name].annotation}{default}`")
        lines.append(f"- {', '.join(written)}. {one_line(meaning)}")
    if entry.result and not entry.is_property:
        lines.append(f"- **Returns** `{entry.result}`. {one_line(entry.result_meaning)}")
    return "\n".join(lines).strip() + "\n"


def reference():
    names = {chapter: [] for chapter in CHAPTERS}
    for name in sorted(lanes.__all__, key=str.lower):
        names[CHAPTER_OF[getattr(lanes, name).__module__.split(".")[1]]].append(name)
    contents = "| Subject | Names |\n|---|---|\n"
    parts = []
    for chapter, members in names.items():
        links = [f"[`{name}`](#{name.lower()})" for name in members]
        contents += f"| {chapter} | {', '.join(links)} |\n"
        parts += [f"## {chapter}\n", *(markdown(entry) for name in members for entry in entries(name))]
    return "\n".join([INTRODUCTION, contents, *parts])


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


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run `python -m tests.test_reference`."


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
