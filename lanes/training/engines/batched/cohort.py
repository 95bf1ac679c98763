"""Room on the device for a fixed number of runs, and the step that trains them all."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from lanes.data.tasks import Task
from lanes.models.weights import trained_size, vector_size
from lanes.training.engines.base import Group
from lanes.training.engines.batched.devices import multiply, sum_dtype, writes_views
from lanes.training.engines.batched.forward import Forward, Pass
from lanes.training.engines.batched.lane_loss import lane_entropy
from lanes.training.engines.batched.optimiser import Optimiser
from lanes.training.engines.batched.replay import Replay
from lanes.utils.watching import checkpoint

_LARGE_BLOCK = 16_384
_LONG_STEP = 2_000_000_000  # multiply-adds of a forward pass: some tenths of a second in all, on a CPU


def batch_sizes(group: Group) -> list[int]:
    """Return the size of each batch of an epoch."""
    full, rest = divmod(group.samples, group.batch_size)
    return [group.batch_size] * full + ([rest] if rest else [])


def optimised_size(group: Group, device: torch.device) -> int:
    """Return how many of a run's numbers the optimiser covers. If it cannot write into a view it takes all,
    and leaves the running statistics alone for want of a gradient."""
    return trained_size(group.network) if writes_views(device) else vector_size(group.network)


def weighted(task: Task, score: Callable[[Tensor, Tensor], Tensor], output: Tensor, labels: Tensor) -> Tensor:
    """Return the task's losses or hits (runs, samples), from labels as `Group.labelled` has them."""
    scores = score(output, labels[..., : task.target_columns].squeeze(-1))
    return scores * labels[..., -1] if labels.shape[-1] > task.target_columns else scores


class Cohort:
    """The caller copies runs into `vectors`, `masks`, `order`, `bounds` and `optimiser`, trains, and copies
    them out.

    No tensor here is ever replaced, and all that changes between steps is in a tensor, so that one CUDA
    graph serves every step of every epoch for any runs.
    """

    def __init__(self, group: Group, forward: Forward, x: Tensor, y: Tensor, size: int, replay: bool) -> None:
        network = group.network
        self.size = size
        self.vectors = x.new_zeros(size, vector_size(network))
        self.masks = x.new_zeros(size, forward.masks.shape[1], dtype=torch.from_numpy(forward.masks).dtype)
        self.order = x.new_zeros(size, len(y), dtype=torch.int32)
        self.bounds = [torch.full_like(self.vectors, end) for end in (-torch.inf, torch.inf) if group.fades]
        self.optimiser = Optimiser(group, self.vectors[:, : optimised_size(group, x.device)])

        self._settings, self._forward, self._x, self._y = group.settings, forward, x, y
        self._task, self._batches, self._criterion = group.task, batch_sizes(group), group.criterion
        self._direct = writes_views(x.device)
        self._replay = Replay(x.device) if replay else None
        self._positions = x.new_zeros(group.batch_size, dtype=torch.int64)
        # Reused: on a CPU, fresh pages for a batch of images cost more than filling them.
        self._inputs = x.new_zeros(size * group.batch_size, network.inputs)
        self._alpha, self._zero = x.new_zeros(()), x.new_zeros(())
        self._loss = x.new_zeros(size, dtype=sum_dtype(x.device))
        self._shares = self._loss.new_zeros(size, len(network.lanes))

        self._layers = forward.views(self.vectors)
        self._gradient = torch.zeros_like(self.vectors)
        self._slopes = forward.views(self._gradient)
        # Autograd works out the slopes of these weights. All others follow from those of the blocks' outputs.
        self._leaves = [
            (weight.requires_grad_(), slope)
            for weights, slopes in zip(self._layers[:-1], self._slopes, strict=False)
            for weight, slope in ((weights.scale, slopes.scale), (weights.shift, slopes.shift))
            if network.batch_norm
        ]
        if forward.learns_shapes:
            self._leaves.append((self._layers[0].shapes.requires_grad_(), self._slopes[0].shapes))
        self._outgoing = [
            (weights.matrices[0].data.requires_grad_(), slopes.matrices[0])
            for layer, weights, slopes in zip(network.hidden, self._layers[1:], self._slopes[1:], strict=True)
            if layer.last and group.criterion
        ]

    def train(self, epoch: int) -> tuple[Tensor, Tensor]:
        """Train for one epoch, and return the mean loss (runs,) and the mean lane shares (runs, lanes)."""
        torch.arange(len(self._positions), out=self._positions)
        self.optimiser.steps.fill_(epoch * len(self._batches))
        self._alpha.fill_(self._settings.lane_alpha_at(epoch))
        self._loss.zero_()
        self._shares.zero_()
        # On this thread, the backward pass belongs to the same capture as the forward pass.
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            for batch in self._batches:
                checkpoint()
                if self._replay:
                    self._replay(batch, partial(self._step, batch))
                elif self._x.is_cpu and self.vectors.numel() * batch > _LONG_STEP:
                    self._long_step(batch)
                else:
                    self._step(batch)
        return self._loss / sum(self._batches), self._shares / len(self._batches)

    def _long_step(self, batch: int) -> None:
        """Autograd's hooks give a checkpoint at every operation of both passes."""

        def passing(tensor: Tensor) -> Tensor:
            checkpoint()
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(passing, passing):
            self._step(batch, long=True)

    def _step(self, batch: int, long: bool = False) -> None:
        samples = self.order.index_select(1, self._positions[:batch]).view(-1)
        self._positions += batch
        x = torch.index_select(self._x, 0, samples, out=self._inputs[: len(samples)])
        x = x.view(self.size, batch, -1).mT
        y = self._y.index_select(0, samples).unflatten(0, (self.size, batch))
        record = self._forward(self._layers, self.masks, x, training=True)
        losses = weighted(self._task, self._task.losses, record.output, y).mean(1)
        self._loss.add_(losses.detach(), alpha=batch)
        # Each run gets the slope of its own term of the sum, so one that is NaN leaves the others alone.
        objective = losses.sum()
        if self._criterion:
            matrices = [matrix for matrix, _ in self._outgoing]
            entropy, shares = lane_entropy(record.lanes, matrices, self._criterion)
            objective = objective + self._alpha * entropy
            self._shares += shares
        self._differentiate(objective, record, long)
        self.optimiser.step(self._gradient[:, : self.optimiser.moments.shape[2]])
        if self.bounds:
            self.vectors.clamp_(*self.bounds)

    def _differentiate(self, objective: Tensor, record: Pass, long: bool) -> None:
        """Fill in the gradient where it lies. Autograd would allocate the largest tensors anew every step."""
        if not self._direct:
            self._gradient.zero_()  # the optimiser has scribbled on the running statistics' places too
        leaves = [weight for weight, _ in self._leaves + self._outgoing]
        found = iter(torch.autograd.grad(objective, record.products + leaves, materialize_grads=True))
        sources = iter(record.sources)
        for layer in self._slopes:
            for matrix, bias in zip(layer.matrices, layer.biases, strict=True):
                if long:
                    checkpoint()
                slope, source = next(found), next(sources).detach().mT
                if self._direct and matrix.shape[1] * matrix.shape[2] >= _LARGE_BLOCK and slope.shape[2] > 1:
                    torch.bmm(slope, source, out=matrix)
                else:  # into a view, a CPU multiplies one run at a time
                    matrix.copy_(multiply(slope, source))
                if layer.scale.numel():
                    bias.copy_(self._zero)  # batch norm cancels it, and Adam would amplify the rounding noise
                elif self._direct:
                    torch.sum(slope, 2, keepdim=True, out=bias)
                else:
                    bias.copy_(slope.sum(2, keepdim=True))
        for _, place in self._leaves:
            place.copy_(next(found))
        for _, place in self._outgoing:
            place.copy_(place + next(found))
