"""A time-out that does not count a worker's imports, which a new worker would only have to repeat."""

import os
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

_STATE = struct.Struct("d?")  # the seconds of finished imports, and whether one is under way
_LOOK_SECONDS = 0.05
_MOST_IMPORT_SECONDS = 300  # an import can hang too


class ImportClock:
    """The time that one worker has spent importing. It is kept in a file, which can be read while the worker hangs."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="dre_bench-")
        os.write(descriptor, bytes(_STATE.size))
        os.close(descriptor)
        self._path = Path(name)

    def start(self) -> None:
        """Time every import of this process's main thread from now on. The worker calls this."""
        # Each import of a new module passes through this function. Public hooks see its start, but not its end.
        machinery: Any = sys.modules["_frozen_importlib"]
        find_and_load = machinery._find_and_load
        file = self._path.open("r+b", buffering=0)
        seconds = 0.0
        is_importing = False

        def publish() -> None:
            file.seek(0)
            file.write(_STATE.pack(seconds, is_importing))

        def timed(name: str, *arguments: Any, **options: Any) -> Any:
            nonlocal seconds, is_importing
            if name in sys.modules or is_importing or threading.current_thread() is not threading.main_thread():
                return find_and_load(name, *arguments, **options)
            is_importing = True
            publish()
            begun = time.monotonic()
            try:
                return find_and_load(name, *arguments, **options)
            finally:
                seconds += time.monotonic() - begun
                is_importing = False
                publish()

        machinery._find_and_load = timed

    def wait(self, submit: Callable[[], Future[Any]], timeout: float) -> Any:
        """Submit a task and return its result. Raise ``TimeoutError`` once it has run this long, imports aside."""
        imported_before, _ = self._read()
        future = submit()
        begun = time.monotonic()
        pause = timeout
        while not wait([future], pause).done:
            imported, is_importing = self._read()
            elapsed = time.monotonic() - begun
            left = timeout - elapsed + (imported - imported_before)
            if (left <= 0 and not is_importing) or elapsed > timeout + _MOST_IMPORT_SECONDS:
                raise TimeoutError
            pause = max(left, _LOOK_SECONDS)
        return future.result()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> tuple[float, bool]:
        seconds, is_importing = _STATE.unpack(self._path.read_bytes())
        return seconds, is_importing
