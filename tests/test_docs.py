"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest

from lanes.cli import COMMANDS, build_parser
from lanes.plots.browser import find_chromium

ROOT = Path(__file__).parents[1]
every_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@every_page
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        if "save_figure" in block and not (find_chromium() or os.environ.get("CI")):
            continue
        exec(compile(block, page.name, "exec"), names)


@every_page
def test_no_python_escapes_those_tests(page):
    languages = re.findall(r"^ *```(.*)", page.read_text(encoding="utf-8"), re.M)[::2]
    assert not [name for name in languages if "py" in name.lower() and name != "python"]


@every_page
def test_commands_are_spelled_as_the_program_takes_them(page):
    for block in blocks(page, "sh|bash|console"):
        for line in re.findall(r"^(?:\$ )?lanes (.*)", block.replace("\\\n", " "), re.M):
            words = list(takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True)))
            assert words[0] in COMMANDS
            build_parser(words[0]).parse_args(words)


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            text = target.read_text(encoding="utf-8")
            headings = [re.sub(r"[^\w -]", "", h).lower() for h in re.findall(r"^#+ (.*)", text, re.M)]
            assert anchor in [h.replace(" ", "-") for h in headings] + re.findall(r"^::: (.*)", text, re.M), (
                link
            )
