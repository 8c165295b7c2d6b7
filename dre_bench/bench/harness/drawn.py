"""A digest of all that a dataset drew, which shows when a plug-in dataset's data has changed."""

import hashlib
from collections.abc import Iterator, Mapping
from math import isclose
from typing import Any

import numpy as np

from dre_bench.bench.harness.draws import Trial


def drawn_digest(trial: Trial) -> str:
    """Hash a trial's rows, truth and labels, with numbers in single precision. The size of the numbers follows it."""
    digest = hashlib.sha256()
    size = 0.0
    for content in _contents([trial.train, trial.test, vars(trial.draw)]):
        digest.update(ascii(content.shape).encode() + content.tobytes())
        if content.dtype.kind == "f":
            size += float(np.abs(content[np.isfinite(content)], dtype=np.float64).sum())
    return f"{digest.hexdigest()[:32]} {size:.7g}"


def may_be_rounding(drawn: str, other: str) -> bool:
    """Return whether two digests could be of the same data, computed on two machines."""
    try:
        return isclose(float(drawn.split()[-1]), float(other.split()[-1]), rel_tol=1e-5)
    except (ValueError, IndexError):  # one is from a file that was edited
        return False


def _contents(value: Any) -> Iterator[np.ndarray]:
    """Yield the numbers and texts in a value. A draw may also hold other objects, which are left out."""
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        if array.dtype.kind == "O":
            yield from _contents(array.tolist() if array.ndim else None)
            return
        with np.errstate(over="ignore"):
            rounded = array.astype(np.float32) if array.dtype.kind == "f" else array
        yield rounded
    elif isinstance(value, int | str):
        yield np.array(ascii(value))
    elif isinstance(value, Mapping):
        yield from _contents(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _contents(item)
