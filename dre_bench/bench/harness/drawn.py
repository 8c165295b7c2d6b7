"""A digest of all that a dataset drew, which shows when a plug-in dataset's data has changed."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dre_bench.bench.harness.draws import Trial


def drawn_digest(trial: Trial) -> str:
    """Hash a trial's rows, truth and labels. Numbers count in single precision, to allow for a machine's rounding."""
    digest = hashlib.sha256()
    for content in _contents([trial.train, trial.test, vars(trial.draw)]):
        digest.update(content)
    return digest.hexdigest()[:32]


def _contents(value: Any) -> Iterator[bytes]:
    """Yield the numbers and texts in a value. A draw may also hold other objects, which are left out."""
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        if array.dtype.kind == "O":
            yield from _contents(array.tolist() if array.ndim else None)
            return
        with np.errstate(over="ignore"):
            rounded = array.astype(np.float32) if array.dtype.kind == "f" else array
        yield ascii(array.shape).encode() + rounded.tobytes()
    elif isinstance(value, int | str):
        yield ascii(value).encode()
    elif isinstance(value, Mapping):
        yield from _contents(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _contents(item)
