"""Linear log ratios, the terms that they are of, and the penalties that are tried for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre_bench.protocol import Array

# Inverse strengths, in units that are scaled to the sample sizes.
PATHS = {
    "l1": (0.5, 1, 1.5, 2.2, 3.3, 5, 10, 30, 100, 1000),
    "l2": (0.003, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4),
    "relaxed": (0.5, 0.75, 1, 1.25, 1.5, 2.2, 3.3, 5, 10, 30),
}
RELAXED_FREEDOM = 300
_MOST_COLUMNS_FOR_PRODUCTS = 16


@dataclass(frozen=True)
class Linear:
    slopes: Array
    intercept: float
    freedom: float  # scikit-learn's C

    def __call__(self, x: Array) -> Array:
        return x @ self.slopes + self.intercept


def has_turned(losses: Sequence[float]) -> bool:
    """A path is left once its held-out loss has risen twice, which spares the slowest fits."""
    return len(losses) > 2 and losses[-1] > losses[-2] > min(losses)


def expand(x: Array, degree: int) -> Array:
    """Degree 2 adds squares, and for up to 16 columns all products."""
    if degree == 1:
        return x
    if x.shape[1] > _MOST_COLUMNS_FOR_PRODUCTS:
        return np.hstack([x, x**2])
    first, second = np.triu_indices(x.shape[1])
    return np.hstack([x, x[:, first] * x[:, second]])
