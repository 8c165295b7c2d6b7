"""Log ratios that are linear in the columns, or in their squares and products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre_bench.protocol import Array

_MOST_COLUMNS_FOR_PRODUCTS = 16


@dataclass(frozen=True)
class Linear:
    slopes: Array
    intercept: float

    def __call__(self, x: Array) -> Array:
        return x @ self.slopes + self.intercept


def has_turned(losses: Sequence[float]) -> bool:
    """Return whether the held-out loss has risen twice along a path of penalties.

    Stopping there spares the slowest fits.
    """
    return len(losses) > 2 and losses[-1] > losses[-2] > min(losses)


def expand(x: Array, degree: int) -> Array:
    """Return the columns, and for degree 2 their squares too. With up to 16 columns, all products are included."""
    if degree == 1:
        return x
    if x.shape[1] > _MOST_COLUMNS_FOR_PRODUCTS:
        return np.hstack([x, x**2])
    first, second = np.triu_indices(x.shape[1])
    return np.hstack([x, x[:, first] * x[:, second]])
