"""What Python and the kernel both read. The kernel's structs and constants are written from these."""

import ctypes
from ctypes import c_float, c_int, c_ushort, c_void_p
from enum import IntEnum
from typing import Any

from lanes.data.tasks import KernelLoss

MOST_THREADS = 512
"""In a block, and on a processor: that leaves each thread the 128 registers that the kernel needs."""
MOST_PARTS = 8
"""The output's sum is split this often, or a single output would keep only four threads busy."""
SHUFFLED = 64
"""Steps of the shuffle that are taken at once."""
CORRECTED = 32
"""Steps whose bias corrections are worked out at once."""

Kind = IntEnum("Kind", "FORWARD PART SCORE BACKWARD UPDATE MEASURE SCORE_LANES WEIGH SPREAD")
Criterion = IntEnum("Criterion", "WEIGHTS CONTRIBUTION VARIANCE")
Row = IntEnum("Row", "ONES TARGET", start=0)
Sum = IntEnum("Sum", "TRAIN_LOSS LOSS CORRECT SHARES", start=0)


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


def _pointer(to: str) -> type:
    """An address on the GPU is only a number to Python. The class's name is its type in C++."""
    return type(f"{to}*", (c_void_p,), {})


class Task(ctypes.Structure):
    """A task is one thread's work. It reads rows from `source`, and writes `tile` rows, `step` apart, from
    `target`. It takes `count` lots of weights, `stride` apart. `unit` numbers the first row's unit."""

    _fields_ = _each(c_ushort, "source target weights stride count step unit tile")


class Phase(ctypes.Structure):
    _fields_ = _each(c_int, "kind first stop unused")


class Lane(ctypes.Structure):
    """Lane-Loss needs a lane's rows, the lanes of its module, and how many terms its score averages."""

    _fields_ = [*_each(c_int, "row members"), *_each(c_ushort, "first_rival stop_rival"), ("terms", c_float)]


class BlockRun(ctypes.Structure):
    """A block is told its run, which sets of weights to read and to write first, and its learning rate."""

    _fields_ = [*_each(c_int, "run source target"), ("rate", c_float)]


class KernelArgs(ctypes.Structure):
    """The kernel takes this as its one argument."""

    _fields_ = [
        ("tasks", _pointer("Task")),
        ("phases", _pointer("Phase")),
        ("lanes", _pointer("Lane")),
        # By run
        ("codes", _pointer("unsigned short")),
        ("keys", _pointer("unsigned long long")),
        ("order", _pointer("int")),
        *_each(_pointer("float4"), "weights moments bounds"),
        # By block, by epoch of the launch, and by both
        ("block_runs", _pointer("BlockRun")),
        ("alphas", _pointer("float")),
        ("sums", _pointer("double")),
        # The samples, and the ranges of them to train on and to score
        *_each(_pointer("float"), "train_x train_y scored_x scored_y"),
        *_each(c_int, "train_samples batch_size batches epoch epochs first stop scored_first scored_stop"),
        *_each(c_int, "micro_batches micro_steps"),
        # The network, and where things lie in shared memory
        *_each(c_int, "inputs labels weighted outputs units lane_count parts scoring_phases training_phases"),
        *_each(
            c_int, "region output output_unit output_parts corrections totals scores picks unit_codes state"
        ),
        *_each(c_int, "size sets moment_size"),
        # The rule
        *_each(c_int, "loss criterion adam regularised"),
        *_each(c_float, "momentum l1 l2 weight_decay"),
    ]


_C_NAMES: dict[type, str] = {c_ushort: "unsigned short", c_int: "int", c_float: "float"}


def declarations() -> str:
    """Return all of the above in C++."""
    numbers = {name: value for name, value in globals().items() if name.isupper() and type(value) is int}
    for names in (Kind, KernelLoss, Criterion, Row, Sum):
        numbers |= {member.name: member.value for member in names}
    lines = [f"constexpr int {name} = {value};" for name, value in numbers.items()]
    for record in (Task, Phase, Lane, BlockRun, KernelArgs):
        members = " ".join(
            f"{_C_NAMES.get(kind, kind.__name__)} {name};" for name, kind, *_ in record._fields_
        )
        lines.append(f"struct {record.__name__} {{ {members} }};")
        lines.append(f'static_assert(sizeof({record.__name__}) == {ctypes.sizeof(record)}, "as in Python");')
    return "\n".join(lines)
