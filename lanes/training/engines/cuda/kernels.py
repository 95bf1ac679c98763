"""Kernels that are ready on a card: compiled, loaded and proven. Each of those happens once."""

import threading
from functools import lru_cache

import numpy as np
import torch

from lanes.training.engines import cache
from lanes.training.engines.base import Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.cuda.card import Card, Function, current_card
from lanes.training.engines.cuda.compiler import kernel_image, nvrtc_version
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.fitting import data_bytes, fit
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.proof import prove, trials

_making = threading.Lock()  # a sweep's jobs all ask for the same kernel at once


def start_on_card(group: Group, weights: np.ndarray) -> CudaEngine:
    """Raises `Unusable` if the group does not fit, or the kernel does not compile, launch or agree."""
    card = current_card()
    fitted = fit(group, card)
    function = ready_kernel(card, fitted.variant)
    try:
        return CudaEngine(group, weights, card, fitted, function)
    except torch.OutOfMemoryError as error:
        raise Unusable("the card's memory is full") from error


def most_runs(group: Group) -> int:
    """How many runs like the group's the card's free memory holds."""
    card = current_card()
    return (memory.free_bytes("cuda") - data_bytes(group)) // fit(group, card).run_bytes(group, card)


def ready_kernel(card: Card, variant: Variant) -> Function:
    with _making:
        outcome = _make(card, variant)
    if isinstance(outcome, str):
        raise Unusable(outcome)
    return outcome


def is_proven(card: Card, variant: Variant) -> bool:
    """Whether `ready_kernel` will be quick."""
    return cache.recall(_proof_key(card, variant)) is not None


def prove_kernel(card: Card, variant: Variant) -> Function:
    """Whatever the cache says of earlier proofs."""
    function = _load(card, variant)
    cases = trials(variant.activations, variant.samples)
    prove(lambda group, weights: CudaEngine(group, weights, card, fit(group, card, variant), function), cases)
    cache.keep(_proof_key(card, variant), b"proven")
    return function


@lru_cache(maxsize=32)
def _make(card: Card, variant: Variant) -> Function | str:
    """A failure is remembered for this process alone, since a new driver or library may mend it."""
    try:
        return _load(card, variant) if is_proven(card, variant) else prove_kernel(card, variant)
    except Unusable as error:
        return str(error)


def _load(card: Card, variant: Variant) -> Function:
    return card.load(kernel_image(kernel_source(variant), card.architecture))


def _proof_key(card: Card, variant: Variant) -> str:
    return f"proof {card} {nvrtc_version()} {kernel_source(variant)}"
