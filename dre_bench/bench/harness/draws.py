"""The one place where a dataset's rows enter a run, and are checked."""

import copy
from typing import Any

import numpy as np

from dre_bench.common.samples import as_matrix, as_sides
from dre_bench.protocol import Dataset, Draw, Sides


def checked_draw(dataset: Dataset, seed: int, trial: int) -> tuple[Draw, Sides, Sides]:
    """Return the draw for metrics, and its training and test rows as matrices with the same columns."""
    draw = copy.copy(dataset.draw(seed=seed, trial=trial))
    if not (hasattr(draw, "train") and hasattr(draw, "test")):
        raise ValueError(f"draw returned {type(draw).__name__}; it must return a Draw.")
    mended: dict[str, Any] = {name: _two(getattr(draw, name), name) for name in ("train", "test")}
    train, columns = as_sides(*mended["train"])
    width = train.numerator.shape[1]
    test = Sides(*(as_matrix(side, "the test rows", columns, width) for side in mended["test"]))
    if min(map(len, test)) == 0:
        raise ValueError("A Draw needs a test row from each sample.")
    if (truth := getattr(draw, "true_log_ratio", None)) is not None:
        mended["true_log_ratio"] = truth = _per_row(truth, test, "true_log_ratio", np.float64)
        if any(side.ndim != 1 or np.isnan(side).any() for side in truth):
            raise ValueError("A Draw's true_log_ratio must hold one number for each test row, and no NaN.")
    if (labels := getattr(draw, "labels", None)) is not None:
        mended["labels"] = _per_row(labels, test, "labels", None)
    if (true_kl := getattr(draw, "true_kl", None)) is not None and (np.size(true_kl) != 1 or np.isnan(true_kl)):
        raise ValueError(f"A Draw's true_kl must be one number, not {true_kl}.")
    vars(draw).update(mended)
    return draw, train, test


def _two(value: Any, name: str) -> Sides:
    if not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"A Draw's {name} must be Sides(numerator, denominator).")
    return Sides(*value)


def _per_row(values: Any, test: Sides, name: str, dtype: Any) -> Sides:
    """A column is taken as a vector, since it would broadcast against one."""
    sides = [np.asarray(side, dtype) for side in _two(values, name)]
    for side, rows in zip(sides, test, strict=True):
        if side.shape[:1] != (len(rows),):
            raise ValueError(f"A Draw's {name} has shape {side.shape} for {len(rows)} test rows.")
    return Sides(*(side[:, 0] if side.shape[1:] == (1,) else side for side in sides))
