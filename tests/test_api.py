"""What the manual shows keeps working. Before a release, record it with `python -m tests.test_api`."""

import argparse
import dataclasses
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import lanes
from lanes.cli import COMMANDS, build_parser
from lanes.declarations.settings import SETTINGS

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


def shown():
    """The part of the API that the manual's pages name, apart from the reference."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.stem != "api")
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))
    words = set(re.findall(r"--[\w-]+|\w+", code))
    # By the manual's rules, each setting and each keyword for reading a table is a flag too.
    keywords = {
        *SETTINGS,
        *inspect.signature(lanes.read_data).parameters,
        *inspect.signature(lanes.make_data).parameters,
    }
    words |= {f"--{no}{name.replace('_', '-')}" for name in keywords for no in ("", "no-")}
    api = {}
    for name, found in current().items():
        if name.startswith("lanes "):
            api[name] = [flag for flag in found if (flag in words or flag[0] != "-") and flag != "--help"]
        elif name.rpartition(".")[2] in words:
            only_returned = dataclasses.is_dataclass(getattr(lanes, name, None)) and f"{name}(" not in code
            api[name] = [] if only_returned else found
    return api


def test_nothing_recorded_has_gone_or_changed():
    api = current()
    for name, recorded in json.loads(RECORD.read_text()).items():
        assert name in api
        assert set(recorded) <= set(api[name]), name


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


def test_compute_nodes_need_no_page_or_netcdf_library_and_no_thread_imports_dask(tmp_path):
    """Some releases of xarray import Dask for their first Dataset. Two threads would find it half made."""
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['panel', 'bokeh', 'h5netcdf', 'h5py', 'distributed', 'cuda']))\n"
        "import lanes\n"
        "lanes.discover, lanes.eliminate, lanes.committee_simulation, lanes.sweep\n"
        "before = set(sys.modules)\n"
        "results = lanes.sweep('max', 'ReLU', width=4, seeds=1, lr=0.01, epochs=1, store=sys.argv[1])\n"
        "assert not [name for name in set(sys.modules) - before if name.startswith('dask')]\n"
        "print(results.status.item())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "done"


if __name__ == "__main__":
    test_nothing_recorded_has_gone_or_changed()
    record = json.loads(RECORD.read_text())
    for name, found in shown().items():
        record[name] = list(dict.fromkeys([*record.get(name, []), *found]))
    lines = [f" {json.dumps(name)}: {json.dumps(found)}" for name, found in record.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
