"""This module tries activations in a small residual network with layer norm, trained by ordinary PyTorch."""

import itertools
import math
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from lanes.data.dataset import Data
from lanes.models.activations import ActivationSpec, single_activation, typed_among
from lanes.models.block import LaneBlock
from lanes.training.scales import data_scales
from lanes.training.settings import Settings, checked_seeds
from lanes.utils.errors import checked_float, checked_int
from lanes.utils.threads import cpu_threads
from lanes.utils.values import as_list
from lanes.utils.watching import report, stoppable

FORMS = ("plain", "gated")
WIDTH, BLOCKS, BATCH_SIZE = 32, 2, 64
_BLOCK_SIZE = 4 * WIDTH * WIDTH  # parameters, as with a plain hidden layer of twice the width


class ResidualNet(nn.Module):
    """Each block adds `LaneBlock(LayerNorm(x))` to x, as a transformer's feed-forward part does."""

    def __init__(self, entry: ActivationSpec, inputs: int, outputs: int, gated: bool, seed: int) -> None:
        super().__init__()
        random = torch.Generator().manual_seed(seed)  # torch's own is shared with other threads
        self.first = nn.utils.skip_init(nn.Linear, inputs, WIDTH)
        self.last = nn.utils.skip_init(nn.Linear, WIDTH, outputs)
        for linear in self.first, self.last:
            for tensor in linear.parameters():
                nn.init.uniform_(tensor, -(bound := linear.in_features**-0.5), bound, random)
        block = partial(LaneBlock, WIDTH, WIDTH, entry.name, depth=1, parameters=_BLOCK_SIZE, init="matched")
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), block(gated=gated, define=entry.definition, seed=own))
            for own in torch.randint(2**62, (BLOCKS,), generator=random).tolist()
        )
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(self.norm(x))


def train_residual(
    data: str | Data,
    activations: str | Iterable[str],
    *,
    define: str | Iterable[str] = "",
    seeds: int | Iterable[int] = 5,
    lr: float | Iterable[float] = (1e-2, 3e-3, 1e-3),
    epochs: int = 10,
) -> xr.Dataset:
    """Train each activation, given by name or definition, in the plain and in the gated form.

    The result has `validation_loss` and `test_loss` over (`activation`, `form`, `lr`, `seed`), both from the
    best epoch by validation, and NaN for a run that diverged. `parameters` has each network's size.
    """
    loaded, epochs = Settings(data).load_data(), checked_int("epochs", epochs, 1, 10_000)
    entries = list(dict.fromkeys(single_activation(each, define) for each in as_list(activations)))
    typed_among(entries)  # refuses a name with two meanings
    rates, seeds = [checked_float("lr", rate, 1e-12, 1e3) for rate in as_list(lr)], checked_seeds(seeds)
    coords = {"activation": [e.name for e in entries], "form": list(FORMS), "lr": rates, "seed": list(seeds)}
    runs, rows = list(itertools.product(entries, FORMS, rates, seeds)), []
    with cpu_threads(1), torch.inference_mode(False), torch.enable_grad():
        for number, (entry, form, rate, seed) in enumerate(runs):
            report(number / len(runs), f"Training {entry.name} in a {form} residual network")
            model = ResidualNet(entry, len(loaded.schema.fed), loaded.schema.outputs, form == "gated", seed)
            size = sum(tensor.numel() for tensor in model.parameters())
            rows.append([*_train(model, loaded, rate, seed, epochs), size])
    validation, test, sizes = np.array(rows).T.reshape(3, len(entries), len(FORMS), len(rates), len(seeds))
    method = (
        f"The network has {BLOCKS} residual blocks of width {WIDTH}, each plain or gated. Each has layer "
        f"norm, one hidden layer, the matched initialisation and about {_BLOCK_SIZE:,} parameters. "
        f"PyTorch's Adam trains it on standardised data for {epochs} epochs, in batches of "
        f"{BATCH_SIZE} and with a cosine schedule."
    )
    losses = {"validation_loss": (list(coords), validation), "test_loss": (list(coords), test)}
    parameters = {"parameters": (["activation", "form"], sizes[..., 0, 0].astype(int))}
    return xr.Dataset(losses | parameters, coords, {"data": loaded.name, "method": method})


def _train(model: ResidualNet, data: Data, rate: float, seed: int, epochs: int) -> list[float]:
    """Return the validation and test loss of the best epoch, in the user's units."""
    task, scales, random = data.schema.task, data_scales(data), torch.Generator().manual_seed(seed)
    x = {name: torch.tensor((s.x - scales.mean) / scales.spread).float() for name, s in data.scaled.items()}
    y = {name: torch.tensor(s.y) for name, s in data.scaled.items()}
    spread = 1.0 if task.classifies else float(y["train"].std())

    def loss(split: str, rows: Tensor | slice = slice(None)) -> Tensor:
        return task.losses(model(x[split][rows]) * spread + scales.level, y[split][rows]).mean()

    optimiser = torch.optim.Adam(model.parameters(), rate, fused=True)
    schedule, history = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs), []
    for _ in range(epochs):
        for rows in stoppable(torch.randperm(len(y["train"]), generator=random).split(BATCH_SIZE)):
            optimiser.zero_grad()
            loss("train", rows).backward()
            optimiser.step()
        schedule.step()
        with torch.no_grad():
            history.append([loss(split).item() * task.loss_scale for split in ("validation", "test")])
        if not math.isfinite(history[-1][0]):
            return [math.nan, math.nan]
    return min(history, key=lambda losses: losses[0])
