"""What an exception means. torch's are matched by name and text, to spare plain methods the import."""

import re
import traceback
from pathlib import Path

_NO_MEMORY = re.compile(r"DefaultCPUAllocator|out of memory|_STATUS_\w*ALLOC\w*_FAILED")
_DEVICE = re.compile(r"AcceleratorError|CUDA (driver |runtime )?error|cuDNN error|cuFFT error|CU[A-Z]+_STATUS_")


def describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {str(error)[:1000]} ({Path(frame.filename).name}, line {frame.lineno})"


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def is_device_error(error: BaseException | None) -> bool:
    """Whether a GPU's libraries raised it, or what caused it."""
    if error is None:
        return False
    is_own = isinstance(error, RuntimeError) and _DEVICE.search(f"{type(error).__name__} {error}")
    return bool(is_own) or is_device_error(error.__cause__)
