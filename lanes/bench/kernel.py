"""The fused engine against itself: threads, activations, awkward shapes, batch norm and Lane-Loss."""

import time

import numpy as np

from lanes.bench.figure import Figure
from lanes.bench.timing import DQL, bench_runs, engine_epoch, like_mnist, time_in_turns
from lanes.declarations.settings import FADE, LANE_LOSSES
from lanes.models.activations import BUILT_IN, PREDEFINED
from lanes.training.engines.hardware import available_cores
from lanes.training.loop import train


def measure(quick: bool) -> list[Figure]:
    parts = _threads, _activations, _typed, _shapes, _batch_norm, _lane_loss, _fade
    return [figure for part in parts for figure in part(quick)]


def _threads(quick: bool) -> list[Figure]:
    figures = []
    for width in (32, 128) if available_cores() > 1 else ():
        contenders = {n: engine_epoch(bench_runs(width=width), threads=n) for n in (1, 2)}
        seconds = time_in_turns(
            contenders, quick, turns=40
        )  # a virtual machine has two whole cores only at times
        figures.append(Figure(f"width {width}: two cores against one", seconds[1] / seconds[2], "×", 1.7))
    return figures


def _activations(quick: bool) -> list[Figure]:
    seconds = time_in_turns(
        {entry.name: engine_epoch(bench_runs(model=entry.name)) for entry in BUILT_IN}, quick
    )
    relu = seconds.pop("ReLU")
    return [Figure(f"{name}(B): cost over ReLU's", s / relu, "×", at_most=2) for name, s in seconds.items()]


def _typed(quick: bool) -> list[Figure]:
    """Each is compiled from its text, as a user's own is. Two of the five learn a parameter for each unit."""
    names = ["Sine", *(entry.name for entry in PREDEFINED)]
    seconds = time_in_turns({name: engine_epoch(bench_runs(model=name)) for name in names}, quick)
    sine = seconds.pop("Sine")
    figures = [
        Figure(f"typed {name}(B): cost over Sine's", s / sine, "×", at_most=1.5)
        for name, s in seconds.items()
    ]
    started = time.perf_counter()  # also the starting value, so that no cache has this definition
    engine_epoch(bench_runs(model="New", define=f"New = z + sin(a*z)^2/a, a = {1 + started % 1}"))(0)
    waited = time.perf_counter() - started
    return [
        *figures,
        Figure("a new definition: from its text to its first epoch's end", waited, "s", at_most=2),
    ]


def _shapes(quick: bool) -> list[Figure]:
    """Compare each shape with ReLU-Sine(D) of as many parameters, interpolated between round widths."""
    regular = {str(width): bench_runs(width=width) for width in (8, 16, 32, 64, 128)}
    awkward = {f"width {width}": bench_runs(width=width) for width in (12, 24)}
    awkward["DQL at width 32"] = bench_runs(model=DQL)
    shapes = regular | awkward
    seconds = time_in_turns({name: engine_epoch(runs) for name, runs in shapes.items()}, quick)
    size = {name: runs[0].network().parameters for name, runs in shapes.items()}
    curve = [size[name] for name in regular], [seconds[name] for name in regular]
    return [
        Figure(
            f"{name}: cost over its arithmetic's",
            seconds[name] / np.interp(size[name], *curve),
            "×",
            None,
            1.25,
        )
        for name in awkward
    ]


def _batch_norm(quick: bool) -> list[Figure]:
    figures = []
    for name, data, width in (("digits", "digits", 32), ("MNIST's shape", like_mnist(640), 128)):
        runs = {
            on: bench_runs(data=data, model="ReLU(B)", width=width, batch_norm=on) for on in (False, True)
        }
        seconds = time_in_turns({on: engine_epoch(each) for on, each in runs.items()}, quick)
        label = f"{name} at width {width}: cost with batch norm over without"
        figures.append(Figure(label, seconds[True] / seconds[False], "×", at_most=1.4))
    return figures


def _lane_loss(quick: bool) -> list[Figure]:
    contenders = {name: engine_epoch(bench_runs(model=DQL, lane_loss=name)) for name in (None, *LANE_LOSSES)}
    seconds = time_in_turns(contenders, quick)
    return [
        Figure(f"speed kept with Lane-Loss {name}", seconds[None] / seconds[name], "", 0.5)
        for name in LANE_LOSSES
    ]


def _fade(quick: bool) -> list[Figure]:
    """Time whole trainings, since the lanes are chosen once in each."""
    seconds = []
    for lane_loss in (None, FADE):
        started = time.process_time()
        train(
            "sin-times-sin",
            DQL,
            seeds=2 if quick else 10,
            patience=0,
            lane_loss=lane_loss,
            device="cpu",
            threads=1,
        )
        seconds.append(time.process_time() - started)
    return [Figure("a fade's cost over a plain training's", seconds[1] / seconds[0], "×", at_most=5)]
