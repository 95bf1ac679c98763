"""A group's memory on the GPU, and the kernel's argument that points to it."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lanes.data.dataset import Data
from lanes.models.network import Network
from lanes.training.batches import batch_key
from lanes.training.engines.base import ADAM_BETAS, Group
from lanes.training.engines.cuda.gpu import Gpu
from lanes.training.engines.cuda.launch_config import LaunchConfig
from lanes.training.engines.cuda.records import BlockRun, Criterion, KernelArgs, Sum
from lanes.training.engines.cuda.tasks import make_tables

_PLACES = (
    "units",
    "parts",
    "output_unit",
    "corrections",
    "totals",
    "scores",
    "picks",
    "unit_codes",
    "state",
    "size",
)
_uploads: WeakKeyDictionary[Data, dict[tuple[Gpu, str], list[Tensor]]] = WeakKeyDictionary()


class Memory:
    """Each run has `args.sets` sets of weights, and starts with `weights` in the first.

    Before a launch, fill in `block_runs`, `alphas` and the args's ranges. After it, read `sums`.
    """

    @torch.inference_mode(False)
    def __init__(
        self, group: Group, weights: np.ndarray, gpu: Gpu, config: LaunchConfig, threads: int
    ) -> None:
        self._group, self._gpu, self.args = group, gpu, _constants(group, config)
        layout, count, epochs = config.layout, len(group.runs), config.epochs_at_once(group, gpu)
        tables = make_tables(layout, group.criterion is not None, threads, config.tile)
        self.args.sets = epochs + 1
        self.args.scoring_phases, self.args.training_phases = tables.scoring_phases, len(tables.phases)

        numbers: dict[Network, int] = {}  # only in the R layout is there more than one
        kinds = np.array([numbers.setdefault(network, len(numbers)) for network in group.networks])
        self._kinds = [
            (np.flatnonzero(kinds == kind), layout.positions(each)) for each, kind in numbers.items()
        ]
        first = self._in_kernel_order(weights)
        self._weights = gpu.zeros(first.size * self.args.sets).view(count, self.args.sets, -1)
        self._weights[:, 0] = torch.from_numpy(first)

        codes = np.stack([layout.codes(network, config.variant.activations) for network in numbers])
        self._held = {
            "weights": self._weights,
            "tasks": gpu.upload(tables.tasks),
            "phases": gpu.upload(tables.phases),
            "lanes": gpu.upload(tables.lanes),
            "codes": gpu.upload(codes[kinds]),
            "keys": gpu.upload(np.array([batch_key(run.seed) for run in group.runs], np.uint64)),
            "order": gpu.zeros(count * len(group.data.train.y)),
            "moments": gpu.zeros(count * config.moments * 4 * layout.size),
        }
        self._columns = Sum.SHARES + len(group.network.lanes)
        self.block_runs, self.alphas = gpu.mapped(count, BlockRun), gpu.mapped(epochs, np.float32)
        self._sums = gpu.mapped(epochs * count * self._columns, np.float64)
        for name, mapped in ("block_runs", self.block_runs), ("alphas", self.alphas), ("sums", self._sums):
            setattr(self.args, name, mapped.ctypes.data)
        for name, tensor in self._held.items():
            setattr(self.args, name, tensor.data_ptr())
        for split in group.data.scaled:  # all now, so that memory cannot run out later
            self.use("scored", split)
        self.use("train", "train")

    def _in_kernel_order(self, vectors: np.ndarray) -> np.ndarray:
        placed = np.zeros((len(vectors), 4 * self.args.size), np.float32)
        for runs, positions in self._kinds:
            placed[runs[:, None], positions] = vectors[runs]
        return placed

    @torch.inference_mode(False)
    def load(self, sets: np.ndarray, weights: np.ndarray) -> None:
        """Write each run's weights into the set given for it."""
        rows = torch.from_numpy(np.arange(len(sets)) * self.args.sets + sets)
        self._weights.flatten(0, 1)[rows] = torch.from_numpy(self._in_kernel_order(weights)).to(self._weights)
        self._weights[0, 0, 0].item()  # reading waits for the write, which the kernel's stream would not

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        self._held["bounds"] = self._gpu.upload(np.hstack([*map(self._in_kernel_order, (low, high))]))
        self.args.bounds = self._held["bounds"].data_ptr()

    def use(self, role: str, split: str) -> None:
        """Make a split the one to `train` on or to be `scored`. It is uploaded once for all groups."""
        held, key = _uploads.setdefault(self._group.data, {}), (self._gpu, split)
        x, y = held.get(key) or held.setdefault(key, list(map(self._gpu.upload, self._group.labelled(split))))
        setattr(self.args, f"{role}_x", x.data_ptr())
        setattr(self.args, f"{role}_y", y.data_ptr())

    def sums(self, blocks: int) -> np.ndarray:
        """Return the last launch's sums, as (epochs, blocks, `Sum`)."""
        return self._sums[: self.args.epochs * blocks * self._columns].reshape(self.args.epochs, blocks, -1)

    def weights(self, sets: np.ndarray) -> np.ndarray:
        """Return each run's weights from the set given for it, as (runs, vector size)."""
        rows = torch.from_numpy(np.arange(len(sets)) * self.args.sets + sets)
        state = self._weights.flatten(0, 1)[rows].cpu().numpy()
        weights = np.empty((len(sets), len(self._kinds[0][1])), np.float32)
        for runs, positions in self._kinds:
            weights[runs] = state[runs].take(positions, 1)
        return weights


def _constants(group: Group, config: LaunchConfig) -> KernelArgs:
    settings, network, layout = group.settings, group.network, config.layout
    decayed = group.criterion in ("weights", "contribution")
    return KernelArgs(
        **{name: getattr(layout, name) for name in _PLACES},
        train_samples=len(group.data.train.y),
        batch_size=group.batch_size,
        batches=group.steps,
        micro_batches=config.micro_batches,
        micro_steps=config.micro_steps,
        inputs=network.inputs,
        labels=layout.labels,
        weighted=bool(group.data.row_weights),
        outputs=network.outputs,
        lane_count=len(network.lanes),
        region=layout.units * layout.pitch,
        output=(layout.first_unit_row + layout.output_unit) * layout.pitch,
        output_parts=layout.output_parts * layout.pitch,
        moment_size=config.moments * layout.size,
        loss=group.task.kernel_loss,
        criterion=Criterion[group.criterion.upper()] if group.criterion else 0,
        adam=settings.optimiser != "sgd",
        regularised=bool(settings.l1 or settings.l2 or group.weight_decay or decayed),
        momentum=settings.momentum if settings.optimiser == "sgd" else ADAM_BETAS[0],
        l1=settings.l1,
        l2=settings.l2,
        weight_decay=group.weight_decay,
    )
