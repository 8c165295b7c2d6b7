"""Drawing a trial's rows from a dataset, and checking them. All of a run's rows pass through here."""

import copy
import inspect
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dre_bench.common.samples import as_matrix, as_sampling, as_sides, require_dense, require_unmasked
from dre_bench.common.sampling import SampledDraw, Sampling
from dre_bench.protocol import Array, Dataset, Draw, InputError, Sides

_SIGNED_ROWS = 64


class Trial(NamedTuple):
    draw: Draw  # for metrics
    train: Sides  # matrices with the same columns
    test: Sides
    sampling: Sampling  # of the training rows

    @property
    def signature(self) -> Array:
        """A number for each matrix of rows. It differs for other rows, and tolerates another machine's rounding."""
        matrices = (*self.train, *self.test)
        return np.array([_signature(rows[:_SIGNED_ROWS]) for rows in matrices])

    def require_rows(self, signature: Array) -> None:
        """Raise unless these are the rows that have this signature."""
        if not same_rows(self.signature, signature):
            raise ValueError(
                "The dataset gave other rows for the same seed and trial, so a fit would be scored on rows that it did "
                "not predict. In draw, take every random number from np.random.default_rng(seed)."
            )


def same_rows(signature: Array, other: Array) -> bool:
    return np.allclose(signature, other, rtol=0, atol=1e-3, equal_nan=True)


def _signature(rows: Array) -> float:
    with np.errstate(all="ignore"):
        ranges = np.ptp(rows, axis=0)
        varies = ranges > 1e-9 * np.abs(rows[0])
        units = np.where(varies, ranges, np.inf)  # so that rounding in a constant column counts for nothing
        scaled = (rows - rows[0]) / units
    weights = np.cos(np.arange(rows.size))
    columns = rows.shape[1]
    return float(scaled.ravel() @ weights / np.sqrt(columns))


def checked_draw(dataset: Dataset, seed: int, trial: int) -> Trial:
    """Draw a trial and check its shapes. A run gives each trial its own seed, so a built-in draws its trial 0."""
    if is_built_in_dataset(dataset):
        trial = 0
    draw = copy.copy(dataset.draw(seed=seed, trial=trial))
    try:
        return _checked(draw)
    except (TypeError, ValueError) as error:
        # The failure is listed under a method, so it must say whose fault it is.
        raise InputError(f"The dataset {_name(dataset)} gave a faulty draw. {error}") from error


def _name(dataset: Dataset) -> str:
    """Return a dataset's class, with the file of its ``draw``, after which a plug-in is named."""
    name = type(dataset).__name__
    code = getattr(inspect.unwrap(dataset.draw), "__code__", None)
    if code is None or not code.co_filename.endswith(".py"):
        return name
    return f"{name} in {Path(code.co_filename).name}"


def _checked(draw: Draw) -> Trial:
    if not (hasattr(draw, "train") and hasattr(draw, "test")):
        raise ValueError(f"draw returned {type(draw).__name__}; it must return a Draw.")
    for name in ("train", "test", "true_log_ratio", "labels", "true_kl"):
        value = getattr(draw, name, None)
        require_dense(value, f"its {name}")
        require_unmasked(value, f"its {name}")

    mended: dict[str, Any] = {name: _two(getattr(draw, name), name) for name in ("train", "test")}
    train, columns = as_sides(*mended["train"])
    width = train.numerator.shape[1]
    test_matrices = [as_matrix(side, "the test rows", columns, width) for side in mended["test"]]
    test = Sides(*test_matrices)
    if min(map(len, test)) == 0:
        raise ValueError("A Draw needs a test row from each sample.")
    mended.update(_checked_truths(draw, test))
    vars(draw).update(mended)

    sampling = draw.sampling if isinstance(draw, SampledDraw) else as_sampling(train, split=split_of(draw))
    return Trial(draw=draw, train=train, test=test, sampling=sampling)


def _checked_truths(draw: Draw, test: Sides) -> dict[str, Sides]:
    """Check what a draw offers for scoring, and return its fields that have a value for each test row, as arrays."""
    mended = {}
    truth = getattr(draw, "true_log_ratio", None)
    if truth is not None:
        truth = _per_row(truth, test, "true_log_ratio", dtype=np.float64)
        if any(side.ndim != 1 or np.isnan(side).any() for side in truth):
            raise ValueError("A Draw's true_log_ratio must hold one number for each test row, and no NaN.")
        mended["true_log_ratio"] = truth

    labels = getattr(draw, "labels", None)
    if labels is not None:
        mended["labels"] = _per_row(labels, test, "labels", dtype=None)

    true_kl = getattr(draw, "true_kl", None)
    if true_kl is not None and (np.size(true_kl) != 1 or np.isnan(true_kl)):
        raise ValueError(f"A Draw's true_kl must be one number, not {true_kl}.")
    return mended


def is_built_in_dataset(dataset: Dataset) -> bool:
    return type(dataset).__module__.startswith("dre_bench.datasets.")


def split_of(draw: Any) -> Any:
    """Return a draw's ``split``, or None if a plug-in's own kind of draw uses that name for something else."""
    split = draw.split if isinstance(draw, Draw) else None
    return None if isinstance(split, str) else split


def _two(value: Any, name: str) -> Sides:
    if not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"A Draw's {name} must be Sides(numerator, denominator).")
    return Sides(*value)


def _per_row(values: Any, test: Sides, name: str, dtype: Any) -> Sides:
    """Check that there is a value for each test row. A single column is flattened, or it would broadcast."""
    sides = [np.asarray(side, dtype) for side in _two(values, name)]
    for side, rows in zip(sides, test, strict=True):
        if side.shape[:1] != (len(rows),):
            raise ValueError(f"A Draw's {name} has shape {side.shape} for {len(rows)} test rows.")
    flattened = [side[:, 0] if side.shape[1:] == (1,) else side for side in sides]
    return Sides(*flattened)
