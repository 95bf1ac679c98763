"""What a host allows each visitor. This module imports little, since `lanes explore --help` reads it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from lanes.utils.errors import LanesError, checked_int, quote

if TYPE_CHECKING:
    from lanes.training.settings import Settings

SEEDS_ON_A_GPU = 1000


def _limit(default: int, meaning: str, least: int = 1) -> Any:
    return field(default=default, metadata={"meaning": meaning, "least": least})


@dataclass(frozen=True)
class Limits:
    """Each is set by the flag `--max-NAME` of `lanes explore`, or by the variable `LANES_MAX_NAME`."""

    width: int = _limit(1024, "units in a hidden layer", 4)
    depth: int = _limit(16, "hidden layers", 2)
    seeds: int = _limit(50, "seeds trained together")
    epochs: int = _limit(10_000, "epochs of a run")
    samples: int = _limit(200_000, "samples drawn for a data set", 10)
    weights: int = _limit(20_000_000, "parameters times seeds", 100)
    sweep_runs: int = _limit(5_000, "runs in a sweep", 0)
    upload_mb: int = _limit(12, "megabytes in an upload", 0)
    discovery_seconds: int = _limit(120, "seconds of a search for a formula")
    search_seconds: int = _limit(45, "seconds of a search for the best mix")
    jobs: int = _limit(64, "jobs running or waiting, over all visitors", 2)
    workers: int = _limit(max(2, (os.cpu_count() or 1) // 4), "jobs running at once, over all visitors")

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            checked_int(f"The limit on {limit.name}", value, limit.metadata["least"], 10**12)

    @classmethod
    def from_environment(cls, given: Mapping[str, int] | None = None) -> "Limits":
        """The limits that `given` sets, then the environment's, then this machine's defaults."""
        values = dict(given or {})
        for name in values:
            if name not in MEANINGS:
                raise LanesError(f"There is no limit called {quote(name)}. Use: {', '.join(MEANINGS)}.")
        for name in MEANINGS.keys() - values.keys():
            variable = f"LANES_MAX_{name.upper()}"
            if text := os.environ.get(variable, "").strip():
                try:
                    values[name] = int(text)
                except ValueError:
                    raise LanesError(f"{variable} is {quote(text)}. Give a whole number.") from None
        from lanes.training.engines import hardware

        return cls(**({"seeds": SEEDS_ON_A_GPU} if hardware.is_present("cuda") else {}) | values)

    def require(self, name: str, value: float) -> None:
        """Refuse a value above the limit of that name."""
        if not value <= (limit := getattr(self, name)):
            raise LanesError(
                f"That is {value:,.10g} {MEANINGS[name]}, but this server allows {limit:,}. Ask for less, "
                f"or run your own with `lanes explore --max-{name.replace('_', '-')} N`."
            )

    def check(self, settings: "Settings", seeds: int = 1) -> None:
        """Refuse runs that ask too much. A named data set is not loaded, but counted as two inputs."""
        from lanes.models.layouts import build_network

        run = settings.resolved()
        self.require("seeds", seeds)
        self.require("width", run.width)
        self.require("depth", run.depth or 0)
        self.require("epochs", run.epochs or 0)
        self.require("samples", run.samples or 0)
        named, size = isinstance(run.data, str), (run.width, run.depth, run.seed)
        network = build_network(run.model, *size, definitions=run.definitions) if named else run.network()
        self.require("weights", network.parameters * seeds)
        largest_batch = max(64, self.weights // sum(layer.width for layer in network.hidden))
        if (run.batch_size or 0) > largest_batch:  # a batch's activations must fit in memory too
            raise LanesError(
                f"The batch size is {run.batch_size:,}, but for this network the server allows "
                f"{largest_batch:,}. Ask for less, or for a narrower network."
            )


MEANINGS: dict[str, str] = {limit.name: limit.metadata["meaning"] for limit in fields(Limits)}
