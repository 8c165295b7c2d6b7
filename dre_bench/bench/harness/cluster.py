"""Slots on a Dask cluster. Each Dask thread runs a local slot, so crashes and time-outs are handled in the same way."""

import logging
import multiprocessing
import os
import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from typing import Any

from dre_bench.bench.harness.slots import NO_PLUG_INS, LocalSlot, PlugIns, Slot, working_gpus
from dre_bench.bench.harness.worker import Failure
from dre_bench.plugins.components import require_modules
from dre_bench.protocol import InputError

_CONNECT_SECONDS = 5
_LOOK_SECONDS = 2
_DESERTED_SECONDS = 600  # how long a run waits once its last worker has left
_own = threading.local()
_gpu_lock = threading.Lock()
_log = logging.getLogger(__name__)


class ClusterSlot:
    def __init__(self, client: Any, device: str, deserted: dict[str, float]) -> None:
        self.client = client
        self.device = device
        self.deserted = deserted  # shared by a run's slots: since when each kind of worker has been gone

    def call(
        self, setup: tuple[Any, ...], task: tuple[Any, ...], timeout: float | None, plug_ins: PlugIns = NO_PLUG_INS
    ) -> Any:
        from distributed import KilledWorker

        resources = None if self.device == "cpu" else {"GPU": 1}
        try:
            # Native futures: joblib's Dask backend hangs on a task that always kills its worker.
            arguments = (self.device, setup, task, timeout, plug_ins)
            future = self.client.submit(_call, *arguments, pure=False, resources=resources)
            return self._wait(future)
        except InputError:
            raise
        except KilledWorker:
            return Failure("error", "The task killed every Dask worker that ran it.")
        except (Exception, CancelledError) as error:
            raise InputError(
                f"The cluster failed ({type(error).__name__}: {error}). Check that the scheduler is up and that "
                "its workers have this version of dre_bench. Finished trials are stored."
            ) from error

    def _wait(self, future: Any) -> Any:
        kind = "workers" if self.device == "cpu" else "GPU workers"
        while True:
            with suppress(TimeoutError):
                return future.result(_LOOK_SECONDS)
            if self._has_workers():
                self.deserted.pop(self.device, None)
                continue
            now = time.monotonic()
            since = self.deserted.setdefault(self.device, now)
            if since is now:  # only the first slot to notice warns
                _log.warning("All %s have left the cluster. Waiting %g s for another.", kind, _DESERTED_SECONDS)
            if now - since > _DESERTED_SECONDS:
                raise InputError(f"All {kind} have left the cluster. Finished trials are stored: run again to go on.")

    def _has_workers(self) -> bool:
        """Return whether the cluster has a worker that can run this slot's tasks."""
        workers = _workers(self.client)
        if self.device == "cpu":
            return bool(workers)
        return any(_has_gpu(worker) for worker in workers)

    def close(self) -> None:
        self.client.close()


def cluster_slots(address: str, jobs: int | None, use_gpus: bool) -> list[Slot]:
    """Connect to a scheduler, and return a slot for each worker with a ``GPU`` resource and ``jobs`` CPU slots.

    By default there is a CPU slot for each of the workers' remaining threads.
    """
    require_modules(["distributed"], "--scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.nthreads():
        _log.warning("The scheduler has no workers yet. Waiting for one.")
        client.wait_for_workers(1)
    workers = _workers(client)
    deserted: dict[str, float] = {}
    offered = []
    if use_gpus:
        offered = [ClusterSlot(client, "cuda", deserted) for worker in workers if _has_gpu(worker)]
    gpus = working_gpus(offered, optional=True)
    if not jobs:
        threads = sum(worker["nthreads"] for worker in workers)
        jobs = max(1, threads - len(gpus))
    cpus = [ClusterSlot(client, "cpu", deserted) for _ in range(jobs)]
    return [*gpus, *cpus]


def _workers(client: Any) -> list[Any]:
    info = client.scheduler_info(n_workers=-1)
    return list(info["workers"].values())


def _has_gpu(worker: Any) -> bool:
    return bool(worker["resources"].get("GPU", 0) >= 1)


def _call(device: str, setup: tuple[Any, ...], task: tuple[Any, ...], timeout: float | None, plug_ins: PlugIns) -> Any:
    # Daemons may not have children, lest they be orphaned. Ours end when their parent does.
    multiprocessing.current_process().daemon = False
    if device != "cpu":
        with _gpu_lock:
            return _gpu_slot().call(setup, task, timeout, plug_ins)
    if not hasattr(_own, "slot"):
        _own.slot = LocalSlot()
    return _own.slot.call(setup, task, timeout, plug_ins)


@cache
def _gpu_slot() -> LocalSlot:
    """Return the Dask worker's one GPU slot, which all its threads share."""
    return LocalSlot(os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
