"""Run as a script beside each worker: when the run's process dies, end the worker and all that it started.

A thread in the worker would not do, since a call into C can hold the GIL for ever.
"""

import os
import sys
import time
from contextlib import suppress

import psutil


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _watch(parent_id: int, worker: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while _is_alive(parent) and _is_alive(worker):
            time.sleep(0.3)
    for process in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            if process.pid != os.getpid():
                process.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(parent_id=int(sys.argv[1]), worker=psutil.Process(int(sys.argv[2])))
