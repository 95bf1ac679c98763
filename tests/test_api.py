"""The public API only grows. After adding to it, rewrite the record with `python -m tests.test_api`."""

import argparse
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import lanes
from lanes.cli import COMMANDS, build_parser

ROOT = Path(__file__).parents[1]
RECORD = Path(__file__).parent / "fixtures" / "api.json"


def arguments(function):
    """Each argument as `position:name=default`, with `*` for the position of a keyword."""
    written = []
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        place = "*" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else position
        written.append(f"{place}:{p.name}" + ("" if p.default is p.empty else f"={p.default!r}"))
    return written


def flags(parser, command):
    yield command, [flag for action in parser._actions for flag in action.option_strings or [action.dest]]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from flags(subparser, f"{command} {name}")


def current():
    api = {}
    for name in lanes.__all__:
        thing = getattr(lanes, name)
        api[name] = [] if thing is lanes.LanesError else arguments(thing)
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            own = not member.startswith("_") and not member.endswith("_request")  # scikit-learn adds those
            if own and (inspect.isroutine(value) or isinstance(value, property)):
                method = getattr(thing, member)
                api[f"{name}.{member}"] = arguments(method) if callable(method) else []
    for command in COMMANDS:
        parsers = dict(flags(build_parser(command), "lanes"))
        api |= {name: found for name, found in parsers.items() if name.split()[1:2] == [command]}
    return api


def test_nothing_recorded_has_gone_or_changed():
    api = current()
    for name, recorded in json.loads(RECORD.read_text()).items():
        assert name in api
        assert set(recorded) <= set(api[name]), name


def test_the_record_has_all_that_is_public():
    assert json.loads(RECORD.read_text()) == current()


def test_every_command_that_names_a_model_or_an_activation_takes_definitions():
    naming = [found for found in current().values() if {"--model", "--activation"} & set(found)]
    assert len(naming) >= 6 and all("--define" in found for found in naming)


def test_a_type_checker_sees_the_real_type_of_every_name(tmp_path):
    """Other libraries are left unread, which would take a minute."""
    lines = ["import lanes", *(f"reveal_type(lanes.{name})" for name in lanes.__all__)]
    lines += [
        "reveal_type(lanes.train().model().network.lanes[0].widths)",
        "lanes.train(seeds=2.5)",
        "lanes.trian",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}\nno_site_packages = true\nignore_missing_imports = true\n"
        "incremental = false\n[mypy-lanes.*]\nignore_errors = true\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    *types, chained = re.findall(r'Revealed type is "(.*)"', done.stdout)
    for name, revealed in zip(lanes.__all__, types, strict=True):
        thing = getattr(lanes, name)
        assert revealed.startswith("def ("), name
        assert not inspect.isclass(thing) or revealed.endswith(f"-> {thing.__module__}.{name}")
    assert chained.replace("builtins.", "") == "tuple[int, ...]"
    assert re.findall(r"error: .*\[([\w-]+)\]$", done.stdout, re.M) == ["arg-type", "attr-defined"]


def test_no_name_is_also_a_modules():
    """Importing that module would put it in the name's place."""
    assert not set(lanes.__all__) & {module.name for module in pkgutil.iter_modules(lanes.__path__)}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "lanes", "--help"]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(command, capture_output=True, text=True).stderr))
    assert "lanes" in imported
    assert not imported & {"torch", "numpy", "numba", "pandas", "bokeh", "panel"}


def test_compute_nodes_need_no_page_or_netcdf_library(tmp_path):
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['panel', 'bokeh', 'h5netcdf', 'h5py', 'distributed', 'cuda']))\n"
        "import lanes\n"
        "lanes.discover, lanes.eliminate, lanes.committee_simulation\n"
        "results = lanes.sweep('max', 'ReLU', width=4, seeds=1, lr=0.01, epochs=1, store=sys.argv[1])\n"
        "print(results.status.item())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "done"


if __name__ == "__main__":
    test_nothing_recorded_has_gone_or_changed()
    lines = [f" {json.dumps(name)}: {json.dumps(found)}" for name, found in current().items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
