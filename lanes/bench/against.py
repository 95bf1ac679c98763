"""Training's speed beside that of another checkout of lanes, such as the last release, on one core."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import lanes
from lanes.bench.figure import Figure
from lanes.utils.errors import LanesError

# Each case has its number of runs, its model and its width.
_CASES = [
    *((runs, "ReLU-Sine(D)", width) for runs in (32, 10, 1) for width in (8, 16, 32, 64)),
    *((32, model, width) for model in ("Mish-Gaussian(D)", "Snake-PReLU(D)") for width in (8, 16, 32, 64)),
    *((1, "ReLU-Sine(D)", width) for width in (128, 512)),
]

# It answers a case with an epoch's CPU seconds and the weights' checksum, and uses only public names.
_WORKER = """
import functools, json, sys, time, zlib
from lanes import Settings, Training

@functools.lru_cache(1)
def start(runs, model, width):
    settings = Settings(model=model, width=width, lr=1e-3, patience=0)
    return Training(settings.runs(runs), device="cpu", threads=1)

for line in sys.stdin:
    training, started = start(*json.loads(line)), time.thread_time()
    training.step()
    seconds = time.thread_time() - started
    print(seconds, zlib.crc32(training.weights(best=False).tobytes()), flush=True)
"""


def measure(quick: bool, other: str | Path) -> list[Figure]:
    """Let a process of each checkout train epochs in turns, and compare their fastest."""
    if not Path(other, "lanes", "__init__.py").is_file():
        raise LanesError(f"{str(other)!r} has no package lanes. Give the folder of a checkout.")
    figures, same = [], []
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(root)) for root in (other, Path(lanes.__file__).parents[1])]
        for runs, model, width in _CASES[:1] if quick else _CASES:
            turns = [[_ask(each, runs, model, width) for each in workers] for _ in range(3 if quick else 20)]
            theirs, ours = (min(seconds for seconds, _ in answers) for answers in zip(*turns, strict=True))
            figures.append(Figure(f"{runs} × {model} at width {width}: speed-up", theirs / ours, "×"))
            same.append(len({checksum for _, checksum in turns[-1]}) == 1)
    return [*figures, Figure("share of those that end with the same bits", sum(same) / len(same), "")]


def _start(root: str | Path) -> "subprocess.Popen[str]":
    environment, pipe = os.environ | {"PYTHONPATH": str(Path(root).resolve())}, subprocess.PIPE
    command = [sys.executable, "-c", _WORKER]
    return subprocess.Popen(command, cwd=root, env=environment, stdin=pipe, stdout=pipe, text=True)


def _ask(worker: "subprocess.Popen[str]", *case: object) -> tuple[float, ...]:
    assert worker.stdin and worker.stdout
    print(json.dumps(case), file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise LanesError("One of the two checkouts could not train. Its error is above.")
    return tuple(map(float, answer.split()))
