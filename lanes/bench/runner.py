"""Runs the benchmark's sections."""

import importlib
import logging
import platform
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.utils.errors import LanesError, choose
from lanes.utils.watching import report, with_callback

if TYPE_CHECKING:
    import pandas as pd

SECTIONS = (
    "engines",
    "kernel",
    "startup",
    "batched",
    "gpu",
    "sweeps",
    "theory",
    "discovery",
    "feynman",
    "page",
)
DEFAULT_SECTIONS = SECTIONS[:4]


def run_benchmark(
    sections: Iterable[str] = DEFAULT_SECTIONS,
    *,
    quick: bool = False,
    against: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
) -> "pd.DataFrame":
    """Measure this machine against the project's targets.

    Parameters
    ----------
    sections
        Any of "engines", "kernel", "startup", "batched", "gpu", "sweeps", "theory", "discovery", "feynman"
        and "page". The default gains "gpu" where there is a CUDA GPU.
    quick
        Take fewer and smaller measurements.
    against
        The folder of another checkout of lanes, with which to compare training's speed, as the section
        "against". It replaces the default sections, or follows those given.
    progress
        Called with each section's name as it begins.

    Returns
    -------
    pd.DataFrame
        A row for each figure: `section`, `name`, `value`, `unit`, `target`, and whether that is `met`.
        `attrs["machine"]` describes the machine.
    """
    import pandas as pd

    from lanes.training.engines.hardware import is_present

    if sections is DEFAULT_SECTIONS and against is not None:
        sections = ()
    elif sections is DEFAULT_SECTIONS and is_present("cuda"):
        sections = (*DEFAULT_SECTIONS, "gpu")
    rows: list[tuple] = []
    chosen: list[tuple] = [(choose("benchmark section", name, SECTIONS),) for name in sections]
    for section, *arguments in chosen if against is None else [*chosen, ("against", against)]:
        with with_callback("progress", progress, "text"):
            report(text=section)
        try:
            figures = list(importlib.import_module(f"lanes.bench.{section}").measure(quick, *arguments))
        except LanesError as error:  # a missing browser or GPU must not cost the figures already taken
            if not rows:
                raise
            logging.getLogger("lanes").warning("Skipped %s: %s", section, error)
            continue
        rows += [(section, f.name, float(f.value), f.unit, f.target, f.met) for f in figures]
    table = pd.DataFrame(rows, columns=["section", "name", "value", "unit", "target", "met"])
    table.attrs["machine"] = _machine()
    return table


def _machine() -> str:
    from lanes.training.engines.hardware import available_cores, gpu_name

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    parts = processor, f"{available_cores()} cores", gpu_name(), f"Python {platform.python_version()}"
    return ", ".join(filter(None, parts))
