"""The kernel's text: the files in kernel/, behind the definitions that a variant needs."""

import math
from pathlib import Path
from typing import NamedTuple

from lanes.models.activations import ActivationSpec
from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON
from lanes.training.engines.cuda.maths import activation_code, literal
from lanes.training.engines.cuda.records import declarations
from lanes.training.engines.self_test import PLAIN

FOLDER = Path(__file__).with_name("kernel")
_FILES = "block.cuh", "batches.cuh", "losses.cuh", "lane_loss.cuh", "passes.cuh", "updates.cuh", "work.cu"


class Variant(NamedTuple):
    """A variant is all that is fixed at compile time. `samples` is a micro-batch's, a multiple of 16.
    `resident` says what lies in shared memory beside a batch: 1 the weights, 2 the moments too.
    `activations` always has the plain ones, so that a change among them compiles nothing."""

    samples: int = 16
    resident: int = 2
    activations: tuple[ActivationSpec, ...] = PLAIN

    @property
    def parameters(self) -> int:
        """No unit's activation has more parameters than this."""
        return max(len(entry.parameters) for entry in self.activations)


def kernel_source(variant: Variant) -> str:
    """Return the text that follows gpu.cuh, or the tests' stand-in for it."""
    counts = {"SAMPLES": variant.samples, "RESIDENT": variant.resident, "PARAMETERS": variant.parameters}
    adam = {"EPSILON": ADAM_EPSILON}
    for n, beta in enumerate(ADAM_BETAS, 1):
        adam |= {f"BETA{n}": beta, f"LOG_BETA{n}": math.log(beta), f"ONE_LESS_BETA{n}": 1 - beta}
    parts = [
        declarations(),
        *(f"constexpr int {name} = {value};" for name, value in counts.items()),
        *(f"constexpr float {name} = {literal(value)};" for name, value in adam.items()),
        read("waves.cuh"),
        activation_code(variant.activations),
        *map(read, _FILES),
    ]
    return "\n".join(parts)


def read(name: str) -> str:
    return f'#line 1 "{name}"\n' + (FOLDER / name).read_text("utf-8")
