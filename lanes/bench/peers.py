"""Training under Adam as one would write it without lanes, for the benchmark to time.

Every peer starts from the product's weights and takes its batch order. Calling one trains an epoch, the
short last batch included, and returns each run's validation loss. The tests check that they all agree.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from lanes.training.batches import batch_key, batch_order
from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON
from lanes.training.settings import Settings

Peer = Callable[[int], np.ndarray]
BATCH = 16


class TwoLanes(nn.Module):
    """This is written out by hand: the general `LaneNet` would add overhead, and so flatter the engines."""

    def __init__(self, run: Settings) -> None:
        super().__init__()
        model = run.build_model()
        self.first, self.last = model.block(0), model.block(2)
        self.relu, self.sine = model.block(1, 0), model.block(1, 1)

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.first(x).chunk(2, -1)
        return self.last(torch.cat([self.relu(a.relu()).relu(), self.sine(b.sin()).sin()], -1))[..., 0]


def _by_hand(run: Settings) -> nn.Module:
    """Build one of the benchmark's two models: ReLU-Sine(D) for regression, and ReLU(B) for classes."""
    if run.model == "ReLU-Sine(D)":
        return TwoLanes(run)
    assert run.model == "ReLU(B)"
    model = run.build_model()
    norms = [model.get_submodule(f"layers.{number}.norm") for number in range(model.network.depth)]
    hidden = [part for number, norm in enumerate(norms) for part in (model.block(number), norm, nn.ReLU())]
    return nn.Sequential(*hidden, model.block(-1))


def _orders(runs: Sequence[Settings]) -> Callable[[int], np.ndarray]:
    keys, samples = [batch_key(run.seed) for run in runs], len(runs[0].load_data().train.y)
    return lambda epoch: np.stack([batch_order(key, epoch, samples) for key in keys])


def _tensors(run: Settings) -> list[Tensor]:
    scaled = run.load_data().scaled
    return [torch.from_numpy(array) for array in (*scaled["train"], *scaled["validation"])]


def plain_loop(runs: Sequence[Settings], device: str = "cpu") -> Peer:
    """Train one module after another, with fused Adam and no DataLoader."""
    x, y, held_x, held_y = (tensor.to(device) for tensor in _tensors(runs[0]))
    classes, size = runs[0].load_data().schema.task.classifies, runs[0].protocol.batch_size
    loss = cross_entropy if classes else mse_loss
    if classes:
        y, held_y = y.long(), held_y.long()
    models, orders = [_by_hand(run).to(device) for run in runs], _orders(runs)
    optimisers = [torch.optim.Adam(model.parameters(), runs[0].lr or 0, fused=True) for model in models]

    def epoch(number: int) -> np.ndarray:
        shuffled = torch.from_numpy(orders(number)).to(device)
        for model, optimiser, order in zip(models, optimisers, shuffled, strict=True):
            model.train()
            for inputs, targets in zip(x[order].split(size), y[order].split(size), strict=True):
                optimiser.zero_grad()
                loss(model(inputs), targets).backward()
                optimiser.step()
        with torch.no_grad():
            return np.array([loss(model.eval()(held_x), held_y).item() for model in models])

    return epoch


def torch_vmap(runs: Sequence[Settings]) -> Peer:
    """Train by `torch.func.vmap` over stacked modules, with fused Adam."""
    x, y, held_x, held_y = _tensors(runs[0])
    models, orders = [TwoLanes(run) for run in runs], _orders(runs)
    stacked, _ = torch.func.stack_module_state(list(models))
    optimiser = torch.optim.Adam(stacked.values(), runs[0].lr or 0, fused=True)

    def loss(parameters: dict[str, Tensor], inputs: Tensor, targets: Tensor) -> Tensor:
        return (torch.func.functional_call(models[0], parameters, inputs) - targets).square().mean()

    def epoch(number: int) -> np.ndarray:
        order = torch.from_numpy(orders(number))
        for inputs, targets in zip(x[order].split(BATCH, 1), y[order].split(BATCH, 1), strict=True):
            optimiser.zero_grad()
            torch.func.vmap(loss)(stacked, inputs, targets).sum().backward()
            optimiser.step()
        with torch.no_grad():
            return torch.func.vmap(loss, (0, None, None))(stacked, held_x, held_y).numpy()

    return epoch


def jax_scan(runs: Sequence[Settings]) -> Peer:
    """Train in JAX with `jit`, `vmap` over runs and `scan` over steps. The state is updated in place."""
    import jax
    from jax import numpy as jnp

    x, y, held_x, held_y = (jnp.asarray(tensor.numpy()) for tensor in _tensors(runs[0]))
    (beta1, beta2), rate, orders = ADAM_BETAS, runs[0].lr or 0, _orders(runs)
    whole = len(y) // BATCH * BATCH

    def loss(parameters: list, inputs: jax.Array, targets: jax.Array) -> jax.Array:
        w1, b1, w3, b3, w_relu, b_relu, w_sine, b_sine = parameters
        a, b = jnp.split(inputs @ w1 + b1, 2, -1)
        a, b = jax.nn.relu(jax.nn.relu(a) @ w_relu + b_relu), jnp.sin(jnp.sin(b) @ w_sine + b_sine)
        return jnp.mean(((jnp.concatenate([a, b], -1) @ w3 + b3)[:, 0] - targets) ** 2)

    def step(state: tuple, batch: tuple) -> tuple[tuple, None]:
        parameters, first, second, count = state
        gradients, count = jax.grad(loss)(parameters, *batch), count + 1
        first = [beta1 * m + (1 - beta1) * g for m, g in zip(first, gradients, strict=True)]
        second = [beta2 * v + (1 - beta2) * g * g for v, g in zip(second, gradients, strict=True)]
        root = jnp.sqrt(1 - beta2**count)
        size, epsilon = rate * root / (1 - beta1**count), ADAM_EPSILON * root
        moved = zip(parameters, first, second, strict=True)
        return ([w - size * m / (jnp.sqrt(v) + epsilon) for w, m, v in moved], first, second, count), None

    def one_run(state: tuple, order: jax.Array) -> tuple[tuple, jax.Array]:
        batches = order[:whole].reshape(-1, BATCH)
        state, _ = jax.lax.scan(step, state, (x[batches], y[batches]))
        if whole < len(y):
            state, _ = step(state, (x[order[whole:]], y[order[whole:]]))
        return state, loss(state[0], held_x, held_y)

    all_runs = jax.jit(jax.vmap(one_run), donate_argnums=0)
    by_run = [[p.detach().numpy().T for p in TwoLanes(run).parameters()] for run in runs]
    parameters = [jnp.asarray(np.stack(same)) for same in zip(*by_run, strict=True)]
    state = parameters, *([jnp.zeros_like(p) for p in parameters] for _ in range(2)), jnp.zeros(len(runs))

    def epoch(number: int) -> np.ndarray:
        nonlocal state
        state, losses = all_runs(state, orders(number))
        return np.asarray(losses)

    return epoch
