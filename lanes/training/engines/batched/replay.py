"""A training step as a CUDA graph: one launch in place of dozens."""

import gc
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import torch

from lanes.models.activations import activation
from lanes.models.network import Network

WARM_UP_STEPS = 3

# CUDA allows one capture at a time. All graphs also share the capture stream's cuBLAS workspace, so none may
# be launched while another engine warms up on that stream.
_turn = threading.Lock()


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def can_replay(network: Network) -> bool:
    """Whether every activation works without seeing values. One that looks would abort a capture."""
    for name in network.registered:
        z = torch.empty(2, 2, 2, device="meta", requires_grad=True)
        try:
            with torch.enable_grad():
                torch.autograd.grad(activation(name).at(0).function(z).sum(), z)
        except Exception as error:  # the user's code may raise anything
            _warn(f"the activation {name!r} needs its values on the host ({error})")
            return False
    return True


def _warn(reason: str) -> None:
    warnings.warn(f"Training without a CUDA graph, which is slower: {reason}", RuntimeWarning, stacklevel=2)


class Replay:
    """Each call takes exactly one step. The step must read and write the same tensors every time.

    The first calls run it as it is, which sets up cuBLAS. Capture records without running, so no step is
    taken twice and no state needs restoring. The step is passed in each call: keeping it would form a
    reference cycle, and hold device memory until the next garbage collection.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Callable[[], None]) -> None:
        self._calls += 1
        with _turn:
            if self._calls <= WARM_UP_STEPS:
                self._aside(step)
                return
            if self._calls == WARM_UP_STEPS + 1:
                self._aside(lambda: self._capture(step))
            if self._graph is None:
                step()
            else:
                self._graph.replay()

    def _aside(self, work: Callable[[], None]) -> None:
        """Do `work` on the capture stream, in order with the current one."""
        current, side = torch.cuda.current_stream(self._device), _capture_stream(self._device)
        side.wait_stream(current)
        try:
            with torch.cuda.stream(side):
                work()
        finally:
            current.wait_stream(side)

    def _capture(self, step: Callable[[], None]) -> None:
        # `torch.cuda.graph` would synchronise the whole device, and "thread_local" lets other threads go on
        # using it. A garbage collection could destroy an old graph, which is forbidden during a capture.
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()
        try:
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                step()
            except BaseException:
                with suppress(RuntimeError):  # the step's own error says more
                    graph.capture_end()
                raise
            graph.capture_end()
            self._graph = graph
        except RuntimeError as error:
            _warn(str(error))
        finally:
            if collecting:
                gc.enable()
