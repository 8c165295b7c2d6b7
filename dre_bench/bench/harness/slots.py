"""A slot is one worker process, on a core or a GPU, that is replaced when it crashes or hangs.

A shared pool would not do: one crash there fails every task, and a time-out cannot be set per task.
"""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, Protocol

import joblib
import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from dre_bench.bench.harness.import_clock import ImportClock
from dre_bench.bench.harness.worker import Failure, guarded, probe
from dre_bench.protocol import InputError

PlugIns = frozenset[str]
NO_PLUG_INS: PlugIns = frozenset()
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_PROBE_SECONDS = 120
_FILES_PER_SLOT = 9  # its pipes, and the result files that its thread reads and writes
_SPARE_FILES = 10  # for the one worker that is starting
_starting = threading.Lock()
_log = logging.getLogger(__name__)


class Slot(Protocol):
    device: str  # "cpu" or "cuda"

    def call(
        self, setup: tuple[Any, ...], task: tuple[Any, ...], timeout: float | None, plug_ins: PlugIns = NO_PLUG_INS
    ) -> Any:
        """Run ``setup`` untimed and then ``task``, each a function and its arguments. May return a Failure.

        They run in a process that has run no plug-ins but these, since one may leave anything behind.
        """

    def close(self) -> None: ...


class LocalSlot:
    def __init__(self, gpu: str | None = None) -> None:
        self.device = "cpu" if gpu is None else "cuda"
        self._environment = {**dict.fromkeys(_THREAD_LIMITS, "1"), "CUDA_VISIBLE_DEVICES": gpu or ""}
        self._executor: Any = None
        self._import_clock: ImportClock | None = None
        self._plug_ins = NO_PLUG_INS
        self._closed = False
        self._lock = threading.Lock()

    def call(
        self, setup: tuple[Any, ...], task: tuple[Any, ...], timeout: float | None, plug_ins: PlugIns = NO_PLUG_INS
    ) -> Any:
        if not self._plug_ins <= plug_ins:
            self._stop()
        self._plug_ins = plug_ins
        try:
            outcome = self._submit(setup).result() or self._run(task, timeout)
        except TimeoutError:
            self._stop()
            return Failure("timeout", f"Not finished within {timeout:g} s.")
        except BrokenProcessPool as error:
            self._stop()
            code = re.search(r"\{(.+?)\}", str(error))
            return Failure("error", f"The worker process died: {code[1] if code else error}.")
        if isinstance(outcome, Failure) and (outcome.on_device or outcome.out_of_memory):
            self._stop()
        return outcome

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _run(self, task: tuple[Any, ...], timeout: float | None) -> Any:
        if timeout is None:
            return self._submit(task).result()
        if (clock := self._import_clock) is None:
            clock = self._import_clock = ImportClock()
            self._submit((clock.start,)).result()
        return clock.wait(partial(self._submit, task), timeout)

    def _submit(self, task: tuple[Any, ...]) -> Any:
        with self._lock:
            if self._closed:
                raise RuntimeError("The slot is closed.")
            with _starting, _interrupts_blocked():
                if self._executor is None:
                    self._executor = ProcessPoolExecutor(
                        1, initializer=_start_worker, initargs=(os.getpid(),), env=self._environment
                    )
                return self._executor.submit(guarded, *task)

    def _stop(self) -> None:
        with self._lock:
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)
                self._executor = None
            if self._import_clock is not None:
                self._import_clock.close()
                self._import_clock = None


def local_slots(jobs: int | None, gpus: Sequence[Slot]) -> list[Slot]:
    """Return the GPUs' slots and ``jobs`` CPU slots: by default, one for each core that no GPU's slot needs."""
    wanted = jobs or max(1, joblib.cpu_count() - len(gpus))
    cores = _make_room(wanted)
    if cores < wanted:
        _log.warning("The limit on open files (ulimit -n) allows only %d of %d jobs.", cores, wanted)
    return [*gpus, *(LocalSlot() for _ in range(cores))]


def _make_room(slots: int) -> int:
    """Raise the limit on open files as far as these slots need, and return how many of them it then allows."""
    if sys.platform == "win32":
        return slots
    import resource

    taken = psutil.Process().num_fds() + _SPARE_FILES
    needed = taken + slots * _FILES_PER_SLOT
    limit, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY or limit >= needed:
        return slots
    with suppress(ValueError, OSError):  # macOS has a further limit, which it does not report
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if most == resource.RLIM_INFINITY else min(needed, most), most)
        )
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(1, (limit - taken) // _FILES_PER_SLOT)


def working_gpus(slots: Sequence[Slot], *, optional: bool) -> list[Slot]:
    """Return the slots whose GPU can run an operation. One that cannot is an error, unless it is ``optional``."""
    with ThreadPoolExecutor(max(1, len(slots))) as pool:
        failures = list(pool.map(lambda slot: slot.call((bool,), (probe, "cuda"), _PROBE_SECONDS), slots))
    working = [slot for slot, failure in zip(slots, failures, strict=True) if not failure]
    if causes := [" ".join(failure.cause.split())[:300] for failure in failures if failure]:
        count = f"{len(causes)} of {len(slots)} GPUs cannot be used"
        if not optional:
            raise InputError(f"{count}: {causes[0]} Use --devices auto or cpu.")
        _log.warning("%s, so networks train on %s: %s", count, "the rest" if working else "the CPU", causes[0])
    return working


def find_gpus(devices: str) -> list[str]:
    """Return what ``CUDA_VISIBLE_DEVICES`` must be for each GPU that was asked for."""
    if devices == "cpu":
        return []
    if not re.fullmatch(r"auto|cuda|cuda:\d+(,cuda:\d+)*", devices):
        raise InputError(f"Unknown devices {devices!r}. Use auto, cpu, or a list such as cuda:0,cuda:1.")
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else list(map(str, range(count)))
    if devices == "auto":
        return names
    wanted = sorted(set(map(int, re.findall(r"\d+", devices)))) or list(range(max(count, 1)))
    if wanted[-1] >= count:
        raise InputError(f"cuda:{wanted[-1]} is not there: torch sees {count} GPUs. Use --devices auto.")
    return [names[index] for index in wanted]


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Block Ctrl-C in this context. A new worker inherits the block, which protects it while it starts."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # whose first start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    # loky restarts a worker that has grown by 300 MB, and importing torch is enough for that.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    watchdog = Path(__file__).with_name("watchdog.py")
    subprocess.Popen([sys.executable, "-P", watchdog, str(parent), str(os.getpid())], stdin=subprocess.DEVNULL)
