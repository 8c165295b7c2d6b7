"""Describing and classifying exceptions. torch's are matched by name and text, so that it need not be imported."""

import re
import traceback
from pathlib import Path

from dre_bench.protocol import encodable

_NO_MEMORY = re.compile(r"DefaultCPUAllocator|out of memory|_STATUS_\w*ALLOC\w*_FAILED")
_DEVICE = re.compile(r"AcceleratorError|CUDA (driver |runtime )?error|cuDNN error|cuFFT error|CU[A-Z]+_STATUS_")


def describe(error: BaseException) -> str:
    """Return an exception's type and message, with the file and line that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return encodable(f"{type(error).__name__}: {str(error)[:1000]} ({place})")


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an exception says that the host or a GPU ran out of memory."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def is_device_error(error: BaseException | None) -> bool:
    """Return whether an exception, or any in its chain of causes, came from a GPU's libraries."""
    if error is None:
        return False
    if isinstance(error, RuntimeError) and _DEVICE.search(f"{type(error).__name__} {error}"):
        return True
    return is_device_error(error.__cause__)
