"""The fused engine against itself: threads, activations, awkward shapes, batch norm and Lane-Loss."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from lanes.bench.figure import Figure
from lanes.bench.timing import DQL, bench_runs, engine_epoch, like_mnist, time_in_turns
from lanes.declarations.settings import FADE, LANE_LOSSES
from lanes.models.activations import BUILT_IN, PREDEFINED
from lanes.training.engines.hardware import available_cores
from lanes.training.loop import train


def measure(quick: bool) -> Iterator[Figure]:
    for part in (_threads, _activations, _typed, _shapes, _batch_norm, _lane_loss, _fade):
        yield from part(quick)


def _threads(quick: bool) -> Iterator[Figure]:
    """Take many turns, since a virtual machine has two whole cores only at times."""
    for width in (32, 128) if available_cores() > 1 else ():
        contenders = {n: engine_epoch(bench_runs(width=width), threads=n) for n in (1, 2)}
        seconds = time_in_turns(contenders, quick, turns=40)
        yield Figure(f"width {width}: two cores against one", seconds[1] / seconds[2], "×", 1.7)


def _activations(quick: bool) -> Iterator[Figure]:
    seconds = time_in_turns(
        {each.name: engine_epoch(bench_runs(model=each.name)) for each in BUILT_IN}, quick
    )
    relu = seconds.pop("ReLU")
    for name, own in seconds.items():
        yield Figure(f"{name}(B): cost over ReLU's", own / relu, "×", at_most=2)


def _typed(quick: bool) -> Iterator[Figure]:
    """Each is compiled from its text, as a user's own is. Two of the five learn a parameter for each unit."""
    names = ["Sine", *(entry.name for entry in PREDEFINED)]
    seconds = time_in_turns({name: engine_epoch(bench_runs(model=name)) for name in names}, quick)
    sine = seconds.pop("Sine")
    for name, own in seconds.items():
        yield Figure(f"typed {name}(B): cost over Sine's", own / sine, "×", at_most=1.5)
    started = time.perf_counter()  # also the starting value, so that no cache has this definition
    engine_epoch(bench_runs(model="New", define=f"New = z + sin(a*z)^2/a, a = {1 + started % 1}"))(0)
    waited = time.perf_counter() - started
    yield Figure("a new definition: from its text to its first epoch's end", waited, "s", at_most=2)


def _shapes(quick: bool) -> Iterator[Figure]:
    """Compare each shape with ReLU-Sine(D) of as many parameters, interpolated between round widths."""
    regular = {str(width): bench_runs(width=width) for width in (8, 16, 32, 64, 128)}
    awkward = {f"width {width}": bench_runs(width=width) for width in (12, 24)}
    awkward["DQL at width 32"] = bench_runs(model=DQL)
    shapes = regular | awkward
    seconds = time_in_turns({name: engine_epoch(runs) for name, runs in shapes.items()}, quick)
    size = {name: runs[0].network().parameters for name, runs in shapes.items()}
    curve = [size[name] for name in regular], [seconds[name] for name in regular]
    for name in awkward:
        ratio = seconds[name] / np.interp(size[name], *curve)
        yield Figure(f"{name}: cost over its arithmetic's", ratio, "×", at_most=1.25)


def _batch_norm(quick: bool) -> Iterator[Figure]:
    for name, data, width in (("digits", "digits", 32), ("MNIST's shape", like_mnist(640), 128)):
        runs = partial(bench_runs, data=data, model="ReLU(B)", width=width)
        seconds = time_in_turns({on: engine_epoch(runs(batch_norm=on)) for on in (False, True)}, quick)
        label = f"{name} at width {width}: cost with batch norm over without"
        yield Figure(label, seconds[True] / seconds[False], "×", at_most=1.4)


def _lane_loss(quick: bool) -> Iterator[Figure]:
    contenders = {name: engine_epoch(bench_runs(model=DQL, lane_loss=name)) for name in (None, *LANE_LOSSES)}
    seconds = time_in_turns(contenders, quick)
    for name in LANE_LOSSES:
        yield Figure(f"speed kept with Lane-Loss {name}", seconds[None] / seconds[name], "", 0.5)


def _fade(quick: bool) -> Iterator[Figure]:
    """Time whole trainings, since the lanes are chosen once in each."""
    seconds, seeds = [], 2 if quick else 10
    for lane_loss in (None, FADE):
        started = time.process_time()
        train("sin-times-sin", DQL, seeds=seeds, patience=0, lane_loss=lane_loss, device="cpu", threads=1)
        seconds.append(time.process_time() - started)
    yield Figure("a fade's cost over a plain training's", seconds[1] / seconds[0], "×", at_most=5)
