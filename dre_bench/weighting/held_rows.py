"""Count the rows of the user's tables that a fitted model holds, so that nobody shares them unawares."""

import gc
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dre_bench.methods.shared.base import LogRatio, chunks
from dre_bench.protocol import Array, Sides


def held_row_warnings(model: LogRatio, samples: Sides) -> list[str]:
    count = sum(_held(model, part, set()).sum() for side in samples for part in chunks(side, 20_000))
    warning = f"The saved model holds {count:,} of the {sum(map(len, samples)):,} rows of your tables, exactly."
    return [f"{warning} Share it only as you would share them."] * bool(count)


def _held(part: Any, x: Array, seen: set[int]) -> np.ndarray:
    """Mark the rows of ``x`` that are in some array within ``part``. They are scaled on the way as the model does."""
    held = np.zeros(len(x), bool)
    if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.shape[1:] == x.shape[1:]:
        likely = np.flatnonzero(np.isin(x[:, 0].astype(np.float32), part[:, 0].astype(np.float32)))
        stored = set(map(bytes, part.astype(np.float32, order="C"))) if len(likely) else set()
        held[likely] = [bytes(row) in stored for row in x[likely].astype(np.float32, order="C")]
    elif id(part) not in seen and not isinstance(part, type | ModuleType | FunctionType):
        seen.add(id(part))
        x = part.scaler(x) if isinstance(part, LogRatio) else x
        for inner in gc.get_referents(part):
            held |= _held(inner, x, seen)
    return held
