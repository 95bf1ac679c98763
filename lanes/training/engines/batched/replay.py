"""A training step as a CUDA graph: one launch in place of dozens."""

import gc
import queue
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import torch

from lanes.models.activations import activation
from lanes.models.network import Network

WARM_UP_STEPS = 3
_POOLED_STREAMS = 32  # of one priority; PyTorch hands out the same ones again after that

Graphs = dict[Hashable, torch.cuda.CUDAGraph]

# CUDA allows one capture at a time, and no graph may be destroyed during one.
_capture_lock = threading.Lock()
_retired: queue.SimpleQueue[tuple[torch.device, torch.cuda.Stream, Graphs]] = queue.SimpleQueue()


@cache
def _free_streams(device: torch.device) -> list[torch.cuda.Stream]:
    """A graph uses the cuBLAS workspace of the stream that captured it, and frees that when it is destroyed
    (pytorch/pytorch#193402). So a stream serves only graphs that end together. Those of high priority
    come from a pool that other code seldom draws on."""
    return list({torch.cuda.Stream(device, priority=-1) for _ in range(_POOLED_STREAMS)})


@contextmanager
def _locked() -> Iterator[None]:
    try:
        with _capture_lock:
            yield
    finally:
        _destroy_retired()


def _retire(device: torch.device, stream: torch.cuda.Stream, graphs: Graphs) -> None:
    """Any thread may call this at any moment, so it never waits for the lock."""
    _retired.put((device, stream, graphs))
    _destroy_retired()


def _destroy_retired() -> None:
    while not _retired.empty() and _capture_lock.acquire(blocking=False):
        try:
            with suppress(queue.Empty):
                device, stream, graphs = _retired.get_nowait()
                torch.cuda.synchronize(device)  # a cancelled epoch may still be replaying
                graphs.clear()
                torch.cuda.empty_cache()  # nothing else gives a graph's memory pool back
                _free_streams(device).append(stream)
        finally:
            _capture_lock.release()


def can_replay(network: Network) -> bool:
    """Return whether every activation works without seeing values. One that looks would abort a capture."""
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
    """Each call takes exactly one step. Steps of one `kind` must read and write the same tensors every time.

    The first calls run it as it is, which sets up cuBLAS. Capture records without running, so no step is
    taken twice and no state needs restoring. The step is passed in each call: keeping it would form a
    reference cycle, and hold device memory until the next garbage collection.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._calls = device, Counter[Hashable]()
        self.graphs: Graphs = {}
        with _locked():
            free = _free_streams(device)
            self._stream = free.pop() if free else None
        if self._stream is None:
            _warn(f"{_POOLED_STREAMS} other trainings are open on this GPU")
        else:
            weakref.finalize(self, _retire, device, self._stream, self.graphs).atexit = False

    def __call__(self, kind: Hashable, step: Callable[[], None]) -> None:
        self._calls[kind] += 1
        with _locked():
            if self._stream is not None and self._calls[kind] <= WARM_UP_STEPS:
                self._on_stream(self._stream, step)
                return
            if self._stream is not None and self._calls[kind] == WARM_UP_STEPS + 1:
                self._on_stream(self._stream, lambda: self._capture(kind, step))
            if kind in self.graphs:
                self.graphs[kind].replay()
            else:
                step()

    def _on_stream(self, side: torch.cuda.Stream, work: Callable[[], None]) -> None:
        """Do `work` on the capture stream, in order with the current one."""
        current = torch.cuda.current_stream(self._device)
        side.wait_stream(current)
        try:
            with torch.cuda.stream(side):
                work()
        finally:
            current.wait_stream(side)

    def _capture(self, kind: Hashable, step: Callable[[], None]) -> None:
        # `torch.cuda.graph` would synchronise the whole device, and "thread_local" lets other threads go on
        # using it. A garbage collection could destroy someone's graph, which is forbidden during a capture.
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
            self.graphs[kind] = graph
        except RuntimeError as error:
            _warn(str(error))
            self.graphs.clear()  # the failed graph takes their workspace with it
        finally:
            if collecting:
                gc.enable()
