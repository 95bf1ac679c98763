"""The truth that every engine is held to: one `LaneNet`, autograd and `torch.optim`, a batch at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lanes.data.dataset import Data
from lanes.declarations.settings import LANE_LOSSES
from lanes.models.module import LaneNet, Trace
from lanes.training.batches import batch_key, batch_order
from lanes.training.settings import Settings


class Plain(NamedTuple):
    """`model` has the latest weights. Losses are (epochs,), in the network's units, without regularisation.
    `lane_shares` is (epochs, lanes), and zero without Lane-Loss."""

    model: LaneNet
    train_loss: np.ndarray
    lane_shares: np.ndarray
    validation_loss: np.ndarray


@torch.inference_mode(False)
@torch.enable_grad()
def train_plainly(
    settings: Settings, epochs: int, dtype: torch.dtype = torch.float32, weights: np.ndarray | None = None
) -> Plain:
    settings = settings.resolved()
    data, model = settings.load_data(), settings.build_model(weights).to(dtype)
    matrices: list[Tensor] = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
    optimiser = _optimiser(model, matrices, settings)
    end_epoch = _scheduler(optimiser, settings)
    x, y, counts = _tensors(data, "train", dtype)
    train_loss, lane_shares, validation_loss = [], [], []
    for epoch in range(epochs):
        model.train()
        order = torch.from_numpy(batch_order(batch_key(settings.seed), epoch, len(y))).long()
        losses, shares = list[float](), []
        for batch in order.split(settings.batch_size):
            if settings.batch_norm and len(batch) == 1:
                continue
            trace = model.trace(x[batch])
            objective = loss = _loss(trace.output, y[batch], counts[batch], settings)
            if settings.l1 or settings.l2:
                for w in matrices:
                    objective = objective + settings.l1 * w.abs().sum() + settings.l2 / 2 * w.square().sum()
            if settings.lane_loss in LANE_LOSSES:
                entropy, share = lane_entropy(model, trace, settings.lane_loss)
                objective = objective + settings.lane_alpha_at(epoch) * entropy
                shares.append(share.detach().numpy())
            optimiser.zero_grad()
            objective.backward()
            optimiser.step()
            losses += [loss.item()] * len(batch)
        train_loss.append(np.mean(losses))
        lane_shares.append(np.mean(shares, 0) if shares else np.zeros(len(model.network.lanes)))
        validation_loss.append(score_plainly(model, settings, "validation")[0])
        end_epoch(validation_loss[-1])
    return Plain(model.eval(), np.array(train_loss), np.array(lane_shares), np.array(validation_loss))


def _optimiser(model: LaneNet, matrices: list[Tensor], settings: Settings) -> torch.optim.Optimizer:
    assert settings.lr
    if settings.optimiser == "sgd":
        return torch.optim.SGD(model.parameters(), settings.lr, momentum=settings.momentum)
    if settings.optimiser == "adam":
        return torch.optim.Adam(model.parameters(), settings.lr)
    others = [p for p in model.parameters() if all(p is not w for w in matrices)]
    groups: list[dict] = [{"params": matrices}, {"params": others, "weight_decay": 0}]
    return torch.optim.AdamW(groups, settings.lr, weight_decay=settings.weight_decay)


def _scheduler(optimiser: torch.optim.Optimizer, settings: Settings) -> Callable[[float], None]:
    """Return what to call with each epoch's validation loss."""
    if settings.schedule == "plateau":
        patience = min(10, settings.patience // 2) if settings.patience else 10
        return torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=patience).step
    if settings.schedule == "cosine":
        assert settings.epochs
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.epochs)
        return lambda loss: cosine.step()
    return lambda loss: None


def score_plainly(model: LaneNet, settings: Settings, split: str) -> tuple[float, float]:
    """Return the loss in the network's units, and the accuracy (NaN for regression)."""
    data = settings.load_data()
    x, y, counts = _tensors(data, split, next(model.parameters()).dtype)
    with torch.no_grad():
        output = model.eval().trace(x).output
    accuracy = np.nan if y.is_floating_point() else ((output.argmax(1) == y) * counts.double()).mean().item()
    return _loss(output, y, counts, settings).item(), accuracy


def lane_entropy(model: LaneNet, trace: Trace, criterion: str) -> tuple[Tensor, Tensor]:
    """Return the sum over modules of the entropy in bits, and every lane's share within its module."""
    entropy, shares = trace.output.new_zeros(()), []
    for number, layer in enumerate(model.network.hidden):
        if not layer.last:
            continue
        scores = []
        for units in layer.lanes.values():
            w = model.block(number + 1).weight[:, list(units)]
            a = trace.activations[number][:, list(units)]
            if criterion == "weights":
                scores.append(w.square().mean())
            elif criterion == "contribution":
                scores.append((w[None, :, :] * a[:, None, :]).square().mean())
            else:
                scores.append((a @ w.T).var(0, correction=0).mean())
        log_share = torch.stack(scores).log_softmax(0)
        entropy = entropy - (log_share.exp() * log_share).sum() / np.log(2)
        shares.append(log_share.exp())
    return entropy, torch.cat(shares)


def _tensors(data: Data, split: str, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return inputs in the user's units, which the model scales, targets in the network's, and weights."""
    x, targets = data.splits[split]
    y = torch.tensor(data.schema.scale_target(targets))
    counts = torch.tensor(data.row_weights.get(split, np.ones(len(y))), dtype=dtype)
    y = y.long() if data.schema.task.classifies else y.to(dtype)
    return torch.tensor(x).double(), y, counts / counts.mean()


def _loss(output: Tensor, y: Tensor, counts: Tensor, settings: Settings) -> Tensor:
    """Use PyTorch's own losses, and not `Task.losses`, which the engines use and this is to check."""
    if y.is_floating_point():
        losses = functional.mse_loss(output, y.reshape(output.shape), reduction="none").mean(1)
    else:
        logits = output.softmax(1) if settings.double_softmax else output
        losses = functional.cross_entropy(logits, y, reduction="none")
    return (counts * losses).mean()
