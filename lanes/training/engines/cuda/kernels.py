"""Kernels that are ready on a card: compiled, loaded and proven. Each of those happens once."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache

from lanes.training.engines import cache
from lanes.training.engines.base import Unusable
from lanes.training.engines.cuda.card import Card, Function
from lanes.training.engines.cuda.compiler import kernel_image, nvrtc_version
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.fitting import fit
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.proof import prove, trials

_finding = threading.Lock()


@dataclass
class _Slot:
    """A sweep's jobs all ask for one kernel at once, and those who ask for another need not wait for it."""

    making: threading.Lock = field(default_factory=threading.Lock)
    outcome: Function | str | None = None


@lru_cache(maxsize=32)
def _slot(card: Card, variant: Variant) -> _Slot:
    return _Slot()


def ready_kernel(card: Card, variant: Variant) -> Function:
    """A failure is remembered for this process alone, since a new driver or library may mend it."""
    with _finding:
        slot = _slot(card, variant)
    with slot.making:
        if slot.outcome is None:
            try:
                slot.outcome = (
                    _load(card, variant) if is_proven(card, variant) else prove_kernel(card, variant)
                )
            except Unusable as error:
                slot.outcome = str(error)
    if isinstance(slot.outcome, str):
        raise Unusable(slot.outcome)
    return slot.outcome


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


def _load(card: Card, variant: Variant) -> Function:
    return card.load(kernel_image(kernel_source(variant), card.architecture))


def _proof_key(card: Card, variant: Variant) -> str:
    return f"proof {card} {nvrtc_version()} {kernel_source(variant)}"
