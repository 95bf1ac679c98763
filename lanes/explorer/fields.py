"""The controls, as one table of what each shows, and what a change to one does."""

from itertools import chain
from typing import Any

from lanes.data.catalogue import SOURCES, find_source
from lanes.data.dataset import Data
from lanes.declarations.settings import LANE_LOSSES
from lanes.declarations.settings import SETTINGS as DECLARED
from lanes.errors import LanesError, checked_int
from lanes.explorer import editing
from lanes.explorer.link import SETTINGS, SHOWN, TRAINING, Reader, read_value, write_value
from lanes.explorer.state import State
from lanes.models.layouts import LAYOUTS
from lanes.training.engines.choice import DEVICES, ENGINES
from lanes.training.settings import Settings

Field = dict[str, Any]

RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0)
SEED_COUNTS = (1, 10, 30, 100, 300, 1000)
PACES = (0, 30, 10, 3, 1)
_GROUPS = {"synthetic": "Functions", "plane": "Points in the plane", "real": "Real data"}
_UPLOAD = "upload:"
_DEFAULTS = Settings()


def _field(name: str, label: str, value: Any, hint: str, options: Any = None, **attributes: Any) -> Field:
    """`options` maps values to their labels. `attributes` go to the HTML element."""
    choices = None if options is None else [[write_value(key), text, None] for key, text in options.items()]
    shown = f"{value:.6g}" if isinstance(value, float) and options is None else write_value(value)
    field = {"name": name, "label": label, "value": shown, "hint": hint, "options": choices}
    return field | {"attributes": attributes}


def _whole(name: str, label: str, value: Any, hint: str, low: int, high: int | None, **more: Any) -> Field:
    return _field(name, label, value, hint, type="number", min=low, max=high, **more)


def main_fields(state: State) -> list[Field]:
    """The controls that are always in view."""
    run, limits = state.settings.resolved(), state.limits
    code = editing.layout_of(run)
    step = editing.name_of(run).width_step if code else 1
    layouts = {key: f"{layout.title} ({key})" for key, layout in LAYOUTS.items()}
    explained = [f"{title}: {LAYOUTS[key].summary}" for key, title in layouts.items()]
    rates = {rate: f"{rate:g}" for rate in sorted({*RATES, *run.protocol.learning_rates, run.lr or 1.0})}
    least_depth = LAYOUTS[code].least_depth if code else 1
    seeds = {number: f"seed {run.seed + number}" for number in range(state.seeds)}
    return [
        _data_field(state),
        _field("layout", "Layout", code, "\n".join(["How the activations are arranged.", *explained]),
               layouts if code else layouts | {None: "Hand-built"}),
        _whole("width", "Width", run.width, "Units in a hidden layer, over all lanes", step, limits.width,
               step=step, disabled=not code),
        _whole("depth", "Depth", run.depth, "Hidden layers", least_depth, limits.depth, disabled=not code),
        _field("lr", "Learning rate", run.lr, "The size of a training step", rates),
        _seeds_field(state),
        _field("run", "Run shown", state.run, "The seed that the network and the maps show", seeds),
    ]  # fmt: skip


def _seeds_field(state: State) -> Field:
    most = state.limits.seeds
    field = _whole(
        "seeds", "Seeds", state.seeds, f"Runs from different random weights, up to {most:,}", 1, most
    )
    return field | ({"suggested": [count for count in SEED_COUNTS if count <= most]} if most >= 100 else {})


def _data_field(state: State) -> Field:
    data = state.settings.data
    options = [[name, name, _GROUPS.get(source.group, "Other")] for name, source in SOURCES.items()]
    options += [[_UPLOAD + upload.name, upload.name, "Your own"] for upload in state.uploads]
    if isinstance(data, Data):
        return _field("data", "Data set", _UPLOAD + data.name, "Your table") | {"options": options}
    options += [] if data in SOURCES else [[data, data, "Your own"]]
    return _field("data", "Data set", data, find_source(data).summary) | {"options": options}


def more_fields(state: State) -> dict[str, list[Field]]:
    """The controls that are tucked away, by heading. An empty one stands for the default."""
    given, run, limits = state.settings, state.settings.resolved(), state.limits
    source = None if isinstance(run.data, Data) else find_source(run.data)
    classes = source.classification if source else isinstance(run.data, Data) and run.data.schema.classes
    data = state.snapshot.data if state.snapshot is not None and state.current else None
    no_lane_loss = run.lane_loss is None

    def sampling(name: str, label: str, hint: str, usual: Any = None) -> Field:
        applies = name.removeprefix("data_") in (source.options if source else ("seed",))
        ends = ", ".join(f"{end:.4g}" for end in usual) if isinstance(usual, tuple) else write_value(usual)
        return _field(name, label, getattr(given, name), hint, placeholder=ends, disabled=not applies)

    samples = data and len(data.train.y) + len(data.validation.y) + len(data.test.y)
    paces = {pace: f"{pace} epochs/s" if pace else "Full speed" for pace in (*PACES, state.pace)}
    return {
        "Training": [
            _whole("epochs", "Epochs", run.epochs, "The most passes over the data", 1, limits.epochs),
            _whole("patience", "Patience", run.patience, "Idle epochs before it stops; 0: never", 0, None),
            _whole("batch_size", "Batch size", run.batch_size, "Samples in a step", 1, None),
            _field("optimiser", "Optimiser", run.optimiser, "", _OPTIMISERS),
            _field("momentum", "Momentum", run.momentum, "Of SGD", disabled=run.optimiser != "sgd"),
            _field("weight_decay", "Weight decay", run.weight_decay, "Of AdamW",
                   disabled=run.optimiser != "adamw"),
            _field("lr", "Exact rate", run.lr, "Any learning rate"),
            _field("schedule", "Schedule", run.schedule, "How the learning rate falls",
                   _choices("schedule")),
            _field("init", "Initial weights", run.init, "Matched: scaled for each lane's activation",
                   _choices("init")),
            _field("l1", "L1", run.l1, "Penalty on the sum of absolute weights"),
            _field("l2", "L2", run.l2, "Penalty on half the sum of squared weights"),
            _field("batch_norm", "Batch norm", run.batch_norm, "Normalise before each activation", _SWITCH),
            _field("double_softmax", "Double softmax", run.double_softmax, "The thesis's cross-entropy",
                   _SWITCH, disabled=not classes),
        ],
        "Data": [
            sampling("samples", "Samples", "For training, validation and test together", samples),
            sampling("noise", "Noise", "As a share of the target's spread, such as 0.1"),
            sampling("data_seed", "Data seed", "Draws other samples"),
            sampling("range", "Training range", "Low, high: where inputs are drawn", data and data.range),
            sampling("ood_range", "OOD range", "Low, high: for extrapolation", data and data.ood_range),
            _field("view_range", "View range", state.view_range, "Low, high: what maps show",
                   placeholder="automatic"),
        ],
        "Lane-Loss": [
            _field("lane_loss", "Criterion", run.lane_loss, "Pushes each module to rely on one lane",
                   {None: "Off"} | _titled(LANE_LOSSES)),
            _field("lane_alpha", "Weight α", run.lane_alpha, "In the first epoch", disabled=no_lane_loss),
            _field("lane_alpha_growth", "Growth of α", run.lane_alpha_growth, "Its factor each epoch",
                   disabled=no_lane_loss),
        ],
        "Computing": [
            _field("engine", "Engine", state.engine, "", {name: name for name in ENGINES}),
            _field("device", "Device", state.device, "", {name: name for name in DEVICES}),
            _field("pace", "Pace", state.pace, "Slow training down to watch it", paces),
        ],
    }  # fmt: skip


_SWITCH = {False: "Off", True: "On"}
_OPTIMISERS = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}


def _choices(name: str) -> Any:
    return DECLARED[name].kind.titles  # type: ignore[union-attr]


def _titled(names: tuple[str, ...]) -> dict[str, str]:
    return {name: name.capitalize() for name in names}


def set_field(state: State, name: str, text: str) -> None:
    """Do what it means that the visitor gave this control this text."""
    text, widest = text.strip(), state.limits.width
    if name == "layout":
        state.change(**editing.with_layout(state.settings, text, widest))
    elif name == "data":
        state.change(data=next((data for data in state.uploads if _UPLOAD + data.name == text), text))
    elif name == "width":
        state.change(**editing.with_width(state.settings, _read(state, name, text, int), widest))
    elif name in ("run", "pace", "epoch", "view_range"):
        value = _read(state, name, text, SHOWN[name]) if text else type(state).param[name].default
        read_value(name, text, lambda _: setattr(state, name, value))
    elif name in TRAINING:
        state.change(**{name: _read(state, name, text, TRAINING[name])})
    elif name in SETTINGS:
        state.change(**{name: _read(state, name, text, SETTINGS[name]) if text else getattr(_DEFAULTS, name)})
    else:
        raise LanesError("There is no such control. Reload the page.")


def _read(state: State, name: str, text: str, read: Reader) -> Any:
    """A refusal calls the control by its label, and quotes this server's limit rather than the library's."""
    if name == "epoch":  # the slider's, many times a second
        return read_value("Epoch", text, read)
    fields = [*main_fields(state), *chain(*more_fields(state).values())]
    field = {field["name"]: field for field in fields}.get(name, {"label": name, "attributes": {}})
    value = read_value(field["label"], text, read)
    if field["attributes"].get("max") is not None:
        state.limits.require(name, value)
        checked_int(field["label"], value, 1, field["attributes"]["max"])
    return value
