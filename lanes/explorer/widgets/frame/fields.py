"""What each control shows, and what a change to one does. A setting's follows from its declaration."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from lanes.data.catalogue import SOURCES, find_source
from lanes.data.dataset import Data
from lanes.declarations.kinds import Choice, Switch, WholeNumber
from lanes.declarations.settings import DEFAULTS, SAMPLING, SETTINGS
from lanes.explorer.state import editing
from lanes.explorer.state.values import READERS, assign, read_value, write_value
from lanes.explorer.state.visitor import VisitorState
from lanes.models.layouts import LAYOUTS
from lanes.training.engines.choice import DEVICES, ENGINES
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_int

Field = dict[str, Any]

RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0)
SEED_COUNTS = (1, 10, 30, 100, 300, 1000)
PACES = (0, 30, 10, 3, 1)
_GROUPS = {
    "synthetic": "Functions",
    "plane": "Points in the plane",
    "picture": "Pictures",
    "real": "Real data",
}
_UPLOAD = "upload:"
_SHOWN = {"run": "Run shown", "pace": "Pace", "epoch": "Epoch", "view_range": "View range"}
_SWITCH = {False: "Off", True: "On"}
_IN_THE_BAR = ("data", "model", "define", "width", "depth", "seed")


def _field(
    name: str, label: str, value: object, hint: str, options: Mapping | None = None, **html: object
) -> Field:
    """`options` maps values to their labels. `html` has attributes of the element."""
    choices = None if options is None else [[write_value(key), text, None] for key, text in options.items()]
    shown = f"{value:.6g}" if isinstance(value, float) and options is None else write_value(value)
    field = {"name": name, "label": label, "value": shown, "hint": hint, "options": choices}
    return field | {"attributes": html}


def _setting(name: str, run: Settings, options: Mapping | None = None, **html: object) -> Field:
    declared = SETTINGS[name]
    return _field(name, declared.label, getattr(run, name), declared.help, options, **html)


def main_fields(state: VisitorState) -> list[Field]:
    """The controls that are always in view."""
    run, limits = state.setup.settings.resolved(), state.limits
    code = editing.layout_of(run)
    step = editing.name_of(run).width_step if code else 1
    layouts = {key: f"{layout.title} ({key})" for key, layout in LAYOUTS.items()}
    explained = [f"{title}: {LAYOUTS[key].summary}" for key, title in layouts.items()]
    rates = {rate: f"{rate:g}" for rate in sorted({*RATES, *run.protocol.learning_rates, run.lr or 1.0})}
    least_depth = LAYOUTS[code].least_depth if code else 1
    seeds = {number: f"seed {run.seed + number}" for number in range(state.setup.seeds)}
    return [
        _data_field(state),
        _field("layout", "Layout", code, "\n".join(["How the activations are arranged.", *explained]),
               layouts if code else layouts | {None: "Hand-built"}),
        _setting("width", run, type="number", min=step, max=limits.width, step=step, disabled=not code),
        _setting("depth", run, type="number", min=least_depth, max=limits.depth, disabled=not code),
        _setting("lr", run, rates),
        _seeds_field(state),
        _field("run", "Run shown", state.player.run, "The seed that the network and the maps show", seeds),
    ]  # fmt: skip


def _seeds_field(state: VisitorState) -> Field:
    most = state.limits.seeds
    hint = f"Runs from different random weights, up to {most:,}"
    field = _field("seeds", "Seeds", state.setup.seeds, hint, type="number", min=1, max=most)
    return field | ({"suggested": [count for count in SEED_COUNTS if count <= most]} if most >= 100 else {})


def _data_field(state: VisitorState) -> Field:
    data = state.setup.settings.data
    options = [[name, name, _GROUPS.get(source.group, "Other")] for name, source in SOURCES.items()]
    options += [[_UPLOAD + upload.name, upload.name, "Your own"] for upload in state.setup.uploads]
    if isinstance(data, Data):
        return _field("data", "Data set", _UPLOAD + data.name, "Your table") | {"options": options}
    options += [] if data in SOURCES else [[data, data, "Your own"]]
    return _field("data", "Data set", data, find_source(data).summary) | {"options": options}


def more_fields(state: VisitorState) -> dict[str, list[Field]]:
    """The controls that are tucked away, by heading. An empty one stands for the default."""
    setup, run = state.setup, state.setup.settings.resolved()
    groups: dict[str, list[Field]] = {"Training": [], "Data": []}
    for name, declared in SETTINGS.items():
        if name not in _IN_THE_BAR:
            field = _sampling_field(state, name) if name in SAMPLING else _training_field(state, name, run)
            groups.setdefault(declared.group, []).append(field)
    view, hint = state.viewport.view_range, "What maps show: low, high"
    groups["Data"].append(_field("view_range", "View range", view, hint, placeholder="automatic"))
    paces = {pace: f"{pace} epochs/s" if pace else "Full speed" for pace in (*PACES, state.player.pace)}
    groups["Computing"] = [
        _field("engine", "Engine", setup.engine, "", {name: name for name in ENGINES}),
        _field("device", "Device", setup.device, "", {name: name for name in DEVICES}),
        _field("pace", "Pace", state.player.pace, "Slow training down to watch it", paces),
    ]
    return groups


def _training_field(state: VisitorState, name: str, run: Settings) -> Field:
    idle = SETTINGS[name].is_idle(vars(run)) or (name == "double_softmax" and not _classifies(run.data))
    match SETTINGS[name].kind:
        case WholeNumber(low):
            most = getattr(state.limits, name, None)
            return _setting(name, run, type="number", min=low, max=most, disabled=idle)
        case Choice(titles):
            return _setting(name, run, titles, disabled=idle)
        case Switch():
            return _setting(name, run, _SWITCH, disabled=idle)
    # The bar has a menu of rates under the setting's own label.
    return _setting(name, run, disabled=idle) | ({"label": "Exact rate"} if name == "lr" else {})


def _classifies(data: str | Data) -> bool:
    return data.schema.task.classifies if isinstance(data, Data) else find_source(data).classification


def _sampling_field(state: VisitorState, name: str) -> Field:
    """What the data have by default is its placeholder."""
    given, usual = state.setup.settings, ""
    if (shown := state.player.fresh) and name == "samples":
        usual = str(sum(len(split.y) for key, split in shown.data.splits.items() if key != "ood"))
    elif shown and name in ("range", "ood_range"):
        usual = ", ".join(f"{end:.4g}" for end in getattr(shown.data, name) or ())
    options = ("seed",) if isinstance(given.data, Data) else find_source(given.data).options
    return _setting(name, given, placeholder=usual, disabled=name.removeprefix("data_") not in options)


def set_field(state: VisitorState, name: str, text: str) -> None:
    """Do what it means that the visitor gave this control this text."""
    setup, text, widest = state.setup, text.strip(), state.limits.width
    if name == "layout":
        setup.change(**editing.with_layout(setup.settings, text, widest))
    elif name == "data":
        setup.change(data=next((data for data in setup.uploads if _UPLOAD + data.name == text), text))
    elif name == "width":
        setup.change(**editing.with_width(setup.settings, _read(state, name, text), widest))
    elif name in _SHOWN:
        holder = state.holder(name)
        assign(holder, name, _SHOWN[name], text or write_value(holder.param[name].default))
    elif name in READERS:
        setup.change(**{name: DEFAULTS[name] if name in DEFAULTS and not text else _read(state, name, text)})
    else:
        raise LanesError("There is no such control. Reload the page.")


def _read(state: VisitorState, name: str, text: str) -> Any:
    """A refusal calls the control by its label, and quotes this server's limit rather than the library's."""
    fields = [*main_fields(state), *chain(*more_fields(state).values())]
    field = {field["name"]: field for field in fields}.get(name, {"label": name, "attributes": {}})
    value = read_value(field["label"], text, READERS[name])
    if field["attributes"].get("max") is not None:
        state.limits.require(name, value)
        checked_int(field["label"], value, 1, field["attributes"]["max"])
    return value
