"""Kernels that are ready on a GPU: compiled, loaded and self-tested. Each of those happens once."""

import threading
from functools import partial

import numpy as np
from cachetools import LRUCache, cached

from lanes.training.engines.base import Group, Unusable
from lanes.training.engines.cache import file_cache
from lanes.training.engines.cuda.compiler import kernel_image, nvrtc_version
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.gpu import Function, Gpu
from lanes.training.engines.cuda.launch_config import LaunchConfig, variant_test_cases
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.cuda.tasks import TILES
from lanes.training.engines.self_test import self_test


def ready_kernel(gpu: Gpu, variant: Variant) -> Function:
    """A failure is remembered for this process alone, since a new driver or library may mend it."""
    if isinstance(outcome := _kernel_or_reason(gpu, variant), str):
        raise Unusable(outcome)
    return outcome


@cached(LRUCache(32), condition=threading.Condition())  # a sweep's jobs all ask for one kernel at once
def _kernel_or_reason(gpu: Gpu, variant: Variant) -> Function | str:
    try:
        return _load(gpu, variant) if has_passed(gpu, variant) else self_test_kernel(gpu, variant)
    except Unusable as error:
        return str(error)


def has_passed(gpu: Gpu, variant: Variant) -> bool:
    """Return whether the variant has passed its self-test on this GPU, so that `ready_kernel` is quick."""
    return file_cache().has(_self_test_key(gpu, variant))


def self_test_kernel(gpu: Gpu, variant: Variant) -> Function:
    """Load the variant and self-test it, whatever the cache says."""
    function = _load(gpu, variant)

    def start(tile: int, group: Group, weights: np.ndarray) -> CudaEngine:
        return CudaEngine(group, weights, gpu, LaunchConfig.of(group, variant)._replace(tile=tile), function)

    # Each tile has code of its own, and networks this small would otherwise take only the smallest.
    self_test([partial(start, tile) for tile in TILES], variant_test_cases(variant))
    file_cache().set(_self_test_key(gpu, variant), True)
    return function


def _load(gpu: Gpu, variant: Variant) -> Function:
    return gpu.load(kernel_image(kernel_source(variant), gpu.architecture))


def _self_test_key(gpu: Gpu, variant: Variant) -> str:
    return f"self-test {gpu} {nvrtc_version()} {kernel_source(variant)}"
