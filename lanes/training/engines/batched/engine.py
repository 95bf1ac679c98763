"""The torch engine: it keeps every run's state, and passes the active runs through a cohort."""

import logging

import numpy as np
import torch
from torch import Tensor

from lanes.training.batches import batch_key, batch_order
from lanes.training.engines.base import Epoch, Group, Scores
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.cohort import Cohort, optimised_size, weighted
from lanes.training.engines.batched.devices import host_bound, sum_dtype, upload
from lanes.training.engines.batched.forward import Forward
from lanes.training.engines.batched.optimiser import moment_count
from lanes.training.engines.batched.replay import can_replay
from lanes.utils.threads import cpu_threads
from lanes.utils.watching import checkpoint

# Multiply-adds of a forward pass. With fewer, threads mostly wait for each other.
_WORK_PER_THREAD = 2_000_000
_SMALLEST_MOMENT = 1e-36


class TorchEngine:
    """See `lanes.training.engines.base.Engine`."""

    @torch.inference_mode(False)
    def __init__(self, group: Group, weights: np.ndarray, device: str, threads: int) -> None:
        self.device = device
        on_host = host_bound(group.network, device)
        for name in on_host:
            logging.getLogger("lanes").warning(
                "The activation %r does not run on %s, perhaps for a tensor that it holds, so every step "
                "takes a slow detour to the CPU. Give it Python numbers, or register its formula as text.",
                name,
                device,
            )
        self._group, self._forward = group, Forward(group.networks, on_host)
        self._plan = memory.plan_memory(group, device)
        # With its index, since the current CUDA device differs from thread to thread.
        self._device = torch.empty(0, device=device).device
        self._replay = device == "cuda" and not on_host and can_replay(group.network)
        work = self._plan.cohort * group.network.parameters * group.batch_size
        self._threads = max(1, min(threads, work // _WORK_PER_THREAD))
        self._keys = [batch_key(run.seed) for run in group.runs]
        self._lr = np.zeros((len(group.runs), 1), np.float32)
        self._splits = {
            name: [torch.from_numpy(array).to(self._device) for array in group.labelled(name)]
            for name in group.data.splits
        }

        home = self._device if self._plan.resident else "cpu"
        self._latest = torch.tensor(weights, dtype=torch.float32, device="cpu").to(home)
        self._best = self._latest.clone()
        shape = moment_count(group.settings), len(weights), optimised_size(group, self._device)
        self._moments = self._latest.new_zeros(shape)
        self._cohort: Cohort | None = None
        self._bounds: list[np.ndarray] = []

    @torch.inference_mode(False)
    def advance(self, epoch: int, active: np.ndarray, rates: np.ndarray) -> Epoch:
        self._lr[:, 0] = rates
        with cpu_threads(self._threads):
            turns = np.array_split(active, -(-len(active) // self._plan.cohort))
            parts = [self._train(epoch, runs, len(turns[0])) for runs in turns]
        figures = torch.cat(parts).cpu().double().numpy()  # the epoch's one wait for the device
        return Epoch(figures[:, 0], figures[:, 1], figures[:, 2:])

    def _train(self, epoch: int, runs: np.ndarray, most: int) -> Tensor:
        """Train one turn of at most `most` runs. Return both losses and the shares, as (runs, 2 + lanes)."""
        cohort, count = self._cohort_for(most if self._replay else len(runs)), len(runs)
        padded = np.resize(runs, cohort.size)  # spare places repeat runs, and are thrown away
        rows = upload(padded.astype(np.int64), self._latest.device)
        order = np.stack([batch_order(self._keys[run], epoch, cohort.order.shape[1]) for run in padded])
        cohort.order.copy_(upload(order, self._device))
        cohort.masks.copy_(upload(self._forward.masks[padded], self._device))
        cohort.optimiser.lr.copy_(upload(self._lr[padded], self._device))
        cohort.vectors.copy_(self._latest.index_select(0, rows))
        for place, bound in zip(cohort.bounds, self._bounds, strict=False):
            place.copy_(upload(bound[padded], self._device))
        moments = cohort.optimiser.moments.copy_(self._moments.index_select(1, rows))

        loss, shares = cohort.train(epoch)

        # A dead unit's moments decay into subnormal numbers and stay there, which slows many CPUs down.
        torch.hardshrink(moments, _SMALLEST_MOMENT, out=moments)
        vectors = cohort.vectors[:count]
        self._latest.index_copy_(0, rows[:count], vectors.to(rows.device))
        self._moments.index_copy_(1, rows[:count], moments[:, :count].to(rows.device))
        validation = self._score(vectors, cohort.masks[:count], "validation")[:, :1]
        return torch.cat([loss[:count, None], validation, shares[:count]], 1)

    def _cohort_for(self, runs: int) -> Cohort:
        """A new size needs a new graph, so with graphs a cohort shrinks only once it is half empty."""
        size = self._cohort.size if self._cohort else 0
        if self._cohort is None or not (runs <= size < 2 * runs if self._replay else runs == size):
            self._cohort = None  # frees its memory first
            x, labels = self._splits["train"]
            self._cohort = Cohort(self._group, self._forward, x, labels, runs, self._replay)
        return self._cohort

    @torch.inference_mode(False)
    def load(self, weights: np.ndarray) -> None:
        self._latest.copy_(torch.tensor(weights, dtype=torch.float32, device="cpu"))

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        self._bounds = [low.astype(np.float32), high.astype(np.float32)]

    @torch.inference_mode(False)
    def keep(self, runs: np.ndarray) -> None:
        rows = upload(runs.astype(np.int64), self._latest.device)
        self._best.index_copy_(0, rows, self._latest.index_select(0, rows))

    def evaluate(self, split: str, best: bool) -> Scores:
        vectors, size = self._best if best else self._latest, self._plan.cohort
        masks = upload(self._forward.masks, self._device)
        parts: list[Tensor] = []
        with cpu_threads(self._threads):
            for some, own_masks in zip(vectors.split(size), masks.split(size), strict=True):
                if parts:
                    checkpoint()
                parts.append(self._score(some.to(self._device), own_masks, split))
        return Scores(*torch.cat(parts).cpu().double().numpy().T)

    @torch.no_grad()
    def _score(self, vectors: Tensor, masks: Tensor, split: str) -> Tensor:
        """Return loss and accuracy (runs, 2), worked out a bounded number of samples at a time."""
        runs, network, (inputs, targets) = len(vectors), self._group.network, self._splits[split]
        widest = max(network.inputs, network.width, network.outputs)
        chunk = max(1, memory.evaluation_floats(self.device) // (runs * widest))
        layers = self._forward.views(vectors)
        totals = vectors.new_zeros(2, runs, dtype=sum_dtype(self._device))
        (loss, hits), task = totals, self._group.task
        for done, (x, y) in enumerate(zip(inputs.split(chunk), targets.split(chunk), strict=True)):
            if done:
                checkpoint()
            output = self._forward(layers, masks, x.T.expand(runs, -1, -1), training=False).output
            scored = output.to(totals.dtype), y.expand(runs, *y.shape)
            loss += weighted(task, task.losses, *scored).sum(1)
            hits += weighted(task, task.hits, *scored).sum(1)
        finite = vectors.isfinite().all(1, keepdim=True)
        return torch.where(finite, totals.T / len(targets), torch.nan)

    def weights(self, best: bool) -> np.ndarray:
        return (self._best if best else self._latest).to("cpu", copy=True).numpy()
