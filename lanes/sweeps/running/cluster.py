"""Jobs on a Dask cluster. Data and activations travel to the workers, and records travel back, so the
workers need lanes installed but no disk in common."""

import pickle
import queue
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from lanes.data.dataset import Data
from lanes.declarations.settings import SAMPLING, VARIANTS
from lanes.models.activations import activation, activation_names, register_activation
from lanes.sweeps.running.job import Inbox, SweepJob, train_job
from lanes.sweeps.store.fingerprint import fingerprint
from lanes.sweeps.store.records import Records
from lanes.training import settings as settings_module
from lanes.utils.errors import LanesError, quote

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"
CONNECT_SECONDS = 15

_registering = threading.Lock()
_registered: dict[str, tuple[bytes, Callable[..., Any]]] = {}  # on a worker


class ClusterPool:
    """`scheduler` is an address or a `distributed.Client`, which is left open. `threads` is for each job."""

    at_once = 0

    def __init__(self, scheduler: object, threads: int | None) -> None:
        self.inbox: Inbox = queue.SimpleQueue()
        self.under_way: dict[int, float] = {}  # workers report only finished runs
        self._client, self._threads = _connect(scheduler), threads or 1
        self._own_client = self._client is not scheduler
        self._data: dict[str, Any] = {}
        self._packed: dict[str, bytes] = {}
        self._futures: set[Any] = set()

    def workers(self) -> int:
        """At least one, so that an adaptive cluster sees work waiting."""
        return max(1, sum(self._ask(self._client.nthreads).values()))

    def start(self, job: SweepJob) -> None:
        for name in job.activations.keys() - self._packed.keys():
            self._packed[name] = _pack(name, job.activations[name])
        # The data travel apart, already sampled and with their derived inputs and share of the rows.
        bare = replace(
            job, settings=replace(job.settings, data="sine", **SAMPLING, **VARIANTS), activations={}
        )
        packed = {name: self._packed[name] for name in job.activations}
        arguments = (
            self._sent(job.settings.load_data()),
            packed,
            self._threads,
            settings_module.NUMERICS_VERSION,
        )
        future = self._ask(self._client.submit, _train_on_worker, bare, *arguments, pure=False)
        self._futures.add(future)
        future.add_done_callback(self._collect)

    def close(self) -> None:
        try:
            if self._client.status == "running":
                self._client.cancel([*self._futures.copy(), *self._data.values()])
        finally:
            if self._own_client:
                self._client.close()

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            if self._client.status == "running":
                return request(*arguments, **options)
        except OSError:
            pass
        raise _lost()

    def _sent(self, data: Data) -> Any:
        """The data as a task's result. Unlike scattered data, that comes back if its worker dies."""
        import dask

        if data.digest not in self._data:
            # Only the last two are held, since jobs come data set by data set.
            self._data = dict(list(self._data.items())[-1:])
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                portable = replace(data, truth=None)
                self._data[data.digest] = self._ask(self._client.submit, _same, portable, pure=False)
        return self._data[data.digest]

    def _collect(self, future: Any) -> None:
        from distributed import KilledWorker

        try:
            self.inbox.put(future.result())
        except KilledWorker:
            self.inbox.put(
                LanesError(
                    "Several workers died while training the same job, most likely for lack of memory. "
                    "The finished runs are stored. Give the workers more memory, and run again."
                )
            )
        except (CancelledError, OSError):
            self.inbox.put(_lost())
        except BaseException as error:  # the sweep's own thread raises it
            self.inbox.put(error)
        else:
            self.inbox.put(None)
        finally:
            self._futures.discard(future)
            future.release()


def _lost() -> LanesError:
    return LanesError(
        "The connection to the Dask scheduler was lost. The finished runs are stored. Run again."
    )


def _connect(scheduler: object) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise LanesError(
            "A scheduler needs Dask. Install it: pip install 'activation-lanes[dask]'."
        ) from None
    if isinstance(scheduler, Client):
        return scheduler
    if not scheduler or not (isinstance(scheduler, str) or hasattr(scheduler, "scheduler_address")):
        raise LanesError(f"The scheduler is {quote(scheduler)}. Give an address or a distributed.Client.")
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise LanesError(
            f"No Dask scheduler answers at {quote(scheduler)} ({quote(error, 150)}). "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error


def _pack(name: str, function: Callable[..., Any]) -> bytes:
    """The function with its code, since workers cannot import the user's own modules."""
    import cloudpickle

    own = [
        sys.modules[module]
        for module in fingerprint(function).modules - cloudpickle.list_registry_pickle_by_value()
        if module in sys.modules and not _is_installed(sys.modules[module])
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        return cloudpickle.dumps(function)
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise LanesError(
            f"The activation {name!r} cannot be sent to workers ({error}). Write it as a plain function."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_installed(module: ModuleType) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(getattr(module, "__file__", None) or "").parts))


def _same(data: Data) -> Data:
    return data


def _train_on_worker(
    job: SweepJob, data: Data, packed: Mapping[str, bytes], threads: int, numerics: int
) -> Records:
    from distributed import get_worker
    from distributed.worker import thread_state

    if numerics != settings_module.NUMERICS_VERSION:
        raise LanesError(
            f"A worker has numerics version {settings_module.NUMERICS_VERSION}, but this process has "
            f"{numerics}. Install the same version of lanes on both."
        )
    task = get_worker().state.tasks.get(thread_state.key)
    functions = {name: _register(name, code) for name, code in packed.items()}
    job = replace(job, settings=replace(job.settings, data=data), activations=functions)
    parts: list[Records] = []
    # Dask lets a cancelled task run on, unless it looks for itself.
    train_job(job, threads, parts.append, lambda: task is not None and task.state == "cancelled")
    return Records.join(parts)


def _register(name: str, code: bytes) -> Callable[..., Any]:
    """`code` comes from the sweep's own process, over the connection by which Dask sends every task."""
    with _registering:
        current = activation(name).at(0).function if name in activation_names() else None
        if _registered.get(name) != (code, current):
            _registered[name] = code, pickle.loads(code)
            register_activation(name, _registered[name][1])
        return _registered[name][1]
