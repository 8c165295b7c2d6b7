"""One thread for each fit. OpenMP and BLAS would take every core and spin while they wait, which slows all else."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

LARGE_CELLS = 4_000_000  # in both samples. Above it, matrix products gain from every core
_lock = threading.Lock()
_blas_limits: list[Any] = []  # BLAS has one setting for the whole process, so the last thread to leave restores it
_blas_users = 0
_local = threading.local()


def thread_pools() -> Any:
    """Return the loaded libraries that have thread pools."""
    return _find_pools(len(sys.modules))


@lru_cache(maxsize=1)
def _find_pools(imported_modules: int) -> Any:
    """Search the loaded libraries. That takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def _start_torch_threads() -> bool:
    """Make torch set OpenMP's limit for this thread now, and return whether it may have.

    torch does so on its first use in each thread, which would otherwise undo our limit in the middle of a fit.
    """
    get_num_threads = getattr(sys.modules.get("torch"), "get_num_threads", None)
    if get_num_threads is None or getattr(_local, "torch_started", False):
        return False
    get_num_threads()
    _local.torch_started = True
    return True


@contextmanager
def one_thread(cells: int = 0) -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, unless the work is on more than ``LARGE_CELLS`` numbers.

    The context may be nested, and entered from several threads at once.
    """
    global _blas_users
    pools = thread_pools()
    outer = getattr(_local, "pools", None)  # what an enclosing context has limited
    may_use_every_core = cells > LARGE_CELLS and outer is None
    if pools is outer or may_use_every_core:
        yield
        return
    with _lock:
        _blas_users += 1
        _blas_limits.append(pools.select(user_api="blas").limit(limits=1))
    _local.pools = pools
    try:
        openmp = pools.select(user_api="openmp")
        with openmp.limit(limits=1):  # this setting is each thread's own
            if _start_torch_threads():
                openmp.limit(limits=1)
            yield
    finally:
        _local.pools = outer
        with _lock:
            _blas_users -= 1
            while _blas_limits and not _blas_users:
                _blas_limits.pop().restore_original_limits()
