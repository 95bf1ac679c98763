"""Every setting of a run, with its default, limits, label and help.

Checks, flags, link fields, the page's controls, the store's keys and the reference all follow from here.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

from lanes.declarations.kinds import Choice, Interval, Kind, Number, Span, Switch, Text, WholeNumber

MAX_EPOCHS = 1_000_000
MAX_SAMPLES = 10_000_000
MAX_SEED = 2**31 - 1
MAX_LANE_ALPHA = 1e9
MIN_RATE = 1e-30

Value = TypeVar("Value")
DataSet = TypeVar("DataSet")


@dataclass(frozen=True)
class Setting:
    """`unset` says what a default of None stands for. The setting has an effect only while the one named in
    `needs` has one of the values given there. `group` is its heading among flags and controls."""

    default: Any
    kind: Kind
    label: str
    help: str
    group: str
    unset: str
    needs: tuple[str, tuple[object, ...]] | None

    def check(self, name: str, value: object) -> Any:
        return None if value is None and self.default is None else self.kind.check(name, value)

    def is_idle(self, values: Mapping[str, object]) -> bool:
        """Whether it has no effect beside these other settings."""
        return self.needs is not None and values[self.needs[0]] not in self.needs[1]

    @property
    def summary(self) -> str:
        """The help, with the choices and the default."""
        choices = f": {', '.join(self.kind.names)}" if isinstance(self.kind, Choice) else ""
        default = self.unset if self.default is None else "off" if self.default is False else self.default
        return self.help + choices + ("" if default == "" else f" (default: {default})")


def setting(
    kind: Kind,
    label: str,
    help: str,
    *,
    default: Value,
    group: Literal["Model", "Training", "Lane-Loss", "Inputs", "Data"] = "Training",
    unset: str = "the data set's",
    needs: tuple[str, tuple[object, ...]] | None = None,
) -> Value:
    declared = Setting(default, kind, label, help, group, unset, needs)
    return field(default=default, metadata={"setting": declared})


LANE_LOSSES = ("weights", "contribution", "variance")
"""The criteria that add an entropy to the loss."""
FADE = "fade"
FADE_BOUNDS = "lanes.elimination.fade:Fade"
"""The `WeightBounds` that carry out a fade. They plug into the epoch loop by name, as they also use it."""
_LANE_LOSS = "lane_loss", LANE_LOSSES
DERIVED = ("squares", "products", "sines")
"""The kinds of derived inputs. Each is a switch."""
_WIDEST = 2**31  # `Network` has the real limits, which depend on the layout


# fmt: off
@dataclass(frozen=True)
class SettingFields(Generic[DataSet]):
    """The fields of `Settings`. Their order is that of a sweep's dimensions."""

    data: str | DataSet = setting(
        Text(), "Data set", "A name, a formula such as 'y = sin(x1)*x2', or a table",
        default="sine", group="Data")
    model: str = setting(
        Text(), "Model", "Activations and their layout, or a network such as '[ReLU:8 | Sine:4]'",
        default="ReLU-Sine(D)", group="Model")
    _: KW_ONLY
    define: str = setting(
        Text(), "Definitions", "The model's own activations, such as 'Swish = z*sigmoid(b*z), b = 1'",
        default="", group="Model")
    width: int = setting(
        WholeNumber(1, _WIDEST), "Width", "Units in a hidden layer, over all lanes",
        default=32, group="Model")
    depth: int | None = setting(
        WholeNumber(1, _WIDEST), "Depth", "Hidden layers",
        default=None, unset="2, and 4 in the DQL layout", group="Model")
    lr: float | None = setting(
        Number(MIN_RATE, 1e30), "Learning rate", "The size of a training step",
        default=None)
    seed: int = setting(
        WholeNumber(0, MAX_SEED), "Seed", "Draws the initial weights, the batch order and the R layout",
        default=0, group="Model")
    init: str = setting(
        Choice({"default": "Default", "matched": "Matched"}), "Initial weights",
        "The thesis's initial weights, or ones matched to each activation and to the data",
        default="default")
    epochs: int | None = setting(
        WholeNumber(1, MAX_EPOCHS), "Epochs", "The most passes over the data",
        default=None)
    patience: int | None = setting(
        WholeNumber(0, MAX_EPOCHS), "Patience", "Epochs without improvement before stopping; 0 never stops",
        default=None, unset="the data set's, or 0 with Lane-Loss or a cosine schedule")
    keep_last: bool = setting(
        Switch(), "Keep last epoch", "Never stop early, and keep the last weights rather than the best",
        default=False)
    batch_size: int | None = setting(
        WholeNumber(1, MAX_SAMPLES), "Batch size", "Samples in a step",
        default=None)
    optimiser: str = setting(
        Choice({"adam": "Adam", "adamw": "AdamW", "sgd": "SGD"}), "Optimiser", "The rule for a step",
        default="adam")
    momentum: float = setting(
        Number(0, 1), "Momentum", "The momentum of SGD",
        default=0.9, needs=("optimiser", ("sgd",)))
    weight_decay: float = setting(
        Number(0, 1e6), "Weight decay", "AdamW multiplies the weights, not the biases, by 1 − lr·this a step",
        default=0.01, needs=("optimiser", ("adamw",)))
    schedule: str = setting(
        Choice({"constant": "Constant", "cosine": "Cosine", "plateau": "Plateau"}), "Schedule",
        "How the learning rate falls",
        default="constant")
    l1: float = setting(
        Number(0, 1e6), "L1", "Penalty on the sum of absolute weights, without the biases",
        default=0.0)
    l2: float = setting(
        Number(0, 1e6), "L2", "Penalty on half the sum of squared weights, without the biases",
        default=0.0)
    lane_loss: str | None = setting(
        Choice({None: "Off", **{name: name.capitalize() for name in (*LANE_LOSSES, FADE)}}), "Criterion",
        "How each module is pushed to rely on one lane, which only fade makes it do",
        default=None, unset="none", group="Lane-Loss")
    lane_alpha: float = setting(
        Number(0, MAX_LANE_ALPHA), "Weight α", "Lane-Loss's weight in the first epoch",
        default=5e-5, group="Lane-Loss", needs=_LANE_LOSS)
    lane_alpha_growth: float = setting(
        Number(0.1, 10), "Growth of α", "That weight's factor each epoch, until it reaches 1e9",
        default=1.1, group="Lane-Loss", needs=_LANE_LOSS)
    batch_norm: bool | None = setting(
        Switch(), "Batch norm", "Normalise before each activation",
        default=None)
    double_softmax: bool = setting(
        Switch(), "Double softmax", "Apply softmax twice in the cross-entropy, as the thesis did",
        default=False)
    squares: bool = setting(
        Switch(), "Squares", "Also feed the network the square of each input",
        default=False, group="Inputs")
    products: bool = setting(
        Switch(), "Products", "Also feed it the product of each two inputs",
        default=False, group="Inputs")
    sines: bool = setting(
        Switch(), "Sines", "Also feed it the sine of each input",
        default=False, group="Inputs")
    training_share: float = setting(
        Number(0.001, 1), "Training share", "The share of the training samples that is used",
        default=1.0, group="Inputs")
    samples: int | None = setting(
        WholeNumber(10, MAX_SAMPLES), "Samples", "Training, validation and test samples together",
        default=None, group="Data")
    noise: float = setting(
        Number(0, 100), "Noise", "Noise on the target, as a share of its spread",
        default=0.0, group="Data")
    range: Interval | None = setting(
        Span(), "Training range", "Where inputs are drawn: low, high",
        default=None, group="Data")
    ood_range: Interval | None = setting(
        Span(), "OOD range", "Where inputs are drawn to test extrapolation: low, high",
        default=None, group="Data")
    data_seed: int = setting(
        WholeNumber(0, MAX_SEED), "Data seed", "Draws the samples, or splits a table",
        default=0, group="Data")
# fmt: on


SETTINGS: dict[str, Setting] = {each.name: each.metadata["setting"] for each in fields(SettingFields)}
DEFAULTS = {name: declared.default for name, declared in SETTINGS.items()}
SAMPLING = {name: DEFAULTS[name] for name in SETTINGS if SETTINGS[name].group == "Data" and name != "data"}
"""The settings that say how samples are drawn, each with its default."""
VARIANTS = {name: DEFAULTS[name] for name in SETTINGS if SETTINGS[name].group == "Inputs"}
"""Those that change what a run is given of any data set, likewise."""
