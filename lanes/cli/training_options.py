"""The flags that say what to train, and where."""

import argparse
from typing import Any

# Setting: (type, help). The library checks the values, so that limits and messages stand in one place.
_SETTINGS: dict[str, tuple[type, str]] = {
    "model": (str, "a name such as 'ReLU-Sine(D)' (the default), or a network such as '[ReLU:8 | Sine:4]'"),
    "width": (int, "units of a hidden layer, across lanes (default 32)"),
    "parameters": (int, "in place of --width: the width that comes nearest to this many parameters"),
    "depth": (int, "hidden layers (default 2; DQL 4)"),
    "init": (str, "initial weights: default, or matched to each activation and to the data"),
    "epochs": (int, "most epochs (default: the data set's protocol)"),
    "patience": (int, "epochs without improvement before stopping; 0 never stops early"),
    "batch_size": (int, "samples a step (default: the data set's protocol)"),
    "optimiser": (str, "adam (the default), adamw or sgd"),
    "momentum": (float, "momentum of sgd (default 0.9)"),
    "weight_decay": (float, "decoupled weight decay of adamw (default 0.01)"),
    "schedule": (str, "how the learning rate changes: constant (the default), cosine or plateau"),
    "l1": (float, "weight of the penalty on the sum of absolute weights"),
    "l2": (float, "weight of the penalty on half the sum of squared weights"),
    "lane_loss": (str, "Lane-Loss criterion: weights, contribution, variance or none"),
    "lane_alpha": (float, "Lane-Loss weight in the first epoch (default 5e-5)"),
    "lane_alpha_growth": (float, "its factor each epoch (default 1.1); 1 keeps it constant"),
}
_SWITCHES = {
    "batch_norm": "normalise before each activation (default: the data set's protocol)",
    "double_softmax": "apply softmax twice in the cross-entropy, as the thesis did",
}


def add_training_arguments(parser: argparse.ArgumentParser, *, many: bool = False) -> None:
    """With `many`, flags take several values each, as in a sweep."""
    group = parser.add_argument_group("training")
    for name, (kind, summary) in _SETTINGS.items():
        group.add_argument(_flag(name), type=kind, nargs="+" if many else None, help=summary)
    add_define_argument(group)
    for name, summary in _SWITCHES.items():
        group.add_argument(_flag(name), action=argparse.BooleanOptionalAction, help=summary)
    group.add_argument(
        "--lr", type=float, nargs="+", help="learning rates (default: the data set's protocol)"
    )
    group.add_argument("--seeds", type=int, default=10, metavar="N", help="run seeds 0 to N-1 (default 10)")
    add_engine_arguments(parser)


def add_define_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--define",
        action="append",
        metavar="TEXT",
        help="an activation of your own, such as 'Swish = z*sigmoid(b*z), b = 1'; may be repeated",
    )


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--engine", default="auto", help="auto (the default), fused or torch")
    group.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or mps")
    group.add_argument("--threads", type=int, metavar="N", help="CPU threads (default: all cores)")


def training_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `lanes.train`: the settings that the flags gave, with `lr` and `seeds`."""
    names = (*_SETTINGS, *_SWITCHES, "lr", "seeds")
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    return given | ({"define": "; ".join(args.define)} if args.define else {})


def engine_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"engine": args.engine, "device": args.device, "threads": args.threads}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
