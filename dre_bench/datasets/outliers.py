from dataclasses import dataclass

import numpy as np

from dre_bench.common.sampling import trial_rng
from dre_bench.datasets.shared.limits import require_room
from dre_bench.protocol import Array, Count, Draw, Positive, Sides


@dataclass(frozen=True, kw_only=True)
class Outliers:
    """Clean rows of N(0, I), over rows of which a few are moved away. Those are labelled 1."""

    dim: Count = 5
    rows: Count = 100  # a side; the denominator is scored on its training rows
    test_rows: Count = 1000  # of the numerator
    outliers: Count = 5
    distance: Positive = 3.0

    def __post_init__(self) -> None:
        require_room(3 * self.rows + self.test_rows, self.dim)
        if self.outliers >= self.rows:
            raise ValueError("outliers must be fewer than rows")

    def draw(self, *, seed: int, trial: int) -> Draw:
        rng = trial_rng(seed, trial)
        move = np.full(self.dim, self.distance / np.sqrt(self.dim))
        # A fixed count, so that every trial has an AUC.
        is_outlier = (rng.permutation(self.rows) < self.outliers).astype(np.float64)
        clean, mixed, fresh = (rng.standard_normal((rows, self.dim)) for rows in (self.rows, self.rows, self.test_rows))
        mixed += np.outer(is_outlier, move)
        share = self.outliers / self.rows

        def log_ratio(x: Array) -> Array:
            return np.asarray(-np.logaddexp(np.log1p(-share), np.log(share) + x @ move - self.distance**2 / 2))

        test = Sides(fresh, mixed.copy())
        return Draw(Sides(clean, mixed), test, Sides(*map(log_ratio, test)), Sides(np.zeros(len(fresh)), is_outlier))
